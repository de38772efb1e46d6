import { basename } from "node:path";
import { methodNote, type StoredRun } from "../runs/stored-run.js";
import { isInvalid } from "../runs/validity.js";
import { KNOWN_BENCHMARKS } from "../scoring/benchmarks.js";
import { BEST_METHOD, bestSubset, findHighest } from "../scoring/best.js";
import { publishedFigure } from "../scoring/published.js";
import { Estimate, type Interval } from "../scoring/statistics.js";
import type { Finding } from "../support/findings.js";
import { sum } from "../support/units.js";
import { type Accuracy, computeAccuracy, toStratum } from "./accuracy.js";
import { findMismatch, pairGains } from "./ranking.js";
import { remarksOnRow } from "./remarks.js";
import { tableDifferences } from "./run-differences.js";
import { groupRuns, type RunGroup } from "./run-names.js";

export interface Cell extends Accuracy {
  /** A run that is invalid, was cut short or had failures is not official: its accuracy is over those evaluated. */
  official: boolean;
  /** A finding says that its accuracy is not the model's. */
  invalid: boolean;
  findings: Finding[];
  /** It alone has the highest figure among those of its column that are ranked. */
  best: boolean;
  log: string;
  published: { source: string; accuracy: number; difference: number } | null;
}

export interface Row {
  name: string;
  model: string;
  step: number | null;
  /** The name of the training run that its step is of: its label, or else from its path. Null without a step. */
  training_run: string | null;
  /** What its name says of its method, and of the settings that tell it from other rows of its model. */
  settings: string[];
  /** One for each of the table's benchmarks. */
  cells: (Cell | null)[];
  /** The plain mean of the cells. Null unless it has them all, and all are valid. */
  average: number | null;
  average_interval: Interval | null;
  /** It alone has the highest Average among those that are ranked. */
  best: boolean;
  /** It is not the best row, but multiple comparisons with the best do not show it to be worse. */
  tied_with_best: boolean;
}

export interface Table {
  benchmarks: string[];
  rows: Row[];
  /** The method behind `tied_with_best`. Absent if no row is. */
  tie_method?: string;
  /** The columns whose runs did not have the same data, and so are not ranked. Absent if there is none. */
  unranked?: string[];
  /** Why some figures may not be what they seem, or not be comparable. Absent if there is nothing to say. */
  notes?: string[];
}

/** The heading of the last column. */
export const AVERAGE = "Average";

/** A row with the runs behind its cells. */
interface Entry {
  row: Row;
  runs: (StoredRun | undefined)[];
}

export function buildTable(runs: readonly StoredRun[]): Table {
  const titles = [...KNOWN_BENCHMARKS.map(({ title }) => title), ...runs.map(({ benchmark }) => benchmark)];
  const benchmarks = [...new Set(titles)].filter((title) => runs.some(({ benchmark }) => benchmark === title));
  const named = groupRuns(runs, { bareSteps: true });
  const entries = named.map((group) => buildEntry(group, benchmarks));
  const columns = [...benchmarks.keys()];
  const ofCells = columns.map((column) => findRivals(entries, [column]));
  const ofAverages = (columns.length === 1 && ofCells[0]) || findRivals(entries, columns);
  ofCells.forEach(markBestCell);
  markBestRows(ofAverages);
  const fields = [...ofCells, ofAverages];
  const mismatches = fields.flatMap((field) => field.mismatches);
  const unranked = [...benchmarks, AVERAGE].filter((_, column) => fields[column]?.mismatches.length);
  const notes = [
    ...mismatches.map(({ benchmark, what }) => `The runs of ${benchmark} did not all have the same ${what}.`),
    ...tableDifferences(runs, benchmarks),
    ...named.flatMap(({ name, runs: own }) => remarksOnRow(name, [...own.values()])),
  ];
  return {
    benchmarks,
    rows: entries.map(({ row }) => row),
    ...(entries.some(({ row }) => row.tied_with_best) && { tie_method: BEST_METHOD }),
    ...(unranked.length > 0 && { unranked }),
    ...(notes.length > 0 && { notes: [...new Set(notes)] }),
  };
}

/** The rows that compete on some columns. There are none if their runs have a mismatch. */
interface Field {
  rivals: Entry[];
  mismatches: { benchmark: string; what: string }[];
}

function findRivals(entries: readonly Entry[], columns: readonly number[]): Field {
  const having = (holds: (cell: Cell) => boolean): Entry[] =>
    entries.filter(({ row: { cells } }) => columns.every((column) => cells[column] && holds(cells[column])));
  // A run that was cut short answered other questions, so it competes only where none is whole.
  const whole = having(({ official }) => official);
  const rivals = whole.length > 0 ? whole : having(({ invalid }) => !invalid);
  const mismatches = columns.flatMap((column) => {
    const runs = rivals.map((entry) => entry.runs[column] as StoredRun);
    const what = findMismatch(runs);
    return what ? [{ benchmark: runs[0]?.benchmark ?? "", what }] : [];
  });
  return { rivals: mismatches.length > 0 ? [] : rivals, mismatches };
}

function markBestCell({ rivals }: Field, column: number): void {
  const cells = rivals.map(({ row }) => row.cells[column] as Cell);
  const [best, equal] = findHighest(cells, ({ accuracy }) => accuracy);
  if (best && !equal) best.best = true;
}

function markBestRows({ rivals }: Field): void {
  const averageCells = ({ row }: Entry): number => row.average as number;
  const [best, equal] = findHighest(rivals, averageCells);
  if (best && !equal) best.row.best = true;
  const subset = bestSubset(rivals, averageCells, (highest, other) =>
    other.runs.map((run, column) => pairGains(run as StoredRun, highest.runs[column] as StoredRun)),
  );
  for (const { row } of subset) row.tied_with_best = !row.best;
}

function buildCell(run: StoredRun): Cell {
  const { evaluated, official } = computeAccuracy(run);
  const figure =
    run.known &&
    !methodNote(run) &&
    publishedFigure({
      model: run.model,
      logName: basename(run.path),
      step: run.step,
      benchmark: run.known.name,
      promptMode: run.log.metadata.prompt_mode,
      withRefusal: run.samples.some(({ box_type }) => box_type === "refusal"),
    });
  const published = figure && official ? { ...figure, difference: official.accuracy - figure.accuracy } : null;
  return {
    ...(official ?? evaluated),
    official: official !== null,
    invalid: isInvalid(run),
    findings: run.findings,
    best: false,
    log: run.path,
    published,
  };
}

function buildEntry(
  { name, model, step, trainingRun, settings, ...group }: RunGroup,
  benchmarks: readonly string[],
): Entry {
  const runs = benchmarks.map((benchmark) => group.runs.get(benchmark));
  const cells = runs.map((run) => (run ? buildCell(run) : null));
  const hasAverage = cells.every((cell) => cell && !cell.invalid);
  const row = {
    name,
    model,
    step,
    training_run: trainingRun,
    settings,
    cells,
    average: hasAverage ? sum(cells.map((cell) => cell?.accuracy ?? 0)) / cells.length : null,
    // A screenshot is one cluster across benchmarks, since OSWorld-G and its refined version share theirs.
    average_interval: hasAverage ? new Estimate([...group.runs.values()].map(toStratum)).interval : null,
    best: false,
    tied_with_best: false,
  };
  return { row, runs };
}
