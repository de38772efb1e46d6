/** Checks a benchmark's labels with several models' answers. */
import { greatest, sort } from "d3-array";
import { findBounds, listCorners, type Point, type Target } from "../../geometry/shapes.js";
import { type StoredRun, type StoredSample, storedTarget } from "../../runs/stored-run.js";
import { isInvalid } from "../../runs/validity.js";
import { counted } from "../../support/units.js";
import { pairSamples, sameBenchmark } from "../pairing.js";
import { findingLines } from "../remarks.js";
import { runNames } from "../run-names.js";
import {
  type Agreement,
  classifyMiss,
  distanceTo,
  findAgreement,
  MISS_KINDS,
  type MissKind,
  measureDiagonal,
} from "./misses.js";
import { groupWitnesses } from "./witnesses.js";

interface Question {
  /** It is null where no log has ids. */
  id: string | null;
  image: string;
  instruction: string;
}

interface Miss {
  kind: MissKind;
  click: Point | null;
  /** The distance is in pixels, from the click to the target's outline. */
  distance: number | null;
}

export interface AuditedRun {
  name: string;
  log: string;
  samples: number;
  counts: Record<MissKind, number>;
  /** They are sorted by kind, and then by distance. */
  misses: (Question & Miss)[];
}

export interface SharedMiss extends Question {
  target: Target;
  /** `spot` is the mean of the clicks, and `spread` the most pixels between two of them. */
  agreement: Agreement | null;
  /** They agree, and are not all of one model. */
  likely_label_error: boolean;
  /** Each run has one. */
  answers: Miss[];
}

export interface BenchmarkAudit {
  benchmark: string;
  /** Invalid runs are left out, and only the notes name them. */
  runs: AuditedRun[];
  /** The runs' names, in groups that each count as one model. */
  witnesses: string[][];
  /** How many samples every run answered, with the same target. */
  shared: number;
  /** Those with an agreement come first. */
  missed_by_all: SharedMiss[];
  notes: string[];
}

export interface Audit {
  benchmarks: BenchmarkAudit[];
}

/** One sample, in each run. Undefined where a run lacks it. */
type Answers = (StoredSample | undefined)[];

const AGREEMENTS: (Agreement["on"] | undefined)[] = ["another_spot", "beside_target", "refusal", undefined];

/** The largest runs go first, since two partial runs may share nothing with each other and all with a whole one. */
function byBenchmark(runs: readonly StoredRun[]): StoredRun[][] {
  const groups = new Map<StoredRun, StoredRun[]>();
  for (const run of sort(runs, ({ samples }) => -samples.length)) {
    const matches = [...groups.keys()]
      .map((largest) => ({ largest, pairs: pairSamples(largest, run) }))
      .filter(({ largest, pairs }) => sameBenchmark(largest, run, pairs));
    const largest = greatest(matches, ({ pairs }) => pairs.length)?.largest ?? run;
    groups.set(largest, [...(groups.get(largest) ?? []), run]);
  }
  const inGivenOrder = [...groups.values()].map((group) => runs.filter((run) => group.includes(run)));
  return sort(inGivenOrder, ([first]) => runs.indexOf(first as StoredRun));
}

function align(largest: StoredRun, runs: readonly StoredRun[]): Answers[] {
  const partners = runs.map((run) => new Map(pairSamples(largest, run)));
  return largest.samples.map((sample) => partners.map((partner) => partner.get(sample)));
}

/** Targets are compared to a pixel and by their bounds, since some logs hold only the box around a polygon. */
function haveOneTarget(answers: readonly StoredSample[]): boolean {
  const areAlike = ([first = [], ...others]: number[][]): boolean =>
    others.every(
      (other) => other.length === first.length && other.every((value, at) => Math.abs(value - (first[at] ?? 0)) <= 1),
    );
  const outlines = answers.map((answer) => listCorners(storedTarget(answer)));
  return (
    areAlike(outlines.map((corners) => (corners.length > 0 ? findBounds(corners) : []))) &&
    areAlike(answers.filter(measureDiagonal).map(({ original_resolution }) => original_resolution))
  );
}

/** Takes a polygon's corners and the screenshot's size from whichever log has them. */
function fullest(answers: readonly StoredSample[]): StoredSample {
  const sample = (answers.find(({ box_type }) => box_type === "polygon") ?? answers[0]) as StoredSample;
  return { ...sample, original_resolution: (answers.find(measureDiagonal) ?? sample).original_resolution };
}

function toQuestion({ img_filename, instruction }: StoredSample, id: string | undefined): Question {
  return { id: id ?? null, image: img_filename, instruction };
}

function describeMiss(sample: StoredSample): Miss {
  const click = sample.predicted_click;
  return { kind: classifyMiss(sample), click, distance: click && distanceTo(storedTarget(sample), click) };
}

