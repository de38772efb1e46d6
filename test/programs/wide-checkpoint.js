// Seeded random checkpoints with the real head sizes (72, 80, 128, 256) and other rotary sections than the toys'. They are
// made rather than stored. As a program, it writes one for the reference: node wide-checkpoint.js NAME FOLDER
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { readModelConfig } from "../../dist/architectures/read-config.js";
import { elementCount, tensorShapes } from "../../dist/architectures/shapes.js";
import { seeded } from "./random.js";
import { writeTensors } from "./safetensors.js";

const interleaved = (mrope_section) => ({ rope_type: "default", mrope_interleaved: true, mrope_section });
const tower72 = { hidden_size: 144, num_heads: 2, out_hidden_size: 96, num_position_embeddings: 2304 };
const decoder128 = { hidden_size: 96, head_dim: 128, num_attention_heads: 4, rope_theta: 5e6 };
const decoder256 = {
  hidden_size: 96,
  head_dim: 256,
  linear_key_head_dim: 128,
  linear_value_head_dim: 128,
  rope_parameters: { ...interleaved([11, 11, 10]), rope_theta: 1e7, partial_rotary_factor: 0.25 },
  layer_types: undefined,
  full_attention_interval: 4,
};

const SHAPES = {
  "qwen3-moe": {
    text: {
      ...decoder128,
      rope_scaling: interleaved([24, 20, 20]),
      num_experts: 16,
      num_experts_per_tok: 8,
      moe_intermediate_size: 24,
      mlp_only_layers: [1],
    },
    vision: { ...tower72, deepstack_visual_indexes: [0, 1, 2] },
  },
  qwen3: {
    text: { ...decoder128, rope_scaling: interleaved([40, 14, 10]), attention_bias: true, num_hidden_layers: 2 },
    vision: { ...tower72, deepstack_visual_indexes: [1, 2] },
  },
  "qwen2.5": {
    text: {
      hidden_size: 512,
      num_attention_heads: 4,
      rope_theta: 1e6,
      rope_scaling: { type: "default", rope_type: "default", mrope_section: [16, 24, 24] },
    },
    vision: { hidden_size: 160, num_heads: 2, intermediate_size: 214, out_hidden_size: 512 },
  },
  "qwen3.5": { text: decoder256, vision: tower72 },
  // It ends in Gated DeltaNet, and its gate_up_proj is square.
  "qwen3.5-moe": {
    text: {
      ...decoder256,
      num_hidden_layers: 5,
      linear_num_value_heads: 8,
      num_experts: 16,
      num_experts_per_tok: 8,
      moe_intermediate_size: 48,
      shared_expert_intermediate_size: 48,
    },
    vision: tower72,
  },
};

function middleAndSpread(key, shape) {
  if (key.endsWith("A_log")) return [-4, 9]; // from heads that forget at once to those that recall the whole screenshot
  if (shape.length === 1) return [key.endsWith("weight") ? 1 : 0, 0.5];
  return [0, 4 / Math.sqrt(key.includes("experts.") ? shape[1] : elementCount(shape.slice(1)))];
}

export async function writeWideCheckpoint(name, folder) {
  const toy = fileURLToPath(new URL(`../../toy/checkpoints/${name}`, import.meta.url));
  cpSync(toy, folder, { recursive: true, filter: (path) => !path.includes(".safetensors") });
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  Object.assign(config.text_config, SHAPES[name].text);
  Object.assign(config.vision_config, SHAPES[name].vision);
  if (name === "qwen2.5") Object.assign(config, SHAPES[name].text);
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));

  const random = seeded(1);
  const tensors = [...tensorShapes(await readModelConfig(folder))].map(([key, shape]) => {
    const [middle, spread] = middleAndSpread(key, shape);
    // Qwen3.5's fused experts are only ever stored as [experts, out, in].
    if (name === "qwen3.5-moe" && key.includes("experts.")) shape.push(...shape.splice(1).reverse());
    const values = Float32Array.from({ length: elementCount(shape) }, () => middle + spread * (random() - 0.5));
    return [key.replace(/^text\./, "model.language_model.").replace(/^visual\./, "model.visual."), { shape, values }];
  });
  writeTensors(folder, new Map(tensors));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await writeWideCheckpoint(process.argv[2], process.argv[3]);
