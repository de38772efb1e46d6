/** Which runs of one benchmark may be ranked against each other, and by how much one leads another. */
import { greatest } from "d3-array";
import { listCorners } from "../geometry/shapes.js";
import { haveSameNumbers } from "../runs/reading/verdicts.js";
import { type StoredRun, type StoredSample, storedTarget } from "../runs/stored-run.js";
import { isInvalid } from "../runs/validity.js";
import { type Footing, imagesDiffer, measureGain, type PairedVerdicts, targetsDiffer } from "../scoring/paired.js";
import type { Stratum } from "../scoring/statistics.js";
import { type Pair, pairSamples } from "./pairing.js";

export function readFooting(run: StoredRun): Footing {
  const hash = (value: unknown): string | null => (typeof value === "string" ? value : null);
  const { annotations_sha256, images_fingerprint } = run.log.metadata;
  return { isInvalid: isInvalid(run), annotations: hash(annotations_sha256), images: hash(images_fingerprint) };
}

export function haveOtherTargets([a, b]: Pair): boolean {
  if (a.box_type === b.box_type && haveSameNumbers(a.bbox, b.bbox)) return false;
  const judged = (sample: StoredSample) => ({
    outline: listCorners(storedTarget(sample)),
    size: sample.original_resolution,
  });
  return targetsDiffer(judged(a), judged(b));
}

export function verdictsOfPair([a, b]: Pair): PairedVerdicts {
  return { cluster: a.img_filename, a: a.is_correct, b: b.is_correct };
}

function unpaired({ samples }: StoredRun, pairs: readonly Pair[], side: 0 | 1): StoredSample[] {
  if (pairs.length === samples.length) return [];
  const paired = new Set(pairs.map((pair) => pair[side]));
  return samples.filter((sample) => !paired.has(sample));
}

/** Official accuracy counts a refusal sample whether or not it was asked. */
function haveOtherSamples(a: StoredRun, b: StoredRun, pairs: readonly Pair[]): boolean {
  const alone = [...unpaired(a, pairs, 0), ...unpaired(b, pairs, 1)];
  return (
    a.officialTotal !== b.officialTotal || alone.some(({ box_type }) => !a.officialTotal || box_type !== "refusal")
  );
}

/** Finds what some runs of one benchmark did not all have in common, which keeps them from being ranked. */
export function findMismatch(runs: readonly StoredRun[]): "annotations" | "samples" | "images" | undefined {
  const largest = greatest(runs, ({ samples }) => samples.length);
  if (!largest) return undefined;
  // A published benchmark comes in several formats, and so with several hashes.
  if (!largest.known && new Set(runs.flatMap((run) => readFooting(run).annotations ?? [])).size > 1)
    return "annotations";
  for (const run of runs.filter((other) => other !== largest)) {
    const pairs = pairSamples(largest, run);
    if (pairs.some(haveOtherTargets)) return "annotations";
    if (haveOtherSamples(largest, run, pairs)) return "samples";
  }
  const sawOthers = (a: StoredRun, b: StoredRun): boolean =>
    a.samples.length === b.samples.length && imagesDiffer(readFooting(a), readFooting(b));
  return runs.some((a) => runs.some((b) => sawOthers(a, b))) ? "images" : undefined;
}

/** Gives the gains of `b` over `a`, which have no mismatch. A run misses a sample that it was not asked. */
export function pairGains(a: StoredRun, b: StoredRun): Stratum {
  const pairs = pairSamples(a, b);
  const verdicts = [
    ...pairs.map(verdictsOfPair),
    ...unpaired(a, pairs, 0).map(({ img_filename, is_correct }) => ({
      cluster: img_filename,
      a: is_correct,
      b: false,
    })),
    ...unpaired(b, pairs, 1).map(({ img_filename, is_correct }) => ({
      cluster: img_filename,
      a: false,
      b: is_correct,
    })),
  ];
  return { terms: verdicts.map(measureGain), total: a.officialTotal ?? verdicts.length };
}
