/** A rank's memory follows from the configuration alone. Working memory is an estimate. */

import { deltaChannels, TAPS } from "../architectures/qwen35.js";
import type { ModelConfig } from "../architectures/registry.js";
import { elementsPerRank, modelTensors } from "../architectures/shapes.js";
import type { OpSet } from "../options/names.js";
import { GIB, sum } from "../support/units.js";
import type { Dtype, SchedulerOptions } from "./addons.js";
import { BYTES_PER_VALUE, type StoredType } from "./checkpoint/stored-tensor.js";

export interface Workload {
  config: ModelConfig;
  dtype: Dtype;
  storedType: StoredType;
  /** These tensors are held in `dtype` even if the others stay bfloat16. */
  widened?: ReadonlySet<string>;
  ops: OpSet;
  imageTokens: number;
  textTokens: number;
  batchTokens: number;
  newTokens: number;
  /** Each question has so many, where that is known. More are never refused: they take turns. */
  answers?: number;
  /** At most this many prefixes stay in the cache for later questions. */
  keptPrefixes?: number;
  /** After memory has run out, the cache takes only this much of what it would. */
  cacheShare?: number;
}

export interface RankMemory {
  weights: number;
  /** The largest screenshot needs at least this much. */
  cache: number;
  /** Activations, and on a GPU the libraries' own memory. */
  working: number;
}

// native/scheduler/scheduler.h has the same limit.
export const MOST_SEQUENCES = 256;
/** A GPU needs large batches to fill its experts. */
export const GPU_BATCH_TOKENS = 8192;
// native/scheduler/step_plan.h reserves these slots too. A prefix, a question and an answer add one each.
const RESERVED_STATES = 2;
const LEAST_STATES = 3;
/** Where the instructions are not known beforehand, `textTokens` is their limit, which is far more. */
const USUAL_QUESTION_TOKENS = 256;
const USUAL_HEAD_TOKENS = 256;
/** Reading the weights for a step costs a CPU as much as about 6 tokens of a prompt, which is a tenth of these. */
const PROMPT_TOKENS_PER_STEP = 64;
const GPU_LIBRARIES = 1.5 * GIB;

/** The CPU's fast ops pack each matrix, and a tied output head as a copy. They leave bfloat16 as it is stored. */
function packsWeights({ ops }: Workload, onGpu: boolean): boolean {
  return !onGpu && ops !== "plain" && ops !== "rehearsal";
}

/** Returns the name and the bytes of each tensor that a rank holds. */
function tensorBytes(workload: Workload, ranks: number, onGpu: boolean): [string, number][] {
  const { config, dtype, storedType, widened } = workload;
  const packs = packsWeights(workload, onGpu);
  const matrixType = packs && storedType === "bfloat16" ? storedType : dtype;
  const tensors = modelTensors(config, { separateExperts: false, ownOutputHead: packs || !config.text.tiedEmbeddings });
  return tensors.map((tensor) => [
    tensor.name,
    elementsPerRank(tensor, config.text, ranks) *
      BYTES_PER_VALUE[tensor.shape.length > 1 && !widened?.has(tensor.name) ? matrixType : dtype],
  ]);
}

/** Gives the bytes of weights that a rank reads in a step of so many tokens, whose experts are chosen at random. */
export function stepWeightBytes(workload: Workload, ranks: number, onGpu: boolean): (tokens: number) => number {
  const { experts, expertsPerToken } = workload.config.text;
  const tensors = new Map(tensorBytes(workload, ranks, onGpu));
  if (tensors.has("lm_head.weight")) tensors.delete("text.embed_tokens.weight");
  const bytesOf = (isRouted: boolean): number =>
    sum(
      [...tensors].map(([name, bytes]) =>
        !name.startsWith("visual.") && name.includes(".experts.") === isRouted ? bytes : 0,
      ),
    );
  const [always, routed] = [bytesOf(false), bytesOf(true)];
  return (tokens) => always + (routed && Math.round(routed * (1 - (1 - expertsPerToken / experts) ** tokens)));
}

