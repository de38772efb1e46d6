import type { Architecture, Dimensions } from "./architecture.js";
import { qwen3 } from "./qwen3.js";
import { qwen25 } from "./qwen25.js";
import { qwen35 } from "./qwen35.js";

/** The keys are the names in `--model-type` and the log. native/models/architecture.h has the same names. */
export const ARCHITECTURES = { qwen3, "qwen2.5": qwen25, "qwen3.5": qwen35 } satisfies Record<string, Architecture>;

export type Family = keyof typeof ARCHITECTURES;
export const FAMILIES = Object.keys(ARCHITECTURES) as [Family, ...Family[]];
/** The Python script assumes this for a model of which nothing is known. */
export const DEFAULT_FAMILY: Family = "qwen2.5";

/** A checkpoint's fingerprints hash this as JSON. A new or reordered key would strand stored journals. */
export interface ModelConfig extends Dimensions {
  family: Family;
  imageToken: number;
  endTokens: number[];
  repetitionPenalty: number;
}

export const DEFAULT_MERGE_SIZE = 2;

/** Returns the side of the square of pixels that becomes one token. */
export function imageFactor({ vision }: Dimensions): number {
  return vision.patchSize * vision.mergeSize;
}

/** This serves for a model whose own configuration is not at hand. */
export function usualImageFactor(family: Family): number {
  return ARCHITECTURES[family].defaults.vision.patchSize * DEFAULT_MERGE_SIZE;
}
