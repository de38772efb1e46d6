import { MIB } from "../support/units.js";

/** A record of a file, with the number that an editor shows for it. An unreadable one has a `fault` instead. */
export interface Row {
  number: number;
  value?: unknown;
  fault?: string;
}

/** The rows of a file of any size. Embedded images stay in them as bytes. */
export interface RowSource {
  path: string;
  kind: "json" | "csv" | "parquet" | "arrow";
  /** The columns and the count are set where the file states them. */
  columns?: readonly string[];
  count?: number;
  /** Each call starts at the first row. No batch is empty. Leaving the loop closes the file. */
  batches(): AsyncIterable<Row[]>;
  /** A writer that keeps a file's own spelling reads its text, and may alter that before it is parsed. */
  text?: {
    shape: "table" | "list" | "lines" | "document";
    chunks(): AsyncIterable<string>;
    parse(chunks: AsyncIterable<string>): AsyncIterable<Row[]>;
  };
}

/** A batch ends at either bound, though it always has a row. */
export const BATCH = { rows: 1024, bytes: 4 * MIB } as const;

export function numberRows(values: readonly unknown[]): Row[] {
  return values.map((value, index) => ({ number: index + 1, value }));
}
