/** A figure is an SVG that is filled from the top down. It has no style sheet, so every viewer draws it alike. */
import type * as ObservablePlot from "@observablehq/plot";
import { extent, max, ticks } from "d3-array";
import type { Interval } from "../../scoring/statistics.js";
import { escaped, printable } from "../../support/text.js";
import { FONT_SIZE, FONTS, LINE_HEIGHT, measureText, renderText, type TextStyle, wrap } from "./lettering.js";
import type { Style, Theme } from "./styles.js";

export interface Estimate {
  share: number;
  interval?: Interval | null;
  /** The accuracy is over the evaluated samples only. */
  isPartial?: boolean;
}

export interface LegendEntry {
  name: string;
  style: Style;
  /** A line, a point or both stand for it. */
  shows: "line" | "point" | "both";
}

export interface Format {
  width: number;
  theme: Theme;
  /** A page provides this room by itself. */
  margin: number;
}

const SWATCH = 34;
const LEGEND_GAP = 14;
const PARTIAL_NOTE = "A hollow mark is over the evaluated samples only.";

/** Returns in percent, the ends of an axis that holds the figures and their intervals. */
export function percentRange(estimates: readonly Estimate[]): [number, number] {
  const [low = 0, high = 0] = extent(estimates.flatMap(({ share, interval }) => [share, ...(interval ?? [])]));
  return low === high ? [0, 100] : [100 * low, 100 * high];
}

/** Returns the most round ticks, up to `count`, whose labels are clear of each other on an axis of `width`. */
export function roomyTicks([low, high]: readonly [number, number], width: number, count: number): number[] {
  const values = ticks(low, high, count);
  const pitch = (width * ((values[1] ?? Infinity) - (values[0] ?? 0))) / (high - low);
  const isClear = values.every((value) => measureText(String(value)) + 8 <= pitch);
  return isClear || count <= 1 ? values : roomyTicks([low, high], width, count - 1);
}

/** Puts `items` in rows of at most `most`, as even as can be. */
export function inRows<T>(items: readonly T[], most: number): T[][] {
  const rows = Math.ceil(items.length / Math.max(1, Math.floor(most)));
  const length = Math.ceil(items.length / rows);
  return Array.from({ length: rows }, (_, row) => items.slice(row * length, (row + 1) * length));
}

export class Figure {
  /** The margin is not included. */
  readonly width: number;
  readonly theme: Theme;
  top = 0;
  private readonly parts: string[] = [];

  private constructor(
    readonly Plot: typeof ObservablePlot,
    private readonly document: ObservablePlot.PlotOptions["document"],
    private readonly format: Format,
  ) {
    this.width = format.width - 2 * format.margin;
    this.theme = format.theme;
  }

  static async open(format: Format): Promise<Figure> {
    // They load here, because they take longer than all the rest of a command that draws nothing.
    const [Plot, { parseHTML }] = await Promise.all([import("@observablehq/plot"), import("linkedom")]);
    return new Figure(Plot, parseHTML("<html></html>").document as never, format);
  }

  /** Users' text must not go into `options`, since Plot would neither wrap it nor make room for it. */
  plot(left: number, top: number, options: ObservablePlot.PlotOptions): void {
    const svg = this.Plot.plot({ ...options, document: this.document });
    svg.querySelector("style")?.remove();
    const markup = svg.innerHTML.replaceAll("currentColor", this.theme.ink);
    this.parts.push(`<g transform="translate(${left},${top})" text-anchor="middle">${markup}</g>`);
  }

  text(lines: readonly string[], x: number, top: number, lettering?: TextStyle): void {
    this.parts.push(renderText(lines, x, top, lettering));
  }

  /** Reads upwards, centred on `middle`. */
  sideText(text: string, left: number, middle: number): void {
    const markup = renderText([text], 0, 0, { anchor: "middle" });
    this.parts.push(`<g transform="translate(${left},${middle}) rotate(-90)">${markup}</g>`);
  }

