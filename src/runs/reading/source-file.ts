/** A file or a pipe, as UTF-8 that can be read at any place and as often as is needed. */
import { closeSync, createReadStream, fstatSync, openSync, readSync, type Stats, writeFileSync } from "node:fs";
import { stat } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { overLimit } from "../../support/disk/files.js";
import { openTempFile } from "../../support/disk/temporary.js";
import { describeError, GelatoError, writeError } from "../../support/errors.js";
import { parseJson } from "../../support/json.js";
import { LIMITS } from "../../support/limits.js";
import { decodeText } from "../../support/text.js";

/** The young generation of V8 frees a piece of this size, and what is parsed from it, at little cost. */
export const PIECE_BYTES = 1 << 16;

const copies = new FinalizationRegistry(closeSync);

export function unreadable(path: string, error: unknown): GelatoError {
  return error instanceof GelatoError
    ? error
    : new GelatoError("INVALID_INPUT", `Cannot read ${path}: ${describeError(error)}`);
}

export class SourceFile {
  /** A journal gains lines while its run goes on. Those are not read. */
  mayGrow = false;

  private constructor(
    readonly path: string,
    private readonly stats: Stats,
    private readonly signal?: AbortSignal,
    /** The descriptor of a temporary copy, which is read in place of the file. */
    private readonly copy?: number,
  ) {}

  static async open(path: string, signal?: AbortSignal): Promise<SourceFile> {
    const stats = await stat(path);
    const file = stats.isFile()
      ? new SourceFile(path, stats, signal)
      : await SourceFile.copied(path, createReadStream(path, { signal }), signal);
    const encoding = getBOMEncoding(await file.read(0, 4));
    return encoding?.startsWith("utf-16") ? SourceFile.copied(path, file.decoded(encoding), signal) : file;
  }

  private static async copied(
    path: string,
    pieces: AsyncIterable<Buffer | string>,
    signal?: AbortSignal,
  ): Promise<SourceFile> {
    const copy = openTempFile();
    try {
      for await (const piece of pieces) appendToCopy(copy, piece, path);
    } catch (error) {
      closeSync(copy);
      throw error;
    }
    const file = new SourceFile(path, fstatSync(copy), signal, copy);
    copies.register(file, copy);
    return file;
  }

  get size(): number {
    return this.stats.size;
  }

  get isCopy(): boolean {
    return this.copy !== undefined;
  }

  /** Each call opens the file anew, so that a thousand logs hold no descriptor. */
  async read(start: number, length: number): Promise<Buffer> {
    await nextTurn();
    this.signal?.throwIfAborted();
    const descriptor = this.copy ?? openSync(this.path, "r");
    try {
      const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(length, this.size - start)));
      const isWhole = readSync(descriptor, bytes, 0, bytes.length, start) === bytes.length;
      const { ino, mtimeMs } = fstatSync(descriptor);
      if (isWhole && ino === this.stats.ino && (this.mayGrow || mtimeMs === this.stats.mtimeMs)) return bytes;
      throw new Error("it changed while it was read. Try again");
    } finally {
      if (!this.isCopy) closeSync(descriptor);
    }
  }

  async readWhole(): Promise<Buffer> {
    if (this.size > LIMITS.jsonBytes) throw overLimit(LIMITS.jsonBytes);
    return this.read(0, this.size);
  }

  async readJson(): Promise<unknown> {
    return parseJson(decodeText(await this.readWhole()));
  }

  private async *decoded(encoding: string): AsyncGenerator<string> {
    const decoder = new TextDecoder(encoding, { fatal: true });
    for (let at = 0; at < this.size; at += PIECE_BYTES)
      yield decoder.decode(await this.read(at, PIECE_BYTES), { stream: at + PIECE_BYTES < this.size });
  }
}

function appendToCopy(copy: number, piece: Buffer | string, path: string): void {
  try {
    writeFileSync(copy, piece);
  } catch (error) {
    throw writeError(`a temporary copy of ${path}`, error, "Make room, or set TMPDIR to another folder");
  }
}
