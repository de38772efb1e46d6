import type { ModelConfig } from "./config.js";

export type Shape = number[];
type Entry = [name: string, shape: Shape];

export interface StorageChoices {
  /** One tensor per expert and projection, rather than two per layer. */
  separateExperts: boolean;
  ownOutputHead: boolean;
}

/** Every tensor of a model, under the names that the engine uses. Fused experts are [experts, in, out]. */
export function tensorShapes(config: ModelConfig, storage?: StorageChoices): Map<string, Shape> {
  const { text } = config;
  const { separateExperts = false, ownOutputHead = !text.tiedEmbeddings } = storage ?? {};
  return new Map([
    ...within("visual", config.family === "qwen3" ? qwen3Tower(config) : qwen25Tower(config)),
    ...linear("text.embed_tokens", text.hiddenSize, text.vocabularySize, false),
    ...times("text.layers", text.layers, (layer) => decoderLayer(config, layer, separateExperts)),
    ...norm("text.norm", text.hiddenSize, false),
    ...(ownOutputHead ? linear("lm_head", text.hiddenSize, text.vocabularySize, false) : []),
  ]);
}

export function elementCount(shape: Shape): number {
  return shape.reduce((product, side) => product * side, 1);
}

function within(prefix: string, entries: Entry[]): Entry[] {
  return entries.map(([name, shape]) => [`${prefix}.${name}`, shape]);
}

function times(prefix: string, count: number, entries: (index: number) => Entry[]): Entry[] {
  return [...Array(count).keys()].flatMap((index) => within(`${prefix}.${index}`, entries(index)));
}

function weighted(name: string, shape: Shape, bias: boolean): Entry[] {
  const weight: Entry = [`${name}.weight`, shape];
  return bias ? [weight, [`${name}.bias`, shape.slice(0, 1)]] : [weight];
}

function linear(name: string, inputs: number, outputs: number, bias = true): Entry[] {
  return weighted(name, [outputs, inputs], bias);
}

function norm(name: string, width: number, bias: boolean): Entry[] {
  return weighted(name, [width], bias);
}

function gatedMlp(width: number, inner: number, bias: boolean): Entry[] {
  return [
    ...linear("gate_proj", width, inner, bias),
    ...linear("up_proj", width, inner, bias),
    ...linear("down_proj", inner, width, bias),
  ];
}

function mixture({ text }: ModelConfig, separateExperts: boolean): Entry[] {
  const { hiddenSize, experts, expertInnerSize } = text;
  const fused: Entry[] = [
    ["experts.gate_up_proj", [experts, hiddenSize, 2 * expertInnerSize]],
    ["experts.down_proj", [experts, expertInnerSize, hiddenSize]],
  ];
  return [
    ...linear("gate", hiddenSize, experts, false),
    ...(separateExperts ? times("experts", experts, () => gatedMlp(hiddenSize, expertInnerSize, false)) : fused),
  ];
}

function decoderLayer(config: ModelConfig, layer: number, separateExperts: boolean): Entry[] {
  const { hiddenSize, heads, keyValueHeads, headSize, attentionBias, expertLayers, innerSize } = config.text;
  const qwen3 = config.family === "qwen3";
  return [
    ...norm("input_layernorm", hiddenSize, false),
    ...within("self_attn", [
      ...linear("q_proj", hiddenSize, heads * headSize, attentionBias || !qwen3),
      ...linear("k_proj", hiddenSize, keyValueHeads * headSize, attentionBias || !qwen3),
      ...linear("v_proj", hiddenSize, keyValueHeads * headSize, attentionBias || !qwen3),
      ...linear("o_proj", heads * headSize, hiddenSize, attentionBias && qwen3),
      ...(qwen3 ? [...norm("q_norm", headSize, false), ...norm("k_norm", headSize, false)] : []),
    ]),
    ...norm("post_attention_layernorm", hiddenSize, false),
    ...within(
      "mlp",
      expertLayers.includes(layer) ? mixture(config, separateExperts) : gatedMlp(hiddenSize, innerSize, false),
    ),
  ];
}

function visionTrunk({ family, vision }: ModelConfig, mlp: Entry[]): Entry[] {
  const { hiddenSize, frames, patchSize } = vision;
  const qwen3 = family === "qwen3";
  return [
    ...weighted("patch_embed.proj", [hiddenSize, 3, frames, patchSize, patchSize], qwen3),
    ...times("blocks", vision.layers, () => [
      ...norm("norm1", hiddenSize, qwen3),
      ...linear("attn.qkv", hiddenSize, 3 * hiddenSize),
      ...linear("attn.proj", hiddenSize, hiddenSize),
      ...norm("norm2", hiddenSize, qwen3),
      ...within("mlp", mlp),
    ]),
  ];
}

function qwen3Tower(config: ModelConfig): Entry[] {
  const { hiddenSize, innerSize, mergeSize, learnedPositions, deepstackLayers } = config.vision;
  const cell = hiddenSize * mergeSize ** 2;
  const merger = (normWidth: number): Entry[] => [
    ...norm("norm", normWidth, true),
    ...linear("linear_fc1", cell, cell),
    ...linear("linear_fc2", cell, config.text.hiddenSize),
  ];
  return [
    ...visionTrunk(config, [
      ...linear("linear_fc1", hiddenSize, innerSize),
      ...linear("linear_fc2", innerSize, hiddenSize),
    ]),
    ...linear("pos_embed", hiddenSize, learnedPositions, false),
    ...within("merger", merger(hiddenSize)),
    ...times("deepstack_merger_list", deepstackLayers.length, () => merger(cell)),
  ];
}

function qwen25Tower(config: ModelConfig): Entry[] {
  const { hiddenSize, innerSize, mergeSize } = config.vision;
  const cell = hiddenSize * mergeSize ** 2;
  return [
    ...visionTrunk(config, gatedMlp(hiddenSize, innerSize, true)),
    ...norm("merger.ln_q", hiddenSize, false),
    ...linear("merger.mlp.0", cell, cell),
    ...linear("merger.mlp.2", cell, config.text.hiddenSize),
  ];
}
