/** What `bench` measures. Times are milliseconds. */
import type { Percentiles } from "../scoring/percentiles.js";

export const STAGES = ["decode", "resize", "vision", "prefill", "first_token", "per_token", "total"] as const;
export type Stage = (typeof STAGES)[number];
export type Stages = Record<Stage, Percentiles>;

export interface BenchSample extends Record<Exclude<Stage, "per_token">, number> {
  id: string;
  /** The size is the file's, as WIDTHxHEIGHT. */
  size: string;
  image_tokens: number;
  prompt_tokens: number;
  per_token: number[];
  flops: { vision: number; prefill: number; generate: number };
}

export interface BenchLevel {
  concurrency: number;
  samples_per_second: number;
  stages: Stages;
  by_size: Record<string, { samples: number; stages: Stages }>;
  /** `overall` is over the whole time and all ranks. Samples that run together share their steps, so have no `prefill`. */
  flops_per_second: { overall: number; vision: number; prefill: number | null; matrix_product: number };
  samples: BenchSample[];
}

/** Its top level repeats the first of `levels`. */
export interface BenchResult extends BenchLevel {
  model: string;
  random_weights: boolean;
  dtype: string;
  devices: string[];
  threads: number;
  ops: { op: string; chosen: string; rejected: string[] }[];
  /** What really ran, as in a log's `metadata.ops`. */
  kernels: Record<string, string>;
  /** The most of any rank. */
  memory_bytes: { weights: number; peak_host: number; peak_gpu: number | null };
  /** What bounds a further token: the weights that a rank reads for it, and how fast it reads memory. */
  further_token: { weight_bytes: number; memory_bytes_per_second: number };
  levels: BenchLevel[];
}
