/** Joins the pages of a parquet file's columns into rows. */
import { type FileHandle, open } from "node:fs/promises";
import { type ColumnMetaData, type FileMetaData, parquetSchema, type RowGroup, type SchemaElement } from "hyparquet";
import { LIMITS } from "../../support/limits.js";
import { FormatError, throwAsDamage, verify } from "../byte-ranges.js";
import { withClassNames } from "../class-labels.js";
import { BATCH, type Row, type RowSource } from "../rows.js";
import { rowTooLong } from "../text.js";
import { readFooter } from "./footer.js";
import { type AsyncPages, assembleColumn, DEFAULT_PARSERS } from "./hyparquet.js";
import { ColumnChunk, type Entries, measureValue } from "./pages.js";
import { type Leaf, listLeaves } from "./schema.js";

const MOST_ROW_ENTRIES = LIMITS.rowBytes / 8;
const WRONG_ROWS = "a column has the wrong number of rows";

/** A place in a leaf. Each leaf has pages of its own length, and a list may span two. */
class Cursor {
  private held: Entries = { values: [], definitionLevels: new Uint8Array(), repetitionLevels: new Uint8Array() };
  private entry = 0;
  private value = 0;
  private isDone = false;

  constructor(
    private readonly source: AsyncGenerator<Entries>,
    readonly leaf: Leaf,
  ) {}

  /** Resolves to how many rows it can give at once: at least one, and at most `wanted`. */
  async ready(wanted: number): Promise<number> {
    for (;;) {
      const { rows } = this.measure(wanted);
      if (rows > 0) return rows;
      verify(!this.isDone, WRONG_ROWS);
      await this.readOn();
    }
  }

  take(rows: number): AsyncPages {
    const { entry, value } = this.measure(rows);
    const taken = {
      skipped: 0,
      data: [this.held.values.slice(this.value, value)],
      definitionLevels: this.held.definitionLevels.subarray(this.entry, entry),
      repetitionLevels: this.held.repetitionLevels.subarray(this.entry, entry),
    };
    [this.entry, this.value] = [entry, value];
    return taken;
  }

  /** Throws if anything follows the last row. */
  async finish(): Promise<void> {
    verify(this.entry === this.held.definitionLevels.length && (await this.source.next()).done, WRONG_ROWS);
  }

  async close(): Promise<void> {
    await this.source.return(undefined);
  }

  /** Finds where the next whole rows end. */
  private measure(wanted: number): { rows: number; entry: number; value: number } {
    const { values, definitionLevels, repetitionLevels } = this.held;
    const whole = { rows: 0, entry: this.entry, value: this.value };
    const endsWhole = this.isDone || this.leaf.mostRepeated === 0;
    for (let { entry, value } = whole, bytes = 0; entry < definitionLevels.length; ) {
      if (definitionLevels[entry++] === this.leaf.mostDefined) bytes += measureValue(values[value++]);
      if (entry < definitionLevels.length ? repetitionLevels[entry] !== 0 : !endsWhole) continue;
      whole.entry = entry;
      whole.value = value;
      if (++whole.rows === wanted || bytes >= BATCH.bytes) break;
    }
    return whole;
  }

  /** Reads on until another row starts, or the column ends. */
  private async readOn(): Promise<void> {
    const parts: Entries[] = [];
    for (let entries = 0; !this.isDone && !parts.at(-1)?.repetitionLevels.includes(0); ) {
      if (entries > MOST_ROW_ENTRIES) throw new FormatError(rowTooLong().message);
      const next = await this.source.next();
      if (next.done) this.isDone = true;
      else parts.push(next.value);
      entries += parts.at(-1)?.definitionLevels.length ?? 0;
    }
    const join = (kind: "definitionLevels" | "repetitionLevels"): Uint8Array =>
      Buffer.concat([this.held[kind].subarray(this.entry), ...parts.map((part) => part[kind])]);
    this.held = {
      values: this.held.values.slice(this.value).concat(...parts.map(({ values }) => values)),
      definitionLevels: join("definitionLevels"),
      repetitionLevels: join("repetitionLevels"),
    };
    [this.entry, this.value] = [0, 0];
  }
}

async function* readGroup(file: FileHandle, group: RowGroup, schema: SchemaElement[]): AsyncGenerator<object[]> {
  const cursors = listLeaves(schema).map((leaf, index) => {
    const metadata = group.columns[index]?.meta_data as ColumnMetaData; // the footer was checked
    return new Cursor(new ColumnChunk(file, metadata, leaf).entries(), leaf);
  });
  const columns = parquetSchema({ schema }).children;
  try {
    for (let left = Number(group.num_rows); left > 0; ) {
      let count = Math.min(left, BATCH.rows);
      for (const cursor of cursors) count = await cursor.ready(count);
      const values = Array.from({ length: count }, (): Record<string, unknown> => ({}));
      for (const column of columns) {
        const own = cursors.filter(({ leaf }) => leaf.node.path[0] === column.element.name);
        const pages = new Map(own.map((cursor) => [cursor.leaf.node.path.join("."), cursor.take(count)]));
        const cells = assembleColumn(column, pages, DEFAULT_PARSERS, 0, count);
        for (const [index, value] of values.entries()) value[column.element.name] = cells[index];
      }
      left -= count;
      if (left === 0) for (const cursor of cursors) await cursor.finish();
      yield values;
    }
  } finally {
    for (const cursor of cursors) await cursor.close();
  }
}

/** Reads the rows under `schema`, which is the footer's own or one that is stored in the same bytes. */
export async function* readParquet(path: string, footer: FileMetaData, schema = footer.schema): AsyncGenerator<Row[]> {
  const file = await open(path);
  try {
    let number = 0;
    for (const group of footer.row_groups)
      for await (const values of readGroup(file, group, schema))
        yield values.map((value) => ({ number: ++number, value }));
  } catch (error) {
    throwAsDamage(error);
  } finally {
    await file.close();
  }
}

export async function openParquet(path: string): Promise<RowSource> {
  const footer = await readFooter(path);
  const source: RowSource = {
    path,
    kind: "parquet",
    columns: parquetSchema(footer).children.map(({ element }) => element.name),
    count: Number(footer.num_rows),
    batches: () => readParquet(path, footer),
  };
  return withClassNames(source, footer.key_value_metadata?.find(({ key }) => key === "huggingface")?.value);
}
