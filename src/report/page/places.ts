/** Pairs the samples of any two logs of a benchmark, without pairing every two logs. */
import { pairSamples, sameBenchmark } from "../../analysis/pairing.js";
import type { StoredRun, StoredSample } from "../../runs/stored-run.js";

export interface Placed {
  /** The runs of each benchmark, in the order given. */
  benchmarks: StoredRun[][];
  /** For each run, a number for each sample, which the sample's partners in other runs have too. */
  places: Map<StoredRun, Map<StoredSample, number>>;
}

/**
 * Each run is paired, as `compare` does it, only with the guides: the runs that brought new samples, or the first ids.
 * The largest go first, so there is mostly one guide for a benchmark, and two slices of it meet in the whole.
 */
export function placeSamples(runs: readonly StoredRun[]): Placed {
  const places: Placed["places"] = new Map();
  const guidesByRun = new Map<StoredRun, StoredRun[]>();
  const hasIds = ({ samples }: StoredRun): boolean => samples[0]?.id !== undefined;
  let next = 0;
  for (const run of runs.toSorted((a, b) => b.samples.length - a.samples.length)) {
    const guides = [...new Set(guidesByRun.values())].find((some) => some.some((guide) => isAlike(guide, run))) ?? [];
    const own = new Map<StoredSample, number>();
    const taken = new Set<number>();
    for (const guide of guides) {
      if (own.size === run.samples.length) break;
      for (const [known, sample] of pairSamples(guide, run)) {
        const place = places.get(guide)?.get(known) as number;
        if (own.has(sample) || taken.has(place)) continue;
        own.set(sample, place);
        taken.add(place);
      }
    }
    const unplaced = run.samples.filter((sample) => !own.has(sample));
    for (const sample of unplaced) own.set(sample, next++);
    if (unplaced.length > 0 || (hasIds(run) && !guides.some(hasIds))) guides.push(run);
    places.set(run, own);
    guidesByRun.set(run, guides);
  }
  const benchmarks = new Set(runs.map((run) => guidesByRun.get(run)));
  return { benchmarks: [...benchmarks].map((guides) => runs.filter((run) => guidesByRun.get(run) === guides)), places };
}

function isAlike(a: StoredRun, b: StoredRun): boolean {
  return a.known && b.known ? a.known === b.known : sameBenchmark(a, b, pairSamples(a, b));
}
