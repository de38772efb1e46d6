import { groups } from "d3-array";
import type { Row, Table } from "../../analysis/table.js";
import { inBrackets } from "../../runs/stored-run.js";
import { headings } from "../table-text.js";
import { pickStyle, type Style } from "./styles.js";

/** The steps of one training run with one choice of settings, or a model that has no step. */
export interface Series {
  name: string;
  style: Style;
  rows: Row[];
  isCurve: boolean;
}

/** Leaves out the invalid runs, which are never drawn. */
export function drawnPart(table: Table): Table {
  const rows = table.rows.map((row) => ({ ...row, cells: row.cells.map((cell) => (cell?.invalid ? null : cell)) }));
  const isDrawn = (_: unknown, column: number): boolean => rows.some(({ cells }) => cells[column]);
  return {
    benchmarks: table.benchmarks.filter(isDrawn),
    rows: rows.filter(({ cells }) => cells.some(Boolean)).map((row) => ({ ...row, cells: row.cells.filter(isDrawn) })),
  };
}

/** A chart has no heading that would explain a bare step. */
export function rowLabel(table: Table, { name }: Row): string {
  return headings(table)[0] === "Step" ? `step ${name}` : name;
}

export function groupSeries(table: Table): Series[] {
  const identifySeries = ({ name, step, training_run, settings }: Row): string =>
    JSON.stringify(step === null ? name : [training_run, settings]);
  const isGrid = headings(table)[0] === "Step" && table.rows.every(({ settings }) => settings.length > 0);
  return groups(table.rows, identifySeries).map(([, rows], index) => {
    const first = rows[0] as Row;
    const ofSeveral = isGrid ? first.settings.join(", ") : first.training_run + inBrackets(first.settings);
    return {
      name: rows.length > 1 ? ofSeveral : rowLabel(table, first),
      style: pickStyle(index),
      rows,
      isCurve: rows.some(({ step }) => step !== first.step),
    };
  });
}

/** A sole series leaves the colours to the benchmarks, which then share a panel. Several get a panel for each. */
export function isColouredByBenchmark(series: readonly Series[]): boolean {
  return series.length === 1;
}