  /** Adds text below all that is there, centred between `left` and the right edge. */
  caption(text: string, left = 0): void {
    const lines = wrap(text, this.width - left);
    this.text(lines, (left + this.width) / 2, this.top, { anchor: "middle" });
    this.top += lines.length * LINE_HEIGHT + 2;
  }

  /** Adds a fainter caption. */
  remark(text: string, left: number): void {
    this.parts.push('<g fill-opacity="0.72">');
    this.caption(text, left);
    this.parts.push("</g>");
  }

  explainHollow(estimates: readonly Estimate[], left = 0): void {
    if (estimates.some(({ isPartial }) => isPartial)) this.remark(PARTIAL_NOTE, left);
  }

  /** Draws the headings of a row of panels, each centred on its `middle`. */
  headings(titles: readonly string[], middle: (index: number) => number, width: number): void {
    const wrapped = titles.map((title) => (title ? wrap(title, width, true) : []));
    const height = LINE_HEIGHT * (max(wrapped, ({ length }) => length) ?? 0);
    wrapped.forEach((lines, at) => {
      this.text(lines, middle(at), this.top + height - lines.length * LINE_HEIGHT, { anchor: "middle", isBold: true });
    });
    this.top += height;
  }

  points<T extends Estimate>(
    data: readonly T[],
    { colour, symbol }: Style,
    place: ObservablePlot.DotOptions,
  ): ObservablePlot.Markish {
    return [false, true].map((isHollow) =>
      this.Plot.dot(
        data.filter(({ isPartial = false }) => isPartial === isHollow),
        { r: 3.2, symbol, stroke: colour, strokeWidth: 1.2, fill: isHollow ? this.theme.paper : colour, ...place },
      ),
    );
  }

  /** The legend takes one line if it fits, and else columns. */
  legend(entries: readonly LegendEntry[]): void {
    const wrapped = entries.map((entry) => {
      const lines = wrap(entry.name, this.width - SWATCH);
      return {
        ...entry,
        lines,
        width: Math.ceil(SWATCH + (max(lines, (line) => measureText(line)) ?? 0) + LEGEND_GAP),
      };
    });
    const isOneLine = wrapped.reduce((total, { width }) => total + width, -LEGEND_GAP) <= this.width;
    const widest = max(wrapped, ({ width }) => width) ?? 0;
    const columns = isOneLine ? entries.length : Math.max(1, Math.floor((this.width + LEGEND_GAP) / widest));
    let [left, bottom] = [0, this.top];
    for (const column of inRows(wrapped, Math.ceil(entries.length / columns))) {
      let top = this.top;
      for (const entry of column) {
        this.parts.push('<g class="legend-entry">');
        this.swatch(entry, left, top);
        this.text(entry.lines, left + SWATCH, top);
        this.parts.push("</g>");
        top += entry.lines.length * LINE_HEIGHT + 3;
      }
      left += max(column, ({ width }) => width) ?? 0;
      bottom = Math.max(bottom, top);
    }
    this.top = bottom + 8;
  }

  private swatch({ style, shows }: LegendEntry, left: number, top: number): void {
    const line = { frameAnchor: "middle", stroke: style.colour, strokeWidth: 1.75, strokeDasharray: style.dashes };
    this.plot(left, top, {
      width: SWATCH - 6,
      height: LINE_HEIGHT - 1,
      margin: 0,
      y: { axis: null },
      marks: [
        shows === "point" ? null : this.Plot.ruleY([0], line),
        shows === "line" ? null : this.points([{ share: 0 }], style, { x: null, y: null } as never),
      ],
    });
  }

  /** `label` is for those who cannot see it. */
  svg(label: string): string {
    const { width, margin, theme } = this.format;
    const height = Math.ceil(this.top + 2 * margin);
    return (
      `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" ` +
      `role="img" aria-label="${escaped(printable(label))}" font-family="${FONTS}" font-size="${FONT_SIZE}" fill="${theme.ink}">` +
      `<rect width="${width}" height="${height}" fill="${theme.paper}"/>` +
      `<g transform="translate(${margin},${margin})">${this.parts.join("\n")}</g></svg>`
    );
  }
}
