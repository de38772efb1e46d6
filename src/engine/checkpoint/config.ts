import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Family } from "../../geometry/families.js";
import { GelatoError } from "../../support/errors.js";
import { conform, readJson } from "../../support/json.js";
import { sum } from "../../support/units.js";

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

export interface ModelConfig {
  family: Family;
  text: TextConfig;
  vision: VisionConfig;
  imageToken: number;
  endTokens: number[];
  repetitionPenalty: number;
}

const MODEL_TYPES = new Map<string, Family>([
  ["qwen3_vl_moe", "qwen3"],
  ["qwen3_vl", "qwen3"],
  ["qwen2_5_vl", "qwen2.5"],
]);

const size = z.int().positive();
const indices = z.array(z.int().nonnegative());
const tokenIds = z.union([z.int().transform((id) => [id]), z.array(z.int())]).nullish();
const only = <T extends string | boolean>(...values: T[]): z.ZodType<T | null | undefined> =>
  z.literal(values, `only ${values.join(" or ")} is supported`).nullish();

const rope = z
  .object({
    type: only("default", "mrope"),
    rope_type: only("default", "mrope"),
    rope_theta: z.number().positive().optional(),
    mrope_section: indices.length(3).optional(),
  })
  .nullish();

const textFields = z.object({
  num_hidden_layers: size,
  hidden_size: size,
  intermediate_size: size,
  vocab_size: size,
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.nullish(),
  attention_bias: z.boolean().default(false),
  hidden_act: only("silu"),
  use_sliding_window: only(false),
  rms_norm_eps: z.number().positive(),
  rope_theta: z.number().positive().nullish(),
  rope_scaling: rope,
  rope_parameters: rope,
  num_experts: z.int().nonnegative().nullish(),
  num_local_experts: z.int().nonnegative().nullish(),
  num_experts_per_tok: size.default(1),
  moe_intermediate_size: size.default(1),
  decoder_sparse_step: size.default(1),
  mlp_only_layers: indices.nullish(),
  tie_word_embeddings: z.boolean().nullish(),
  eos_token_id: tokenIds,
  image_token_id: z.int().nullish(),
});

// The defaults are transformers', which some published Qwen2.5-VL configurations rely on.
const visionFields = (family: Family) => {
  const pick = <T>(qwen3: T, qwen25: T): T => (family === "qwen3" ? qwen3 : qwen25);
  return z.object({
    depth: size.default(pick(27, 32)),
    hidden_size: size,
    intermediate_size: size.default(pick(4304, 3420)),
    num_heads: size.default(16),
    hidden_act: only(pick("gelu_pytorch_tanh", "silu")),
    patch_size: size.default(pick(16, 14)),
    temporal_patch_size: size.default(2),
    spatial_merge_size: size.default(2),
    num_position_embeddings: size.default(2304),
    deepstack_visual_indexes: indices.default(pick([8, 16, 24], [])),
    fullatt_block_indexes: indices.default(pick([], [7, 15, 23, 31])),
    window_size: size.default(112),
  });
};

const configFile = z.looseObject({
  model_type: z.string(),
  text_config: z.looseObject({}).nullish(),
  vision_config: z.unknown().optional(),
  tie_word_embeddings: z.boolean().nullish(),
  image_token_id: z.int().nullish(),
});
const generationFile = z.object({ eos_token_id: tokenIds, repetition_penalty: z.number().positive().nullish() });

/** The side of the square of pixels that becomes one token. */
export function imageFactor({ vision }: ModelConfig): number {
  return vision.patchSize * vision.mergeSize;
}

