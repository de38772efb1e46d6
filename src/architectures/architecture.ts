import type { z } from "zod";
import type { TensorSpec } from "./tensors.js";

/** Gated DeltaNet takes the place of attention in `layers`. */
export interface DeltaNetConfig {
  layers: number[];
  keyHeads: number;
  valueHeads: number;
  keySize: number;
  valueSize: number;
}

export interface TextConfig {
  layers: number;
  hiddenSize: number;
  innerSize: number;
  vocabularySize: number;
  heads: number;
  keyValueHeads: number;
  headSize: number;
  attentionBias: boolean;
  epsilon: number;
  ropeTheta: number;
  ropeSections: number[];
  /** The layers with experts; the others have a dense MLP. */
  expertLayers: number[];
  experts: number;
  expertsPerToken: number;
  expertInnerSize: number;
  tiedEmbeddings: boolean;
  /** The part of a head that the rotary embedding turns, where that is not all of it. */
  rotarySize?: number;
  deltaNet?: DeltaNetConfig;
  sharedExpertInnerSize?: number;
}

export interface VisionConfig {
  layers: number;
  hiddenSize: number;
  innerSize: number;
  heads: number;
  patchSize: number;
  frames: number;
  mergeSize: number;
  learnedPositions: number;
  deepstackLayers: number[];
  fullAttentionLayers: number[];
  windowSize: number;
}

export interface Dimensions {
  text: TextConfig;
  vision: VisionConfig;
}

/** This holds all that is particular to one family of models. Its other half is a file of native/models. */
export interface Architecture {
  modelTypes: readonly string[];
  /** Matches the name under which a server offers such a model. */
  servedName: RegExp;
  /** Its models answer in pixels or in thousandths, as they were tuned, so no unit is the default. */
  unitVaries?: boolean;
  /** Its chat templates read `enable_thinking`, so a server is told to turn that off. */
  hasThinkingSwitch?: boolean;
  /** transformers assumes these where a config.json is silent, and some published ones rely on that. */
  defaults: {
    ropeTheta: number;
    ropeSections: number[];
    headSize?: number;
    imageToken?: number;
    vision: Pick<VisionConfig, "layers" | "innerSize" | "patchSize" | "deepstackLayers" | "fullAttentionLayers">;
  };
  visionActivation: string;
  /** Reads from the text configuration what no other architecture has, and adds it to `common`. */
  ownSettings?(common: Dimensions): z.ZodType<Dimensions>;
  /** A config.json must satisfy these, besides the rules for every model. */
  rules(model: Dimensions): [holds: boolean, fault: string][];
  attentionTensors(text: TextConfig, layer: number): TensorSpec[];
  visionTensors(model: Dimensions): TensorSpec[];
  /** The count of FLOPs needs the matrices of a vision block's MLP, and the blocks that attend to the whole image. */
  visionMlpMatrices: number;
  fullAttentionBlocks(vision: VisionConfig): number;
}