/** `ids` are other logs', for a log that has none. */
function auditedRun(run: StoredRun, name: string, ids: ReadonlyMap<unknown, string | undefined>): AuditedRun {
  const misses = run.samples
    .filter(({ is_correct }) => !is_correct)
    .map((sample) => ({ ...toQuestion(sample, ids.get(sample) ?? sample.id), ...describeMiss(sample) }));
  const counts = MISS_KINDS.map((kind) => [kind, misses.filter((miss) => miss.kind === kind).length]);
  return {
    name,
    log: run.path,
    samples: run.samples.length,
    counts: Object.fromEntries(counts),
    misses: sort(
      misses,
      ({ kind }) => MISS_KINDS.indexOf(kind),
      ({ distance }) => distance ?? 0,
    ),
  };
}

/** The benchmark's own id wins over a row's number that stands in for one. */
function chooseId(answers: Answers): string | undefined {
  const ids = answers.flatMap((answer) => answer?.id ?? []);
  return ids.find((id) => !/^row-\d+$/.test(id)) ?? ids[0];
}

/** Within a kind of agreement, the closest clicks come first. */
function sharedMisses(shared: readonly StoredSample[][], witnesses: number): SharedMiss[] {
  const misses = shared
    .filter((answers) => answers.every(({ is_correct }) => !is_correct))
    .map((answers) => {
      const sample = fullest(answers);
      return { sample, answers, agreement: findAgreement(sample, answers) };
    });
  return sort(
    misses,
    ({ agreement }) => AGREEMENTS.indexOf(agreement?.on),
    ({ agreement, sample }) => (agreement?.spread ?? 0) / (measureDiagonal(sample) || 1),
  ).map(({ sample, answers, agreement }) => ({
    ...toQuestion(sample, chooseId(answers)),
    target: storedTarget(sample),
    agreement,
    likely_label_error: agreement !== null && witnesses > 1,
    answers: answers.map(describeMiss),
  }));
}

function witnessNotes(witnesses: readonly string[][]): string[] {
  const related = witnesses
    .filter((names) => names.length > 1)
    .map(
      (names) =>
        `${new Intl.ListFormat("en").format(names)} seem to be one model, or steps of one training run, so they are not ` +
        "independent witnesses.",
    );
  const alone =
    "One model cannot tell its own mistakes from the benchmark's. Add other models' logs of this benchmark.";
  return witnesses.length === 1 ? [...related, alone] : related;
}

function auditBenchmark(given: readonly StoredRun[]): BenchmarkAudit {
  const named = runNames(given).map((name, index) => ({ name, run: given[index] as StoredRun }));
  const valid = named.filter(({ run }) => !isInvalid(run));
  const [runs, names] = [valid.map(({ run }) => run), valid.map(({ name }) => name)];
  const findLargest = (some: readonly StoredRun[]): StoredRun | undefined =>
    greatest(some, ({ samples }) => samples.length);
  const largest = findLargest(runs);
  const aligned = largest ? align(largest, runs) : [];
  const answered = aligned.filter((answers): answers is StoredSample[] => !answers.includes(undefined));
  const shared = answered.filter(haveOneTarget);
  const ids = new Map(aligned.flatMap((answers) => answers.map((answer) => [answer, chooseId(answers)])));
  const witnesses = groupWitnesses(runs).map((group) =>
    names.filter((_, index) => group.includes(runs[index] as StoredRun)),
  );
  const lacks = names.flatMap((name, index) => {
    const lacking = aligned.filter((answers) => !answers[index]).length;
    return lacking > 0 ? `${name} lacks ${lacking} of the ${aligned.length} samples, so those are not compared.` : [];
  });
  const unsized = runs.length > 1 && shared.some((answers) => !answers.some(measureDiagonal));
  const differing = answered.length - shared.length;
  return {
    benchmark: (given.find(({ known }) => known) ?? (findLargest(given) as StoredRun)).benchmark,
    runs: runs.map((run, index) => auditedRun(run, names[index] ?? "", ids)),
    witnesses,
    shared: shared.length,
    missed_by_all: sharedMisses(shared, witnesses.length),
    notes: [
      ...witnessNotes(witnesses),
      ...lacks,
      ...(unsized ? ["Clicks cannot be compared without their screenshots' sizes. Pass --json-file."] : []),
      ...(differing > 0
        ? [`The logs differ in the target or the screenshot's size of ${counted(differing, "sample")}, left out here.`]
        : []),
      ...named.flatMap(({ name, run }) => [
        ...(isInvalid(run) ? [`${name} is invalid, so it is left out.`] : []),
        ...findingLines(run).map((line) => `${name}: ${line}`),
      ]),
    ],
  };
}

export function auditRuns(runs: readonly StoredRun[]): Audit {
  return { benchmarks: byBenchmark(runs).map(auditBenchmark) };
}