export function cacheBytesPerToken({ config: { text }, dtype }: Workload, ranks: number): number {
  const layers = text.layers - (text.deltaNet?.layers.length ?? 0);
  return 2 * layers * Math.max(1, text.keyValueHeads / ranks) * text.headSize * BYTES_PER_VALUE[dtype];
}

/** One sequence has a recurrent state, which is float32, and its convolution's latest inputs. */
function stateBytes({ config, dtype }: Workload, ranks: number): number {
  const { deltaNet } = config.text;
  if (!deltaNet) return 0;
  const state = deltaNet.valueHeads * deltaNet.keySize * deltaNet.valueSize * BYTES_PER_VALUE.float32;
  return (deltaNet.layers.length * (state + (TAPS - 1) * deltaChannels(deltaNet) * BYTES_PER_VALUE[dtype])) / ranks;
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
  const attention = Math.max(text.heads * text.headSize, text.deltaNet ? deltaChannels(text.deltaNet) / 2 : 0) / ranks;
  const decoder = batchTokens * ((text.hiddenSize + attention) * (3 * value + 8) + mlp * value);
  // Sampling fits in the room of the log-probabilities, which come after it.
  const logits = MOST_SEQUENCES * text.vocabularySize * (value + 12);
  const features = (batchTokens + ranks * imageTokens) * (1 + vision.deepstackLayers.length) * text.hiddenSize * value;
  return Math.max(tower, decoder + logits) + features;
}

export function rankMemory(workload: Workload, ranks: number, onGpu: boolean): RankMemory {
  return {
    weights: sum(tensorBytes(workload, ranks, onGpu).map(([, bytes]) => bytes)),
    cache:
      leastCacheTokens(workload) * cacheBytesPerToken(workload, ranks) +
      (RESERVED_STATES + LEAST_STATES) * stateBytes(workload, ranks),
    working: activationBytes(workload, ranks) + (onGpu ? GPU_LIBRARIES : 0),
  };
}

/** Returns the size of the cache, given the bytes that are free once the weights are loaded. */
export function cacheSize(
  workload: Workload,
  ranks: number,
  onGpu: boolean,
  freeBytes: number,
): Pick<SchedulerOptions, "cacheTokens" | "stateSlots"> {
  const { cacheShare = 1 } = workload;
  const spare = cacheShare * 0.8 * (freeBytes - rankMemory(workload, ranks, onGpu).working);
  const state = stateBytes(workload, ranks);
  const stateSlots = state && Math.max(LEAST_STATES, Math.min(MOST_SEQUENCES, Math.floor(spare / 2 / state)));
  const fitting = Math.floor((spare - (RESERVED_STATES + stateSlots) * state) / cacheBytesPerToken(workload, ranks));
  // A prefix stays for as many steps as its answer has tokens, and each step brings in a batch more. A CPU gains
  // little from that overlap, unless answers are long.
  const steps = onGpu ? workload.newTokens + 1 : 2;
  // Each further answer has a copy of its question.
  const { answers = 1, textTokens, newTokens } = workload;
  const further =
    Math.min(MOST_SEQUENCES, steps * (answers - 1)) * (Math.min(textTokens, USUAL_QUESTION_TOKENS) + newTokens);
  const kept = (workload.keptPrefixes ?? 0) * (workload.imageTokens + USUAL_HEAD_TOKENS);
  const overlap = steps * workload.batchTokens;
  // Another program may want the memory too, so what only might save time gets a quarter of it.
  const optional = Math.min(Math.max(kept, PROMPT_TOKENS_PER_STEP * newTokens - overlap), Math.floor(fitting / 4));
  const useful = leastCacheTokens(workload) + overlap + further + Math.max(0, optional);
  return {
    cacheTokens: Math.max(leastCacheTokens(workload), Math.min(Math.ceil(cacheShare * useful), fitting)),
    stateSlots,
  };
}
