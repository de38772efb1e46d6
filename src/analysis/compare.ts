import { isDeepStrictEqual } from "node:util";
import { listGroups, type StoredRun, type StoredSample } from "../runs/stored-run.js";
import { isInvalid } from "../runs/validity.js";
import {
  type PairedCounts,
  type PairedFigures,
  type PairedVerdicts,
  pairedCounts,
  pairedFigures,
  whyNotComparable,
} from "../scoring/paired.js";
import { GelatoError } from "../support/errors.js";
import { counted } from "../support/units.js";
import { type Pair, pairSamples, sameBenchmark } from "./pairing.js";
import { haveOtherTargets, readFooting, verdictsOfPair } from "./ranking.js";
import { remarksOn } from "./remarks.js";
import { refusalNotes } from "./run-differences.js";

export interface Comparison extends PairedFigures {
  a: string;
  b: string;
  benchmark: string;
  paired: number;
  unpaired: { a: number; b: number };
  /** A finding says that these verdicts are not the model's. */
  invalid: { a: boolean; b: boolean };
  /** The groups that moved most come first. */
  groups: (PairedCounts & { group: string })[];
  /** It is null where a log does not record the setting. */
  settings: { setting: string; a: unknown; b: unknown }[];
  /** Why a figure may not be what it seems. Absent if there is nothing to say. */
  notes?: string[];
}

const LEADING = ["model_path", "model_name", "label", "step", "dataset"];
const NOT_SETTINGS = new Set(["timestamp", "run_id", "seconds", "notes", "absolute_images_dir"]);

function movedGroups(pairs: readonly Pair[]): Comparison["groups"] {
  const members = new Map<string, PairedVerdicts[]>();
  // Samples with one set of labels, or else one image, and one kind of target are in the same groups.
  const known = new Map<unknown, Partial<Record<StoredSample["box_type"], PairedVerdicts[][]>>>();
  const listFor = (group: string): PairedVerdicts[] => members.get(group) ?? (members.set(group, []).get(group) as []);
  for (const pair of pairs) {
    const [sample, verdicts] = [pair[0].labels ? pair[0] : pair[1], verdictsOfPair(pair)];
    const byType = known.get(sample.labels ?? sample.img_filename) ?? {};
    known.set(sample.labels ?? sample.img_filename, byType);
    byType[sample.box_type] ??= listGroups(sample).map(listFor);
    for (const list of byType[sample.box_type] ?? []) list.push(verdicts);
  }
  // McNemar's z sorts them, so that neither large groups nor tiny ones crowd the list.
  const movement = ({ only_a, only_b }: PairedCounts): number => Math.abs(only_b - only_a) / Math.sqrt(only_a + only_b);
  return [...members]
    .filter(([, verdicts]) => verdicts.length < pairs.length)
    .map(([group, verdicts]) => ({ group, ...pairedCounts(verdicts) }))
    .filter(({ difference }) => difference !== 0)
    .sort((x, y) => movement(y) - movement(x));
}

/** A journal or another tool's file records few settings, and its silence about the rest is no difference. */
function differingSettings(a: StoredRun, b: StoredRun): Comparison["settings"] {
  const [ofA, ofB] = [a.log.metadata, b.log.metadata];
  const isSparse = ({ log }: StoredRun): boolean =>
    !!log.metadata.result_format || log.why_not_official === "unfinished";
  const isTold = (setting: string): boolean =>
    !(isSparse(a) || isSparse(b)) ||
    setting === "method" ||
    (setting !== "dataset" && setting in ofA && setting in ofB);
  return [...new Set([ofA, ofB].flatMap((one) => [...LEADING.filter((key) => key in one), ...Object.keys(one)]))]
    .filter((setting) => !NOT_SETTINGS.has(setting) && isTold(setting))
    .map((setting) => ({ setting, a: ofA[setting] ?? null, b: ofB[setting] ?? null }))
    .filter((row) => !isDeepStrictEqual(row.a, row.b));
}

/** Pairs two runs of one benchmark, sample by sample. */
export function compareRuns(a: StoredRun, b: StoredRun): Comparison {
  const pairs = pairSamples(a, b);
  if (!sameBenchmark(a, b, pairs)) {
    throw new GelatoError(
      "INVALID_INPUT",
      `${a.path} (${a.benchmark}) and ${b.path} (${b.benchmark}) are logs of different benchmarks, with ${counted(pairs.length, "sample")} ` +
        "in common. Give two logs of one benchmark, or use: gelato-eval table",
    );
  }
  const notes = [
    ...refusalNotes([a, b], ["A", "B"], "paired"),
    ...Object.entries({ A: a, B: b }).flatMap(([side, run]) => remarksOn(run).map((line) => `${side}: ${line}`)),
  ];
  const whyNot = whyNotComparable(readFooting(a), readFooting(b), {
    hasOtherTargets: pairs.some(haveOtherTargets),
    hasUnpaired: pairs.length < Math.max(a.samples.length, b.samples.length),
  });
  return {
    a: a.path,
    b: b.path,
    benchmark: a.benchmark,
    paired: pairs.length,
    unpaired: { a: a.samples.length - pairs.length, b: b.samples.length - pairs.length },
    invalid: { a: isInvalid(a), b: isInvalid(b) },
    ...pairedFigures(pairs.map(verdictsOfPair), whyNot),
    groups: [a, b].some(isInvalid) ? [] : movedGroups(pairs),
    settings: differingSettings(a, b),
    ...(notes.length > 0 && { notes }),
  };
}
