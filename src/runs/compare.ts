import { isDeepStrictEqual } from "node:util";
import { groups } from "d3-array";
import { type Interval, mcnemarP, meanInterval } from "../scoring/statistics.js";
import { GelatoError } from "../support/errors.js";
import { counted } from "../support/units.js";
import { type Pair, pairSamples, sameBenchmark } from "./pairing.js";
import { refusalNotes } from "./run-differences.js";
import { groupsOf, type StoredRun, samplingRemark } from "./stored-run.js";

interface Counts {
  both: number;
  neither: number;
  only_a: number;
  only_b: number;
  /** B's accuracy less A's, over the paired samples. */
  difference: number;
}

export interface Comparison extends Counts {
  a: string;
  b: string;
  benchmark: string;
  paired: number;
  unpaired: { a: number; b: number };
  mcnemar_p: number;
  /** Of the difference: 95%, clustered by screenshot. */
  interval: Interval;
  /** Those that moved most first. */
  groups: (Counts & { group: string })[];
  /** Null where a log does not record the setting. */
  settings: { setting: string; a: unknown; b: unknown }[];
  /** Why a figure may not be what it seems. Absent if there is nothing to say. */
  notes?: string[];
}

const NOT_SETTINGS = new Set(["timestamp", "run_id", "seconds", "notes"]);

function countsOf(pairs: readonly Pair[]): Counts {
  const count = (a: boolean, b: boolean): number =>
    pairs.filter(([x, y]) => x.is_correct === a && y.is_correct === b).length;
  const [only_a, only_b] = [count(true, false), count(false, true)];
  return {
    both: count(true, true),
    neither: count(false, false),
    only_a,
    only_b,
    difference: (only_b - only_a) / pairs.length,
  };
}

function movedGroups(pairs: readonly Pair[]): Comparison["groups"] {
  const memberships = pairs.flatMap((pair) =>
    groupsOf(pair[0].labels ? pair[0] : pair[1]).map((group) => ({ group, pair })),
  );
  // By McNemar's z, so that neither large groups nor tiny ones crowd the list.
  const movement = ({ only_a, only_b }: Counts): number => Math.abs(only_b - only_a) / Math.sqrt(only_a + only_b);
  return groups(memberships, ({ group }) => group)
    .filter(([, members]) => members.length < pairs.length)
    .map(([group, members]) => ({ group, ...countsOf(members.map(({ pair }) => pair)) }))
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
  const counts = countsOf(pairs);
  const gains = pairs.map(([x, y]) => ({
    cluster: x.img_filename,
    value: Number(y.is_correct) - Number(x.is_correct),
  }));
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
    ...counts,
    interval: meanInterval(gains, -1),
    mcnemar_p: mcnemarP(counts.only_a, counts.only_b),
    groups: movedGroups(pairs),
    settings: differingSettings(a, b),
    ...(notes.length > 0 && { notes }),
  };
}
