/** From the kept rows of any kind of file to the bytes of the output. */
import { isDeepStrictEqual } from "node:util";
import { describeError, GelatoError } from "../../support/errors.js";
import { typeArrow, typeParquet } from "./from-columns.js";
import { textLines } from "./from-text.js";
import { typeJson } from "./json-columns.js";
import type { Part, TypedRows } from "./part.js";
import { typedLines } from "./to-lines.js";
import { encodeParquet } from "./to-parquet.js";

export type OutputKind = "parquet" | "jsonl";

/** A text file states no types. */
async function readTypes(part: Part): Promise<TypedRows | undefined> {
  return part.source.kind === "parquet"
    ? typeParquet(part)
    : part.source.kind === "arrow"
      ? typeArrow(part)
      : undefined;
}

async function join(parts: readonly Part[], signal: AbortSignal | undefined): Promise<TypedRows> {
  const all: (TypedRows | undefined)[] = [];
  for (const part of parts) {
    all.push(await readTypes(part));
    // Writers name the root as they please.
    if (isDeepStrictEqual(all.at(-1)?.schema.slice(1), all[0]?.schema.slice(1))) continue;
    const fault = `The columns of ${part.source.path} and ${parts[0]?.source.path} differ in their names, order or types`;
    throw new GelatoError("INVALID_INPUT", `${fault}, so one parquet file cannot hold both. Write a .jsonl file.`);
  }
  if (!all[0]) return typeJson(parts, signal);
  return {
    ...all[0],
    async *batches() {
      for (const typed of all) yield* typed?.batches() ?? [];
    },
  };
}

async function* encodeLines(parts: readonly Part[]): AsyncGenerator<string> {
  for (const part of parts) {
    const typed = await readTypes(part);
    for await (const lines of typed ? typedLines(typed) : textLines(part))
      if (lines.length > 0) yield `${lines.join("\n")}\n`;
  }
}

/** Each of `parts` has a row to keep. */
export async function* encode(
  parts: readonly Part[],
  kind: OutputKind,
  signal: AbortSignal | undefined,
): AsyncGenerator<Uint8Array | string> {
  try {
    for await (const chunk of kind === "jsonl" ? encodeLines(parts) : encodeParquet(await join(parts, signal))) {
      signal?.throwIfAborted();
      yield chunk;
    }
  } catch (cause) {
    if (cause instanceof GelatoError) throw cause;
    const files = `${parts[0]?.source.path}${parts.length > 1 ? " and its like" : ""}`;
    throw new GelatoError("INVALID_INPUT", `Cannot copy the rows of ${files} as ${kind}: ${describeError(cause)}.`, {
      cause,
    });
  }
}
