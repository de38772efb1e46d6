// Checkpoints with as much to parse as a real one, and hardly any weights. Their answers mean nothing.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { readModelConfig } from "../../dist/architectures/read-config.js";
import { elementCount, tensorShapes } from "../../dist/architectures/shapes.js";
import { seeded } from "./random.js";
import { writeTensors } from "./safetensors.js";

const TOY = fileURLToPath(new URL("../../toy/checkpoints/qwen3-moe", import.meta.url));
const QWEN_VOCABULARY = 151_936;

function edit(path, change) {
  const content = JSON.parse(readFileSync(path, "utf8"));
  change(content);
  writeFileSync(path, JSON.stringify(content, null, 2));
}

/** Grows a toy's tokenizer to `size` tokens, each a merge of two earlier ones. Qwen's size takes about 11 MB. */
export function growTokenizer(folder, size = QWEN_VOCABULARY) {
  edit(join(folder, "tokenizer.json"), ({ model: { vocab, merges }, added_tokens: added }) => {
    const random = seeded(1);
    const short = Object.keys(vocab);
    const pick = () => short[Math.floor(random() ** 2 * short.length)];
    for (let id = short.length + added.length; id < size; ) {
      const pair = [pick(), pick()];
      const token = pair.join("");
      if (token in vocab) continue;
      vocab[token] = id++;
      merges.push(pair);
      if (token.length < 5) short.push(token);
    }
  });
}

/** Gelato-30B-A3B's layers, experts and vocabulary: 882 tensors, or over 19,000 with the experts stored one by one. */
export async function writeDeepCheckpoint(folder, { separateExperts = false } = {}) {
  cpSync(TOY, folder, { recursive: true, filter: (path) => !path.includes(".safetensors") });
  edit(join(folder, "config.json"), ({ text_config: text, vision_config: vision }) => {
    Object.assign(text, { num_hidden_layers: 48, num_experts: 128, moe_intermediate_size: 8 });
    Object.assign(text, { vocab_size: QWEN_VOCABULARY });
    Object.assign(vision, { depth: 27, deepstack_visual_indexes: [8, 16, 24] });
  });
  growTokenizer(folder);
  const shapes = tensorShapes(await readModelConfig(folder), { separateExperts, ownOutputHead: true });
  const tensors = [...shapes].map(([key, shape]) => [
    key.replace(/^text\./, "model.language_model.").replace(/^visual\./, "model.visual."),
    { shape, values: new Float32Array(elementCount(shape)).fill(0.01) },
  ]);
  writeTensors(folder, new Map(tensors));
}
