import type { Markish } from "@observablehq/plot";
import { extent, max, nice, pairs, ticks } from "d3-array";
import { type Estimate, Figure, type Format, inRows, type LegendEntry, percentRange, roomyTicks } from "./figure.js";
import { measureText } from "./lettering.js";
import type { Style } from "./styles.js";

export interface Line {
  style: Style;
  /** They are ordered by x. One without an x is a level across the whole panel. */
  points: (Estimate & { x: number | null })[];
}

export interface LineChart {
  label: string;
  xTitle: string;
  panels: { title: string; lines: Line[] }[];
  legend: LegendEntry[];
  /** Where x counts bands from 0, these limits lie between them. Accuracy then runs from 0 to 100%. */
  limits?: readonly number[];
}

const Y_TITLE = 18;
const MARGINS = { marginLeft: 36, marginRight: 12, marginTop: 10, marginBottom: 24 };
const LEAST_PANEL = 205;
/** The intervals of more lines would hide them. */
const MOST_INTERVALS = 4;
const MOST_POINTS = 25;

const toPercent = ({ share }: Estimate): number => 100 * share;
const pickEnd = (side: 0 | 1) => (point: Estimate) => 100 * (point.interval?.[side] ?? point.share);

/** Returns the steps themselves where they are few and have room, and else round numbers. */
function stepTicks(steps: readonly number[], width: number): number[] {
  const sorted = [...new Set(steps)].sort((a, b) => a - b);
  const [low = 0, high = 0] = extent(sorted);
  const least = ((measureText(String(high)) + 8) / width) * (high - low);
  if (sorted.length <= 6 && pairs(sorted).every(([a, b]) => b - a >= least)) return sorted;
  return roomyTicks([low, high], width, 8).filter(Number.isInteger);
}

function xScale({ panels, limits }: LineChart, width: number): object {
  if (limits) {
    const tickFormat = (x: number): string => String(limits[x - 0.5]);
    return { domain: [-0.5, limits.length + 0.5], ticks: limits.map((_, at) => at + 0.5), tickFormat, grid: true };
  }
  const steps = panels.flatMap(({ lines }) => lines.flatMap(({ points }) => points.flatMap(({ x }) => x ?? [])));
  const inset = Math.max(10, measureText(String(max(steps))) / 2 - MARGINS.marginRight);
  return { domain: extent(steps), ticks: stepTicks(steps, width - 2 * inset), tickFormat: "d", inset };
}

function drawMarks(figure: Figure, lines: readonly Line[], hasIntervals: boolean, isBanded: boolean): Markish {
  const { Plot } = figure;
  const layers = lines.map(({ style, points }, index) => {
    const stroke = { stroke: style.colour, strokeWidth: 1.75, strokeDasharray: style.dashes };
    if (points[0]?.x === null) return { line: Plot.ruleY(points, { y: toPercent, ...stroke }) };
    // Lines stand side by side within their band, so that no interval covers another.
    const shift = isBanded ? (0.4 * (index + 0.5)) / lines.length - 0.2 : 0;
    const x = (point: { x: number }): number => point.x + shift;
    const ends = { x, y1: pickEnd(0), y2: pickEnd(1) };
    const interval =
      isBanded || points.length === 1
        ? Plot.ruleX(points, { ...ends, stroke: style.colour, strokeOpacity: 0.45, strokeWidth: 1.5 })
        : Plot.areaY(points, { ...ends, fill: style.colour, fillOpacity: 0.13 });
    const marked = points.length > MOST_POINTS ? points.filter(({ isPartial }) => isPartial) : points;
    return {
      interval: hasIntervals ? interval : null,
      line: points.length > 1 ? Plot.line(points, { x, y: toPercent, ...stroke }) : null,
      points: figure.points(marked, style, { x, y: toPercent }),
    };
  });
  return (["interval", "line", "points"] as const).map((kind) => layers.map((layer) => layer[kind]));
}

export async function lineChart(chart: LineChart, format: Format): Promise<string> {
  const figure = await Figure.open(format);
  const { panels, limits } = chart;
  const curves = panels.map(({ lines }) => lines.filter(({ points }) => points[0]?.x !== null).length);
  const hasIntervals = curves.every((count) => count <= MOST_INTERVALS);
  const rows = inRows(panels, (figure.width - Y_TITLE) / (limits ? 290 : LEAST_PANEL));
  const width = Math.floor((figure.width - Y_TITLE) / (rows[0]?.length ?? 1));
  const inner = width - MARGINS.marginLeft - MARGINS.marginRight;
  const height = Math.round(Math.min(320, Math.max(210, width * (hasIntervals ? 0.58 : 0.75))));
  const x = { ...xScale(chart, inner), label: null, tickSize: 4 };

  figure.legend(chart.legend);
  for (const row of rows) {
    const placeColumn = (column: number): number => Y_TITLE + column * width;
    const titles = row.map(({ title }) => title);
    figure.headings(titles, (column) => placeColumn(column) + MARGINS.marginLeft + inner / 2, inner);
    figure.sideText("Accuracy (%)", 0, figure.top + (height - MARGINS.marginBottom + MARGINS.marginTop) / 2);
    row.forEach(({ lines }, column) => {
      const shown = lines.flatMap(({ points }) =>
        points.map((point) => (hasIntervals && point.x !== null ? point : { share: point.share })),
      );
      const domain = nice(...percentRange(limits ? [] : shown), 5);
      const y = { domain, ticks: ticks(...domain, 5) };
      figure.plot(placeColumn(column), figure.top, {
        ...{ width, height, ...MARGINS, x },
        y: { ...y, label: null, grid: true, tickSize: 0, tickPadding: 6, tickFormat: "~f" },
        marks: [
          figure.Plot.frame({ anchor: "bottom", strokeOpacity: 0.6 }),
          drawMarks(figure, lines, hasIntervals, limits !== undefined),
        ],
      });
    });
    figure.top += height + (row === rows.at(-1) ? 2 : 10);
  }
  const left = Y_TITLE + MARGINS.marginLeft - MARGINS.marginRight;
  figure.caption(chart.xTitle, left);
  figure.top += 4;
  if (hasIntervals) figure.remark(`${limits ? "Bars" : "Bands"} are 95% intervals.`, left);
  figure.explainHollow(
    panels.flatMap(({ lines }) => lines.flatMap(({ points }) => points)),
    left,
  );
  return figure.svg(chart.label);
}
