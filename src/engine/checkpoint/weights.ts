import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { ModelConfig } from "../../architectures/registry.js";
import { elementCount, tensorShapes } from "../../architectures/shapes.js";
import type { Shape } from "../../architectures/tensors.js";
import { checkpointError } from "../../support/errors.js";
import { readJson } from "../../support/json.js";
import { listTensors } from "./safetensors.js";
import type { StoredTensor, StoredType } from "./stored-tensor.js";

// Rotary frequencies follow from the configuration.
const KNOWINGLY_SKIPPED = /\.inv_freq$/;

/** Finds the model's tensors in whichever layout the folder has, and checks that they are exactly those it needs. */
export async function findWeights(folder: string, config: ModelConfig): Promise<StoredTensor[]> {
  const stored = (await listTensors(folder)).filter(({ name }) => !KNOWINGLY_SKIPPED.test(name));
  const tensors = new Map(stored.map((tensor) => [engineName(tensor.name), tensor]));
  const expected = tensorShapes(config, {
    separateExperts: stored.some(({ name }) => name.includes(".experts.0.")),
    ownOutputHead: tensors.has("lm_head.weight") || !config.text.tiedEmbeddings,
  });
  markTransposedExperts(tensors, expected);

  const misshapen = [...tensors].flatMap(([name, tensor]) => {
    const shape = expected.get(name);
    if (!shape || isDeepStrictEqual(logicalShape(tensor), shape)) return [];
    return `${tensor.name} is [${tensor.shape.join(", ")}], not [${shape.join(", ")}]`;
  });
  const faults = Object.entries({
    "lacks tensors that its config.json calls for": [...expected.keys()].filter((name) => !tensors.has(name)),
    "has tensors that its config.json has no place for": stored
      .map(({ name }) => name)
      .filter((name) => !expected.has(engineName(name))),
    "has tensors of other shapes than its config.json says": misshapen,
  }).flatMap(([fault, names]) => {
    const more = names.length > 1 ? ` and ${names.length - 1} more` : "";
    return names.length === 0 ? [] : `${folder} ${fault}: ${names[0]}${more}. Check that both come from one model.`;
  });
  if (faults.length > 0) throw checkpointError(faults);
  return [...tensors].map(([name, tensor]) => ({ ...tensor, name }));
}

/** That of the largest tensor. A few small ones are often kept wider. */
export function storedTypeOf(tensors: readonly StoredTensor[]): StoredType {
  return tensors.reduce((largest, next) => (elementCount(next.shape) > elementCount(largest.shape) ? next : largest))
    .dtype;
}

const declared = z.enum(["float32", "bfloat16", "float16"]).optional().catch(undefined);
const typeFields = z.object({ dtype: declared, torch_dtype: declared });

/** As `config.json` has it, for a plan that reads no weights. Where it is silent, the widest. */
export async function declaredStoredType(folder: string): Promise<StoredType> {
  const schema = typeFields.extend({ text_config: typeFields.nullish() });
  const { text_config: text, ...top } = await readJson(join(folder, "config.json"), schema, "INVALID_CHECKPOINT");
  return top.dtype ?? top.torch_dtype ?? text?.dtype ?? text?.torch_dtype ?? "float32";
}

function engineName(stored: string): string {
  return stored.replace(/^model\.visual\./, "visual.").replace(/^model\.(language_model\.)?/, "text.");
}

function logicalShape({ shape, transposed }: StoredTensor): Shape {
  return transposed ? [...shape.slice(0, -2), ...shape.slice(-2).reverse()] : shape;
}

/** transformers 5 stores fused experts as [experts, out, in]. One of a layer's two may be square, but never both. */
function markTransposedExperts(tensors: Map<string, StoredTensor>, expected: Map<string, Shape>): void {
  const fused = [...tensors].filter(([name]) => /\.experts\.(gate_up|down)_proj$/.test(name));
  const transposed = fused.some(
    ([name, { shape }]) => expected.has(name) && !isDeepStrictEqual(shape, expected.get(name)),
  );
  for (const [, tensor] of fused) tensor.transposed = transposed;
}
