import { rollup, sum } from "d3-array";
import { z } from "zod";
import type { Labels } from "./labels.js";

export const tallySchema = z.object({ correct: z.int(), total: z.int() });
const byLabel = z.record(z.string(), tallySchema);
const withUiTypes = z.record(z.string(), tallySchema.extend({ by_ui_type: byLabel }));

/** The Python script's `results_by_*` tables. */
export const breakdownsSchema = z.object({
  results_by_dataset_type: withUiTypes,
  results_by_file: withUiTypes,
  results_by_application: byLabel,
  results_by_ui_type: byLabel,
  results_by_data_source: byLabel,
});

export type Tally = z.infer<typeof tallySchema>;
export type Breakdowns = z.infer<typeof breakdownsSchema>;

export interface Scored {
  is_correct: boolean;
  labels: Labels;
}

export function tally(samples: readonly { is_correct: boolean }[]): Tally {
  return { correct: samples.filter((sample) => sample.is_correct).length, total: samples.length };
}

export function addTallies(tallies: readonly Tally[]): Tally {
  return { correct: sum(tallies, ({ correct }) => correct), total: sum(tallies, ({ total }) => total) };
}

export function groupBy<T>(
  samples: readonly Scored[],
  label: keyof Labels,
  summarise: (group: Scored[]) => T,
): Record<string, T> {
  return Object.fromEntries(rollup(samples, summarise, ({ labels }) => labels[label] ?? "unknown"));
}
