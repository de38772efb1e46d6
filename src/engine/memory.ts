/** How much memory a rank needs, from the configuration alone. Weights and cache are exact; the rest is estimated. */
import { GIB, sum } from "../support/units.js";
import type { Dtype } from "./addons.js";
import type { ModelConfig } from "./checkpoint/config.js";
import { BYTES_PER_VALUE } from "./checkpoint/safetensors.js";
import { elementCount, tensorShapes } from "./checkpoint/shapes.js";

export interface Workload {
  config: ModelConfig;
  dtype: Dtype;
  /** The tokens of the largest screenshot. */
  imageTokens: number;
  /** The most tokens of text in one prompt. */
  textTokens: number;
  batchTokens: number;
  newTokens: number;
}

export interface RankMemory {
  weights: number;
  /** The least that runs the largest screenshot. */
  cache: number;
  /** Activations, and on a GPU the libraries' own memory. */
  working: number;
}

// As in native/scheduler/scheduler.h.
export const MOST_SEQUENCES = 256;
const GPU_LIBRARIES = 1.5 * GIB;

function weightBytes({ config, dtype }: Workload, ranks: number): number {
  const parts = (name: string): number => {
    if (!name.startsWith("text.layers.") || /norm|mlp\.gate\.|o_proj\.bias/.test(name)) return 1;
    return /[kv]_proj/.test(name) ? Math.min(ranks, config.text.keyValueHeads) : ranks;
  };
  return (
    sum([...tensorShapes(config)].map(([name, shape]) => elementCount(shape) / parts(name))) * BYTES_PER_VALUE[dtype]
  );
}

function cacheBytesPerToken({ config: { text }, dtype }: Workload, ranks: number): number {
  return 2 * text.layers * Math.max(1, text.keyValueHeads / ranks) * text.headSize * BYTES_PER_VALUE[dtype];
}

/** The scheduler wants room for a question on either side of its prefix. */
function leastCacheTokens({ imageTokens, textTokens, newTokens }: Workload): number {
  return imageTokens + 2 * (textTokens + newTokens);
}

function activationBytes({ config, dtype, imageTokens, batchTokens }: Workload, ranks: number): number {
  const { text, vision } = config;
  const value = BYTES_PER_VALUE[dtype];
  const patches = imageTokens * vision.mergeSize ** 2;
  const tower = patches * (vision.hiddenSize * (7 * value + 12) + 3 * vision.innerSize * value);
  const routed = text.expertsPerToken * (2 * text.hiddenSize + 3 * text.expertInnerSize);
  const mlp = Math.max(text.experts > 0 ? routed : 0, (3 * text.innerSize) / ranks);
  const attention = (text.heads * text.headSize) / ranks;
  const decoder = batchTokens * ((text.hiddenSize + attention) * (3 * value + 8) + mlp * value);
  const logits = MOST_SEQUENCES * text.vocabularySize * (value + 12);
  const features = (batchTokens + ranks * imageTokens) * (1 + vision.deepstackLayers.length) * text.hiddenSize * value;
  return Math.max(tower, decoder + logits) + features;
}

export function rankMemory(workload: Workload, ranks: number, onGpu: boolean): RankMemory {
  return {
    weights: weightBytes(workload, ranks),
    cache: leastCacheTokens(workload) * cacheBytesPerToken(workload, ranks),
    working: activationBytes(workload, ranks) + (onGpu ? GPU_LIBRARIES : 0),
  };
}

/** The size of the cache, given the bytes that are free once the weights are loaded. */
export function cacheTokens(workload: Workload, ranks: number, onGpu: boolean, freeBytes: number): number {
  const spare = 0.8 * (freeBytes - rankMemory(workload, ranks, onGpu).working);
  // A prefix stays for as many steps as its answer has tokens, and each step brings in a batch more. A CPU gains
  // nothing from that overlap, since a step that only decodes costs it little.
  const steps = onGpu ? workload.newTokens + 1 : 2;
  const useful = leastCacheTokens(workload) + steps * workload.batchTokens;
  return Math.max(
    leastCacheTokens(workload),
    Math.min(useful, Math.floor(spare / cacheBytesPerToken(workload, ranks))),
  );
}
