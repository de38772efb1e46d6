import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { ModelConfig } from "../../architectures/registry.js";
import { elementCount, tensorShapes } from "../../architectures/shapes.js";
import type { Shape } from "../../architectures/tensors.js";
import { checkpointError } from "../../support/errors.js";
import { readJson } from "../../support/json.js";
import { readQuantization, withScales } from "./fp8.js";
import { findShardFolder, listShardedTensors } from "./fsdp/shards.js";
import { EMBEDDINGS, engineName, FUSED_EXPERTS, isAdapters, isSkipped, OUTPUT_HEAD } from "./names.js";
import { listTensors } from "./safetensors.js";
import type { StoredTensor, StoredType } from "./stored-tensor.js";

/** The tensors that go with the config.json in `folder`, under their stored names. */
export interface WeightListing {
  folder: string;
  /** This folder is set where they lie in FSDP shards. */
  shards?: string;
  format: "safetensors" | "fsdp" | "fp8" | "compressed-tensors";
  model: StoredTensor[];
  /** A trainer's state has the adapter that it trains among the model's own tensors. */
  adapter: StoredTensor[];
}

export async function listWeights(folder: string): Promise<WeightListing> {
  const shards = findShardFolder(folder);
  const quantization = await readQuantization(folder);
  const listed = shards ? (await listShardedTensors(shards)).map(asMerged) : await listTensors(folder);
  const stored = listed.filter(({ name }) => !isSkipped(name));
  const model = withScales(
    shards ?? folder,
    stored.filter(({ name }) => !isAdapters(name)),
    quantization,
  );
  const isQuantised = model.some(({ scale }) => scale);
  const format = shards ? "fsdp" : isQuantised ? (quantization?.method ?? "fp8") : "safetensors";
  return { folder, shards, format, model, adapter: stored.filter(({ name }) => isAdapters(name)) };
}

/** The mergers of verl and EasyR1 round every tensor of the shards to bfloat16. */
function asMerged(tensor: StoredTensor): StoredTensor {
  return tensor.dtype === "bfloat16" ? tensor : { ...tensor, roundedTo: "bfloat16" };
}

/** Checks that the tensors are exactly those that the model needs, and gives them the engine's names. */
export function checkedWeights({ model: stored, ...listing }: WeightListing, config: ModelConfig): StoredTensor[] {
  const tensors = new Map(stored.map((tensor) => [engineName(tensor.name), tensor]));
  const expected = tensorShapes(config, {
    separateExperts: stored.some(({ name }) => name.includes(".experts.0.")),
    ownOutputHead: tensors.has(OUTPUT_HEAD) || !config.text.tiedEmbeddings,
  });
  markTransposedExperts(tensors, expected);

  const misshapen = [...tensors].flatMap(([name, tensor]) => {
    const shape = expected.get(name);
    if (!shape || isDeepStrictEqual(logicalShape(tensor), shape)) return [];
    return `${tensor.name} is [${tensor.shape.join(", ")}], not [${shape.join(", ")}]`;
  });
  const names = stored.map(({ name }) => name);
  const faults = Object.entries({
    "lacks tensors that its config.json calls for": [...expected.keys()].filter((name) => !tensors.has(name)),
    "has tensors that its config.json has no place for": names.filter((name) => !expected.has(engineName(name))),
    "has tensors twice, under two names": names.filter((name) => tensors.get(engineName(name))?.name !== name),
    "has tensors of other shapes than its config.json says": misshapen,
  }).flatMap(([fault, names]) => {
    const more = names.length > 1 ? ` and ${names.length - 1} more` : "";
    const where = listing.shards ?? listing.folder;
    return names.length === 0 ? [] : `${where} ${fault}: ${names[0]}${more}. Check that both come from one model.`;
  });
  if (faults.length > 0) throw checkpointError(faults);
  return [...tensors].map(([name, tensor]) => ({ ...tensor, name }));
}

/** The largest tensor decides, since a few small ones are often kept wider. */
export function findStoredType(tensors: readonly StoredTensor[]): StoredType {
  const largest = tensors.reduce((most, next) => (elementCount(next.shape) > elementCount(most.shape) ? next : most));
  return largest.roundedTo ?? largest.dtype;
}

/** Lists the matrices that cannot be held as the bfloat16 that most are stored in. Experts go by their fused names. */
export function findWidened(tensors: readonly StoredTensor[]): Set<string> {
  const widened = tensors.filter(({ dtype, roundedTo, deltas }) => deltas || (roundedTo ?? dtype) !== "bfloat16");
  const fused = (_: string, kind: string): string => `.experts.${kind === "down" ? kind : "gate_up"}_proj`;
  const names = new Set(widened.map(({ name }) => name.replace(/\.experts\.\d+\.(\w+)_proj\.weight$/, fused)));
  return names.has(EMBEDDINGS) && !tensors.some(({ name }) => name === OUTPUT_HEAD) ? names.add(OUTPUT_HEAD) : names;
}

const declared = z.enum(["float32", "bfloat16", "float16"]).optional().catch(undefined);
const typeFields = z.object({ dtype: declared, torch_dtype: declared });

/** A plan reads no weights, so it takes the type from `config.json`, or else the widest. */
export async function declaredStoredType(folder: string): Promise<StoredType> {
  if (await readQuantization(folder)) return "float8_e4m3fn";
  if (findShardFolder(folder)) return "bfloat16";
  const schema = typeFields.extend({ text_config: typeFields.nullish() });
  const { text_config: text, ...top } = await readJson(join(folder, "config.json"), schema, "INVALID_CHECKPOINT");
  return top.dtype ?? top.torch_dtype ?? text?.dtype ?? text?.torch_dtype ?? "float32";
}

export function logicalShape({ shape, transposed }: Pick<StoredTensor, "shape" | "transposed">): Shape {
  return transposed ? [...shape.slice(0, -2), ...shape.slice(-2).reverse()] : shape;
}

/** transformers 5 stores fused experts as [experts, out, in]. One of a layer's two may be square, but never both. */
function markTransposedExperts(tensors: Map<string, StoredTensor>, expected: Map<string, Shape>): void {
  const fused = [...tensors].filter(([name]) => FUSED_EXPERTS.test(name));
  const transposed = fused.some(
    ([name, { shape }]) => expected.has(name) && !isDeepStrictEqual(shape, expected.get(name)),
  );
  for (const [name, tensor] of fused) tensors.set(name, { ...tensor, transposed });
}
