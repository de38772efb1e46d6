/** A table's chart has curves over steps where it has any, and else a dot for each row. */
import { groups, range } from "d3-array";
import type { Row, Table } from "../analysis/table.js";
import { dotChart } from "./charts/dot-chart.js";
import type { Estimate, Format, LegendEntry } from "./charts/figure.js";
import { type Line, type LineChart, lineChart } from "./charts/line-chart.js";
import { drawnPart, groupSeries, isColouredByBenchmark, rowLabel, type Series } from "./charts/series.js";
import { ON_PAPER, pickStyle, type Style } from "./charts/styles.js";

/** Its text comes to 8 points at a width of 6.5 inches. */
const FOR_PAPER: Format = { width: 700, margin: 10, theme: ON_PAPER };

interface Column {
  title: string;
  readEstimate(row: Row): Estimate | null;
  isAverage?: boolean;
}

function listColumns({ benchmarks, rows }: Table): Column[] {
  const own = benchmarks.map((title, index) => ({
    title,
    readEstimate: ({ cells: { [index]: cell } }: Row) =>
      cell ? { share: cell.accuracy, interval: cell.interval, isPartial: !cell.official } : null,
  }));
  if (benchmarks.length < 2 || rows.every(({ average }) => average === null)) return own;
  const readEstimate = ({ average, average_interval, cells }: Row): Estimate | null =>
    average === null
      ? null
      : { share: average, interval: average_interval, isPartial: cells.some((cell) => !cell?.official) };
  return [...own, { title: "Average", readEstimate, isAverage: true }];
}

/** The repeats of a step are on lines of their own, so that none doubles back. */
function traceLines(rows: readonly Row[], { readEstimate }: Column, style: Style): Line[] {
  const points = rows.flatMap((row) => {
    const estimate = readEstimate(row);
    return estimate ? [{ ...estimate, x: row.step }] : [];
  });
  const byStep = groups(points, ({ x }) => x).map(([, repeats]) => repeats);
  return range(Math.max(0, ...byStep.map(({ length }) => length))).map((nth) => ({
    style,
    points: byStep.flatMap((repeats) => repeats[nth] ?? []),
  }));
}

function layOutCurves(
  series: readonly Series[],
  columns: readonly Column[],
  { theme }: Format,
): Pick<LineChart, "panels" | "legend"> {
  if (isColouredByBenchmark(series)) {
    const { name, rows } = series[0] as Series;
    const styles = columns.map(({ isAverage }, at) => ({ ...pickStyle(at), ...(isAverage && { colour: theme.ink }) }));
    return {
      panels: [{ title: name, lines: columns.flatMap((column, at) => traceLines(rows, column, styles[at] as Style)) }],
      legend: columns.map(({ title }, at) => ({ name: title, style: styles[at] as Style, shows: "both" })),
    };
  }
  // A model without a step is a level to compare the curves with.
  const entries = series.map(({ name, style, rows, isCurve }): LegendEntry & { rows: Row[] } =>
    rows[0]?.step === null
      ? { name, rows, style: { ...style, dashes: "3 3" }, shows: "line" }
      : { name, rows, style, shows: isCurve ? "both" : "point" },
  );
  return {
    panels: columns.map((column) => ({
      title: column.title,
      lines: entries.flatMap(({ rows, style }) => traceLines(rows, column, style)),
    })),
    legend: entries,
  };
}

/** Draws the table as SVG, with 95% intervals. */
export function tablePlot(whole: Table, format: Format = FOR_PAPER): Promise<string> {
  const table = drawnPart(whole);
  const [series, columns] = [groupSeries(table), listColumns(table)];
  if (series.some(({ isCurve }) => isCurve))
    return lineChart(
      { label: "Accuracy by step", xTitle: "Training step", ...layOutCurves(series, columns, format) },
      format,
    );
  // On a page, the dots are a key to the other charts. Alone, or where those go by benchmark, colours would say nothing.
  const isOnPage = format.theme !== ON_PAPER;
  const plain = { ...pickStyle(0), ...(isOnPage && { colour: format.theme.ink }) };
  const isKey = isOnPage && !isColouredByBenchmark(series);
  const rows = table.rows.map((row) => ({
    name: rowLabel(table, row),
    style: (isKey && series.find(({ rows: own }) => own.includes(row))?.style) || plain,
    estimates: columns.map(({ readEstimate }) => readEstimate(row)),
  }));
  return dotChart({ titles: columns.map(({ title }) => title), rows }, format);
}
