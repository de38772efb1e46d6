/** These count the multiplications and additions that the engine really does, and not the work that it skips. */
import type { DeltaNetConfig } from "./architecture.js";
import { deltaChannels, TAPS } from "./qwen35.js";
import { ARCHITECTURES, type ModelConfig } from "./registry.js";

export function visionFlops({ family, vision, text }: ModelConfig, imageTokens: number): number {
  const { hiddenSize: width, innerSize, layers, mergeSize, patchSize } = vision;
  const patches = imageTokens * mergeSize ** 2;
  const { visionMlpMatrices, fullAttentionBlocks } = ARCHITECTURES[family];
  const block = 4 * width * width + visionMlpMatrices * width * innerSize;
  const fullLayers = fullAttentionBlocks(vision);
  const keys = fullLayers * patches + (layers - fullLayers) * Math.min(patches, (vision.windowSize / patchSize) ** 2);
  const cell = width * mergeSize ** 2;
  const mergers = (1 + vision.deepstackLayers.length) * cell * (cell + text.hiddenSize);
  return 2 * (patches * (3 * patchSize ** 2 * width + layers * block + 2 * keys * width) + imageTokens * mergers);
}

/** Counts a row's projections and convolution, and its reading of the state twice and writing of it once. */
function deltaNetMultiplications(width: number, deltaNet: DeltaNetConfig): number {
  const { valueHeads, valueSize, keySize } = deltaNet;
  const values = valueHeads * valueSize;
  return deltaChannels(deltaNet) * (width + TAPS) + 2 * width * (values + valueHeads) + 3 * values * keySize;
}

/** Counts `tokens` new tokens after `past` cached ones. Only the last one predicts. */
export function decoderFlops({ text }: ModelConfig, tokens: number, past: number): number {
  const { hiddenSize: width, headSize, deltaNet, sharedExpertInnerSize = 0 } = text;
  const queries = text.heads * headSize;
  const projections = deltaNet ? 3 : 2; // such a model's attention has a gate
  let multiplications = width * text.vocabularySize;
  for (let layer = 0; layer < text.layers; layer += 1) {
    const rows = layer === text.layers - 1 ? 1 : tokens;
    const keys = past + tokens - (rows - 1) / 2;
    const mlp = text.expertLayers.includes(layer)
      ? text.experts + 3 * (text.expertsPerToken * text.expertInnerSize + sharedExpertInnerSize)
      : 3 * text.innerSize;
    const attention = deltaNet?.layers.includes(layer)
      ? tokens * deltaNetMultiplications(width, deltaNet)
      : tokens * width * 2 * text.keyValueHeads * headSize + rows * queries * (projections * width + 2 * keys);
    multiplications += attention + rows * width * mlp;
  }
  return 2 * multiplications;
}
