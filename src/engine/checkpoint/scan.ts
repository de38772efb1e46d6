/** What reading a checkpoint's tensors tells about it. */
import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { groups, range } from "d3-array";
import { z } from "zod";
import { sha256, withFile } from "../../support/files.js";
import { MIB } from "../../support/units.js";
import { byteLength, type StoredTensor } from "./safetensors.js";

export const scanSchema = z.object({
  /** Of every byte of every tensor, however they are sharded. */
  digest: z.string(),
  /** A matrix with the zeros that a copy leaves where it has set a file's size and has not yet filled it. */
  blank: z.object({ name: z.string(), file: z.string() }).optional(),
});
export type Scan = z.infer<typeof scanSchema>;

const PIECE_BYTES = 4 * MIB;
const READERS = 4;
const ZERO_BLOCK = Buffer.alloc(4096);
// The rows that only pad a vocabulary may be zero.
const BLANK_SHARE = 1 / 16;
const BLANK_BYTES = 16 * MIB;
const SAMPLED_TENSORS = 2048;
const SAMPLED_BYTES = 8192;

const byName = (tensors: readonly StoredTensor[]): StoredTensor[] =>
  tensors.toSorted((a, b) => (a.name < b.name ? -1 : 1));

function zeroBytes(piece: Buffer): number {
  let zeros = 0;
  for (let at = 0; at < piece.length; at += ZERO_BLOCK.length) {
    const length = Math.min(ZERO_BLOCK.length, piece.length - at);
    if (piece[at] === 0 && piece.compare(ZERO_BLOCK, 0, length, at, at + length) === 0) zeros += length;
  }
  return zeros;
}

/** A CRC of each piece, since it costs less than a cryptographic hash, and no changed byte escapes it. */
export async function scanTensors(tensors: readonly StoredTensor[], signal?: AbortSignal): Promise<Scan> {
  const found = byName(tensors).map((tensor) => ({ tensor, checksums: [] as number[], zeros: 0 }));
  const buffers = range(READERS).map(() => Buffer.allocUnsafe(PIECE_BYTES));
  for (const [file, own] of groups(found, ({ tensor }) => tensor.file)) {
    const pieces = own
      .sort((a, b) => a.tensor.offset - b.tensor.offset)
      .flatMap((one) => range(0, byteLength(one.tensor), PIECE_BYTES).map((start) => ({ one, start })))
      .values();
    await withFile(file, (handle) =>
      Promise.all(
        buffers.map(async (buffer) => {
          for (const { one, start } of pieces) {
            signal?.throwIfAborted();
            const piece = buffer.subarray(0, Math.min(PIECE_BYTES, byteLength(one.tensor) - start));
            const { bytesRead } = await handle.read(piece, 0, piece.length, one.tensor.offset + start);
            if (bytesRead < piece.length) throw new Error(`${file} is cut off`);
            one.checksums[start / PIECE_BYTES] = crc32(piece);
            one.zeros += zeroBytes(piece);
          }
        }),
      ),
    );
  }
  const blank = found.find(
    ({ tensor, zeros }) => tensor.shape.length > 1 && zeros > Math.min(BLANK_SHARE * byteLength(tensor), BLANK_BYTES),
  )?.tensor;
  const contents = found.map(({ tensor: { name, dtype, shape }, checksums }) => [name, dtype, shape, checksums]);
  return { digest: sha256(JSON.stringify(contents)), blank: blank && { name: blank.name, file: blank.file } };
}

/** The fingerprint in the first release's logs and journals: `settings`, and the start of each tensor. */
export async function sampledFingerprint(settings: unknown, tensors: readonly StoredTensor[]): Promise<string> {
  const hash = createHash("sha256").update(JSON.stringify(settings));
  const stride = Math.ceil(tensors.length / SAMPLED_TENSORS) | 1;
  for (const tensor of byName(tensors).filter((_, index) => index % stride === 0)) {
    const length = Math.min(SAMPLED_BYTES, byteLength(tensor));
    const read = await withFile(tensor.file, (handle) => handle.read(Buffer.alloc(length), 0, length, tensor.offset));
    hash.update(tensor.name).update(read.buffer);
  }
  return hash.digest("hex");
}
