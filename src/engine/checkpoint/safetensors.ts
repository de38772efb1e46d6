import { existsSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { leavesFolder, withFile } from "../../support/disk/files.js";
import { checkAll, checkpointError, describeError, GelatoError } from "../../support/errors.js";
import { parseJson, readCheckpointJson } from "../../support/json.js";
import { LIMITS } from "../../support/limits.js";
import { formatBytes } from "../../support/units.js";
import { UNQUANTISED_OR_SERVED } from "./fp8.js";
import { byteLength, onePiece, type StoredTensor, type StoredType } from "./stored-tensor.js";

const TYPE_NAMES: Record<string, StoredType> = {
  F32: "float32",
  BF16: "bfloat16",
  F16: "float16",
  F8_E4M3: "float8_e4m3fn",
  F8_E5M2: "float8_e5m2",
};
const AGAIN = "Download or copy it again.";

const indexFile = z.object({ weight_map: z.record(z.string(), z.string()) });
const count = z.int().nonnegative();
const header = z.record(
  z.string(),
  z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) }),
);

export function hasSafetensors(folder: string): boolean {
  return ["model.safetensors", "model.safetensors.index.json"].some((name) => existsSync(join(folder, name)));
}

/** Finds every tensor of a folder, from the headers alone. */
export async function listTensors(folder: string): Promise<StoredTensor[]> {
  const files = await shardFiles(folder);
  return (await checkAll<StoredTensor[][]>(files.map((file) => () => readShard(file)))).flat();
}

async function shardFiles(folder: string): Promise<string[]> {
  const single = join(folder, "model.safetensors");
  if (existsSync(single)) return [single];
  const indexPath = join(folder, "model.safetensors.index.json");
  const index = await readCheckpointJson(indexPath, indexFile);
  if (!index) {
    throw checkpointError(
      `${folder} has neither model.safetensors nor model.safetensors.index.json. ` +
        "Save the whole model with save_pretrained, or give a trainer's step with its FSDP shards.",
    );
  }
  const names = [...new Set(Object.values(index.weight_map))].sort();
  const stray = names.find(leavesFolder);
  if (stray !== undefined)
    throw checkpointError(`${indexPath}: the shard ${JSON.stringify(stray)} leaves its folder. ${AGAIN}`);
  return names.map((name) => join(folder, name));
}

export function readShard(file: string): Promise<StoredTensor[]> {
  return withFile(file, (handle) => readHeader(handle, file)).catch((error) => {
    throw error instanceof GelatoError
      ? error
      : checkpointError(`Cannot read the shard ${file}: ${describeError(error)}. ${AGAIN}`);
  });
}

async function readHeader(handle: FileHandle, file: string): Promise<StoredTensor[]> {
  const { size } = await handle.stat();
  const read = async (position: number, length: number): Promise<Buffer> => {
    if (position + length > size) throw new Error(`it is cut off after ${size} bytes`);
    return (await handle.read(Buffer.alloc(length), 0, length, position)).buffer;
  };
  const prefix = await read(0, 8);
  if (prefix.toString() === "version ") throw new Error("it is only a Git LFS pointer");
  const length = Number(prefix.readBigUInt64LE());
  if (length > LIMITS.safetensorsHeaderBytes)
    throw new Error(
      `it is no safetensors file, or its header is over the limit of ${formatBytes(LIMITS.safetensorsHeaderBytes)}`,
    );
  const entries = Object.entries(parseHeader(await read(8, length)));

  const needed = entries.reduce((end, [, entry]) => Math.max(end, entry.data_offsets[1]), 0) + 8 + length;
  if (needed > size) throw new Error(`it is cut off after ${size} of ${needed} bytes`);
  return entries.map(([name, { dtype: typeName, shape, data_offsets }]) => {
    const dtype = TYPE_NAMES[typeName];
    const [begin, end] = data_offsets;
    if (!dtype) throw checkpointError(`${file} stores ${name} as ${typeName}. ${UNQUANTISED_OR_SERVED}`);
    if (byteLength({ shape, dtype }) !== end - begin) throw new Error(`${name} has the wrong length`);
    return { name, dtype, shape, pieces: onePiece(file, 8 + length + begin, shape) };
  });
}

function parseHeader(bytes: Buffer): z.infer<typeof header> {
  try {
    const { __metadata__: _, ...tensors } = z.record(z.string(), z.unknown()).parse(parseJson(bytes.toString()));
    return header.parse(tensors);
  } catch {
    throw new Error("its header is damaged");
  }
}
