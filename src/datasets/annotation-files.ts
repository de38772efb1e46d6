/** An annotation file's rows, with the hash of the bytes that they are read from. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { type OpenOptions, openRows, orUnreadable } from "../formats/open.js";
import type { RowSource } from "../formats/rows.js";
import type { Mapping } from "../options/columns.js";
import { hashFile, readBounded } from "../support/disk/files.js";
import { LIMITS } from "../support/limits.js";
import { listSome, printable } from "../support/text.js";
import { formatBytes, GIB, MIB } from "../support/units.js";
import type { Watcher } from "../support/watcher.js";
import { readStamp } from "./images/checksums.js";
import { isAmong, isHeader } from "./rows/columns.js";
import { findDocumentRows } from "./rows/documents.js";
import { fieldsText, IMAGE_FIELDS } from "./rows/fields.js";

export interface AnnotationFile {
  source: RowSource;
  sha256: string;
  size: number;
  mostRows?: number;
  /** Whether its bytes differ from those that were hashed. It reads them only if the file has been touched. */
  hasChanged(): Promise<boolean>;
}

/** A larger file takes seconds to hash. */
const SLOW_BYTES = GIB;
const START_BATCHES = 16;
const [LINE_FEED, RETURN] = [10, 13];

/** Tells the readers of formats what annotations look like. */
export function readingRules(mapping: Mapping): OpenOptions {
  const { image, instruction = "instruction" } = mapping;
  return {
    isHeader: (names) => isHeader(names, mapping),
    refuseHeader(guessed) {
      const fault = printable(`no line near its top names the columns "${image ?? "image_path"}" and "${instruction}"`);
      const remedy =
        "Name yours with --field image=COLUMN and --field instruction=COLUMN, or see docs/reference/datasets.md";
      return new Error(`${fault}. Its columns seem to be: ${listSome(guessed, 40)}. ${remedy}`);
    },
    rowsOfDocument: (whole) => findDocumentRows(whole, mapping),
    chooseImageColumn(candidates, columns) {
      const column = candidates.find((name) => isAmong(name, image ? [image] : IMAGE_FIELDS));
      if (column !== undefined) return column;
      const fault = `no column "${printable(image ?? "image")}" holds its images in base64`;
      throw new Error(`${fault}. ${fieldsText(columns)}. Name it with --field image=COLUMN`);
    },
  };
}

export function openAnnotationFile(path: string, mapping: Mapping, watcher: Partial<Watcher>): Promise<AnnotationFile> {
  return orUnreadable(path, async () => {
    // A pipe can be read only once, so its bytes are kept.
    const stats = await stat(path);
    const bytes = stats.isFile() ? undefined : await readBounded(path, LIMITS.annotationBytes);
    const open = (): Promise<RowSource> => openRows(path, { ...readingRules(mapping), bytes });
    let stamp = readStamp(path);
    let source = await open();
    if (stats.size > SLOW_BYTES) {
      await readStart(source);
      watcher.notify?.(printable(`Hashing ${path} (${formatBytes(stats.size)})`));
    }
    const chunks = bytes ? [bytes] : createReadStream(path, { highWaterMark: MIB });
    const measured = await measure(chunks, source, watcher.signal);
    if (readStamp(path) !== stamp) source = await open();
    let isChanged = false;
    const compare = async (): Promise<boolean> => {
      const now = readStamp(path);
      if (now !== stamp) isChanged = (await hashFile(path)) !== measured.sha256;
      stamp = now;
      return isChanged;
    };
    return { source, ...measured, hasChanged: async () => !bytes && compare().catch(() => true) };
  });
}

/** Nobody should wait for a large file's hash to hear that its first rows are damaged. */
async function readStart({ batches }: RowSource): Promise<void> {
  let count = 0;
  for await (const _ of batches()) if (++count === START_BATCHES) return;
}

/** Hashes a file, and counts its lines where no row takes less than one. */
async function measure(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  { count, text }: RowSource,
  signal: AbortSignal | undefined,
): Promise<Pick<AnnotationFile, "sha256" | "size" | "mostRows">> {
  const hash = createHash("sha256");
  const hasLines = text?.shape === "lines" || text?.shape === "table";
  let [size, lines, last] = [0, text?.shape === "table" ? -1 : 0, LINE_FEED];
  for await (const chunk of chunks) {
    signal?.throwIfAborted();
    hash.update(chunk);
    size += chunk.length;
    if (!hasLines) continue;
    for (let at = chunk.indexOf(LINE_FEED); at >= 0; at = chunk.indexOf(LINE_FEED, at + 1))
      if ((chunk[at - 1] ?? last) !== RETURN) lines += 1;
    for (let at = chunk.indexOf(RETURN); at >= 0; at = chunk.indexOf(RETURN, at + 1)) lines += 1;
    last = chunk.at(-1) ?? last;
  }
  if (last !== LINE_FEED && last !== RETURN) lines += 1;
  return { sha256: hash.digest("hex"), size, mostRows: hasLines ? lines : count };
}
