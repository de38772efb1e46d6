import type { TextConfig } from "./architecture.js";
import { ARCHITECTURES, type ModelConfig } from "./registry.js";
import { gatedMlp, linear, norm, type Shape, sharded, type TensorSpec, times, within } from "./tensors.js";

export interface StorageChoices {
  /** Each expert has a tensor per projection, rather than each layer having two. */
  separateExperts: boolean;
  ownOutputHead: boolean;
}

/** Lists every tensor of a model, under the names that the engine uses. Fused experts are [experts, in, out]. */
export function modelTensors(config: ModelConfig, storage?: StorageChoices): TensorSpec[] {
  const { text } = config;
  const architecture = ARCHITECTURES[config.family];
  const { separateExperts = false, ownOutputHead = !text.tiedEmbeddings } = storage ?? {};
  const mlp = (layer: number): TensorSpec[] =>
    text.expertLayers.includes(layer)
      ? moe(text, separateExperts)
      : sharded(gatedMlp(text.hiddenSize, text.innerSize, false));
  return [
    ...within("visual", architecture.visionTensors(config)),
    ...linear("text.embed_tokens", text.hiddenSize, text.vocabularySize, false),
    ...times("text.layers", text.layers, (layer) => [
      ...norm("input_layernorm", text.hiddenSize, false),
      ...architecture.attentionTensors(text, layer),
      ...norm("post_attention_layernorm", text.hiddenSize, false),
      ...within("mlp", mlp(layer)),
    ]),
    ...norm("text.norm", text.hiddenSize, false),
    ...(ownOutputHead ? linear("lm_head", text.hiddenSize, text.vocabularySize, false) : []),
  ];
}

export function tensorShapes(config: ModelConfig, storage?: StorageChoices): Map<string, Shape> {
  return new Map(modelTensors(config, storage).map(({ name, shape }) => [name, shape]));
}

export function elementCount(shape: Shape): number {
  return shape.reduce((count, side) => count * side, 1);
}

/** Counts the values of `tensor` that each of `ranks` holds. */
export function elementsPerRank({ shape, sharding }: TensorSpec, text: TextConfig, ranks: number): number {
  const parts = { byRanks: ranks, byKeyValueHeads: Math.min(ranks, text.keyValueHeads) };
  return elementCount(shape) / (sharding ? parts[sharding] : 1);
}

function moe(text: TextConfig, separateExperts: boolean): TensorSpec[] {
  const { hiddenSize, experts, expertInnerSize, sharedExpertInnerSize } = text;
  const fused = [
    { name: "experts.gate_up_proj", shape: [experts, hiddenSize, 2 * expertInnerSize] },
    { name: "experts.down_proj", shape: [experts, expertInnerSize, hiddenSize] },
  ];
  return [
    ...linear("gate", hiddenSize, experts, false),
    ...sharded(separateExperts ? times("experts", experts, () => gatedMlp(hiddenSize, expertInnerSize, false)) : fused),
    ...(sharedExpertInnerSize ? sharedExpert(hiddenSize, sharedExpertInnerSize) : []),
  ];
}

function sharedExpert(hiddenSize: number, innerSize: number): TensorSpec[] {
  return [
    ...sharded(within("shared_expert", gatedMlp(hiddenSize, innerSize, false))),
    ...linear("shared_expert_gate", hiddenSize, 1, false),
  ];
}
