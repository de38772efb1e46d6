/** The options name these, so this file imports nothing. */
export const BENCHMARK_NAMES = [
  "screenspot-pro",
  "osworld-g",
  "osworld-g-refined",
  "venusbench-gd",
  "ui-i2e-bench",
] as const;
export type BenchmarkName = (typeof BENCHMARK_NAMES)[number];
