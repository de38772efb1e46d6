/** The rows of an Arrow file, with the values that parquet gives for the same table. */
import { type FileHandle, open } from "node:fs/promises";
import { type DataType, type Field, type Schema, Type, tableFromIPC } from "@uwdata/flechette";
import { overLimit, withFile } from "../../support/disk/files.js";
import { GIB, MIB } from "../../support/units.js";
import { FormatError, readInto, throwAsDamage, verify } from "../byte-ranges.js";
import { withClassNames } from "../class-labels.js";
import { BATCH, type Row, type RowSource } from "../rows.js";
import { checkBatch, childFields, type Range } from "./check-batch.js";
import { frame, type Message, readMessages } from "./messages.js";

/** The images of a larger record batch stay in the file until their rows are given. */
const WHOLE_BATCH_BYTES = 8 * MIB;
/** The longest array of bytes in Node 20. */
const MOST_BATCH_BYTES = 4 * GIB;
const PLAIN = { useBigInt: true, useDate: true };
const EXACT = { ...PLAIN, useBigIntTimestamp: true, useDecimalInt: true };

export interface ArrowFile {
  path: string;
  /** Its metadata holds the features of `datasets`, under "huggingface". */
  schema: Schema;
  schemaMessage: Uint8Array;
  count: number;
}

type Convert = (cell: unknown) => unknown;
type Column = Pick<Field, "type" | "metadata">;

export const isJson = ({ metadata }: Column): boolean => metadata?.get("ARROW:extension:name") === "arrow.json";

/** flechette gives undefined for an index that is out of range. */
function orNull<Cell>(convert: (cell: Cell) => unknown): Convert {
  return (cell) => {
    verify(cell !== undefined, "a value is missing from its dictionary");
    return cell === null ? null : convert(cell as Cell);
  };
}

/** Turns flechette's typed arrays into lists, its maps into objects, and its views of bytes into what `own` gives. */
function makeConverter(column: Column, own: (view: Uint8Array) => Uint8Array, isExact: boolean): Convert {
  const { type, metadata } = column;
  if (isJson(column) && !isExact) return orNull<string>(JSON.parse);
  const children = childFields(type);
  const inner = children.map((child) => makeConverter(child, own, isExact));
  switch (type.typeId) {
    case Type.Binary:
    case Type.LargeBinary:
    case Type.FixedSizeBinary:
    case Type.BinaryView:
      return orNull(own);
    case Type.Dictionary:
      return makeConverter({ type: type.dictionary, metadata }, own, isExact);
    case Type.List:
    case Type.LargeList:
    case Type.FixedSizeList:
    case Type.ListView:
    case Type.LargeListView:
      return orNull<Iterable<unknown>>((list) => [...list].map((item) => inner[0]?.(item)));
    case Type.Map: {
      const parts = childFields(type.children[0].type).map((part) => makeConverter(part, own, isExact));
      return orNull<unknown[][]>((map) => {
        const entries = map.map((entry) => entry.map((cell, index) => parts[index]?.(cell)));
        return isExact ? entries : Object.fromEntries(entries);
      });
    }
    case Type.Struct:
      return orNull<Record<string, unknown>>((struct) => {
        for (const [index, { name }] of children.entries()) struct[name] = inner[index]?.(struct[name]);
        return struct;
      });
    default:
      return orNull((cell) => cell);
  }
}

function listDictionaries({ type }: Column): [id: number, values: DataType][] {
  if (type.typeId !== Type.Dictionary) return childFields(type).flatMap(listDictionaries);
  return [[type.id, type.dictionary], ...childFields(type.dictionary).flatMap(listDictionaries)];
}

