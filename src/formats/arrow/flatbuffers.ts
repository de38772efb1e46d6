import { dataView, isCount, verify } from "../byte-ranges.js";

/** A table of FlatBuffers, in which Arrow writes its headers. Whatever lies outside the bytes throws. */
export class FlatTable {
  private readonly at: number;

  /** `pointer` is where the table's offset is stored. */
  constructor(
    readonly view: DataView,
    pointer = 0,
  ) {
    this.at = pointer + view.getInt32(pointer, true);
  }

  static from(bytes: Uint8Array): FlatTable {
    return new FlatTable(dataView(bytes));
  }

  byte(index: number): number {
    const at = this.find(index);
    return at === undefined ? 0 : this.view.getUint8(at);
  }

  long(index: number): number {
    const at = this.find(index);
    return at === undefined ? 0 : Number(this.view.getBigInt64(at, true));
  }

  table(index: number): FlatTable | undefined {
    const at = this.find(index);
    return at === undefined ? undefined : new FlatTable(this.view, at);
  }

  /** Says where a vector or a string starts, and how many items of `size` bytes it has. */
  vector(index: number, size: number): { start: number; length: number } {
    const at = this.find(index);
    if (at === undefined) return { start: 0, length: 0 };
    const start = at + this.view.getInt32(at, true) + 4;
    const length = this.view.getInt32(start - 4, true);
    verify(isCount(length, (this.view.byteLength - start) / size), "a list in a header is longer than the header");
    return { start, length };
  }

  /** Reads a vector of structs, each of which has `width` 64-bit numbers. */
  structs(index: number, width: number): number[][] {
    const { start, length } = this.vector(index, 8 * width);
    const read = (at: number): number => Number(this.view.getBigInt64(start + 8 * at, true));
    return Array.from({ length }, (_, item) => Array.from({ length: width }, (_, at) => read(item * width + at)));
  }

  tables(index: number): FlatTable[] {
    const { start, length } = this.vector(index, 4);
    return Array.from({ length }, (_, item) => new FlatTable(this.view, start + 4 * item));
  }

  /** A field that is left at its default has no place. */
  private find(index: number): number | undefined {
    const [offsets, slot] = [this.at - this.view.getInt32(this.at, true), 4 + 2 * index];
    const offset = slot < this.view.getInt16(offsets, true) ? this.view.getInt16(offsets + slot, true) : 0;
    return offset === 0 ? undefined : this.at + offset;
  }
}
