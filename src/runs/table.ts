import { basename } from "node:path";
import { group as groupBy } from "d3-array";
import { KNOWN_BENCHMARKS } from "../scoring/benchmarks.js";
import { publishedFigure } from "../scoring/published.js";
import { deviations, type Interval, margin, type Term } from "../scoring/statistics.js";
import { sum } from "../support/units.js";
import { type Accuracy, accuracyOf } from "./accuracy.js";
import { tableDifferences } from "./run-differences.js";
import { groupRuns, type RunGroup } from "./run-names.js";
import { methodNote, type StoredRun, samplingRemark } from "./stored-run.js";

export interface Cell extends Accuracy {
  /** False for a run that was cut short, or had failures: its accuracy is over the samples that it evaluated. */
  official: boolean;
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
  /** The plain mean of the cells. Null unless it has them all. */
  average: number | null;
  average_interval: Interval | null;
  best: boolean;
  /** Whether the 95% interval of its paired difference from the best row reaches zero. */
  tied_with_best: boolean;
}

export interface Table {
  benchmarks: string[];
  rows: Row[];
  /** Why some figures may not be what they seem, or not be comparable. Absent if there is nothing to say. */
  notes?: string[];
}

/** A model's runs, by benchmark. */
type Runs = Map<string, StoredRun>;

export function tableOf(runs: readonly StoredRun[]): Table {
  const titles = [...KNOWN_BENCHMARKS.map(({ title }) => title), ...runs.map(({ benchmark }) => benchmark)];
  const benchmarks = [...new Set(titles)].filter((title) => runs.some(({ benchmark }) => benchmark === title));
  const named = groupRuns(runs, { bareSteps: true });
  const groups = named.map((group) => group.runs);
  const rows = named.map((group) => rowOf(group, benchmarks));
  // A run that was cut short answered other questions, so it competes only where none is whole.
  const whole = rows.filter(({ cells }) => cells.every((cell) => cell?.official));
  const rivals = whole.length > 0 ? whole : rows;
  const highest = Math.max(...rivals.map(({ average }) => average ?? -1));
  const bestRuns = groups[rows.findIndex((row) => rivals.includes(row) && row.average === highest)];
  rows.forEach((row, index) => {
    if (!bestRuns || row.average === null || !rivals.includes(row)) return;
    row.best = groups[index] === bestRuns;
    row.tied_with_best = !row.best && highest - row.average <= margin(errorTerms(groups[index] as Runs, bestRuns));
  });
  const notes = [
    ...benchmarks.flatMap((benchmark) => mismatchesIn(runs.filter((run) => run.benchmark === benchmark))),
    ...tableDifferences(runs, benchmarks),
    ...named.flatMap(({ name, runs: own }) =>
      [...own.values()].flatMap((run) =>
        [...samplingRemark(run), ...(run.log.metadata.notes ?? [])].map((note) => `${name}: ${note}.`),
      ),
    ),
  ];
  return { benchmarks, rows, ...(notes.length > 0 && { notes: [...new Set(notes)] }) };
}

/** Of the runs of one column. A published benchmark comes in several formats, and so with several hashes. */
function mismatchesIn(runs: readonly StoredRun[]): string[] {
  const differ = (some: readonly StoredRun[], key: string): boolean =>
    new Set(some.flatMap(({ log }) => log.metadata[key] ?? [])).size > 1;
  const askedAlike = groupBy(runs, ({ log: { metadata } }) =>
    JSON.stringify([metadata.annotations_sha256, metadata.include_refusal, metadata.filter, metadata.max_samples]),
  );
  return [
    !runs[0]?.known && differ(runs, "annotations_sha256") && "annotations",
    [...askedAlike.values()].some((some) => differ(some, "images_fingerprint")) && "images",
  ].flatMap((what) => (what ? `The runs of ${runs[0]?.benchmark} did not all have the same ${what}.` : []));
}

function cellOf(run: StoredRun): Cell {
  const { evaluated, official } = accuracyOf(run);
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
  return { ...(official ?? evaluated), official: official !== null, log: run.path, published };
}

function rowOf({ name, model, step, trainingRun, settings, runs }: RunGroup, benchmarks: readonly string[]): Row {
  const cells = benchmarks.map((benchmark) => (runs.has(benchmark) ? cellOf(runs.get(benchmark) as StoredRun) : null));
  const row = {
    name,
    model,
    step,
    training_run: trainingRun,
    settings,
    cells,
    average: null,
    average_interval: null,
    best: false,
    tied_with_best: false,
  };
  if (runs.size < benchmarks.length) return row;
  const average = sum(cells.map((cell) => cell?.accuracy ?? 0)) / cells.length;
  const half = margin(errorTerms(runs));
  return { ...row, average, average_interval: [Math.max(0, average - half), Math.min(1, average + half)] };
}

/**
 * Each sample's part in the error of a row's Average, less that of `other`'s. A screenshot is one cluster across
 * benchmarks, since OSWorld-G and its refined version share theirs.
 */
function errorTerms(runs: Runs, other?: Runs): Term[] {
  const termsOf = (some: Runs, sign: number): Term[] =>
    [...some.values()].flatMap(({ samples, officialTotal }) => {
      const weight = (sign * samples.length) / (officialTotal ?? samples.length) / some.size;
      return deviations(
        samples.map((sample) => ({ cluster: sample.img_filename, value: weight * Number(sample.is_correct) })),
      );
    });
  return [...termsOf(runs, 1), ...(other ? termsOf(other, -1) : [])];
}
