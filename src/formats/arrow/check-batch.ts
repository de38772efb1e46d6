/** flechette trusts a record batch's lengths and offsets, so that damage would give wrong cells, or billions. */
import { type DataType, type Field, Type, UnionMode } from "@uwdata/flechette";
import { FormatError, isCount, MOST_DECIMAL_DIGITS, verify } from "../byte-ranges.js";
import type { Message } from "./messages.js";

/** Nulls and runs take no bytes, so a column may have this many more values than its batch has bits. */
const MOST_BODILESS_VALUES = 1 << 20;
const WITHOUT_VALIDITY: number[] = [Type.Null, Type.Union, Type.RunEndEncoded];
const BINARY: number[] = [Type.Binary, Type.LargeBinary];
const VIEWS: number[] = [Type.BinaryView, Type.Utf8View];
const LIST_VIEWS: number[] = [Type.ListView, Type.LargeListView];
const MISFIT = "a column does not fit its record batch";

/** A range of a message, counted from the message's start. */
export interface Range {
  start: number;
  end: number;
}

/** Gives the bytes of a range. */
type Load = (range: Range) => Promise<Uint8Array>;

export function childFields(type: DataType): Field[] {
  return "children" in type ? type.children : [];
}

/** It is zero for a type that has no buffer of values, all of one size. */
function bitsPerValue(type: DataType): number {
  if (type.typeId === Type.Dictionary) return type.indices.bitWidth;
  if (type.typeId === Type.Decimal) verify(Math.abs(type.scale) <= MOST_DECIMAL_DIGITS);
  if (type.typeId === Type.FixedSizeBinary) return 8 * type.stride;
  if (type.typeId === Type.Interval) return 32 << type.unit;
  if ("bitWidth" in type) return type.bitWidth;
  if ("values" in type) return 8 * type.values.BYTES_PER_ELEMENT;
  return type.typeId === Type.Bool ? 1 : type.typeId === Type.Union ? 8 : VIEWS.includes(type.typeId) ? 128 : 0;
}

/** Walks the columns as Arrow lays them out. It loads every buffer but those that hold the values of binary columns. */
export async function checkBatch(types: readonly DataType[], message: Message, load: Load): Promise<void> {
  const { batch, start, bodyStart, end } = message;
  verify(batch);
  if (batch.table(3)) throw new FormatError('it is compressed. Save it with compression="uncompressed", or as parquet');
  const [nodes, buffers, variadics] = [batch.structs(1, 2), batch.structs(2, 2), batch.structs(4, 1)];
  const mostValues = 8 * (end - bodyStart) + MOST_BODILESS_VALUES;
  let reached = 0;

  function takeRange(leastBits = 0): Range {
    const [offset = -1, length = -1] = buffers.shift() ?? [];
    verify(isCount(length) && 8 * length >= leastBits && isCount(offset, end - bodyStart - length), MISFIT);
    verify(length === 0 || offset >= reached, MISFIT);
    if (length > 0) reached = offset + length;
    return { start: bodyStart - start + offset, end: bodyStart - start + offset + length };
  }

  async function takeOffsets(type: Extract<DataType, { offsets: unknown }>, count: number): Promise<number[]> {
    const { buffer, byteOffset } = await load(takeRange(8 * count * type.offsets.BYTES_PER_ELEMENT));
    return Array.from<number | bigint, number>(new type.offsets(buffer as ArrayBuffer, byteOffset, count), Number);
  }

  /** Resolves to how many values or bytes the column's offsets need below it. */
  async function checkOffsets(type: Extract<DataType, { offsets: unknown }>, length: number): Promise<number> {
    const isView = LIST_VIEWS.includes(type.typeId);
    const offsets = await takeOffsets(type, isView || length === 0 ? length : length + 1);
    const sizes = isView ? await takeOffsets(type, length) : [];
    return offsets.reduce((needed, offset, index) => {
      const size = sizes[index] ?? 0;
      verify(size >= 0 && offset >= (isView ? 0 : needed), MISFIT);
      return Math.max(needed, offset + size);
    }, 0);
  }

  async function checkColumn(type: DataType, least: number, most = mostValues): Promise<void> {
    const [length = -1, nulls] = nodes.shift() ?? [];
    verify(isCount(length, most) && length >= least && isCount(nulls, length), MISFIT);
    if (!WITHOUT_VALIDITY.includes(type.typeId)) await load(takeRange(nulls > 0 ? length : 0));
    const bits = bitsPerValue(type);
    if (bits !== 0 || type.typeId === Type.FixedSizeBinary) await load(takeRange(bits * length));
    if (VIEWS.includes(type.typeId))
      for (let [left = 0] = variadics.shift() ?? []; left > 0; left -= 1) await load(takeRange());
    let needed = type.typeId === Type.Struct ? length : 0;
    if ("stride" in type) {
      verify(type.stride >= 0, MISFIT);
      needed = length * type.stride;
    } else if (type.typeId === Type.Union) {
      if (type.mode === UnionMode.Dense) await takeOffsets(type, length);
    } else if ("offsets" in type) {
      needed = await checkOffsets(type, length);
      const values = "children" in type ? undefined : takeRange(8 * needed);
      if (values && !BINARY.includes(type.typeId)) await load(values);
    }
    for (const child of childFields(type)) await checkColumn(child.type, needed);
  }

  const rows = batch.long(0);
  verify(isCount(rows, mostValues), MISFIT);
  for (const type of types) await checkColumn(type, rows, rows);
  verify(nodes.length === 0 && buffers.length === 0, MISFIT);
}
