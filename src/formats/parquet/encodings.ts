/** Decodes the levels and the values of a page, with work and memory in proportion to its bytes. */
import type { DecodedArray, Encoding, SchemaElement } from "hyparquet";
import { damaged, dataView, isCount, verify } from "../byte-ranges.js";
import { alpDecode, byteStreamSplit, type DataReader, deltaBinaryUnpack, readPlain, readVarInt } from "./hyparquet.js";

/** Only differences pack densely. DuckDB's blocks, the largest of any writer that we know, hold 228 to a byte. */
const MOST_VALUES_PER_BYTE = 1024;

/** Parquet's mix of repeated and bit-packed runs. A few bytes may stand for billions, so they are decoded one by one. */
export class Runs {
  private readonly reader: DataReader;
  private left = 0;
  /** It is undefined in a bit-packed run. */
  private repeated: number | undefined;
  private bit = 0;

  constructor(
    bytes: Uint8Array,
    private readonly width: number,
  ) {
    verify(width <= 32);
    this.reader = { view: dataView(bytes), offset: 0 };
  }

  next(): number {
    if (this.width === 0) return 0;
    while (this.left === 0) {
      const header = readVarInt(this.reader);
      this.left = (header >>> 1) * (header & 1 ? 8 : 1);
      this.repeated = header & 1 ? undefined : this.readBits(8 * Math.ceil(this.width / 8));
    }
    this.left -= 1;
    return this.repeated ?? this.readBits(this.width);
  }

  private readBits(count: number): number {
    let value = 0;
    for (let done = 0; done < count; ) {
      const taken = Math.min(8 - this.bit, count - done);
      value |= ((this.reader.view.getUint8(this.reader.offset) >> this.bit) & ((1 << taken) - 1)) << done;
      done += taken;
      this.reader.offset += (this.bit + taken) >> 3;
      this.bit = (this.bit + taken) & 7;
    }
    return value >>> 0;
  }
}

function readDeltas<Numbers extends Int32Array | BigInt64Array>(reader: DataReader, numbers: Numbers): Numbers {
  const header = { ...reader };
  const [blockSize, miniblocks, count] = [readVarInt(header), readVarInt(header), readVarInt(header)];
  verify(blockSize > 0 && miniblocks > 0 && blockSize % miniblocks === 0 && count === numbers.length);
  deltaBinaryUnpack(reader, count, numbers);
  return numbers;
}

/** Each value is the first bytes of the one before it, as many as `shared` says, and then bytes of its own. */
function readSuffixes(bytes: Uint8Array, reader: DataReader, shared: Int32Array): Uint8Array[] {
  let previous: Uint8Array = new Uint8Array();
  return Array.from(readDeltas(reader, new Int32Array(shared.length)), (length, index) => {
    verify(isCount(shared[index], previous.length) && isCount(length, bytes.length - reader.offset));
    const [prefix, suffix] = [previous.subarray(0, shared[index]), bytes.subarray(reader.offset).subarray(0, length)];
    reader.offset += length;
    previous = prefix.length === 0 ? suffix : length === 0 ? prefix : Buffer.concat([prefix, suffix]);
    return previous;
  });
}

/** Decodes values of any encoding but a dictionary's indices. */
export function decodeValues(bytes: Uint8Array, encoding: Encoding, count: number, leaf: SchemaElement): DecodedArray {
  const { type, type_length: width } = leaf;
  if (count === 0) return [];
  if (encoding === "RLE" && type === "BOOLEAN") {
    const runs = new Runs(bytes.subarray(4), 1);
    return Array.from({ length: count }, () => runs.next() === 1);
  }
  const isDense = encoding === "ALP" || encoding.startsWith("DELTA");
  const fixedBytes = type === "FIXED_LEN_BYTE_ARRAY" ? Number(width) : type === "BOOLEAN" ? 1 / 8 : 4;
  verify(type && count <= bytes.length * (isDense ? MOST_VALUES_PER_BYTE : 1 / fixedBytes), "a page is too short");
  const reader = { view: dataView(bytes), offset: 0 };
  const decode = (): DecodedArray => {
    if (encoding === "PLAIN") return readPlain(reader, type, count, width);
    if (encoding === "BYTE_STREAM_SPLIT") return byteStreamSplit(reader, count, type, width);
    if (encoding === "ALP") return alpDecode(reader, count, type);
    if (encoding === "DELTA_BINARY_PACKED")
      return readDeltas(reader, type === "INT32" ? new Int32Array(count) : new BigInt64Array(count));
    if (encoding === "DELTA_LENGTH_BYTE_ARRAY") return readSuffixes(bytes, reader, new Int32Array(count));
    if (encoding === "DELTA_BYTE_ARRAY") return readSuffixes(bytes, reader, readDeltas(reader, new Int32Array(count)));
    throw damaged(`a page has the encoding ${encoding}`);
  };
  const values = decode();
  verify(isDense || reader.offset <= bytes.length, "a page is too short");
  return values;
}
