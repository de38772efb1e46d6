import { quantile } from "d3-array";

export interface Percentiles {
  p50: number;
  p90: number;
  p99: number;
  max: number;
}

/** Interpolates between ranks, as NumPy does. Zero for no values. */
export function percentiles(values: readonly number[]): Percentiles {
  const at = (share: number): number => Number((quantile(values, share) ?? 0).toFixed(3));
  return { p50: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1) };
}
