/** Images in base64, and tables that have them in a column, as VLMEvalKit ships its datasets. */
import { printable } from "../support/text.js";
import { Lookup } from "./lookup.js";
import { BATCH, type Row, type RowSource } from "./rows.js";

/** PNG, JPEG, WebP, GIF and TIFF files begin like this in base64. */
const SIGNATURE = "(?:iVBORw0KGg|/9j/|UklGR|R0lGOD|SUkqA|TU0AK)[A-Za-z0-9+/]{48}";
const IMAGE_START = new RegExp(`(?<![A-Za-z0-9+/])${SIGNATURE}`);
/** An image is alone in its cell, in a Python list, or in a data URL. */
const WHOLE_IMAGE = new RegExp(`^(?:\\[["'])?(?:data:[\\w/]+;base64,)?(${SIGNATURE}[A-Za-z0-9+/=]*)(?:["']\\])?$`);
/** A table has images if one of its first rows has. */
const TELLING_ROWS = 100;

export function startsWithImage(text: string): boolean {
  return IMAGE_START.test(text.slice(0, 128));
}

/** Gives the bytes of a text that holds one image and nothing else. */
export function decodeBase64Image(text: string): Uint8Array | undefined {
  const base64 = WHOLE_IMAGE.exec(text)?.[1];
  // The bytes are copied, since a small Buffer is a part of a shared one.
  return base64 === undefined ? undefined : new Uint8Array(Buffer.from(base64, "base64"));
}

type Cells = Record<string, string | null>;

const getCells = ({ value = {} }: Row): Cells => value as Cells;
const getCell = (row: Row, column: string): string => getCells(row)[column]?.trim() ?? "";
/** pandas writes 1.0 in a column that has a gap. */
const toIndex = (cell: string): string => cell.replace(/^(\d+)\.0+$/, "$1");

export async function findImageColumns({ columns = [], batches }: RowSource): Promise<string[]> {
  let seen = 0;
  try {
    for await (const rows of batches()) {
      const found = columns.filter((column) => rows.some((row) => startsWithImage(getCell(row, column))));
      seen += rows.length;
      if (found.length > 0 || seen >= TELLING_ROWS) return found;
    }
  } catch {
    // Whoever reads the rows stops at the same damage, and reports it.
  }
  return [];
}

/** To save space, a cell may give the index of a row with the same image, above it or below. */
class References {
  private constructor(
    private readonly holders: Map<string, number>,
    readonly cells: Lookup<string>,
  ) {}

  /** Reads the whole table once, to learn which images are needed again. */
  static async find(table: RowSource, column: string): Promise<References> {
    const indexColumn = table.columns?.find((name) => /^\s*index\s*$/i.test(name)) ?? "index";
    const holders = new Map<string, number>();
    const mentions = new Map<string, number>();
    try {
      for await (const rows of table.batches())
        for (const row of rows) {
          const cell = getCell(row, column);
          if (startsWithImage(cell)) holders.set(toIndex(getCell(row, indexColumn)), row.number);
          else if (cell) mentions.set(toIndex(cell), (mentions.get(toIndex(cell)) ?? 0) + 1);
        }
    } catch {
      // The rows themselves stop at the same damage, and report it.
    }
    async function* readCells(): AsyncGenerator<[number, string]> {
      for await (const rows of table.batches()) for (const row of rows) yield [row.number, getCell(row, column)];
    }
    const uses = new Map([...mentions].map(([index, count]) => [holders.get(index) ?? 0, count]));
    return new References(holders, new Lookup(readCells(), uses));
  }

  async takeImage(cell: string): Promise<Uint8Array | undefined> {
    const number = this.holders.get(toIndex(cell));
    return number === undefined ? undefined : decodeBase64Image((await this.cells.take(number)) ?? "");
  }
}

function describeFault(column: string, cell: string): string {
  const name = `"${printable(column)}"`;
  const remedy = "Give one image in base64, on one line, or the index of a row that has it";
  if (startsWithImage(cell)) return `${name} holds more than an image. ${remedy}`;
  if (!cell) return `${name} is empty. ${remedy}`;
  return `${name} is "${printable(cell.slice(0, 40))}", and no row with that index has an image. ${remedy}`;
}

/** Gives the table's rows with each cell of `column` as its image's bytes. */
export async function* decodeImages(table: RowSource, column: string): AsyncGenerator<Row[]> {
  let references: References | undefined;
  let [batch, bytes]: [Row[], number] = [[], 0];
  try {
    for await (const rows of table.batches()) {
      for (const row of rows) {
        const [cells, cell] = [getCells(row), getCell(row, column)];
        let image = decodeBase64Image(cell);
        if (cell && !startsWithImage(cell)) {
          references ??= await References.find(table, column);
          image = await references.takeImage(cell);
        }
        if (image) batch.push({ number: row.number, value: { ...cells, [column]: image } });
        else if (Object.values(cells).every((one) => one === null)) batch.push(row);
        else batch.push({ number: row.number, fault: describeFault(column, cell) });
        bytes += image?.length ?? 0;
        if (bytes < BATCH.bytes) continue;
        yield batch;
        [batch, bytes] = [[], 0];
      }
      yield batch;
      [batch, bytes] = [[], 0];
    }
  } finally {
    await references?.cells.close();
  }
}
