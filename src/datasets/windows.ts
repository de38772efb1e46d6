/** Cuts a benchmark's rows into windows. The same rows always give the same windows, which nodes rely on. */
import { basename } from "node:path";
import type { Row, RowSource } from "../formats/rows.js";
import type { Mapping } from "../options/columns.js";
import { describeError } from "../support/errors.js";
import { GIB, MIB } from "../support/units.js";
import type { ImageStore } from "./images/image-store.js";
import { countBytes } from "./rows/cells.js";
import { type Records, toRecord } from "./rows/records.js";

/** A window ends at either bound. The bytes are those of the embedded images that stay in memory. */
export interface WindowSize {
  rows: number;
  bytes: number;
}

export interface WindowPolicy {
  first: WindowSize;
  later: WindowSize;
}

const LATER: WindowSize = { rows: 1000, bytes: 64 * MIB };
/** Every published benchmark fits into the first window, and so is checked before loading. The largest has 6,166. */
const FIRST_ROWS = 10_000;
/** No published benchmark's files are larger. */
const MOST_UNPACKED_BYTES = 8 * GIB;

/** `stream` makes the first window a small one if it is true, and the only one if it is false. */
export function chooseWindows(stream: boolean | undefined, rowsFrom: "files" | "program"): WindowPolicy {
  if (stream !== undefined) return { first: stream ? LATER : { rows: Infinity, bytes: Infinity }, later: LATER };
  // A program's images cannot be unpacked, and a benchmark of them should still be one window.
  return { first: { rows: FIRST_ROWS, bytes: rowsFrom === "files" ? LATER.bytes : Infinity }, later: LATER };
}

/** A benchmark's images go into the cache, where `report` finds them. A training set's would fill the disk. */
export function shouldUnpack(bytes: number, mostRows: number | undefined, stream: boolean | undefined): boolean {
  return stream === false || (bytes <= MOST_UNPACKED_BYTES && (mostRows ?? 0) <= FIRST_ROWS);
}

export interface RowBatch extends Pick<RowSource, "path" | "columns"> {
  rows: readonly Row[];
  /** The error that ended the file early. The batch's one row stands for those that are lost. */
  damage?: unknown;
}

/** Damage costs the rest of its file, so that the rows before it and the files after it still count. */
export async function* readSources(sources: readonly RowSource[]): AsyncGenerator<RowBatch> {
  for (const { path, columns, batches } of sources) {
    let last = 0;
    try {
      for await (const rows of batches()) {
        last = rows.at(-1)?.number ?? last;
        yield { path, columns, rows };
      }
    } catch (damage) {
      const fault = `this row and those after it are lost. ${describeError(damage)}`;
      yield { path, columns, rows: [{ number: last + 1, fault }], damage };
    }
  }
}

/** There is always a last window, which is empty only if there are no rows. Damage in the first one is thrown. */
export async function* cutWindows(
  batches: AsyncIterable<RowBatch>,
  { first, later }: WindowPolicy,
  mapping: Mapping,
  store: ImageStore,
): AsyncGenerator<{ files: Records[]; isLast: boolean }> {
  let files: Records[] = [];
  let [count, bytes, isFirst] = [0, 0, true];
  for await (const { path, columns, rows, damage } of batches) {
    const file = basename(path);
    for (const row of rows) {
      const record = toRecord(row, file, mapping);
      if (!record) continue;
      const most = isFirst ? first : later;
      if (count >= most.rows || bytes >= most.bytes) {
        yield { files, isLast: false };
        [files, count, bytes, isFirst] = [[], 0, 0, false];
      }
      if (damage && isFirst) throw damage;
      const image = record.row.strictly(() => record.row.image());
      if (image.bytes) record.row = record.row.withStoredImage(await store.add(image.bytes, image.name));
      if (files.at(-1)?.path !== path) files.push({ path, file, columns, rows: [] });
      files.at(-1)?.rows.push(record);
      count += 1;
      bytes += countBytes(record.row.row) + countBytes(record.row.storedImage?.source);
    }
  }
  yield { files, isLast: true };
}
