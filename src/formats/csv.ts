/** The rows of a table, under any separator and below any title. */
import { CsvError, type Options, Parser } from "csv-parse";
import { greatest } from "d3-array";
import { LIMITS } from "../support/limits.js";
import type { Row } from "./rows.js";
import { rowTooLong } from "./text.js";

const SEPARATORS = [",", ";", "\t", "|"];
const MOST_TITLE_LINES = 30;
const SWALLOWED_ROW = /[\r\n].{0,500}(\.(png|jpe?g|webp)[,;\t|]|[,;\t|]\S+\.(png|jpe?g|webp)$)/im;
const LENIENT = { relax_column_count: true, relax_quotes: true, record_delimiter: ["\r\n", "\n", "\r"] };
const LINE = /[^\r\n]*(?:\r\n?|\n|$)/y;

/** Where a table begins in its text, and how it is parsed from there. */
export interface Table {
  start: number;
  headerLine: number;
  options: Options;
}

/** The table below the first line that `isHeader` accepts, under any separator. */
export function findTable(text: string, isHeader: (names: string[]) => boolean): Table | undefined {
  for (let start = 0, line = 1; start < text.length && line <= MOST_TITLE_LINES; line += 1) {
    LINE.lastIndex = start;
    const candidate = LINE.exec(text)?.[0] ?? "";
    const namesBy = (separator: string): string[] => candidate.split(separator, 1000);
    const delimiter = SEPARATORS.find((one) => isHeader(namesBy(one)));
    if (delimiter) {
      // Spaces belong to the cells, unless the header is padded too.
      const trim = namesBy(delimiter).some((name) => /^ | $/.test(name));
      return { start, headerLine: line, options: { delimiter, trim, ...LENIENT } };
    }
    start += candidate.length;
  }
  return undefined;
}

/** What may be the header, for a message: the line near the top with the most cells that begin as names do. */
export function guessHeader(text: string): string[] {
  const lines = text.slice(0, 10_000).split(/[\r\n]+/, 3);
  const readings = lines.flatMap((line) => SEPARATORS.map((separator) => line.split(separator)));
  const widest = greatest(readings, (cells) => cells.filter((cell) => /^\W*\p{L}/u.test(cell)).length);
  return (widest ?? []).map((cell) => cell.trim().slice(0, 40));
}

function checkHeader(header: readonly string[]): void {
  const repeated = header.find((name, index) => name.trim() && header.indexOf(name) !== index);
  if (repeated) throw new Error(`it has two columns called "${repeated}". Remove one`);
}

/** Blank cells are null. The header again is no row: files were joined, headers and all. */
function toRow(cells: readonly string[], header: readonly string[], number: number): Row | undefined {
  if (cells.every((cell, column) => cell === header[column])) return undefined;
  if (cells.slice(header.length).some((cell) => cell.trim())) {
    const fault = `it has ${cells.length} cells, but the header has ${header.length}`;
    return { number, fault: `${fault}. Put quotes around a cell that holds the separator` };
  }
  // The patterns are slow on a cell that holds an image.
  const hasBreak = cells.some((cell) => cell.includes("\n") || cell.includes("\r"));
  if (hasBreak && cells.some((cell) => SWALLOWED_ROW.test(cell)))
    return {
      number,
      fault: "a cell that starts with a quote runs on into the next rows. Double that quote, and quote the cell",
    };
  const texts = hasBreak ? cells.map((cell) => cell.replace(/\r\n?/g, "\n")) : cells;
  const fill = (name: string, column: number) => [name, texts[column]?.trim() ? texts[column] : null];
  return { number, value: Object.fromEntries(header.map(fill)) };
}

/** All but the first character of a long run of base64. */
const LONG_RUN = /(?<=(?:^|[^A-Za-z0-9+/=])[A-Za-z0-9+/=])[A-Za-z0-9+/=]{256}[A-Za-z0-9+/=]*/g;

/** Carries images around the parser, which is slow on them. A NUL, which no text has, stands for each run. */
class Bypass {
  private readonly runs: string[] = [];
  private length = 0;

  takeOut(text: string): string {
    if (this.length > LIMITS.rowBytes) throw rowTooLong();
    return text.replace(LONG_RUN, (run) => {
      this.runs.push(run);
      this.length += run.length;
      return "\0";
    });
  }

  putBack(record: string[]): string[] {
    if (this.runs.length === 0) return record;
    const next = (): string => {
      const run = this.runs.shift() ?? "";
      this.length -= run.length;
      return run;
    };
    return record.map((cell) => cell.replaceAll("\0", next));
  }
}

/** Gives the records that end in each chunk, from the header on. */
async function* readRecords(chunks: AsyncIterable<string>, table: Table): AsyncGenerator<string[][]> {
  const records: string[][] = [];
  const bypass = new Bypass();
  // Records are taken as they are parsed, since a stream that fails drops what it has buffered.
  const take = (record: string[]): undefined => void records.push(bypass.putBack(record));
  const parser = new Parser({ ...table.options, max_record_size: LIMITS.rowBytes, on_record: take });
  parser.on("error", () => {}); // the callback in `feed` gets it
  async function* feed(text?: string): AsyncGenerator<string[][]> {
    const error = await new Promise((done) => (text ? parser.write(text, done) : parser.end(done)));
    yield records.splice(0);
    if (error) throw error instanceof CsvError && error.code === "CSV_MAX_RECORD_SIZE" ? rowTooLong() : error;
  }
  let title = table.start;
  for await (const chunk of chunks) {
    const text = bypass.takeOut(chunk.slice(title));
    if (text) yield* feed(text);
    title = Math.max(0, title - chunk.length);
  }
  yield* feed();
}

export async function readHeader(chunks: AsyncIterable<string>, table: Table): Promise<string[]> {
  for await (const [header] of readRecords(chunks, table)) {
    if (!header) continue;
    checkHeader(header);
    return header;
  }
  return [];
}

export async function* readTable(chunks: AsyncIterable<string>, table: Table): AsyncGenerator<Row[]> {
  let header: string[] | undefined;
  let number = table.headerLine;
  for await (const records of readRecords(chunks, table)) {
    header ??= records.shift();
    yield records.flatMap((cells) => toRow(cells, header ?? [], ++number) ?? []);
  }
}
