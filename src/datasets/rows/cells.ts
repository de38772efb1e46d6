/** A row's cells, by the names that a user types for their columns. */
import { decodeBase64Image, startsWithImage } from "../../formats/base64.js";
import { tryParseJson } from "../../support/json.js";

const MOST_REMEMBERED = 10_000;
const folded = new Map<string, string>();

/** Makes `image_path`, `imagePath` and `Image Path` one name. */
export function foldName(name: string): string {
  let result = folded.get(name);
  if (result === undefined) {
    result = name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
    if (folded.size < MOST_REMEMBERED) folded.set(name, result);
  }
  return result;
}

/** Whether a cell has fields of its own. */
export function isRecord(cell: unknown): cell is Record<string, unknown> {
  return (
    typeof cell === "object" &&
    cell !== null &&
    !Array.isArray(cell) &&
    !ArrayBuffer.isView(cell) &&
    !(cell instanceof Date)
  );
}

/** pandas writes a list of paths into a CSV like this. */
const PYTHON_LIST = /^\['[^'"\\]*'(, '[^'"\\]*')*\]$/;

/** Tables keep nested values as JSON text. Any other cell is returned as it is. */
export function parseNested(cell: unknown): unknown {
  if (typeof cell !== "string" || !/^\s*[[{]/.test(cell)) return cell;
  return tryParseJson(PYTHON_LIST.test(cell) ? cell.replaceAll("'", '"') : cell) ?? cell;
}

/**
 * Dots lead into objects, lists and JSON text, as in `conversations.0.value`. A name as it is typed comes before one
 * that only folds to it. An empty column gives null, and a missing one undefined.
 */
export function cellAt(holder: object, column: string): unknown {
  if (Object.hasOwn(holder, column)) return ownCell(holder, column);
  for (let dot = column.indexOf("."); dot > 0; dot = column.indexOf(".", dot + 1)) {
    const outer = parseNested(ownCell(holder, column.slice(0, dot)));
    const cell = isRecord(outer) || Array.isArray(outer) ? cellAt(outer, column.slice(dot + 1)) : undefined;
    if (cell !== undefined) return cell;
  }
  return ownCell(holder, column);
}

function ownCell(holder: object, name: string): unknown {
  const key = foldName(name);
  const spelt = Object.hasOwn(holder, name) ? name : Object.keys(holder).find((one) => key && foldName(one) === key);
  return spelt === undefined ? undefined : (asJsonCell((holder as Record<string, unknown>)[spelt]) ?? null);
}

/** An image in base64, as in the JSON lines that `curate` writes, becomes bytes. Any other cell stays as it is. */
export function decodeCell(cell: unknown): unknown {
  return (typeof cell === "string" && decodeBase64Image(cell)) || cell;
}

/** Images lie no deeper in a row than in a list of structs. */
const IMAGE_DEPTH = 3;
const NO_BYTES = new Uint8Array();

export function countBytes(value: unknown, depth = IMAGE_DEPTH): number {
  if (typeof value !== "object" || value === null) return 0;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  let bytes = 0;
  if (depth > 0) for (const inner of Object.values(value)) bytes += countBytes(inner, depth - 1);
  return bytes;
}

/** Copies a row with its images emptied, so that it does not keep them in memory. */
export function emptyImages(row: object, depth = IMAGE_DEPTH): object {
  const empty = (cell: unknown): unknown => {
    if (ArrayBuffer.isView(cell) || (typeof cell === "string" && startsWithImage(cell))) return NO_BYTES;
    return depth > 1 && (Array.isArray(cell) || isRecord(cell)) ? emptyImages(cell, depth - 1) : cell;
  };
  if (Array.isArray(row)) return row.map(empty);
  return Object.fromEntries(Object.entries(row).map(([name, cell]) => [name, empty(cell)]));
}

/** Parquet and Arrow have dates, and NaN for a missing number, where JSON has text and null. */
export function asJsonCell(cell: unknown): unknown {
  return cell instanceof Date ? cell.toJSON() : Number.isNaN(cell) ? null : cell;
}

export interface RowImage {
  name?: string;
  bytes?: Uint8Array;
}

/** The cell may be a path, bytes, `datasets`' {bytes, path}, verl's {image}, or a list of one of those. */
export function readImageCell(given: unknown): RowImage {
  const cell = decodeCell(given);
  if (typeof cell === "string") {
    const name = cell.trim().replace(/\\/g, "/");
    return { name: name.replace(/^file:\/\//, "") || undefined };
  }
  if (ArrayBuffer.isView(cell)) return { bytes: cell as Uint8Array };
  if (Array.isArray(cell)) return cell.length === 1 ? readImageCell(cell[0]) : {};
  if (!isRecord(cell)) return {};
  const { name, bytes } = readImageCell(cell.path ?? cell.image);
  const own = decodeCell(cell.bytes);
  return { name, bytes: ArrayBuffer.isView(own) ? (own as Uint8Array) : bytes };
}

/** A column that holds objects is listed by its fields, as `--field` takes them. */
export function columnNames(row: object): string[] {
  return Object.entries(row).flatMap(([name, cell]) =>
    isRecord(cell) && !("bytes" in cell) && Object.keys(cell).length > 0
      ? Object.keys(cell).map((inner) => `${name}.${inner}`)
      : name,
  );
}
