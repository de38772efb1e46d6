/** Each model has a dot and an interval. No line joins them, since they are in no order. */
import { cumsum, max, nice } from "d3-array";
import { printable } from "../../support/text.js";
import { type Estimate, Figure, type Format, inRows, percentRange, roomyTicks } from "./figure.js";
import { LINE_HEIGHT, measureText, wrap } from "./lettering.js";
import type { Style } from "./styles.js";

export interface DotChart {
  titles: string[];
  rows: { name: string; style: Style; estimates: (Estimate | null)[] }[];
}

/** In a narrower figure, a name stands above its dot and not beside it. */
const LEAST_BESIDE = 480;
const LEAST_PANEL = 100;
const GUTTER = 8;
/** This is room for a dot and the figure above it. */
const DOT_HEIGHT = 32;
const AXIS_HEIGHT = 24;
const INSET = 16;

interface Dot extends Estimate {
  y: number;
}

function drawPanel(figure: Figure, dots: [Dot, Style][], rules: number[], left: number, width: number): void {
  const { Plot, theme } = figure;
  const estimates = dots.map(([dot]) => dot);
  const x = ({ share }: Dot): number => 100 * share;
  const end = (side: 0 | 1) => (dot: Dot) => 100 * (dot.interval?.[side] ?? dot.share);
  const chooseTicks = (range: [number, number]): number[] => roomyTicks(range, width - 2 * INSET, 5);
  // Round ends would waste a narrow panel, but one tick gives no scale.
  const tight = percentRange(estimates);
  const domain = chooseTicks(tight).length > 1 ? tight : nice(...tight, 2);
  const ticks = chooseTicks(domain);
  figure.plot(left, figure.top, {
    ...{ width, height: (rules.at(-1) ?? 0) + AXIS_HEIGHT, margin: 0, marginBottom: AXIS_HEIGHT },
    x: {
      domain,
      ticks,
      inset: INSET,
      label: null,
      tickSize: 4,
      tickFormat: "~f",
    },
    y: { type: "identity", axis: null },
    marks: [
      Plot.gridX(ticks, { strokeOpacity: 0.07 }),
      Plot.ruleY(rules.slice(0, -1), { strokeOpacity: 0.12 }),
      Plot.frame({ anchor: "bottom", strokeOpacity: 0.6 }),
      dots.map(([dot, style]) => [
        Plot.ruleY([dot], { y: "y", x1: end(0), x2: end(1), stroke: style.colour, strokeWidth: 1.75 }),
        figure.points([dot], style, { x, y: "y", r: 3 }),
      ]),
      Plot.text(estimates, { x, y: "y", dy: -12, text: (dot) => x(dot).toFixed(1), fill: theme.ink }),
    ],
  });
}

export async function dotChart({ titles, rows }: DotChart, format: Format): Promise<string> {
  const figure = await Figure.open(format);
  const isBeside = figure.width >= LEAST_BESIDE;
  const longest = Math.ceil(max(rows, ({ name }) => measureText(printable(name))) ?? 0) + 1;
  const allowed = Math.floor(figure.width * (titles.length > 1 ? 0.33 : 0.6));
  const nameWidth = isBeside ? Math.min(longest, allowed) : figure.width;
  const start = isBeside ? nameWidth : -GUTTER;
  const bands = inRows([...titles.keys()], isBeside ? (figure.width - start) / LEAST_PANEL : 1);
  const pitch = Math.floor((figure.width - start) / (bands[0]?.length ?? 1));
  const placeColumn = (column: number): number => start + GUTTER + column * pitch;

  for (const band of bands) {
    const present = rows.filter(({ estimates }) => band.some((panel) => estimates[panel]));
    const names = present.map(({ name }) => wrap(name, nameWidth));
    const heights = names.map(({ length }) =>
      isBeside ? Math.max(DOT_HEIGHT + 4, length * LINE_HEIGHT + 10) : length * LINE_HEIGHT + DOT_HEIGHT + 6,
    );
    const bottoms = [...cumsum(heights)];
    const middles = heights.map((height, at) => (bottoms[at] ?? 0) - (isBeside ? height : DOT_HEIGHT + 2) / 2);
    const headings = band.map((panel) => titles[panel] ?? "");
    figure.headings(headings, (column) => placeColumn(column) + (pitch - GUTTER) / 2, pitch - 4);
    figure.top += 4;
    names.forEach((lines, at) => {
      const [middle = 0, height] = [middles[at], lines.length * LINE_HEIGHT];
      figure.text(lines, 0, figure.top + (isBeside ? middle - height / 2 : middle - DOT_HEIGHT / 2 - height));
    });
    if (isBeside) {
      const marks = [figure.Plot.ruleY(bottoms.slice(0, -1), { strokeOpacity: 0.12 })];
      figure.plot(0, figure.top, {
        width: start,
        height: bottoms.at(-1),
        margin: 0,
        y: { type: "identity", axis: null },
        marks,
      });
    }
    band.forEach((panel, column) => {
      const dots = present.flatMap(({ style, estimates }, at): [Dot, Style][] => {
        const estimate = estimates[panel];
        return estimate ? [[{ ...estimate, y: (middles[at] ?? 0) + 6 }, style]] : [];
      });
      drawPanel(figure, dots, bottoms, placeColumn(column), pitch - GUTTER);
    });
    figure.top += (bottoms.at(-1) ?? 0) + AXIS_HEIGHT + (band === bands.at(-1) ? 2 : 14);
  }
  figure.caption(
    rows.length > 0 ? "Accuracy (%), with its 95% interval" : "There are no valid results yet.",
    placeColumn(0),
  );
  figure.explainHollow(
    rows.flatMap(({ estimates }) => estimates.flatMap((estimate) => estimate ?? [])),
    placeColumn(0),
  );
  return figure.svg("Accuracy by model");
}