/** Reads `config.json` and `generation_config.json` in any of the layouts that transformers has saved. */
export async function readModelConfig(folder: string): Promise<ModelConfig> {
  const path = join(folder, "config.json");
  if (!existsSync(path)) {
    throw new GelatoError(
      "INVALID_CHECKPOINT",
      `${folder} has no config.json. Give one checkpoint's folder, or to sweep a glob such as 'run/global_step_*'.`,
    );
  }
  const file = await readJson(path, configFile, "INVALID_CHECKPOINT");
  const family = MODEL_TYPES.get(file.model_type.replace(/_text$/, ""));
  if (!family) {
    throw new GelatoError(
      "INVALID_CHECKPOINT",
      `${path}: the architecture "${file.model_type}" is not supported. Supported: ${[...MODEL_TYPES.keys()].join(", ")}.`,
    );
  }
  const text = conform({ ...file, ...file.text_config }, textFields, path, "INVALID_CHECKPOINT");
  const vision = conform(file.vision_config, visionFields(family), `${path}, vision_config`, "INVALID_CHECKPOINT");
  const generationPath = join(folder, "generation_config.json");
  const generation = existsSync(generationPath)
    ? await readJson(generationPath, generationFile, "INVALID_CHECKPOINT")
    : {};
  const config: ModelConfig = {
    family,
    text: textConfig(text, family, Boolean(file.tie_word_embeddings || text.tie_word_embeddings)),
    vision: visionConfig(vision),
    imageToken: file.image_token_id ?? text.image_token_id ?? 151655,
    endTokens: generation.eos_token_id ?? text.eos_token_id ?? [],
    repetitionPenalty: generation.repetition_penalty ?? 1,
  };
  const faults = contradictions(config).map((fault) => `${path}: ${fault}`);
  if (faults.length > 0) throw new GelatoError("INVALID_CHECKPOINT", faults);
  return config;
}

function textConfig(text: z.infer<typeof textFields>, family: Family, tiedEmbeddings: boolean): TextConfig {
  const rotary = { ...text.rope_scaling, ...text.rope_parameters };
  const experts = text.num_experts ?? text.num_local_experts ?? 0;
  const hasExperts = (layer: number): boolean =>
    experts > 0 && !text.mlp_only_layers?.includes(layer) && (layer + 1) % text.decoder_sparse_step === 0;
  return {
    layers: text.num_hidden_layers,
    hiddenSize: text.hidden_size,
    innerSize: text.intermediate_size,
    vocabularySize: text.vocab_size,
    heads: text.num_attention_heads,
    keyValueHeads: text.num_key_value_heads ?? text.num_attention_heads,
    headSize: text.head_dim ?? text.hidden_size / text.num_attention_heads,
    attentionBias: text.attention_bias,
    epsilon: text.rms_norm_eps,
    ropeTheta: rotary.rope_theta ?? text.rope_theta ?? (family === "qwen3" ? 5e6 : 1e6),
    ropeSections: rotary.mrope_section ?? (family === "qwen3" ? [24, 20, 20] : [16, 24, 24]),
    expertLayers: [...Array(text.num_hidden_layers).keys()].filter(hasExperts),
    experts,
    expertsPerToken: text.num_experts_per_tok,
    expertInnerSize: text.moe_intermediate_size,
    tiedEmbeddings,
  };
}

function visionConfig(vision: z.infer<ReturnType<typeof visionFields>>): VisionConfig {
  return {
    layers: vision.depth,
    hiddenSize: vision.hidden_size,
    innerSize: vision.intermediate_size,
    heads: vision.num_heads,
    patchSize: vision.patch_size,
    frames: vision.temporal_patch_size,
    mergeSize: vision.spatial_merge_size,
    learnedPositions: vision.num_position_embeddings,
    deepstackLayers: vision.deepstack_visual_indexes,
    fullAttentionLayers: vision.fullatt_block_indexes,
    windowSize: vision.window_size,
  };
}

function contradictions(config: ModelConfig): string[] {
  const { family, text, vision } = config;
  const rules: [holds: boolean, fault: string][] = [
    [text.heads % text.keyValueHeads === 0, "num_attention_heads is not a multiple of num_key_value_heads"],
    [text.headSize % 2 === 0, "the head size is not an even number"],
    [
      family === "qwen3" || sum(text.ropeSections) * 2 === text.headSize,
      "mrope_section does not add up to half a head",
    ],
    [text.experts === 0 || text.expertsPerToken <= text.experts, "num_experts_per_tok is more than num_experts"],
    [vision.hiddenSize % (4 * vision.heads) === 0, "the vision head size is not a multiple of 4"],
    [vision.deepstackLayers.every((layer) => layer < vision.layers), "deepstack_visual_indexes go past the depth"],
    [family === "qwen3" || vision.windowSize >= imageFactor(config), "window_size is smaller than one token"],
    [config.imageToken < text.vocabularySize, "image_token_id is outside the vocabulary"],
  ];
  return rules.filter(([holds]) => !holds).map(([, fault]) => fault);
}
