import { greatest, mean, range } from "d3-array";
import { computeAccuracy } from "../../analysis/accuracy.js";
import type { Row, Table } from "../../analysis/table.js";
import { findBounds, listCorners } from "../../geometry/shapes.js";
import { type StoredRun, type StoredSample, storedTarget } from "../../runs/stored-run.js";
import type { Line, LineChart } from "./line-chart.js";
import { drawnPart, groupSeries, isColouredByBenchmark, rowLabel } from "./series.js";
import { pickDashes, pickStyle } from "./styles.js";

export interface Banding {
  name: string;
  xTitle: string;
  /** Each band but the last ends at a limit. */
  limits: number[];
  measure(sample: StoredSample): number | undefined;
}

export const BY_SIZE: Banding = {
  name: "target size",
  xTitle: "Side of an equal square, in pixels",
  limits: [16, 24, 32, 48, 64, 128],
  measure(sample) {
    const corners = listCorners(storedTarget(sample));
    const [left, top, right, bottom] = findBounds(corners);
    return corners.length > 0 ? Math.sqrt((right - left) * (bottom - top)) : undefined;
  },
};

export const BY_CONFIDENCE: Banding = {
  name: "confidence",
  xTitle: "Mean probability of a token (%)",
  limits: [40, 50, 60, 70, 80, 90],
  measure: ({ confidence }) => (confidence === undefined ? undefined : 100 * confidence),
};

/** Beyond this many logs, a training run is shown by its best step. */
const MOST_LOGS = 6;

function tallyBands(run: StoredRun, { limits, measure }: Banding): Line["points"] {
  const bands = run.samples
    .map(measure)
    .map((value) => (value === undefined ? -1 : limits.filter((limit) => value >= limit).length));
  return range(limits.length + 1).flatMap((x) => {
    const samples = run.samples.filter((_, index) => bands[index] === x);
    const { accuracy: share, interval } = computeAccuracy({ ...run, samples }).evaluated;
    return samples.length > 0 ? [{ x, share, interval }] : [];
  });
}

/** The best row is among those with the most official figures. */
function pickBest(rows: readonly Row[]): Row {
  const rank = ({ cells }: Row): number =>
    2 * cells.filter((cell) => cell?.official).length + (mean(cells, (cell) => cell?.accuracy) ?? 0);
  return rows.find(({ best }) => best) ?? (greatest(rows, rank) as Row);
}

/** It has the colours of the table's own chart. There is none where no log has the measure. */
export function bandedChart(whole: Table, runs: readonly StoredRun[], banding: Banding): LineChart | undefined {
  const table = drawnPart(whole);
  const series = groupSeries(table);
  const byBenchmark = isColouredByBenchmark(series);
  const shown = series.flatMap(({ rows, style }) =>
    (runs.length > MOST_LOGS ? [pickBest(rows)] : rows).map((row, nth) => ({ row, nth, style })),
  );
  const lines = shown.flatMap(({ row, nth, style: own }) =>
    table.benchmarks.flatMap((benchmark, column) => {
      const run = runs.find(({ path }) => path === row.cells[column]?.log);
      const points = run ? tallyBands(run, banding) : [];
      const style = { ...(byBenchmark ? pickStyle(column) : own), ...(nth > 0 && { dashes: pickDashes(nth) }) };
      const name = rowLabel(table, row) + (byBenchmark ? ` on ${benchmark}` : "");
      return points.length > 0 ? [{ name, panel: byBenchmark ? "" : benchmark, style, points }] : [];
    }),
  );
  if (lines.length === 0) return undefined;
  return {
    label: `Accuracy by ${banding.name}`,
    xTitle: banding.xTitle,
    limits: banding.limits,
    panels: ["", ...table.benchmarks]
      .map((title) => ({ title, lines: lines.filter(({ panel }) => panel === title) }))
      .filter((panel) => panel.lines.length > 0),
    legend: [...new Map(lines.map(({ name, style }) => [name, { name, style, shows: "both" as const }])).values()],
  };
}
