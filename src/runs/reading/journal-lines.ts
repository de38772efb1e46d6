/** A journal's format: a header, and then a line for each finished sample. Of two lines for a sample, the later holds. */
import { z } from "zod";
import type { Finding } from "../../support/findings.js";
import { tryParseJson } from "../../support/json.js";
import { LIMITS } from "../../support/limits.js";
import { type SampleResult, sampleResultSchema } from "../log.js";
import type { RunSpec } from "../run-spec.js";
import { PIECE_BYTES, SourceFile } from "./source-file.js";

export interface JournalHeader {
  format_version: number;
  run_id: string;
  identity: RunSpec;
}

export interface JournalEntry {
  /** It counts the annotation files from zero. */
  benchmark: number;
  result: SampleResult;
  /** These two say what the model was given, where the result does not: its screenshot, and its row's own prompt. */
  image_checksum?: string;
  prompt_digest?: string;
  /** The run made these since the line before. */
  findings?: Finding[];
}

export interface Line {
  text: string;
  /** It starts at this byte of the file. */
  start: number;
}

export function startsLikeJournal(head: Buffer): boolean {
  return /^\{"format_version":\d+,"run_id":/.test(head.toString("latin1", 0, 64));
}

/** Gives the lines that are not empty, the header first, as far as the file reached when it was opened. */
export async function* readLines(file: SourceFile): AsyncGenerator<Line[]> {
  file.mayGrow = true;
  for (let at = 0, length = PIECE_BYTES; at < file.size; ) {
    const bytes = await file.read(at, length);
    const end = at + bytes.length === file.size ? bytes.length : bytes.lastIndexOf("\n");
    if (end < 0 && length > LIMITS.jsonBytes) throw new Error("it has a line that is too long");
    const lines: Line[] = [];
    for (let from = 0, to = 0; from < end; from = to + 1) {
      to = bytes.indexOf(10, from);
      if (to < 0) to = end;
      if (to > from) lines.push({ text: bytes.toString("utf8", from, to), start: at + from });
    }
    if (lines.length > 0) yield lines;
    at += end + 1;
    length = end < 0 ? 2 * length : PIECE_BYTES;
  }
}

/** The result is undefined if the first line is damaged. */
export async function readHeader(file: SourceFile): Promise<JournalHeader | undefined> {
  for await (const [first] of readLines(file)) {
    const header = tryParseJson(first?.text ?? "") as JournalHeader | undefined;
    return Array.isArray(header?.identity?.annotations) ? header : undefined;
  }
  return undefined;
}

/** Calls `take` for each line after the header. A torn or damaged line has no entry, so its sample counts as not run. */
export async function readEntries(
  source: string | SourceFile,
  take: (entry: JournalEntry | undefined, start: number) => void,
): Promise<void> {
  const schema = z.compile(sampleResultSchema);
  for await (const lines of readLines(typeof source === "string" ? await SourceFile.open(source) : source))
    for (const { text, start } of lines) {
      if (start === 0 || !text.trim()) continue;
      const entry = tryParseJson(text) as JournalEntry | undefined;
      take(Number.isInteger(entry?.benchmark) && z.validate(schema, entry?.result) ? entry : undefined, start);
    }
}
