/** Decompresses a page a piece at a time. pyarrow puts up to 1,024 images into one page, whatever their size. */
import { pipeline, type Transform } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createBrotliDecompress, createGunzip } from "node:zlib";
import { Decompress } from "fzstd";
import type { CompressionCodec } from "hyparquet";
import { compressors, decompressLz4Raw } from "hyparquet-compressors";
import { MIB } from "../../support/units.js";
import { verify } from "../byte-ranges.js";

type Chunks = AsyncIterable<Uint8Array>;
/** The page's header claims the `size` of the output. It is only a limit, and nothing is allocated on its word. */
type Decompressor = (chunks: Chunks, size: number) => Chunks;

/** Snappy's compressors work in blocks of this size, and so never refer further back. */
const SNAPPY_WINDOW = 1 << 16;
const MOST_LZ4_RATIO = 256;

/** Says how many of `input`'s bytes are whole Snappy elements, and what they decompress to. */
function measureElements(input: Buffer): { taken: number; length: number } {
  let [taken, length] = [0, 0];
  while (taken < input.length) {
    const tag = input[taken] ?? 0;
    const kind = tag & 3;
    let made = kind === 1 ? ((tag >> 2) & 7) + 4 : (tag >> 2) + 1;
    let size = kind === 0 ? 1 + made : kind === 3 ? 5 : 1 + kind;
    if (kind === 0 && made > 60) {
      const width = made - 60;
      if (taken + width >= input.length) break;
      made = input.readUIntLE(taken + 1, width) + 1;
      size = 1 + width + made;
    }
    if (taken + size > input.length) break;
    taken += size;
    length += made;
  }
  return { taken, length };
}

/** The block is of `length` bytes, and its first element is a literal of `known` bytes. */
function startSnappyBlock(length: number, known: number): Buffer {
  const start: number[] = [];
  for (; length >= 128; length >>>= 7) start.push((length & 127) | 128);
  start.push(length);
  if (known > 0) start.push(61 << 2, (known - 1) & 255, (known - 1) >> 8);
  return Buffer.from(start);
}

/** Each piece is made a block of its own, which begins with the output that it may refer to. */
async function* unsnappy(chunks: Chunks): AsyncGenerator<Uint8Array> {
  let input: Buffer | undefined;
  let window: Uint8Array = new Uint8Array();
  for await (const chunk of chunks) {
    input = Buffer.concat(input ? [input, chunk] : [chunk.subarray(chunk.findIndex((byte) => byte < 128) + 1)]);
    const { taken, length } = measureElements(input);
    if (taken > 0) {
      const total = window.length + length;
      const block = Buffer.concat([startSnappyBlock(total, window.length), window, input.subarray(0, taken)]);
      const output = compressors.SNAPPY?.(block, total) ?? new Uint8Array();
      yield output.subarray(window.length);
      [window, input] = [output.subarray(-SNAPPY_WINDOW), input.subarray(taken)];
    }
    if (input.length < 2 * SNAPPY_WINDOW) continue;
    // So long an element is a literal. What has come of it is given, and the rest gets a tag of its own.
    const width = (input.readUInt8() >> 2) - 59;
    const [literal, last] = [input.subarray(1 + width), input.readUIntLE(1, width)];
    yield literal;
    [window, input] = [literal.subarray(-SNAPPY_WINDOW), Buffer.of(63 << 2, 0, 0, 0, 0)];
    input.writeUInt32LE(last - literal.length, 1);
  }
  verify(!input?.length);
}

/** fzstd moves its whole window after every block, and a frame may ask for one of 2 GB. None need exceed the output. */
function limitWindow(frame: Uint8Array, size: number): void {
  const [flags = 0, window = 0] = frame.subarray(4);
  const isSingleSegment = flags & 32;
  if (!isSingleSegment) frame[5] = Math.min(window, Math.max(0, Math.ceil(Math.log2(size)) - 10) << 3);
  else
    verify(
      (flags & 3) === 0 && Buffer.from(frame.subarray(5, 11)).readUIntLE(0, Math.min(1 << (flags >> 6), 6)) <= size,
    );
}

async function* unzstd(chunks: Chunks, size: number): AsyncGenerator<Uint8Array> {
  const output: Uint8Array[] = [];
  let [taken, made] = [0, 0];
  const decompressor = new Decompress((piece) => {
    made += piece.length;
    verify(made <= size);
    output.push(piece);
  });
  for await (const chunk of chunks) {
    if (taken++ === 0) limitWindow(chunk, size);
    decompressor.push(chunk);
    yield* output.splice(0);
  }
  decompressor.push(new Uint8Array(), true);
  yield* output;
}

function through(make: (options: { chunkSize: number }) => Transform): Decompressor {
  return (chunks) => pipeline(chunks, make({ chunkSize: MIB / 4 }), () => {}); // the reader gets any error
}

/** Hadoop puts both sizes before each block. Other writers give the same codec's name to one bare block. */
function splitLz4(input: Buffer, size: number): { block: Buffer; length: number }[] {
  const blocks: ReturnType<typeof splitLz4> = [];
  let [at, left] = [0, size];
  while (at + 8 <= input.length && left > 0) {
    const [length, end] = [input.readUInt32BE(at), at + 8 + input.readUInt32BE(at + 4)];
    blocks.push({ block: input.subarray(at + 8, end), length });
    [at, left] = [end, left - length];
  }
  return at === input.length && left === 0 ? blocks : [{ block: input, length: size }];
}

async function* unlz4(chunks: Chunks, size: number): AsyncGenerator<Uint8Array> {
  for (const { block, length } of splitLz4(await buffer(chunks), size)) {
    verify(length <= MOST_LZ4_RATIO * block.length);
    yield decompressLz4Raw(block, length);
  }
}

export const DECOMPRESSORS: Partial<Record<CompressionCodec, Decompressor>> = {
  UNCOMPRESSED: (chunks) => chunks,
  SNAPPY: unsnappy,
  ZSTD: unzstd,
  GZIP: through(createGunzip),
  BROTLI: through(createBrotliDecompress),
  LZ4: unlz4,
  LZ4_RAW: unlz4,
};
