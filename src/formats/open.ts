/** Tells a file's format, and opens it with that format's reader. */
import { withFile } from "../support/disk/files.js";
import { describeError, GelatoError } from "../support/errors.js";
import { decodeImages, findImageColumns } from "./base64.js";
import { findTable, guessHeader, readHeader, readTable } from "./csv.js";
import { isJsonLines, looksLikeJson, readJsonDocument, readJsonLines, readJsonList } from "./json.js";
import { BATCH, numberRows, type Row, type RowSource } from "./rows.js";
import { readText } from "./text.js";

/** What only the caller knows of a file. */
export interface OpenOptions {
  /** A pipe can be read only once, so its caller reads it and gives its content. */
  bytes?: Uint8Array;
  /** By default, a table's header is its first line with several cells. */
  isHeader?(names: string[]): boolean;
  /** Makes the error for a text that is no JSON and has no header. `guessed` are the likeliest line's cells. */
  refuseHeader?(guessed: string[]): Error;
  /** Finds the rows in JSON that is neither a list nor lines. By default, it is one row. */
  rowsOfDocument?(whole: unknown): Row[];
  /** Chooses which of a table's columns of base64 images is decoded. By default, none is. */
  chooseImageColumn?(candidates: string[], columns: readonly string[]): string;
}

/** A table's title and header lie within so many characters. */
const HEAD_LENGTH = 1 << 15;

/** Puts the file's name before what goes wrong in `read`. */
export async function orUnreadable<T>(path: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw unreadable(path, error);
  }
}

function unreadable(place: string, error: unknown): GelatoError {
  if (error instanceof GelatoError) return error;
  return new GelatoError("INVALID_INPUT", `Cannot read the annotations ${place}: ${describeError(error)}.`, {
    cause: error,
  });
}

/**
 * A bad line is a row with a `fault`. Damage that ends the file is a `GelatoError`, after the rows before it.
 * Cells of parquet and Arrow keep their types: a 64-bit integer is a bigint, and a time is a Date.
 */
export function openRows(path: string, options: OpenOptions = {}): Promise<RowSource> {
  return orUnreadable(path, async () => {
    const source = await openFormat(path, options);
    return { ...source, batches: () => readBatches(source) };
  });
}

async function* readBatches({ path, batches }: RowSource): AsyncGenerator<Row[]> {
  let reached = 0;
  try {
    for await (const rows of batches()) {
      for (let start = 0; start < rows.length; start += BATCH.rows) yield rows.slice(start, start + BATCH.rows);
      reached = rows.at(-1)?.number ?? reached;
    }
  } catch (error) {
    throw unreadable(reached > 0 ? `${path} after row ${reached}` : path, error);
  }
}

async function openFormat(path: string, options: OpenOptions): Promise<RowSource> {
  const bytes = options.bytes ?? (await withFile(path, (file) => file.read(Buffer.alloc(32)))).buffer;
  const start = String.fromCharCode(...bytes.subarray(0, 32));
  if (start.startsWith("version https://git-lfs")) throw new Error("it is only a Git LFS pointer. Run: git lfs pull");
  if (start.startsWith("PK\x03\x04"))
    throw new Error("it is a zip archive or a spreadsheet. Unpack it, or save it as CSV");
  if (!/\.(parquet|arrow)$/i.test(path)) return openText(path, options);
  if (options.bytes) throw new Error("parquet and Arrow cannot be read from a pipe. Save it as a file");
  if (/\.parquet$/i.test(path)) return (await import("./parquet/rows.js")).openParquet(path);
  return (await import("./arrow/rows.js")).openArrow(path);
}

async function openText(path: string, options: OpenOptions): Promise<RowSource> {
  const { isHeader = (names) => names.length > 1, rowsOfDocument = (whole) => numberRows([whole]) } = options;
  const { bytes, refuseHeader, chooseImageColumn } = options;
  const chunks = (): AsyncIterable<string> => readText(bytes ?? path);
  const makeSource = ({ shape, parse }: Omit<NonNullable<RowSource["text"]>, "chunks">): RowSource => ({
    path,
    kind: shape === "table" ? "csv" : "json",
    text: { shape, chunks, parse },
    batches: () => parse(chunks()),
  });
  let head = "";
  for await (const chunk of chunks()) {
    head += chunk;
    if (head.length >= HEAD_LENGTH) break;
  }
  const mayBeTable = head.trim() !== "" && !looksLikeJson(head);
  const table = mayBeTable && findTable(head, isHeader);
  if (table) {
    const columns = await readHeader(chunks(), table);
    const source = { ...makeSource({ shape: "table", parse: (text) => readTable(text, table) }), columns };
    const candidates = chooseImageColumn ? await findImageColumns(source) : [];
    const column = candidates.length > 0 ? chooseImageColumn?.(candidates, columns) : undefined;
    return column === undefined ? source : { ...source, batches: () => decodeImages(source, column) };
  }
  if (mayBeTable && refuseHeader && !/\.jsonl?$/i.test(path)) throw refuseHeader(guessHeader(head));
  if (/^\s*\[/.test(head)) return makeSource({ shape: "list", parse: readJsonList });
  if (await isJsonLines(chunks())) return makeSource({ shape: "lines", parse: readJsonLines });
  return makeSource({ shape: "document", parse: (text) => readJsonDocument(text, rowsOfDocument) });
}
