import type { Architecture, Dimensions } from "./architecture.js";
import { qwen3 } from "./qwen3.js";
import { qwen25 } from "./qwen25.js";
import { qwen35 } from "./qwen35.js";

/** By the name that `--model-type` and the log have. native/models/architecture.h has the same names. */
export const ARCHITECTURES = { qwen3, "qwen2.5": qwen25, "qwen3.5": qwen35 } satisfies Record<string, Architecture>;

export type Family = keyof typeof ARCHITECTURES;
export const FAMILIES = Object.keys(ARCHITECTURES) as [Family, ...Family[]];
/** For a model of which nothing is known, as in the Python script. */
export const DEFAULT_FAMILY: Family = "qwen2.5";

/** A checkpoint's fingerprints hash this as JSON. A new or reordered key would strand stored journals. */
export interface ModelConfig extends Dimensions {
  family: Family;
  imageToken: number;
  endTokens: number[];
  repetitionPenalty: number;
}

export const DEFAULT_MERGE_SIZE = 2;

/** The side of the square of pixels that becomes one token. */
export function imageFactor({ vision }: Dimensions): number {
  return vision.patchSize * vision.mergeSize;
}

/** For a model whose own configuration is not at hand. */
export function usualImageFactor(family: Family): number {
  return ARCHITECTURES[family].defaults.vision.patchSize * DEFAULT_MERGE_SIZE;
}
