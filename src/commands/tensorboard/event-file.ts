/** TensorBoard's event files: `Event` messages of its event.proto, each framed as a TFRecord. */
import { appendFile, readFile, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import crc32c from "crc-32/crc32c.js";
import { PbfWriter } from "pbf";
import { namesIn } from "../../support/disk/files.js";

export interface Point {
  step: number;
  /** It counts seconds since 1970. */
  time: number;
  /** The keys are tags. */
  scalars: Record<string, number>;
}

const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2 };
const SESSION_LOG = { status: 1 };
const START = 1;
const CRC_MASK = 0xa282ead8;

/** Readers want "tfevents" and then the time, and go through a folder's files in the order of their names. */
const fileName = (time: number): string => `events.out.tfevents.${time}.gelato-eval`;
const parseFileTime = (name: string): number =>
  Number(/^events\.out\.tfevents\.(\d+)\.gelato-eval$/.exec(name)?.[1] ?? 0);

function maskedCrc(bytes: Uint8Array): Buffer {
  const crc = crc32c.buf(bytes);
  const masked = Buffer.alloc(4);
  masked.writeUInt32LE((((crc >>> 15) | (crc << 17)) + CRC_MASK) >>> 0);
  return masked;
}

function record(time: number, writeRest: (event: PbfWriter) => void): Buffer {
  const event = new PbfWriter();
  event.writeDoubleField(EVENT.wallTime, time);
  writeRest(event);
  const [data, length] = [event.finish(), Buffer.alloc(8)];
  length.writeUInt32LE(data.length);
  return Buffer.concat([length, maskedCrc(length), data, maskedCrc(data)]);
}

function writeValue([tag, number]: [string, number], value: PbfWriter): void {
  value.writeStringField(VALUE.tag, tag);
  value.writeFloatField(VALUE.simpleValue, number);
}

function writeSummary(scalars: Point["scalars"], summary: PbfWriter): void {
  for (const scalar of Object.entries(scalars)) summary.writeMessage(SUMMARY.value, writeValue, scalar);
}

function writeStatus(status: number, sessionLog: PbfWriter): void {
  sessionLog.writeVarintField(SESSION_LOG.status, status);
}

const versionRecord = (time: number): Buffer =>
  record(time, (event) => event.writeStringField(EVENT.fileVersion, "brain.Event:2"));

function encodePoints(began: number, points: readonly Point[]): Buffer {
  // A start at step 0 has a running TensorBoard forget what it read from the files before this one.
  const start = record(began, (event) => event.writeMessage(EVENT.sessionLog, writeStatus, START));
  const records = points
    .toSorted((a, b) => a.step - b.step)
    .map(({ step, time, scalars }) =>
      record(time, (event) => {
        event.writeVarintField(EVENT.step, step);
        event.writeMessage(EVENT.summary, writeSummary, scalars);
      }),
    );
  return Buffer.concat([versionRecord(began), start, ...records]);
}

/**
 * Makes these the folder's points, each once and in the order of their steps. Readers follow a file by its offset, so
 * anything but a later step takes a new file. The old one is emptied, since its loss would stall a reader that is in it.
 */
export async function writePoints(folder: string, began: number, points: readonly Point[]): Promise<void> {
  const wanted = encodePoints(began, points);
  const latest = Math.max(0, ...namesIn(folder).map(parseFileTime));
  if (latest > 0) {
    const path = join(folder, fileName(latest));
    const present = await readFile(path);
    if (present.equals(wanted.subarray(0, present.length))) return appendFile(path, wanted.subarray(present.length));
    await truncate(path, versionRecord(began).length);
  }
  await writeFile(join(folder, fileName(Math.max(latest + 1, Math.floor(Date.now() / 1000)))), wanted, { flag: "wx" });
}
