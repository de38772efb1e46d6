import { sum } from "../support/units.js";
import type { Architecture } from "./architecture.js";
import { attention, gatedMlp, linear, norm, visionTrunk, within } from "./tensors.js";

/** Qwen2.5-VL is the base of GTA1 and UI-TARS 1.5. */
export const qwen25: Architecture = {
  modelTypes: ["qwen2_5_vl"],
  servedName: /qwen-?2/i,
  unitVaries: true,
  defaults: {
    ropeTheta: 1e6,
    ropeSections: [16, 24, 24],
    vision: { layers: 32, innerSize: 3420, patchSize: 14, deepstackLayers: [], fullAttentionLayers: [7, 15, 23, 31] },
  },
  visionActivation: "silu",
  rules: ({ text, vision }) => [
    [sum(text.ropeSections) * 2 === text.headSize, "mrope_section does not add up to half a head"],
    [vision.windowSize >= vision.patchSize * vision.mergeSize, "window_size is smaller than one token"],
  ],
  attentionTensors: (text) => within("self_attn", attention(text, { inputs: true, output: false })),
  visionTensors({ text, vision }) {
    const cell = vision.hiddenSize * vision.mergeSize ** 2;
    return [
      ...visionTrunk(vision, gatedMlp(vision.hiddenSize, vision.innerSize, true), false),
      ...norm("merger.ln_q", vision.hiddenSize, false),
      ...linear("merger.mlp.0", cell, cell),
      ...linear("merger.mlp.2", cell, text.hiddenSize),
    ];
  },
  visionMlpMatrices: 3,
  fullAttentionBlocks: (vision) => vision.fullAttentionLayers.length,
};
