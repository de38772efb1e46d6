/** The kept rows of JSON, JSON lines and tables. */
import type { Row } from "../rows.js";
import { splitLines } from "../text.js";
import { exactText, markChunks, markNumbers } from "./exact-json.js";
import { keepRows, type Part } from "./part.js";

/** The lines that are not kept are left empty, since they may be damaged. */
async function* readKeptLines(chunks: AsyncIterable<string>, { isKept, last }: Part): AsyncGenerator<string[]> {
  let number = 0;
  for await (const lines of splitLines(chunks)) {
    yield lines.map((line) => (isKept(++number) ? line.trim() : ""));
    if (number >= last) return;
  }
}

async function* markLines(batches: AsyncIterable<string[]>): AsyncGenerator<string> {
  for await (const lines of batches) yield lines.map((line) => `${markNumbers(line)}\n`).join("");
}

/** The rows are in the form of exact-json.ts. */
export function readExactRows(part: Part): AsyncGenerator<Row[]> {
  const { text, batches } = part.source;
  if (!text || text.shape === "table") return keepRows(batches(), part);
  const marked = text.shape === "lines" ? markLines(readKeptLines(text.chunks(), part)) : markChunks(text.chunks());
  return keepRows(text.parse(marked), part);
}

/** JSON lines stay as they are, to the byte. */
export async function* textLines(part: Part): AsyncGenerator<string[]> {
  const { text } = part.source;
  if (text?.shape === "lines")
    for await (const lines of readKeptLines(text.chunks(), part)) yield lines.filter(Boolean);
  else for await (const rows of readExactRows(part)) yield rows.map(({ value }) => exactText(value));
}
