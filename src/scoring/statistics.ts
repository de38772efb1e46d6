import { sum } from "../support/units.js";

export type Interval = [low: number, high: number];

/** One sample's part in a sum. Samples of a cluster, here a screenshot, are not taken to be independent. */
export interface Term {
  cluster: string;
  value: number;
}

const Z_95 = 1.959963984540054;

/** The terms' deviations from their mean, scaled so that they add up to the error of that mean. */
export function deviations(terms: readonly Term[]): Term[] {
  const mean = sum(terms.map(({ value }) => value)) / terms.length;
  return terms.map(({ cluster, value }) => ({ cluster, value: (value - mean) / terms.length }));
}

/** Half the width of a 95% interval, from the cluster-robust standard error. Infinite for a single cluster. */
export function margin(errors: readonly Term[]): number {
  const byCluster = new Map<string, number>();
  for (const { cluster, value } of errors) byCluster.set(cluster, (byCluster.get(cluster) ?? 0) + value);
  if (byCluster.size < 2) return Number.POSITIVE_INFINITY;
  const squares = sum([...byCluster.values()].map((error) => error ** 2));
  return Z_95 * Math.sqrt((squares * byCluster.size) / (byCluster.size - 1));
}

/** The 95% interval of the terms' mean, within `least` and 1. */
export function meanInterval(terms: readonly Term[], least = 0): Interval {
  if (terms.length === 0) return [least, 1];
  const mean = sum(terms.map(({ value }) => value)) / terms.length;
  const half = margin(deviations(terms));
  return [Math.max(least, mean - half), Math.min(1, mean + half)];
}

/** McNemar's exact two-sided test, from the samples that only one of two runs got right. */
export function mcnemarP(onlyA: number, onlyB: number): number {
  const total = onlyA + onlyB;
  let logTerm = -total * Math.LN2; // in logarithms, since 2^-total underflows
  let tail = 0;
  for (let count = 0; count <= Math.min(onlyA, onlyB); count += 1) {
    tail += Math.exp(logTerm);
    logTerm += Math.log((total - count) / (count + 1));
  }
  return Math.min(1, 2 * tail);
}

/** The geometric mean of the tokens' probabilities. */
export function confidenceOf(logprobs: readonly number[]): number {
  return Math.exp(sum(logprobs) / logprobs.length);
}
