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
  /** This one covers only the vision tower's tensors, and is empty if there are none. */
  tower: z.string(),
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
const OF_TOWER = /(^|\.)visual\./;

function zeroBytes(chunk: Buffer): number {
  let zeros = 0;
  for (let at = 0; at < chunk.length; at += ZERO_BLOCK.length) {
    const length = Math.min(ZERO_BLOCK.length, chunk.length - at);
    if (chunk[at] === 0 && chunk.compare(ZERO_BLOCK, 0, length, at, at + length) === 0) zeros += length;
  }
  return zeros;
}

/** A stretch of a file within one chunk of a piece. Zeros after `usedBytes` of it are padding. */
export interface FileRead {
  file: string;
  offset: number;
  bytes: number;
  usedBytes: number;
}

/** A CRC costs less than a cryptographic hash, and no changed byte escapes it. The ranks compute the same. */
export interface Checksum {
  crc: number;
  zeros: number;
}

export type SummedRead = FileRead & Checksum;

interface ScannedPiece extends Piece {
  bytes: number;
  /** Each chunk has one. */
  checksums: number[];
  zeros: number;
}

/** Gives the reads for some bytes of a piece, by default all. */
export function planReads(
  { dtype, paddedFrom = Number.POSITIVE_INFINITY }: StoredTensor,
  { file, start, shape, offset: first }: Piece,
  from = first,
  length = byteLength({ dtype, shape }),
): FileRead[] {
  const usedEnd = first + byteLength({ dtype, shape: shape.slice(1) }) * (paddedFrom - (start[0] ?? 0));
  const reads: FileRead[] = [];
  for (let offset = from, bytes = 0; offset < from + length; offset += bytes) {
    bytes = Math.min(CHUNK_BYTES - ((offset - first) % CHUNK_BYTES), from + length - offset);
    reads.push({ file, offset, bytes, usedBytes: Math.max(0, Math.min(bytes, usedEnd - offset)) });
  }
  return reads;
}

async function readChecksums(reads: readonly FileRead[], signal?: AbortSignal): Promise<SummedRead[]> {
  const buffers = range(READERS).map(() => Buffer.allocUnsafe(CHUNK_BYTES));
  const sums: SummedRead[] = [];
  for (const [file, own] of groups(reads, ({ file }) => file)) {
    const queue = own.sort((a, b) => a.offset - b.offset).values();
    await withFile(file, (handle) =>
      Promise.all(
        buffers.map(async (buffer) => {
          for (const read of queue) {
            signal?.throwIfAborted();
            const { bytesRead } = await handle.read(buffer, 0, read.bytes, read.offset);
            if (bytesRead < read.bytes) throw new Error(`${file} is cut off`);
            const zeros = zeroBytes(buffer.subarray(0, read.usedBytes));
            sums.push({ ...read, crc: crc32(buffer.subarray(0, read.bytes)), zeros });
          }
        }),
      ),
    );
  }
  return sums;
}

/** Gives nothing unless the reads cover the piece, chunk by chunk. */
function joinReads(tensor: StoredTensor, piece: Piece, reads?: Map<number, SummedRead>): ScannedPiece | undefined {
  const scanned: ScannedPiece = { ...piece, bytes: 0, checksums: [], zeros: 0 };
  for (const chunk of planReads(tensor, piece)) {
    let crc = 0;
    for (let done = 0; done < chunk.bytes; ) {
      const read = reads?.get(chunk.offset + done);
      if (!read || done + read.bytes > chunk.bytes) return undefined;
      crc = joinCrcs(crc, read.crc, read.bytes);
      scanned.zeros += read.zeros;
      done += read.bytes;
    }
    scanned.checksums.push(crc);
    scanned.bytes += chunk.bytes;
  }
  return scanned;
}

async function scanPieces(
  tensors: readonly StoredTensor[],
  known: readonly SummedRead[],
  signal?: AbortSignal,
): Promise<(Omit<StoredTensor, "pieces"> & { pieces: ScannedPiece[] })[]> {
  const files = new Map<string, Map<number, SummedRead>>();
  const add = (read: SummedRead): unknown =>
    files.set(read.file, (files.get(read.file) ?? new Map()).set(read.offset, read));
  const join = (tensor: StoredTensor, piece: Piece) => joinReads(tensor, piece, files.get(piece.file));
  known.forEach(add);
  const unread = tensors.flatMap((one) =>
    one.pieces.flatMap((piece) => (join(one, piece) ? [] : planReads(one, piece))),
  );
  (await readChecksums(unread, signal)).forEach(add);
  return tensors.map((one) => ({ ...one, pieces: one.pieces.map((piece) => join(one, piece) as ScannedPiece) }));
}

/** It finds what no header shows: a stretch within a file that a copy has not yet filled, or a changed byte. */
function failsChecksum({ crc32: stated, checksums, bytes }: ScannedPiece): boolean {
  const measureChunk = (chunk: number): number => Math.min(CHUNK_BYTES, bytes - chunk * CHUNK_BYTES);
  return stated !== undefined && stated !== checksums.reduce((all, next, at) => joinCrcs(all, next, measureChunk(at)));
}

/** Covers the tensors' own values, not their scales or deltas. It reads only what a load has not, in `known`. */
export async function scanTensors(
  tensors: readonly StoredTensor[],
  known: readonly SummedRead[] = [],
  signal?: AbortSignal,
): Promise<Scan> {
  const inOrder = tensors.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const scanned = await scanPieces(inOrder, known, signal);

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
  const tower = contents.filter((_, index) => OF_TOWER.test(inOrder[index]?.name ?? ""));
  return {
    digest: sha256(JSON.stringify(contents)),
    tower: tower.length > 0 ? sha256(JSON.stringify(tower)) : "",
    blank: blanks[0],
  };
}
