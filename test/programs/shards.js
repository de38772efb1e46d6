import { closeSync, cpSync, mkdirSync, openSync, readFileSync, writeSync } from "node:fs";
import { join, resolve } from "node:path";
import { ZipFile } from "yazl";

export const SHARD_FIXTURES = resolve("test/fixtures/fsdp");

/** What the small fixtures were made from. On 3 or 8 ranks, some pieces are short and some empty. */
export const SMALL_TENSORS = new Map(
  Object.entries({
    "model.embed_tokens.weight": [13, 4],
    "model.layers.0.experts.down_proj": [5, 7, 24],
    "model.layers.0.gate.weight": [1, 24],
    "model.layers.0.norm.weight": [2],
    "model.layers.1.proj.weight": [24, 3],
    "model.layers.1.proj.bias": [24],
  }).map(([name, shape], index) => {
    const length = shape.reduce((count, side) => count * side);
    // Whole numbers under 256, which bfloat16 holds exactly.
    return [name, { shape, values: Float32Array.from({ length }, (_, at) => (7 * at + 31 * index + 1) % 251) }];
  }),
);

export const shardName = (worldSize, rank) => `model_world_size_${worldSize}_rank_${rank}.pt`;

/** The first release's toy as EasyR1 saves a step, with or without the folder that it writes last. */
export function writeToyStep(step, { described = true } = {}) {
  cpSync(join(SHARD_FIXTURES, "toy"), join(step, "actor"), { recursive: true });
  const filter = (path) => !path.includes(".safetensors");
  if (described)
    cpSync("test/fixtures/format-1/checkpoint", join(step, "actor/huggingface"), { recursive: true, filter });
  return step;
}

/** The fixture lacks the zeros between its first 8 KiB and 4 GiB. They come back as a hole, which takes no room. */
export function writeZip64Shard(folder) {
  const bytes = readFileSync(join(SHARD_FIXTURES, "zip64-without-zeros.bin"));
  mkdirSync(folder, { recursive: true });
  const file = openSync(join(folder, shardName(1, 0)), "w");
  writeSync(file, bytes, 0, 8192, 0);
  writeSync(file, bytes, 8192, bytes.length - 8192, 2 ** 32);
  closeSync(file);
  return folder;
}

/** A zip file of `entries`, by name, as a program other than torch writes it. */
export async function zipOf(entries, options = {}) {
  const zip = new ZipFile();
  for (const [name, bytes] of Object.entries(entries)) zip.addBuffer(bytes, name, { compress: false, ...options });
  zip.end();
  return Buffer.concat(await zip.outputStream.toArray());
}
