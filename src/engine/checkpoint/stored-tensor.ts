/** In any format, a stored weight is pieces, perhaps with a scale and a delta. native/checkpoint reads it. */
import { elementCount } from "../../architectures/shapes.js";
import type { Shape } from "../../architectures/tensors.js";

export const BYTES_PER_VALUE = { float32: 4, bfloat16: 2, float16: 2, float8_e4m3fn: 1, float8_e5m2: 1 } as const;
export type StoredType = keyof typeof BYTES_PER_VALUE;

/** A box of a tensor, whose values lie together in a file in row-major order. It is never empty. */
export interface Piece {
  file: string;
  offset: number;
  /** The box begins here, in each dimension of the whole tensor. */
  start: number[];
  shape: Shape;
  /** The file may state a checksum of exactly these bytes. */
  crc32?: number;
}

export interface StoredValues {
  dtype: StoredType;
  shape: Shape;
  /** They tile the shape. With none, the values are random. */
  pieces: Piece[];
  /** The values are rounded to this type before any other use. */
  roundedTo?: StoredType;
}

/** A multiplier for each block, in row-major order. The last block of a dimension may be short. */
export interface BlockScale {
  values: StoredValues;
  /** A block's side in each dimension of the scaled tensor. */
  block: Shape;
}

/** The delta is `scaling` times B times A, in the shapes in which PEFT saves them. */
export interface LoraDelta {
  /** Its shape is [rank, inputs...], or [experts * rank, inputs]. */
  a: StoredValues;
  /** Its shape is [outputs, rank], or [outputs, rank * experts]. */
  b: StoredValues;
  scaling: number;
  /** The tensor's first dimension is the experts. */
  perExpert: boolean;
  /** Its last two are [inputs, outputs], as an embedding's are. */
  inputsFirst: boolean;
  /** DoRA gives each output's weights this norm. */
  magnitude?: StoredValues;
}

export interface StoredTensor extends StoredValues {
  name: string;
  /** Its last two dimensions are stored exchanged. The shape, pieces, scale and deltas all speak of it as it is stored. */
  transposed?: boolean;
  scale?: BlockScale;
  /** These are added after the scale. */
  deltas?: LoraDelta[];
  /** Its rows from this one on may be zero, as those are that pad a vocabulary. */
  paddedFrom?: number;
}

export function byteLength({ shape, dtype }: Pick<StoredValues, "shape" | "dtype">): number {
  return elementCount(shape) * BYTES_PER_VALUE[dtype];
}

export function onePiece(file: string, offset: number, shape: Shape): Piece[] {
  return elementCount(shape) === 0 ? [] : [{ file, offset, start: shape.map(() => 0), shape }];
}

export function listTensorFiles(tensors: readonly StoredValues[]): string[] {
  return [...new Set(tensors.flatMap(({ pieces }) => pieces.map(({ file }) => file)))];
}
