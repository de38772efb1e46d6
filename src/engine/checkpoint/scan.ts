import { crc32 } from "node:zlib";
import { greatest, groups, range } from "d3-array";
import { z } from "zod";
import { joinCrcs } from "../../support/crc.js";
import { sha256, withFile } from "../../support/disk/files.js";
import { MIB, sum } from "../../support/units.js";
import { byteLength, type Piece, type StoredTensor } from "./stored-tensor.js";

export const scanSchema = z.object({
  /** The digest covers every byte of every tensor, whichever files hold them. */
  digest: z.string(),
  /** This matrix has the zeros that a copy leaves where it has set a file's size and not yet filled it. */
  blank: z.object({ name: z.string(), file: z.string() }).optional(),
});
export type Scan = z.infer<typeof scanSchema>;

const CHUNK_BYTES = 4 * MIB;
const READERS = 4;
const ZERO_BLOCK = Buffer.alloc(4096);
// Some rows may be zero, such as those that pad a layer to a width that splits evenly.
const BLANK_SHARE = 1 / 8;
const BLANK_BYTES = 16 * MIB;
// One of an adapter's two factors starts as zero, and stays so wherever no gradient has reached it.
const STARTS_AS_ZERO = /\.lora_(B|embedding_A)\b/;

function zeroBytes(chunk: Buffer): number {
  let zeros = 0;
  for (let at = 0; at < chunk.length; at += ZERO_BLOCK.length) {
    const length = Math.min(ZERO_BLOCK.length, chunk.length - at);
    if (chunk[at] === 0 && chunk.compare(ZERO_BLOCK, 0, length, at, at + length) === 0) zeros += length;
  }
  return zeros;
}

interface ScannedPiece extends Piece {
  bytes: number;
  /** Zeros after so many bytes are padding. */
  usedBytes: number;
  checksums: number[];
  zeros: number;
}

function unscanned({ dtype, paddedFrom = Number.POSITIVE_INFINITY }: StoredTensor, piece: Piece): ScannedPiece {
  const [rows = 1, ...row] = piece.shape;
  const usedBytes = byteLength({ dtype, shape: row }) * Math.min(rows, paddedFrom - (piece.start[0] ?? 0));
  return { ...piece, bytes: byteLength({ dtype, shape: piece.shape }), usedBytes, checksums: [], zeros: 0 };
}

/** Each chunk gets a CRC, which costs less than a cryptographic hash, and which no changed byte escapes. */
async function scanPieces(pieces: readonly ScannedPiece[], signal?: AbortSignal): Promise<void> {
  const buffers = range(READERS).map(() => Buffer.allocUnsafe(CHUNK_BYTES));
  for (const [file, own] of groups(pieces, ({ file }) => file)) {
    const chunks = own
      .sort((a, b) => a.offset - b.offset)
      .flatMap((piece) => range(0, piece.bytes, CHUNK_BYTES).map((start) => ({ piece, start })))
      .values();
    await withFile(file, (handle) =>
      Promise.all(
        buffers.map(async (buffer) => {
          for (const { piece, start } of chunks) {
            signal?.throwIfAborted();
            const chunk = buffer.subarray(0, Math.min(CHUNK_BYTES, piece.bytes - start));
            const { bytesRead } = await handle.read(chunk, 0, chunk.length, piece.offset + start);
            if (bytesRead < chunk.length) throw new Error(`${file} is cut off`);
            piece.checksums[start / CHUNK_BYTES] = crc32(chunk);
            piece.zeros += zeroBytes(chunk.subarray(0, Math.max(0, piece.usedBytes - start)));
          }
        }),
      ),
    );
  }
}

/** It finds what no header shows: a stretch within a file that a copy has not yet filled, or a changed byte. */
function failsChecksum({ crc32: stated, checksums, bytes }: ScannedPiece): boolean {
  const measureChunk = (chunk: number): number => Math.min(CHUNK_BYTES, bytes - chunk * CHUNK_BYTES);
  return stated !== undefined && stated !== checksums.reduce((all, next, at) => joinCrcs(all, next, measureChunk(at)));
}

/** Reads the tensors' own values, not their scales or deltas. */
export async function scanTensors(tensors: readonly StoredTensor[], signal?: AbortSignal): Promise<Scan> {
  const scanned = tensors
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map((tensor) => ({
      ...tensor,
      pieces: tensor.pieces.map((piece) => unscanned(tensor, piece)),
    }));
  await scanPieces(
    scanned.flatMap(({ pieces }) => pieces),
    signal,
  );

  for (const { name, pieces } of scanned) {
    const { file } = pieces.find(failsChecksum) ?? {};
    if (file) throw new Error(`${file} is half-written or damaged, since ${name} fails its checksum. Copy it again`);
  }

  const blanks = scanned.flatMap((tensor) => {
    if (tensor.shape.length < 2 || STARTS_AS_ZERO.test(tensor.name)) return [];
    const zeros = sum(tensor.pieces.map(({ zeros }) => zeros));
    const worst = greatest(tensor.pieces, ({ zeros }) => zeros);
    const isBlank = worst && zeros > Math.min(BLANK_SHARE * byteLength(tensor), BLANK_BYTES);
    return isBlank ? [{ name: tensor.name, file: worst.file }] : [];
  });
  const contents = scanned.map(({ name, dtype, shape, pieces, roundedTo }) => [
    name,
    dtype,
    shape,
    ...pieces.map(({ checksums }) => checksums),
    ...(roundedTo ? [roundedTo] : []),
  ]);
  return { digest: sha256(JSON.stringify(contents)), blank: blanks[0] };
}
