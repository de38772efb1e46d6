/** The multiplications and additions that the engine really does for a sample. Work that it skips is not counted. */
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

/** For `tokens` new tokens after `past` cached ones, of which the last predicts. */
export function decoderFlops({ text }: ModelConfig, tokens: number, past: number): number {
  const { hiddenSize: width, headSize } = text;
  const queries = text.heads * headSize;
  let multiplications = width * text.vocabularySize;
  for (let layer = 0; layer < text.layers; layer += 1) {
    const rows = layer === text.layers - 1 ? 1 : tokens;
    const keys = past + tokens - (rows - 1) / 2;
    const mlp = text.expertLayers.includes(layer)
      ? text.experts + 3 * text.expertsPerToken * text.expertInnerSize
      : 3 * text.innerSize;
    multiplications +=
      tokens * width * 2 * text.keyValueHeads * headSize + rows * (2 * queries * (width + keys) + width * mlp);
  }
  return 2 * multiplications;
}
