/** The text of a file of any size, a chunk at a time. */
import { open } from "node:fs/promises";
import { overLimit } from "../support/disk/files.js";
import { LIMITS } from "../support/limits.js";
import { createDecoder } from "../support/text.js";

/** A chunk this small stays in V8's young generation, where it and its rows are freed at little cost. */
const CHUNK_BYTES = 1 << 16;

async function* readChunks(source: string | Uint8Array): AsyncGenerator<Uint8Array> {
  if (typeof source !== "string") {
    for (let start = 0; start < source.length; start += CHUNK_BYTES) yield source.subarray(start, start + CHUNK_BYTES);
    return;
  }
  const file = await open(source);
  try {
    yield* file.createReadStream({ highWaterMark: CHUNK_BYTES, autoClose: false });
  } finally {
    await file.close();
  }
}

/** `source` is a file's path, or its bytes. */
export async function* readText(source: string | Uint8Array): AsyncGenerator<string> {
  const decode = createDecoder();
  for await (const bytes of readChunks(source)) yield decode(bytes);
  yield decode();
}

export function rowTooLong(): Error {
  return new Error(`the next row is too long: ${overLimit(LIMITS.rowBytes).message}`);
}

/** Gives the lines that end in each chunk. */
export async function* splitLines(chunks: AsyncIterable<string> | Iterable<string>): AsyncGenerator<string[]> {
  let [unfinished, afterReturn] = ["", false];
  for await (const chunk of chunks) {
    const text = afterReturn && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
    afterReturn = chunk.endsWith("\r");
    const lines = text.split(text.includes("\r") ? /\r\n?|\n/ : "\n");
    const first = unfinished + lines[0];
    if (first.length > LIMITS.rowBytes) throw rowTooLong();
    lines[0] = first;
    unfinished = lines.pop() ?? "";
    yield lines;
  }
  yield [unfinished];
}