/** Reads and checks a message. Unless it `isWhole`, the values of its binary columns are left unfilled. */
async function readBatch(file: FileHandle, message: Message, types: DataType[], isWhole: boolean): Promise<Uint8Array> {
  const { start, bodyStart, end } = message;
  if (end - start > MOST_BATCH_BYTES)
    throw new FormatError(`a record batch is too large: ${overLimit(MOST_BATCH_BYTES).message}`);
  // The parts of it that are never filled take no memory.
  const bytes = new Uint8Array(end - start);
  const fill = (range: Range): Promise<Uint8Array> =>
    readInto(file, bytes.subarray(range.start, range.end), start + range.start);
  await fill({ start: 0, end: isWhole ? bytes.length : bodyStart - start });
  await checkBatch(types, message, isWhole ? async (range) => bytes.subarray(range.start, range.end) : fill);
  return bytes;
}

/**
 * If `isExact`, nothing is rounded or parsed: a time and a decimal are whole numbers, JSON is text, and a map is a list
 * of pairs.
 */
export async function* readArrow({ path, schema, schemaMessage }: ArrowFile, isExact = false): AsyncGenerator<Row[]> {
  const file = await open(path);
  const earlier = [schemaMessage];
  let number = 0;

  async function* readRows(message: Message): AsyncGenerator<Row[]> {
    const isWhole = message.end - message.start <= WHOLE_BATCH_BYTES;
    const types = schema.fields.map(({ type }) => type);
    const bytes = await readBatch(file, message, types, isWhole);
    const table = tableFromIPC([...earlier, bytes], isExact ? EXACT : PLAIN);
    let unread: [target: Uint8Array, position: number][] = [];
    let binaryBytes = 0;
    const own = (view: Uint8Array): Uint8Array => {
      binaryBytes += view.length;
      if (isWhole || view.buffer !== bytes.buffer) return view.slice();
      const target = new Uint8Array(view.length);
      unread.push([target, message.start + view.byteOffset]);
      return target;
    };
    const columns = schema.fields.map((field, index) => ({
      name: field.name,
      cells: table.getChildAt(index),
      convert: makeConverter(field, own, isExact),
    }));
    const count = message.header.long(0);
    const most = Math.min(BATCH.rows, Math.ceil((count * BATCH.bytes) / bytes.length));
    for (let row = 0; row < count; [unread, binaryBytes] = [[], 0]) {
      const rows: Row[] = [];
      for (; row < count && rows.length < most && binaryBytes < BATCH.bytes; row += 1) {
        const value: Record<string, unknown> = {};
        for (const { name, cells, convert } of columns) value[name] = convert(cells.at(row));
        rows.push({ number: ++number, value });
      }
      await Promise.all(unread.map(([target, position]) => readInto(file, target, position)));
      yield rows;
    }
  }

  try {
    const dictionaries = new Map(schema.fields.flatMap(listDictionaries));
    for (const message of readMessages(file)) {
      if (message.kind === "rows") yield* readRows(message);
      if (message.kind !== "dictionary") continue;
      const type = dictionaries.get(message.header.long(0));
      verify(type, "a dictionary belongs to no column");
      earlier.push(await readBatch(file, message, [type], true));
    }
  } catch (error) {
    throwAsDamage(error);
  } finally {
    await file.close();
  }
}

/** Reads every message's header, so that a file that is cut off is refused before its first row. */
export function inspectArrow(path: string): Promise<ArrowFile> {
  return withFile(path, async (file) => {
    let schemaMessage: Uint8Array | undefined;
    let count = 0;
    for (const message of readMessages(file)) {
      if (message.kind === "schema") schemaMessage = frame(message);
      if (message.kind === "rows") count += message.header.long(0);
    }
    verify(schemaMessage, "it has no schema");
    return { path, schema: tableFromIPC([schemaMessage]).schema, schemaMessage, count };
  }).catch(throwAsDamage);
}

export async function openArrow(path: string): Promise<RowSource> {
  const arrow = await inspectArrow(path);
  const columns = arrow.schema.fields.map(({ name }) => name);
  const source: RowSource = { path, kind: "arrow", columns, count: arrow.count, batches: () => readArrow(arrow) };
  return withClassNames(source, arrow.schema.metadata?.get("huggingface"));
}
