import { binary, tableFromArrays, tableToIPC, utf8 } from "@uwdata/flechette";
import { stringify } from "csv-stringify/sync";
import { parquetWriteBuffer } from "hyparquet-writer";

const base64 = (rows) => rows.map((row) => ({ ...row, image: row.image.toString("base64") }));
const columns = (rows) => Object.keys(rows[0]).map((name) => [name, rows.map((row) => row[name])]);

/** By suffix, each writes rows whose `image` is a Buffer and whose other cells are text. */
export const WRITERS = {
  json: (rows) => JSON.stringify(base64(rows), null, 1),
  jsonl: (rows) =>
    base64(rows)
      .map((row) => `${JSON.stringify(row)}\n`)
      .join(""),
  csv: (rows) => stringify(base64(rows), { header: true }),
  tsv: (rows) => stringify(base64(rows), { header: true, delimiter: "\t" }),
  parquet: (rows) => {
    const toColumn = ([name, data]) => ({ name, data, type: name === "image" ? "BYTE_ARRAY" : "STRING" });
    return new Uint8Array(parquetWriteBuffer({ columnData: columns(rows).map(toColumn) }));
  },
  arrow: (rows) => {
    const types = Object.fromEntries(columns(rows).map(([name]) => [name, name === "image" ? binary() : utf8()]));
    return tableToIPC(tableFromArrays(Object.fromEntries(columns(rows)), { types }), { format: "stream" });
  },
};
