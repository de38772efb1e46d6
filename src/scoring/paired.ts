/** Two runs' verdicts on the same samples. The report's page runs this too, so it imports nothing of Node. */
import { type Interval, mcnemarP, meanInterval } from "./statistics.js";

export interface PairedVerdicts {
  /** The screenshot. */
  cluster: string;
  a: boolean;
  b: boolean;
}

export interface PairedCounts {
  both: number;
  neither: number;
  only_a: number;
  only_b: number;
  /** B's accuracy less A's, over the paired samples. */
  difference: number;
}

export function pairedCounts(pairs: readonly PairedVerdicts[]): PairedCounts {
  const count = (a: boolean, b: boolean): number => pairs.filter((pair) => pair.a === a && pair.b === b).length;
  const [only_a, only_b] = [count(true, false), count(false, true)];
  return {
    both: count(true, true),
    neither: count(false, false),
    only_a,
    only_b,
    difference: (only_b - only_a) / pairs.length,
  };
}

/** With the difference's 95% interval, clustered by screenshot. */
export function pairedFigures(
  pairs: readonly PairedVerdicts[],
): PairedCounts & { interval: Interval; mcnemar_p: number } {
  const counts = pairedCounts(pairs);
  const gains = pairs.map(({ cluster, a, b }) => ({ cluster, value: Number(b) - Number(a) }));
  return { ...counts, interval: meanInterval(gains, -1), mcnemar_p: mcnemarP(counts.only_a, counts.only_b) };
}

export function whoIsBetter([low, high]: Interval): string {
  return low > 0 ? "B is better" : high < 0 ? "A is better" : "this could be noise";
}
