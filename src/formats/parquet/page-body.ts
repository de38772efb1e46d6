import type { CompressionCodec } from "hyparquet";
import { LIMITS } from "../../support/limits.js";
import { damaged, dataView, FormatError, isCount, verify } from "../byte-ranges.js";
import { rowTooLong } from "../text.js";
import { DECOMPRESSORS } from "./decompress.js";

const WRONG_SIZE = "a page is not of the size that it states";

/** The compressed part of a page, decompressed as far as it is read. */
export class PageBody {
  private readonly pieces: AsyncIterator<Uint8Array>;
  private piece: Uint8Array = new Uint8Array();

  /** `left` is how many bytes the header promises. */
  constructor(
    chunks: AsyncIterable<Uint8Array>,
    codec: CompressionCodec,
    private left: number,
  ) {
    const decompress = DECOMPRESSORS[codec];
    if (!decompress) throw codec ? new FormatError(`it is compressed with ${codec}. Save it with Snappy`) : damaged();
    verify(isCount(left));
    this.pieces = decompress(chunks, left)[Symbol.asyncIterator]();
  }

  /** Reads bytes that follow their length. */
  async byteArray(): Promise<Uint8Array> {
    const length = dataView(await this.take(4)).getUint32(0, true);
    verify(length <= this.left, WRONG_SIZE);
    if (length > LIMITS.rowBytes) throw new FormatError(rowTooLong().message);
    return this.take(length);
  }

  /** Reads on to the end, where a decompressor checks what it gave. */
  async rest(): Promise<Uint8Array> {
    const pieces = [this.piece];
    this.left -= this.piece.length;
    for (let next = await this.pieces.next(); !next.done && this.left >= 0; next = await this.pieces.next()) {
      pieces.push(next.value);
      this.left -= next.value.length;
    }
    verify(this.left === 0, WRONG_SIZE);
    return Buffer.concat(pieces);
  }

  async close(): Promise<void> {
    await this.pieces.return?.();
  }

  private async take(length: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length; ) {
      if (this.piece.length === 0) {
        const next = await this.pieces.next();
        verify(!next.done, WRONG_SIZE);
        this.piece = next.value;
      }
      const part = this.piece.subarray(0, length - filled);
      bytes.set(part, filled);
      filled += part.length;
      this.piece = this.piece.subarray(part.length);
    }
    this.left -= length;
    return bytes;
  }
}
