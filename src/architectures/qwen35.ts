import { z } from "zod";
import type { Architecture, DeltaNetConfig, TextConfig } from "./architecture.js";
import { only, size } from "./config-fields.js";
import { qwen3 } from "./qwen3.js";
import { attention, linear, norm, sharded, type TensorSpec, within } from "./tensors.js";

/** The kernels have this width of the convolution built in. */
export const TAPS = 4;

const share = z.number().positive().max(1);
const headSize = size.multipleOf(4, "must be a multiple of 4").max(256, "must be 256 or less").default(128);
const ownFields = z.object({
  layer_types: z.array(z.enum(["linear_attention", "full_attention"])).nullish(),
  full_attention_interval: size.default(4),
  linear_conv_kernel_dim: only(TAPS),
  linear_num_key_heads: size.default(16),
  linear_num_value_heads: size.default(32),
  linear_key_head_dim: headSize,
  linear_value_head_dim: headSize,
  shared_expert_intermediate_size: size.default(512),
  partial_rotary_factor: share.nullish(),
  rope_parameters: z.object({ partial_rotary_factor: share.nullish() }).nullish(),
  rope_scaling: z.object({ partial_rotary_factor: share.nullish() }).nullish(),
  attn_output_gate: only(true),
  attention_bias: only(false),
});

/** The convolution has a channel for each query, key and value. */
export function deltaChannels({ keyHeads, keySize, valueHeads, valueSize }: DeltaNetConfig): number {
  return 2 * keyHeads * keySize + valueHeads * valueSize;
}

function gatedDeltaNet(hiddenSize: number, deltaNet: DeltaNetConfig): TensorSpec[] {
  const { valueHeads, valueSize } = deltaNet;
  const channels = deltaChannels(deltaNet);
  return [
    ...sharded([
      ...linear("in_proj_qkv", hiddenSize, channels, false),
      ...linear("in_proj_z", hiddenSize, valueHeads * valueSize, false),
      ...linear("in_proj_b", hiddenSize, valueHeads, false),
      ...linear("in_proj_a", hiddenSize, valueHeads, false),
      { name: "conv1d.weight", shape: [channels, 1, TAPS] },
      { name: "A_log", shape: [valueHeads] },
      { name: "dt_bias", shape: [valueHeads] },
      ...linear("out_proj", valueHeads * valueSize, hiddenSize, false),
    ]),
    ...norm("norm", valueSize, false),
  ];
}

function gatedAttention(text: TextConfig): TensorSpec[] {
  return [
    ...attention(text, { inputs: false, output: false }, { gated: true }),
    ...norm("q_norm", text.headSize, false),
    ...norm("k_norm", text.headSize, false),
  ];
}

/** Qwen3.5 and 3.6 have Gated DeltaNet in most layers, and Qwen3-VL's vision tower without deepstack. */
export const qwen35: Architecture = {
  ...qwen3,
  modelTypes: ["qwen3_5_moe", "qwen3_5"],
  servedName: /qwen-?3[._][56](?!\d*b)/i,
  hasThinkingSwitch: true,
  defaults: {
    ropeTheta: 1e4,
    ropeSections: [11, 11, 10],
    headSize: 256,
    imageToken: 248056,
    vision: { ...qwen3.defaults.vision, deepstackLayers: [] },
  },
  ownSettings: ({ text, vision }) =>
    ownFields
      .refine((own) => (own.layer_types?.length ?? text.layers) === text.layers, {
        path: ["layer_types"],
        message: "must have num_hidden_layers entries",
      })
      .transform((own) => {
        const isLinear = (layer: number): boolean =>
          own.layer_types
            ? own.layer_types[layer] === "linear_attention"
            : (layer + 1) % own.full_attention_interval > 0;
        const turned = { ...own, ...own.rope_scaling, ...own.rope_parameters }.partial_rotary_factor ?? 0.25;
        const deltaNet = {
          layers: [...Array(text.layers).keys()].filter(isLinear),
          keyHeads: own.linear_num_key_heads,
          valueHeads: own.linear_num_value_heads,
          keySize: own.linear_key_head_dim,
          valueSize: own.linear_value_head_dim,
        };
        return {
          text: {
            ...text,
            rotarySize: Math.floor(text.headSize * turned),
            deltaNet,
            sharedExpertInnerSize: text.experts > 0 ? own.shared_expert_intermediate_size : undefined,
          },
          vision: { ...vision, deepstackLayers: [] },
        };
      }),
  rules: ({ text: { deltaNet, rotarySize = 0 } }) => [
    [rotarySize > 0 && rotarySize % 2 === 0, "partial_rotary_factor does not give an even part of a head"],
    [
      !deltaNet || deltaNet.valueHeads % deltaNet.keyHeads === 0,
      "linear_num_value_heads is not a multiple of linear_num_key_heads",
    ],
  ],
  attentionTensors: (text, layer) =>
    text.deltaNet?.layers.includes(layer)
      ? within("linear_attn", gatedDeltaNet(text.hiddenSize, text.deltaNet))
      : within("self_attn", gatedAttention(text)),
};
