import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { elementCount } from "../../architectures/shapes.js";
import type { Shape } from "../../architectures/tensors.js";
import { checkpointError } from "../../support/errors.js";
import { readCheckpointJson } from "../../support/json.js";
import { printable } from "../../support/text.js";
import { byteLength, onePiece, type StoredTensor } from "./stored-tensor.js";

export interface Quantization {
  method: "fp8" | "compressed-tensors";
  /** One scale may cover these [rows, columns]. */
  blocks: Shape[];
}

export const UNQUANTISED_OR_SERVED =
  "Of quantised weights, only FP8 is read. Give the unquantised or FP8 checkpoint, or serve this one and use --endpoint.";

const block = z.array(z.int().positive()).length(2).nullish();
const weightScheme = z.object({
  type: z.string().default("int"),
  num_bits: z.int().default(8),
  strategy: z.string().nullish(),
  symmetric: z.boolean().default(true),
  block_structure: block,
});
const settings = z.object({
  quant_method: z.string().nullish(),
  weight_block_size: block,
  config_groups: z.record(z.string(), z.object({ weights: weightScheme.nullish() })).nullish(),
  transform_config: z.looseObject({}).nullish(),
  sparsity_config: z.object({ format: z.string().nullish() }).nullish(),
});
const holder = z.object({ quantization_config: settings.nullish(), compression_config: settings.nullish() });
const configFile = holder.extend({ text_config: holder.nullish() });

// These scale activations and the KV cache, which the engine does not quantise.
const SERVERS_ONLY = /[._]((input|output|activation|[qkv]|kv)_scale|(input|output)_zero_point)$/;
const SCALE = /_scale(_inv)?$/;
// Older files have zero points even where the scheme is symmetric, and they are zero.
const OF_WEIGHT = /_(scale(_inv)?|zero_point)$/;

/** Returns undefined for plain weights, and throws for a kind that the engine does not read. */
export async function readQuantization(folder: string): Promise<Quantization | undefined> {
  const path = join(folder, "config.json");
  const file = await readCheckpointJson(path, configFile);
  const found = file?.quantization_config ?? file?.text_config?.quantization_config ?? file?.compression_config;
  const refusal = (kind: string): Error =>
    checkpointError(`${path}: the weights are quantised with ${printable(kind)}. ${UNQUANTISED_OR_SERVED}`);
  const method = found?.quant_method;
  if (!method) return undefined; // the types of its tensors will tell
  if (method === "fp8") return { method, blocks: found.weight_block_size ? [found.weight_block_size] : [] };
  if (method !== "compressed-tensors") throw refusal(/^(awq|gptq)$/.test(method) ? method.toUpperCase() : method);

  const schemes = Object.values(found.config_groups ?? {}).flatMap(({ weights }) => weights ?? []);
  for (const { type, num_bits: bits, strategy, symmetric } of schemes) {
    if (type !== "float" || bits !== 8) throw refusal(`${method}, as ${type}${bits}`);
    if (!symmetric) throw refusal(`${method}, with zero points`);
    if (strategy && !["tensor", "channel", "block"].includes(strategy)) throw refusal(`${method}, by ${strategy}`);
  }
  if (Object.keys(found.transform_config ?? {}).length > 0) throw refusal(`${method}, after a transform_config`);
  if ((found.sparsity_config?.format ?? "dense") !== "dense") throw refusal(`${method}, with a sparsity_config`);
  return { method, blocks: schemes.flatMap(({ block_structure: sides }) => (sides ? [sides] : [])) };
}

/** Gives each FP8 tensor its scale, and leaves the scales out of the list. */
export function withScales(folder: string, listed: StoredTensor[], quantization?: Quantization): StoredTensor[] {
  const names = new Set(listed.map(({ name }) => name));
  const stored = listed.flatMap((tensor) => scalesByExpert(tensor, names) ?? tensor);
  const scales = new Map(
    stored.filter(({ name }) => SCALE.test(name)).map((one) => [one.name.replace(SCALE, ""), one]),
  );
  const quantised = new Set(stored.filter(({ dtype }) => dtype.startsWith("float8")).map(({ name }) => name));
  const isConsumed = (name: string): boolean =>
    (quantization && SERVERS_ONLY.test(name)) || (OF_WEIGHT.test(name) && quantised.has(name.replace(OF_WEIGHT, "")));
  return stored
    .filter(({ name }) => !isConsumed(name))
    .map((tensor) => {
      if (!quantised.has(tensor.name)) return tensor;
      const values = scales.get(tensor.name);
      const sides = values && findBlock(tensor.shape, values.shape, quantization?.blocks ?? []);
      if (values && sides) return { ...tensor, scale: { values, block: sides } };
      const fault = values
        ? `its scales, [${values.shape.join(", ")}], fit neither its rows nor the blocks that config.json names`
        : "it has no scale";
      throw checkpointError(
        `${folder} stores ${printable(tensor.name)}, [${tensor.shape.join(", ")}], in FP8, but ${fault}. ` +
          "Check that the files come from one model, or serve it and use --endpoint.",
      );
    });
}

/** transformers 5 saves the experts one by one, but leaves their scales fused, as [experts, out, in]. */
function scalesByExpert(fused: StoredTensor, names: Set<string>): StoredTensor[] | undefined {
  const [, owner, kind, suffix] = /^(.*\.experts)\.(gate_up|down)_proj(_scale(?:_inv)?)$/.exec(fused.name) ?? [];
  const parts = kind?.split("_") ?? [];
  const [experts = 0, rows = 0, columns = 0] = fused.shape;
  const [piece] = fused.pieces;
  if (!names.has(`${owner}.0.down_proj.weight`) || fused.shape.length !== 3 || fused.pieces.length !== 1) return;
  if (!piece || rows % parts.length !== 0) return; // a block that spans both gate and up belongs to neither
  const shape = [rows / parts.length, columns];
  const bytes = byteLength({ ...fused, shape });
  return Array.from({ length: experts * parts.length }, (_, index) => ({
    name: `${owner}.${Math.floor(index / parts.length)}.${parts[index % parts.length]}_proj.weight${suffix}`,
    dtype: fused.dtype,
    shape,
    pieces: onePiece(piece.file, piece.offset + index * bytes, shape),
  }));
}

/** Returns what one of `scales` covers: a block that the configuration names, a row, an expert or everything. */
function findBlock(shape: Shape, scales: Shape, blocks: Shape[]): Shape | undefined {
  if (elementCount(scales) === 1) return shape;
  const experts = shape.slice(0, -2).map(() => 1);
  const [rows = 1, columns = 1] = shape.slice(-2);
  const grid = shape.map((_, dim) => scales[dim] ?? 1);
  return [...blocks, [1, columns], [rows, columns], ...(experts.length > 0 ? [[rows, 1]] : [])]
    .map((sides) => [...experts, ...sides])
    .find((sides) => {
      const counts = sides.map((side, dim) => Math.ceil((shape[dim] ?? 0) / side));
      return isDeepStrictEqual(counts, grid) && elementCount(grid) === elementCount(scales);
    });
}
