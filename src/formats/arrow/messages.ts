/**
 * Finds and checks the messages of an Arrow file without reading their bodies. Arrow's libraries take only whole
 * messages, and trust them. The indices of fields are those of Message.fbs, Schema.fbs and File.fbs.
 */
import { fstatSync, readSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { Type, Version } from "@uwdata/flechette";
import { MIB } from "../../support/units.js";
import { FormatError, isCount, verify } from "../byte-ranges.js";
import { FlatTable } from "./flatbuffers.js";

const KINDS = [undefined, "schema", "dictionary", "rows"] as const;
const CONTINUATION = -1;
const MAGIC = "ARROW1";
/** Rust's writer pads the magic to so many bytes. */
const MOST_ALIGNMENT = 64;
const MOST_BARE_SCHEMA_BYTES = 4 * MIB;

export interface Message {
  kind: (typeof KINDS)[number];
  /** The `Message` table, without the marker and the length before it. */
  bytes: Uint8Array;
  header: FlatTable;
  /** The `RecordBatch` of a message of rows or of a dictionary. */
  batch?: FlatTable;
  start: number;
  bodyStart: number;
  end: number;
}

/** Counting a million rows takes a thousand small reads, each of which would else wait for a thread. */
function readNow(file: FileHandle, start: number, end: number): Buffer {
  verify(isCount(start, end));
  const bytes = Buffer.alloc(end - start);
  verify(readSync(file.fd, bytes, 0, bytes.length, start) === bytes.length);
  return bytes;
}

function checkMetadata(table: FlatTable, index: number): void {
  for (const pair of table.tables(index)) for (const text of [0, 1]) pair.vector(text, 1);
}

function checkSchema(schema: FlatTable): void {
  checkMetadata(schema, 2);
  const fields = schema.tables(1);
  for (const field of fields) {
    field.vector(0, 1);
    checkMetadata(field, 6);
    if (field.byte(2) === Type.Union) field.table(3)?.vector(1, 4);
    fields.push(...field.tables(5));
    verify(fields.length <= schema.view.byteLength / 4, "a field contains itself");
  }
}

function parseMessage(bytes: Uint8Array, start: number, bodyStart: number): Message {
  const message = FlatTable.from(bytes);
  const [kind, header, bodyLength] = [KINDS[message.byte(1)], message.table(2), message.long(3)];
  verify(kind && header && isCount(bodyLength) && message.byte(0) >= Version.V4, "a message's header is unreadable");
  checkMetadata(message, 4);
  if (kind === "schema") checkSchema(header);
  const batch = kind === "schema" ? undefined : kind === "rows" ? header : header.table(1);
  return { kind, bytes, header, batch, start, bodyStart, end: bodyStart + bodyLength };
}

/** The footer of the file format says where each dictionary and record batch starts. */
function readFooter(file: FileHandle, size: number): { start: number; listed: Set<number> } {
  const tail = readNow(file, size - 4 - MAGIC.length, size);
  verify(tail.toString("latin1", 4) === MAGIC, "its footer is missing");
  const start = size - tail.length - tail.readUInt32LE();
  const footer = FlatTable.from(readNow(file, start, size - tail.length));
  return { start, listed: new Set([2, 3].flatMap((index) => footer.structs(index, 3).map(([offset = 0]) => offset))) };
}

/**
 * Reads the stream format, as `datasets` writes it, or the file format, which wraps that. A stream has only its end
 * marker to show that it is whole. The first message is the schema.
 */
export function* readMessages(file: FileHandle): Generator<Message> {
  const { size } = fstatSync(file.fd);
  const head = readNow(file, 0, Math.min(size, MAGIC.length)).toString("latin1");
  if (head !== MAGIC && !head.startsWith("\xff\xff\xff\xff")) throw new FormatError("it is not an Arrow file");
  const footer = head === MAGIC ? readFooter(file, size) : undefined;
  const last = footer?.start ?? size;
  let first = footer ? 8 : 0;
  while (first < MOST_ALIGNMENT && readNow(file, first, first + 4).readInt32LE() === 0) first += 8;
  // In the file format, a dictionary may follow the record batches that use it.
  const batches: Message[] = [];
  for (let start = first; start !== footer?.start; ) {
    verify(start + 8 <= last, "its end marker is missing");
    const prefix = readNow(file, start, start + 8);
    let [headerStart, bodyStart] = [start + 8, start + 8 + prefix.readUInt32LE(4)];
    if (prefix.readInt32LE() !== CONTINUATION) {
      // Polars puts no length before a file's schema, which then ends at the next marker.
      verify(footer && start === first);
      const { buffer, length } = readNow(file, start, Math.min(last, start + MOST_BARE_SCHEMA_BYTES));
      [headerStart, bodyStart] = [start, start + 4 * new Int32Array(buffer, 0, length >> 2).indexOf(CONTINUATION)];
    }
    verify(bodyStart <= last);
    if (bodyStart === headerStart) {
      verify(footer || bodyStart === size, "more follows its end marker");
      break;
    }
    const message = parseMessage(readNow(file, headerStart, bodyStart), start, bodyStart);
    verify(message.end <= last && (message.kind === "schema") === (start === first));
    verify(!footer || start === first || footer.listed.delete(start), "its footer does not list a record batch");
    if (footer && message.kind === "rows") batches.push(message);
    else yield message;
    start = message.end;
  }
  verify(!footer?.listed.size, "a record batch that its footer lists is missing");
  yield* batches;
}

/** Gives a message that has no body as the stream format has it. */
export function frame({ bytes }: Message): Uint8Array {
  return Buffer.concat([new Uint8Array(Int32Array.of(CONTINUATION, bytes.length).buffer), bytes]);
}
