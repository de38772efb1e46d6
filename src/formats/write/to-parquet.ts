import { ByteWriter, ParquetWriter, type SchemaElement } from "hyparquet-writer";
import { VERSION } from "../../support/package.js";
import { MIB } from "../../support/units.js";
import { listLeaves, physicalSchema } from "../parquet/schema.js";
import type { TypedRows } from "./part.js";

/** A row group ends once its values take this much memory. */
const GROUP_BYTES = 32 * MIB;
/** A value takes roughly this much beside its content. */
const VALUE_BYTES = 64;

function measure(value: unknown): number {
  if (ArrayBuffer.isView(value)) return VALUE_BYTES + value.byteLength;
  if (typeof value !== "object" || value === null) return VALUE_BYTES;
  return Object.values(value).reduce((bytes: number, inner) => bytes + measure(inner), VALUE_BYTES);
}

/** The writer encodes an integer's logical type so that pyarrow cannot read it. The older annotation says the same. */
function annotate(element: SchemaElement): SchemaElement {
  const { logical_type: logical, ...rest } = element;
  if (logical?.type !== "INTEGER") return element;
  const older = `${logical.isSigned ? "" : "U"}INT_${logical.bitWidth}`;
  return { ...rest, converted_type: older as SchemaElement["converted_type"] };
}

/** Gives the file's bytes, a row group at a time. A chunk is overwritten once the next is asked for. */
export async function* encodeParquet({ schema, metadata, batches }: TypedRows): AsyncGenerator<Uint8Array> {
  const leaves = listLeaves(schema).map(({ node }) => node);
  const names = [...new Set(leaves.map(({ path }) => path[0] ?? ""))];
  // Images are compressed already.
  const binary = leaves.filter(({ element }) => element.type === "BYTE_ARRAY" && element.converted_type !== "UTF8");
  const output = new ByteWriter();
  const writer = new ParquetWriter({
    ...{ writer: output, schema: physicalSchema(schema) as SchemaElement[], statistics: false },
    ...{ kvMetadata: metadata, createdBy: `gelato-eval version ${VERSION}` },
  });
  let [rows, bytes]: [Record<string, unknown>[], number] = [[], 0];
  async function writeGroup(): Promise<void> {
    const columnData = names.map((name) => ({
      ...{ name, data: rows.map((row) => row[name]), offsetIndex: false },
      codec: binary.some(({ path }) => path[0] === name) ? ("UNCOMPRESSED" as const) : ("SNAPPY" as const),
    }));
    await writer.write({ columnData, rowGroupSize: rows.length });
    [rows, bytes] = [[], 0];
  }
  for await (const batch of batches()) {
    for (const row of batch) {
      rows.push(row as Record<string, unknown>);
      bytes += Math.max(measure(row), leaves.length * VALUE_BYTES);
      if (bytes < GROUP_BYTES) continue;
      await writeGroup();
      yield output.getBytes();
      output.index = 0;
    }
  }
  if (rows.length > 0) await writeGroup();
  // The pages are those of the true schema too, so the footer can state that one.
  writer.schema = (schema as SchemaElement[]).map(annotate);
  for (const { columns } of writer.row_groups)
    for (const [index, { element, path }] of leaves.entries())
      Object.assign(columns[index]?.meta_data ?? {}, { type: element.type, path_in_schema: path });
  await writer.finish();
  yield output.getBytes();
}
