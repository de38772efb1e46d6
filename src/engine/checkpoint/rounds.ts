/**
 * Weights load in rounds, through the two halves of a buffer that a node's ranks share. In each round, every rank reads
 * a share of the next slabs into one half, and takes what it needs from the slabs in the other.
 */
import { MIB } from "../../support/units.js";
import { type FileRead, planReads } from "./scan.js";
import { byteLength, type Piece, type StoredTensor } from "./stored-tensor.js";

/** A box of the tensor with this index, whose values lie together at `at` in the buffer. */
export interface Slab extends Pick<Piece, "start" | "shape"> {
  tensor: number;
  at: number;
}

export interface LoadRound {
  reads: (FileRead & { at: number })[];
  slabs: Slab[];
}

/** Each thread gets so many slabs in a round, up to the most that is worth pinning. */
export const ROUND_SIZES = { slabBytes: 8 * MIB, slabsPerThread: 4, mostBytes: 256 * MIB };
const ALIGNMENT = 64;

/** Cuts along the first dimension, and along a later one only where a single row is too large. */
function* cutPiece(tensor: StoredTensor, piece: Piece, dim = 0): Generator<Piece> {
  const bytes = byteLength({ dtype: tensor.dtype, shape: piece.shape });
  if (bytes <= ROUND_SIZES.slabBytes) return yield piece;
  const rows = piece.shape[dim] as number;
  const step = Math.max(1, Math.floor(ROUND_SIZES.slabBytes / (bytes / rows)));
  for (let row = 0; row < rows; row += step) {
    const part = {
      file: piece.file,
      offset: piece.offset + row * (bytes / rows),
      start: piece.start.with(dim, (piece.start[dim] as number) + row),
      shape: piece.shape.with(dim, Math.min(step, rows - row)),
    };
    yield* cutPiece(tensor, part, dim + 1);
  }
}

export function chooseHalfBytes(threads: number): number {
  const { slabBytes, slabsPerThread, mostBytes } = ROUND_SIZES;
  return Math.min(mostBytes, threads * slabsPerThread * slabBytes);
}

/** The first round only reads, and the last only has slabs. */
export function* planRounds(tensors: readonly StoredTensor[], halfBytes: number): Generator<LoadRound> {
  let round: LoadRound = { reads: [], slabs: [] };
  let next: Slab[] = [];
  let [half, filled] = [0, 0];
  for (const [index, tensor] of tensors.entries())
    for (const piece of tensor.pieces)
      for (const { offset, start, shape } of cutPiece(tensor, piece)) {
        const bytes = byteLength({ dtype: tensor.dtype, shape });
        if (filled + bytes > halfBytes) {
          yield round;
          [round, next, half, filled] = [{ reads: [], slabs: next }, [], 1 - half, 0];
        }
        const at = half * halfBytes + filled;
        next.push({ tensor: index, start, shape, at });
        for (const read of planReads(tensor, piece, offset, bytes))
          round.reads.push({ ...read, at: at + read.offset - offset });
        filled += Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
      }
  yield round;
  yield { reads: [], slabs: next };
}
