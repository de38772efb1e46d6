/** A JSON object with one list that may be longer than a string can be. `JSON.parse` reads it in pieces. */
import { isUtf8 } from "node:buffer";
import { parseLine, parsePythonJson } from "../../formats/json.js";
import { describeError } from "../../support/errors.js";
import { tryParseJson } from "../../support/json.js";
import { LIMITS } from "../../support/limits.js";
import { decodeText, NOT_TEXT } from "../../support/text.js";
import { formatBytes } from "../../support/units.js";
import { PIECE_BYTES, type SourceFile } from "./source-file.js";

export interface JsonList {
  /** The object, in which the list is empty. */
  rest: unknown;
  items(): AsyncIterable<unknown[]>;
}

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
/** The key may also stand deeper in the object, before the list. */
const MOST_NAMESAKES = 8;

/** The list under `key`, or undefined if the file is no object with such a list. */
export async function openJsonList(file: SourceFile, key: string): Promise<JsonList | undefined> {
  const head = await readHead(file, key);
  if (!head) return undefined;
  const end = (await findEndOfOwnLog(file, head)) ?? (await scanToEnd(file, head.length));
  checkLength(head.length + file.size - end);
  const tail = decodeText(await file.read(end, file.size));
  return {
    rest: parsePiece(decodeText(head) + tail),
    items: () => readItems(file, head.length, end),
  };
}

function checkLength(length: number): void {
  if (length > LIMITS.jsonBytes) throw new Error(`a part of it is over the limit of ${formatBytes(LIMITS.jsonBytes)}`);
}

/** This also takes Python's NaN. A line's number within a piece would mislead, so the error gives none. */
function parsePiece(text: string): unknown {
  try {
    return parsePythonJson(text);
  } catch (error) {
    throw new Error(describeError(error).replace(/ on line \d+/, ""));
  }
}

/** The bytes up to the list's first item. Only at the top level do a bracket and a brace complete them. */
async function readHead(file: SourceFile, key: string): Promise<Buffer | undefined> {
  if (!/^\xef?\xbb?\xbf?\s*\{/.test((await file.read(0, PIECE_BYTES)).toString("latin1"))) return undefined;
  const opening = new RegExp(`"${key}"\\s*:\\s*\\[`, "g");
  let namesakes = 0;
  // The pieces overlap, so that a key cannot fall between two.
  for (let at = 0; at < Math.min(file.size, LIMITS.jsonBytes); at += PIECE_BYTES - 256) {
    for (const { index, 0: found } of (await file.read(at, PIECE_BYTES)).toString("latin1").matchAll(opening)) {
      const head = await file.read(0, at + index + found.length);
      if (!parseLine(`${decodeText(head)}]}`, 0).fault) return head;
      if (++namesakes === MOST_NAMESAKES) return undefined;
    }
  }
  return undefined;
}

export function startsLikeOwnLog(head: Buffer): boolean {
  return /^\{\s*"format_version"/.test(head.toString("latin1", 0, 64));
}

/** We write the metadata just after the samples, so the file's tail tells where those end. */
async function findEndOfOwnLog(file: SourceFile, head: Buffer): Promise<number | undefined> {
  if (!startsLikeOwnLog(head)) return undefined;
  const start = Math.max(head.length, file.size - 16 * PIECE_BYTES);
  const tail = await file.read(start, file.size);
  const index = tail.lastIndexOf('],\n  "metadata": {');
  return index >= 0 && tryParseJson(`{"":[${tail.subarray(index)}`) ? start + index : undefined;
}

/** In bytes that begin with an item: the bracket that ends the list, or else the last comma between two items. */
function scan(bytes: Buffer): number {
  let [depth, lastComma] = [0, -1];
  for (let at = 0; at < bytes.length; at += 1) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (at += 1; at < bytes.length && bytes[at] !== QUOTE; at += 1) if (bytes[at] === BACKSLASH) at += 1;
    } else if (byte === COMMA) {
      if (depth === 0) lastComma = at;
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (++depth >= LIMITS.nesting) throw new Error(`it is nested beyond the limit of ${LIMITS.nesting} levels`);
    } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth < 0) return at;
  }
  return lastComma;
}

/** The whole items from `start` on, with the comma or the bracket that follows them. */
async function scanItems(file: SourceFile, start: number): Promise<Buffer> {
  for (let length = PIECE_BYTES; ; length *= 2) {
    const bytes = await file.read(start, length);
    const end = scan(bytes);
    if (end >= 0) return bytes.subarray(0, end + 1);
    if (bytes.length < length) throw new Error("it is not valid JSON (it is cut off)");
    checkLength(length);
  }
}

async function scanToEnd(file: SourceFile, start: number): Promise<number> {
  for (let at = start; ; ) {
    const bytes = await scanItems(file, at);
    at += bytes.length;
    if (bytes.at(-1) !== COMMA) return at - 1;
  }
}

function listText(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new Error(NOT_TEXT);
  return `[${bytes.toString()}]`;
}

/**
 * Items mostly begin alike, so a piece is first cut where the last such beginning stands, which saves the scan. A
 * wrong cut leaves a bracket or a string open, and so cannot be parsed.
 */
async function* readItems(file: SourceFile, start: number, end: number): AsyncGenerator<unknown[]> {
  const beginning = /^\s*\{\s*"\w+"/.exec((await file.read(start, 256)).toString("latin1"))?.[0].trimStart();
  for (let at = start; at < end; ) {
    let bytes = await file.read(at, Math.min(PIECE_BYTES, end - at));
    const cut = beginning ? bytes.lastIndexOf(",", Math.max(0, bytes.lastIndexOf(beginning))) : -1;
    let items = cut > 0 && tryParseJson(listText(bytes.subarray(0, cut)));
    if (items) at += cut + 1;
    else {
      bytes = await scanItems(file, at);
      items = parsePiece(listText(bytes.subarray(0, -1)));
      at += bytes.length;
      if (bytes.at(-1) !== COMMA && at <= end) throw new Error("it is not valid JSON (a list ends too early)");
    }
    if (Array.isArray(items) && items.length > 0) yield items;
  }
}
