import { buffer } from "node:stream/consumers";
import type { Row } from "../../formats/rows.js";
import { overLimit } from "../../support/disk/files.js";
import { describeError } from "../../support/errors.js";
import { LIMITS } from "../../support/limits.js";

export function isSpreadsheet(bytes: Buffer): boolean {
  return bytes.toString("latin1", 0, 4) === "PK\x03\x04";
}

/** A sheet is read as one rectangle, so a single stray cell can make it huge. */
const MOST_CELLS = 30_000_000;

/** Says why the workbook is too large to read, if it is. */
async function findExcess(bytes: Buffer): Promise<Error | undefined> {
  const { fromBufferPromise } = await import("yauzl");
  const archive = await fromBufferPromise(bytes);
  let total = 0;
  for await (const entry of archive.eachEntry()) {
    total += entry.uncompressedSize;
    if (total > LIMITS.jsonBytes) return overLimit(LIMITS.jsonBytes);
    // yauzl holds each entry to its stated size.
    const text = (await buffer(await archive.openReadStreamPromise(entry))).toString("latin1");
    let [columns, rows] = [0, 0];
    for (const [, letters = "", digits] of text.matchAll(/ r="([A-Z]{1,3})(\d+)"/g)) {
      const column = [...letters].reduce((before, letter) => 26 * before + Number.parseInt(letter, 36) - 9, 0);
      [columns, rows] = [Math.max(columns, column), Math.max(rows, Number(digits))];
    }
    if (columns * rows > MOST_CELLS)
      return new Error(
        `a sheet spans ${rows} rows and ${columns} columns, over the limit of ${MOST_CELLS} cells. Delete its stray cells`,
      );
  }
  return undefined;
}

/** The rows of an .xlsx file below the first that `isHeader` accepts, on any sheet, or else below its very first. */
export async function spreadsheetRows(bytes: Buffer, isHeader: (names: string[]) => boolean): Promise<Row[]> {
  const refuse = (error: unknown): never => {
    throw new Error(`it is a zip archive, but no sound .xlsx workbook (${describeError(error)})`);
  };
  const excess = await findExcess(bytes).catch(refuse);
  if (excess) throw excess;
  const { default: readWorkbook } = await import("read-excel-file/node");
  const sheets = (await readWorkbook(bytes, { trim: false }).catch(refuse)).map(({ data }) => data);
  const readNames = (cells: readonly unknown[] = []): string[] => cells.map((cell) => String(cell ?? ""));
  const findTop = (lines: readonly unknown[][]): number => lines.findIndex((cells) => isHeader(readNames(cells)));
  const fitting = sheets.filter((sheet) => findTop(sheet) >= 0);
  if (fitting.length > 1)
    throw new Error(`${fitting.length} of its sheets hold responses. Save each as a file of its own`);
  const lines = fitting[0] ?? sheets[0] ?? [];
  const top = Math.max(0, findTop(lines));
  const header = readNames(lines[top]);
  return lines.slice(top + 1).map((cells, index) => ({
    number: top + 2 + index,
    value: Object.fromEntries(header.map((name, column) => [name, cells[column] ?? null])),
  }));
}
