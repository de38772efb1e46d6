import { isDeepStrictEqual } from "node:util";
import { groups } from "d3-array";
import { type PairedCounts, type PairedVerdicts, pairedCounts, pairedFigures } from "../scoring/paired.js";
import type { Interval } from "../scoring/statistics.js";
import { GelatoError } from "../support/errors.js";
import { counted } from "../support/units.js";
import { type Pair, pairSamples, sameBenchmark } from "./pairing.js";
import { refusalNotes } from "./run-differences.js";
import { groupsOf, type StoredRun, samplingRemark } from "./stored-run.js";

export interface Comparison extends PairedCounts {
  a: string;
  b: string;
  benchmark: string;
  paired: number;
  unpaired: { a: number; b: number };
  mcnemar_p: number;
  /** Of the difference: 95%, clustered by screenshot. */
  interval: Interval;
  /** Those that moved most first. */
  groups: (PairedCounts & { group: string })[];
  /** Null where a log does not record the setting. */
  settings: { setting: string; a: unknown; b: unknown }[];
  /** Why a figure may not be what it seems. Absent if there is nothing to say. */
  notes?: string[];
}

const NOT_SETTINGS = new Set(["timestamp", "run_id", "seconds", "notes", "absolute_images_dir"]);

const verdictsOf = ([a, b]: Pair): PairedVerdicts => ({ cluster: a.img_filename, a: a.is_correct, b: b.is_correct });

function movedGroups(pairs: readonly Pair[]): Comparison["groups"] {
  const memberships = pairs.flatMap((pair) =>
    groupsOf(pair[0].labels ? pair[0] : pair[1]).map((group) => ({ group, pair })),
  );
  // By McNemar's z, so that neither large groups nor tiny ones crowd the list.
  const movement = ({ only_a, only_b }: PairedCounts): number => Math.abs(only_b - only_a) / Math.sqrt(only_a + only_b);
  return groups(memberships, ({ group }) => group)
    .filter(([, members]) => members.length < pairs.length)
    .map(([group, members]) => ({ group, ...pairedCounts(members.map(({ pair }) => verdictsOf(pair))) }))
    .filter(({ difference }) => difference !== 0)
    .sort((x, y) => movement(y) - movement(x));
}

/** Another tool's file records few settings, and its silence about the rest is no difference. */
function differingSettings(a: StoredRun, b: StoredRun): Comparison["settings"] {
  const [ofA, ofB] = [a.log.metadata, b.log.metadata];
  const isTold = (setting: string): boolean =>
    !(ofA.result_format || ofB.result_format) ||
    setting === "method" ||
    (setting !== "dataset" && setting in ofA && setting in ofB);
  return Object.keys({ ...ofA, ...ofB })
    .filter((setting) => !NOT_SETTINGS.has(setting) && isTold(setting))
    .map((setting) => ({ setting, a: ofA[setting] ?? null, b: ofB[setting] ?? null }))
    .filter((row) => !isDeepStrictEqual(row.a, row.b));
}

/** Pairs two runs of one benchmark, sample by sample. */
export function comparisonOf(a: StoredRun, b: StoredRun): Comparison {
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
    ...Object.entries({ A: a, B: b }).flatMap(([side, run]) =>
      [...samplingRemark(run), ...(run.log.metadata.notes ?? [])].map((note) => `${side}: ${note}.`),
    ),
  ];
  return {
    a: a.path,
    b: b.path,
    benchmark: a.benchmark,
    paired: pairs.length,
    unpaired: { a: a.samples.length - pairs.length, b: b.samples.length - pairs.length },
    ...pairedFigures(pairs.map(verdictsOf)),
    groups: movedGroups(pairs),
    settings: differingSettings(a, b),
    ...(notes.length > 0 && { notes }),
  };
}
