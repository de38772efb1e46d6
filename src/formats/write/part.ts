import type { KeyValue, SchemaElement } from "hyparquet";
import type { Row, RowSource } from "../rows.js";

/** One file of the data, and which of its rows are kept. */
export interface Part {
  source: RowSource;
  isKept(number: number): boolean;
  /** The number of the last row that is kept. Reading ends there. */
  last: number;
}

/** Rows with a parquet schema. Their values are those of its `physicalSchema`. */
export interface TypedRows {
  schema: SchemaElement[];
  /** It has Arrow's schema, which holds the features of `datasets`, and pandas' index. */
  metadata: KeyValue[];
  batches(): AsyncIterable<unknown[]>;
}

export async function* keepRows(batches: AsyncIterable<Row[]>, { isKept, last }: Part): AsyncGenerator<Row[]> {
  for await (const rows of batches) {
    yield rows.filter(({ number }) => isKept(number));
    if ((rows.at(-1)?.number ?? 0) >= last) return;
  }
}
