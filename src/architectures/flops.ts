/** These count the multiplications and additions that the engine really does, and not the work that it skips. */
import type { DeltaNetConfig } from "./architecture.js";
import { deltaChannels, TAPS } from "./qwen35.js";
import { ARCHITECTURES, type ModelConfig } from "./registry.js";

/** Attention grows with the square of the length, and runs at another rate than the rest. */
export interface Flops {
  linear: number;
  attention: number;
}

/** One step of the decoder. A pair is a query with a key that it sees. */
export interface DecoderWork {
  tokens: number;
  pairs: number;
  /** Only the tokens that predict go through the whole last layer. */
  outputs: number;
  outputPairs: number;
}

export function totalFlops({ linear, attention }: Flops): number {
  return linear + attention;
}

export function visionFlops({ family, vision, text }: ModelConfig, imageTokens: number): Flops {
  const { hiddenSize: width, innerSize, layers, mergeSize, patchSize } = vision;
  const patches = imageTokens * mergeSize ** 2;
  const { visionMlpMatrices, fullAttentionBlocks } = ARCHITECTURES[family];
  const block = 4 * width * width + visionMlpMatrices * width * innerSize;
  const fullLayers = fullAttentionBlocks(vision);
  const keys = fullLayers * patches + (layers - fullLayers) * Math.min(patches, (vision.windowSize / patchSize) ** 2);
  const cell = width * mergeSize ** 2;
  const mergers = (1 + vision.deepstackLayers.length) * cell * (cell + text.hiddenSize);
  return {
    linear: 2 * (patches * (3 * patchSize ** 2 * width + layers * block) + imageTokens * mergers),
    attention: 4 * patches * keys * width,
  };
}

/** Counts a row's projections and convolution, and its reading of the state twice and writing of it once. */
function deltaNetMultiplications(width: number, deltaNet: DeltaNetConfig): number {
  const { valueHeads, valueSize, keySize } = deltaNet;
  const values = valueHeads * valueSize;
  return deltaChannels(deltaNet) * (width + TAPS) + 2 * width * (values + valueHeads) + 3 * values * keySize;
}

/** It has `tokens` new tokens after `past` cached ones, and only the last one predicts. */
export function sequenceWork(tokens: number, past: number): DecoderWork {
  return { tokens, pairs: tokens * (past + (tokens + 1) / 2), outputs: 1, outputPairs: past + tokens };
}

export function decoderFlops({ text }: ModelConfig, { tokens, pairs, outputs, outputPairs }: DecoderWork): Flops {
  const { hiddenSize: width, headSize, deltaNet, sharedExpertInnerSize = 0 } = text;
  const queries = text.heads * headSize;
  const projections = deltaNet ? 3 : 2; // such a model's attention has a gate
  let [multiplications, seen] = [outputs * width * text.vocabularySize, 0];
  for (let layer = 0; layer < text.layers; layer += 1) {
    const isLast = layer === text.layers - 1;
    const rows = isLast ? outputs : tokens;
    const mlp = text.expertLayers.includes(layer)
      ? text.experts + 3 * (text.expertsPerToken * text.expertInnerSize + sharedExpertInnerSize)
      : 3 * text.innerSize;
    multiplications += rows * width * mlp;
    if (deltaNet?.layers.includes(layer)) {
      multiplications += tokens * deltaNetMultiplications(width, deltaNet);
    } else {
      multiplications += width * (tokens * 2 * text.keyValueHeads * headSize + rows * queries * projections);
      seen += isLast ? outputPairs : pairs;
    }
  }
  return { linear: 2 * multiplications, attention: 4 * seen * queries };
}
