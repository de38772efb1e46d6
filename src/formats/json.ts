/** The rows of JSON lines, of a JSON list, and of any other JSON document. */
import { overLimit } from "../support/disk/files.js";
import { describeError } from "../support/errors.js";
import { parseJson } from "../support/json.js";
import { LIMITS } from "../support/limits.js";
import { numberRows, type Row } from "./rows.js";
import { rowTooLong, splitLines } from "./text.js";

/** So many lines at the top tell JSON lines from a damaged document. */
const TELLING_LINES = 100;
const OBJECT_LINE = /^\{.*\}\s*$/;

export function looksLikeJson(text: string): boolean {
  return /^\s*(\{|\[\s*($|[[\]{"\d]|null))/.test(text);
}

/** Python writes a missing number as NaN, which JSON lacks. */
export function parsePythonJson(text: string): unknown {
  const mentionsOne = text.includes("NaN") || text.includes("Infinity"); // this is far quicker than the pattern
  if (!mentionsOne || !/[:,[]\s*(NaN|-?Infinity)\b/.test(text)) return parseJson(text);
  return parseJson(
    text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/g, (found) => (found[0] === '"' ? found : "null")),
  );
}

export function parseLine(line: string, number: number): Row {
  try {
    return { number, value: parsePythonJson(line) };
  } catch (error) {
    return { number, fault: describeError(error).replace(/ \(.*/, "") };
  }
}

/** Whether two lines in a row near the top are each an object, which no JSON document has. */
export async function isJsonLines(chunks: AsyncIterable<string>): Promise<boolean> {
  let [seen, afterObject] = [0, false];
  for await (const lines of splitLines(chunks))
    for (const line of lines) {
      if (++seen > TELLING_LINES) return false;
      if (!line.trim()) continue;
      const isObject = OBJECT_LINE.test(line);
      if (isObject && afterObject) return true;
      afterObject = isObject;
    }
  return false;
}

export async function* readJsonLines(chunks: AsyncIterable<string> | Iterable<string>): AsyncGenerator<Row[]> {
  let number = 0;
  for await (const lines of splitLines(chunks)) {
    const rows: Row[] = [];
    for (const line of lines) {
      number += 1;
      if (line.trim()) rows.push(parseLine(line, number));
    }
    yield rows;
  }
}

const [QUOTE, BACKSLASH, COMMA, NEWLINE, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,\n[]{}');

interface ListElement {
  text: string;
  /** The line of the file in which its text starts. */
  line: number;
}

/** Cuts a list's text into its elements. json-ext would refuse Python's NaN, and lose the rows just before damage. */
class ListCutter {
  /** The text after the list is set once that has ended. */
  after: string | undefined;
  /** In a list that is cut off, the last element may itself be whole. */
  unfinished: ListElement = { text: "", line: 1 };
  state = { depth: 0, line: 1, inString: false, escaped: false };

  /** Gives the elements that end in `chunk`. */
  cut(chunk: string): ListElement[] {
    if (this.after !== undefined) {
      this.after = chunk;
      return [];
    }
    if (this.unfinished.text.length > LIMITS.rowBytes) throw rowTooLong();
    const elements: ListElement[] = [];
    let { depth, line, inString, escaped } = this.state;
    let start = 0;
    for (let at = 0; at < chunk.length && this.after === undefined; at += 1) {
      const code = chunk.charCodeAt(at);
      if (escaped) escaped = false;
      else if (code === QUOTE) inString = !inString;
      else if (inString) escaped = code === BACKSLASH;
      else if (code === NEWLINE) line += 1;
      else if (code === OPEN_LIST || code === OPEN_OBJECT) {
        if (++depth === 1) [start, this.unfinished] = [at + 1, { text: "", line }];
      } else if (depth === 1 && (code === COMMA || code === CLOSE_LIST)) {
        this.unfinished.text += chunk.slice(start, at);
        elements.push(this.unfinished);
        [start, this.unfinished] = [at + 1, { text: "", line }];
        if (code === CLOSE_LIST) this.after = chunk.slice(start);
      } else if (depth > 1 && (code === CLOSE_LIST || code === CLOSE_OBJECT)) depth -= 1;
    }
    this.state = { depth, line, inString, escaped };
    this.unfinished.text += chunk.slice(start);
    return elements;
  }
}

function parseElement({ text, line }: ListElement, number: number): Row {
  if (!text.trim()) return { number, fault: `it is not valid JSON (it has a stray comma on line ${line})` };
  try {
    return { number, value: parsePythonJson(text) };
  } catch (error) {
    return {
      number,
      fault: describeError(error).replace(/(?<= on line )\d+(?=\)$)/, (own) => `${line + Number(own) - 1}`),
    };
  }
}

export async function* readJsonList(chunks: AsyncIterable<string>): AsyncGenerator<Row[]> {
  const cutter = new ListCutter();
  let number = 0;
  for await (const chunk of chunks) {
    const elements = cutter.cut(chunk);
    const isEmptyList =
      number === 0 && cutter.after !== undefined && elements.length === 1 && !elements[0]?.text.trim();
    const rows = isEmptyList ? [] : elements.map((element) => parseElement(element, ++number));
    // After a bad element, nothing shows where the next begins.
    const bad = rows.find(({ fault }) => fault);
    yield bad ? rows.slice(0, rows.indexOf(bad)) : rows;
    if (bad) throw new Error(bad.fault);
    if (cutter.after?.trim()) throw new Error("it is not valid JSON (more follows its list)");
  }
  if (cutter.after !== undefined) return;
  const last = parseElement(cutter.unfinished, number + 1);
  if (!last.fault && typeof last.value === "object") yield [last];
  // A lost quote or bracket also keeps the list from ending, and the parser's message then says where it is.
  const seemsWhole = cutter.unfinished.text.trimEnd().endsWith("]") || cutter.state.depth > LIMITS.nesting;
  throw new Error((seemsWhole && last.fault) || "it is not valid JSON (it is cut off)");
}

/** Reads JSON of any other shape whole. `toRows` finds the rows in it. */
export async function* readJsonDocument(
  chunks: AsyncIterable<string>,
  toRows: (whole: unknown) => Row[],
): AsyncGenerator<Row[]> {
  let text = "";
  for await (const chunk of chunks) {
    text += chunk;
    if (text.length > LIMITS.annotationBytes) throw overLimit(LIMITS.annotationBytes);
  }
  if (text.trim() === "") return;
  let whole: unknown;
  try {
    whole = parsePythonJson(text);
  } catch (error) {
    // Damaged JSON lines have a fault for each bad line, but a damaged document is one fault.
    if (!text.split(/\r\n?|\n/, TELLING_LINES).some((line) => OBJECT_LINE.test(line))) throw error;
    return yield* readJsonLines([text]);
  }
  yield toRows(whole);
}

/** pandas saves JSON by column. There is a row for each key of `leading`, which is one of the columns. */
export function rowsOfColumns(columns: readonly [string, unknown][], leading: object): Row[] {
  const cells = columns.map(([name, column]) => [name, new Map(Object.entries(column ?? {}))] as const);
  const rowAt = (key: string): object => Object.fromEntries(cells.map(([name, column]) => [name, column.get(key)]));
  return numberRows(Object.keys(leading).map(rowAt));
}
