/** The kept rows of parquet and Arrow files, with every value as it is stored. */
import { inspectArrow, readArrow } from "../arrow/rows.js";
import { readFooter } from "../parquet/footer.js";
import { readParquet } from "../parquet/rows.js";
import { physicalSchema } from "../parquet/schema.js";
import { storeFields } from "./arrow-types.js";
import { keepRows, type Part, type TypedRows } from "./part.js";

export async function typeParquet(part: Part): Promise<TypedRows> {
  const footer = await readFooter(part.source.path);
  return {
    schema: footer.schema,
    // `datasets` notes how it cut its pages, which the output does not share.
    metadata: (footer.key_value_metadata ?? []).filter(({ key }) => key !== "content_defined_chunking"),
    async *batches() {
      const all = readParquet(part.source.path, footer, physicalSchema(footer.schema));
      for await (const rows of keepRows(all, part)) yield rows.map(({ value }) => value);
    },
  };
}

export async function typeArrow(part: Part): Promise<TypedRows> {
  const arrow = await inspectArrow(part.source.path);
  const { elements, convert } = storeFields("schema", arrow.schema.fields, "REQUIRED");
  return {
    schema: elements,
    metadata: [
      ...[...(arrow.schema.metadata ?? [])].map(([key, value]) => ({ key, value })),
      { key: "ARROW:schema", value: Buffer.from(arrow.schemaMessage).toString("base64") },
    ],
    async *batches() {
      for await (const rows of keepRows(readArrow(arrow, true), part)) yield rows.map(({ value }) => convert(value));
    },
  };
}
