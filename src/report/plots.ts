import type { PlotOptions } from "@observablehq/plot";
import type { Table } from "../runs/table.js";
import type { Interval } from "../scoring/statistics.js";
import { printable } from "../support/text.js";

/** A point of a series, with its interval where it has one. */
export interface Mark {
  series: string;
  x: number | string;
  share: number;
  interval?: Interval | null;
}

// Told apart by the colour-blind, and legible on white and on black.
const COLOURS = ["#0089d6", "#e08a00", "#009e73", "#cc79a7", "#d55e00", "#8a8a8a"];

/** Accuracy by `xLabel`, a line per series, as SVG. Text values of x keep the order of `xDomain`. */
export async function accuracyPlot(
  given: readonly Mark[],
  xLabel: string,
  xDomain?: readonly string[],
): Promise<string> {
  // Loaded here, because they take longer than all the rest of a command that draws nothing.
  const [Plot, { parseHTML }] = await Promise.all([import("@observablehq/plot"), import("linkedom")]);
  const marks = given.map(({ series, x, ...rest }) => ({
    ...rest,
    series: printable(series),
    x: typeof x === "string" ? printable(x) : x,
  }));
  const series = [...new Set(marks.map((mark) => mark.series))];
  const line = { x: "x", y: "share", z: "series", stroke: "series" };
  const end = (side: 0 | 1) => (mark: Mark) => mark.interval?.[side];
  const isFlat = new Set(marks.flatMap(({ share, interval }) => [share, ...(interval ?? [])])).size === 1;
  const options: PlotOptions = {
    document: parseHTML("<html></html>").document as unknown as PlotOptions["document"],
    width: 680,
    height: 320 + 16 * series.length,
    marginTop: 36 + 16 * series.length,
    marginBottom: 44,
    style: { fontSize: "12px", background: "transparent" },
    ariaLabel: `Accuracy by ${xLabel}`,
    x: xDomain
      ? { type: "point", domain: xDomain.map(printable), label: xLabel, padding: 0.3 }
      : { label: xLabel, inset: 12, tickFormat: "d" },
    y: { label: "Accuracy (%)", percent: true, grid: true, nice: true, domain: isFlat ? [0, 100] : undefined },
    color: { domain: series, range: COLOURS },
    marks: [
      Plot.ruleX(marks, { x: "x", y1: end(0), y2: end(1), stroke: "series", strokeOpacity: 0.3, strokeWidth: 6 }),
      Plot.line(marks, line),
      Plot.dot(marks, { ...line, fill: "series" }),
      ...series.map((name, index) =>
        Plot.text([name], {
          frameAnchor: "top-right",
          text: (text) => `${text} ●`,
          fill: (text) => text,
          dy: 16 * (index - series.length) - 24,
        }),
      ),
    ],
  };
  const svg = Plot.plot(options);
  svg.setAttribute("xmlns", "http://www.w3.org/2000/svg");
  return svg.outerHTML;
}

/** Accuracy by step, with its 95% intervals. By model where some row has no step, or two have the same. */
export function sweepPlot({ benchmarks, rows }: Table): Promise<string> {
  const byStep = rows.every(({ step }) => step !== null) && new Set(rows.map(({ step }) => step)).size === rows.length;
  const marks = rows.flatMap(({ name, step, cells, average, average_interval }) => {
    const x = byStep ? (step as number) : name;
    const own = cells.flatMap((cell, index): Mark[] =>
      cell ? [{ series: benchmarks[index] ?? "", x, share: cell.accuracy, interval: cell.interval }] : [],
    );
    if (benchmarks.length < 2 || average === null) return own;
    return [...own, { series: "Average", x, share: average, interval: average_interval }];
  });
  const names = rows.map(({ name }) => name);
  return byStep ? accuracyPlot(marks, "step") : accuracyPlot(marks, "model", names);
}
