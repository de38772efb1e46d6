import { join } from "node:path";
import { z } from "zod";
import { checkpointError } from "../support/errors.js";
import { conform, readCheckpointJson } from "../support/json.js";
import type { Architecture, TextConfig, VisionConfig } from "./architecture.js";
import { only, size } from "./config-fields.js";
import { ARCHITECTURES, DEFAULT_MERGE_SIZE, FAMILIES, type ModelConfig } from "./registry.js";

const MODEL_TYPES = new Map(
  FAMILIES.flatMap((family) => ARCHITECTURES[family].modelTypes.map((type) => [type, family] as const)),
);

const indices = z.array(z.int().nonnegative());
const tokenIds = z.union([z.int().transform((id) => [id]), z.array(z.int())]).nullish();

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
  intermediate_size: size.optional(),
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

const visionFields = ({ defaults: { vision }, visionActivation }: Architecture) =>
  z.object({
    depth: size.default(vision.layers),
    hidden_size: size,
    intermediate_size: size.default(vision.innerSize),
    num_heads: size.default(16),
    hidden_act: only(visionActivation),
    patch_size: size.default(vision.patchSize),
    temporal_patch_size: size.default(2),
    spatial_merge_size: size.default(DEFAULT_MERGE_SIZE),
    num_position_embeddings: size.default(2304),
    deepstack_visual_indexes: indices.default(vision.deepstackLayers),
    fullatt_block_indexes: indices.default(vision.fullAttentionLayers),
    window_size: size.default(112),
  });

const configFile = z.looseObject({
  model_type: z.string(),
  text_config: z.looseObject({}).nullish(),
  vision_config: z.unknown().optional(),
  tie_word_embeddings: z.boolean().nullish(),
  image_token_id: z.int().nullish(),
});
const generationFile = z.object({ eos_token_id: tokenIds, repetition_penalty: z.number().positive().nullish() });

/** Reads `config.json` and `generation_config.json` in any of the layouts that transformers has saved. */
export async function readModelConfig(folder: string): Promise<ModelConfig> {
  const path = join(folder, "config.json");
  const file = await readCheckpointJson(path, configFile);
  if (!file) {
    throw checkpointError(
      `${folder} has no config.json. Give one checkpoint's folder. For several, use sweep with a glob such as 'run/global_step_*'.`,
    );
  }
  const family = MODEL_TYPES.get(file.model_type.replace(/_text$/, ""));
  if (!family) {
    throw checkpointError(
      `${path}: the architecture "${file.model_type}" is not supported. Supported: ${[...MODEL_TYPES.keys()].join(", ")}. ` +
        "Serve it with vLLM or another OpenAI-compatible server, and give --endpoint.",
    );
  }
  const architecture = ARCHITECTURES[family];
  const allText = { ...file, ...file.text_config };
  const text = conform(allText, textFields, path, "INVALID_CHECKPOINT");
  const vision = conform(
    file.vision_config,
    visionFields(architecture),
    `${path}, vision_config`,
    "INVALID_CHECKPOINT",
  );
  const generation = (await readCheckpointJson(join(folder, "generation_config.json"), generationFile)) ?? {};
  const common = {
    text: textConfig(text, architecture, Boolean(file.tie_word_embeddings || text.tie_word_embeddings)),
    vision: visionConfig(vision),
  };
  const own = architecture.ownSettings?.(common);
  const config: ModelConfig = {
    family,
    ...(own ? conform(allText, own, path, "INVALID_CHECKPOINT") : common),
    imageToken: file.image_token_id ?? text.image_token_id ?? architecture.defaults.imageToken ?? 151655,
    endTokens: generation.eos_token_id ?? text.eos_token_id ?? [],
    repetitionPenalty: generation.repetition_penalty ?? 1,
  };
  const faults = contradictions(config).map((fault) => `${path}: ${fault}`);
  if (faults.length > 0) throw checkpointError(faults);
  return config;
}

function textConfig(text: z.infer<typeof textFields>, { defaults }: Architecture, tiedEmbeddings: boolean): TextConfig {
  const rotary = { ...text.rope_scaling, ...text.rope_parameters };
  const experts = text.num_experts ?? text.num_local_experts ?? 0;
  const hasExperts = (layer: number): boolean =>
    experts > 0 && !text.mlp_only_layers?.includes(layer) && (layer + 1) % text.decoder_sparse_step === 0;
  return {
    layers: text.num_hidden_layers,
    hiddenSize: text.hidden_size,
    innerSize: text.intermediate_size ?? 0,
    vocabularySize: text.vocab_size,
    heads: text.num_attention_heads,
    keyValueHeads: text.num_key_value_heads ?? text.num_attention_heads,
    headSize: text.head_dim ?? defaults.headSize ?? text.hidden_size / text.num_attention_heads,
    attentionBias: text.attention_bias,
    epsilon: text.rms_norm_eps,
    ropeTheta: rotary.rope_theta ?? text.rope_theta ?? defaults.ropeTheta,
    ropeSections: rotary.mrope_section ?? defaults.ropeSections,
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
    [text.innerSize > 0 || text.expertLayers.length === text.layers, "intermediate_size is missing"],
    [text.headSize % 2 === 0, "the head size is not an even number"],
    [text.experts === 0 || text.expertsPerToken <= text.experts, "num_experts_per_tok is more than num_experts"],
    [vision.hiddenSize % (4 * vision.heads) === 0, "the vision head size is not a multiple of 4"],
    [vision.deepstackLayers.every((layer) => layer < vision.layers), "deepstack_visual_indexes go past the depth"],
    [config.imageToken < text.vocabularySize, "image_token_id is outside the vocabulary"],
    ...ARCHITECTURES[family].rules(config),
  ];
  return rules.filter(([holds]) => !holds).map(([, fault]) => fault);
}
