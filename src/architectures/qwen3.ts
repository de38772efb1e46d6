import type { Architecture } from "./architecture.js";
import { attention, linear, norm, times, visionTrunk, within } from "./tensors.js";

export const qwen3: Architecture = {
  modelTypes: ["qwen3_vl_moe", "qwen3_vl"],
  servedName: /qwen-?3(?![._][56](?!\d*b))/i,
  defaults: {
    ropeTheta: 5e6,
    ropeSections: [24, 20, 20],
    vision: { layers: 27, innerSize: 4304, patchSize: 16, deepstackLayers: [8, 16, 24], fullAttentionLayers: [] },
  },
  visionActivation: "gelu_pytorch_tanh",
  rules: () => [],
  attentionTensors: (text) =>
    within("self_attn", [
      ...attention(text, { inputs: text.attentionBias, output: text.attentionBias }),
      ...norm("q_norm", text.headSize, false),
      ...norm("k_norm", text.headSize, false),
    ]),
  visionTensors({ text, vision }) {
    const { hiddenSize, innerSize } = vision;
    const cell = hiddenSize * vision.mergeSize ** 2;
    const mlp = (inputs: number, inner: number, outputs: number) => [
      ...linear("linear_fc1", inputs, inner),
      ...linear("linear_fc2", inner, outputs),
    ];
    const merger = (normWidth: number) => [...norm("norm", normWidth, true), ...mlp(cell, cell, text.hiddenSize)];
    return [
      ...visionTrunk(vision, mlp(hiddenSize, innerSize, hiddenSize), true),
      ...linear("pos_embed", hiddenSize, vision.learnedPositions, false),
      ...within("merger", merger(hiddenSize)),
      ...times("deepstack_merger_list", vision.deepstackLayers.length, () => merger(cell)),
    ];
  },
  visionMlpMatrices: 2,
  fullAttentionBlocks: (vision) => vision.layers,
};
