/** A run whose verdicts are in memory, and what can be told about it. */
import { basename } from "node:path";
import { pairUp, type Target } from "../geometry/shapes.js";
import { loggedMethod } from "../methods/registry.js";
import { type KnownBenchmark, recognise, screenSpotProGroup } from "../scoring/benchmarks.js";
import { BENCHMARK_FAMILIES, type BenchmarkFamily } from "../scoring/labels.js";
import type { Finding } from "../support/findings.js";
import { percent } from "../support/units.js";
import { parseStep } from "./model-name.js";
import type { LoggedSample, RunReader, RunSummary } from "./reading/stored-log.js";
import { type StoredSample, VerdictPool } from "./reading/verdicts.js";
import { findingsOfLog, isInvalid } from "./validity.js";

export type { StoredSample };

export interface StoredRun {
  /** The log's file, or a stand-in for a log that was given as an object. */
  path: string;
  log: RunSummary;
  samples: StoredSample[];
  model: string;
  step: number | null;
  known: KnownBenchmark | undefined;
  family: BenchmarkFamily | undefined;
  /** The benchmark's title. */
  benchmark: string;
  /** It is null where the run is invalid, or is not known to cover its whole benchmark. */
  officialTotal: number | null;
  findings: Finding[];
}

/** Takes a log that needs no checking. Its verdicts are given apart, or else made from its samples. */
export function makeRun(whole: RunSummary, path: string, given?: StoredSample[]): StoredRun {
  const samples = given ?? new VerdictPool().append([], whole.sample_results as LoggedSample[]);
  const log = { ...whole, sample_results: [] };
  const known = recognise([...samples, ...log.failed]);
  const model = log.metadata.model_name ?? log.metadata.model_path ?? basename(path);
  const findings = findingsOfLog(log);
  return {
    path,
    log,
    samples,
    model,
    step: log.metadata.step ?? parseStep(model) ?? parseStep(log.metadata.model_path ?? ""),
    known,
    family: BENCHMARK_FAMILIES.find((family) => family === log.metadata.benchmark_family) ?? known?.family,
    benchmark: known?.title ?? log.metadata.dataset ?? "unknown",
    officialTotal: isInvalid({ findings }) ? null : (coveredTotal({ log, known }) ?? null),
    findings,
  };
}

/** Reads a run's verdicts into memory. */
export async function loadRun(reader: RunReader, pool = new VerdictPool()): Promise<StoredRun> {
  const verdicts: StoredSample[] = [];
  for await (const samples of reader.samples()) pool.append(verdicts, samples);
  return makeRun(reader.summary, reader.path, verdicts);
}

/** The size of the benchmark, if the run is known to cover all of it, whether or not the run is valid. */
export function coveredTotal({ log, known }: Pick<StoredRun, "log" | "known">): number | undefined {
  return log.format_version ? (log.official_total ?? log.official?.total) : known?.total;
}

/** Counts the refusal samples that official accuracy includes, though the run was not asked them. */
export function unaskedCount({ officialTotal, samples, log }: StoredRun): number {
  return officialTotal ? officialTotal - samples.length - log.failed.length : 0;
}

/** Says whose verdict a sampled run's accuracy counts, where a sample has several answers. */
export function countedAnswer({ log: { metadata, sampling } }: Pick<StoredRun, "log">): string | undefined {
  if (!sampling || sampling.answers === 1) return undefined;
  return `${metadata.method === "vote" ? "vote" : "first"} of ${sampling.answers} answers`;
}

/** Other tools' logs may have these keys too, but not `sampling`. */
function samplingNotes(run: StoredRun): unknown[] {
  if (!run.log.sampling) return [];
  const { temperature, top_p, top_k, seed } = run.log.metadata;
  const settings = Object.entries({ temperature, "top-p": top_p === 1 ? 0 : top_p, "top-k": top_k, seed });
  return [countedAnswer(run), ...settings.map(([name, value]) => value && `${name} ${value}`)];
}

/** Says which figure stands for a sampled run, and gives the others. */
export function samplingRemark(run: StoredRun): string[] {
  const { sampling } = run.log;
  if (!sampling) return [];
  const { answers, mean_accuracy, pass_at_k } = sampling;
  if (answers === 1) return [`Its answers on ${run.benchmark} are sampled, not greedy`];
  const others = `Mean accuracy is ${percent(mean_accuracy)}, and pass@${answers} is ${percent(pass_at_k[answers] ?? 0)}`;
  return [
    `Its figure for ${run.benchmark} is that of the ${countedAnswer(run)}. ${others}, over the evaluated samples`,
  ];
}

/** A run's name has these, so that nobody takes two passes, thinking or sampling for a plain run. */
export function methodNotes(run: StoredRun): string[] {
  const { metadata } = run.log;
  const notes = [metadata.thinking === true && "thinking", loggedMethod(metadata)?.title, ...samplingNotes(run)];
  return notes.filter(Boolean).map(String);
}

export function methodNote(run: StoredRun): string {
  return inBrackets(methodNotes(run));
}

/** The result follows a name. */
export function inBrackets(notes: readonly string[]): string {
  return notes.length > 0 ? ` (${notes.join(", ")})` : "";
}

export function storedTarget({
  box_type,
  bbox,
  polygon_xy,
}: Pick<StoredSample, "box_type" | "bbox" | "polygon_xy">): Target {
  if (box_type === "refusal") return { kind: "refusal" };
  if (box_type === "polygon") return { kind: "polygon", corners: pairUp(polygon_xy ?? bbox) };
  const [left = 0, top = 0, right = 0, bottom = 0] = bbox;
  return { kind: "box", box: [left, top, right, bottom] };
}

/** The groups that a sample belongs to, as "kind: name". Without labels, its image's folder has to tell. */
export function listGroups({ labels, img_filename, box_type }: StoredSample): string[] {
  const groups = {
    group: labels?.group ?? screenSpotProGroup(labels?.application ?? img_filename),
    application: labels?.application,
    folder: labels || !img_filename.includes("/") ? undefined : img_filename.split("/")[0],
    platform: labels?.platform,
    split: labels?.split,
    type: labels?.ui_type,
    source: labels?.data_source,
    target: box_type,
  };
  return Object.entries(groups).flatMap(([kind, name]) => (name && name !== "unknown" ? `${kind}: ${name}` : []));
}
