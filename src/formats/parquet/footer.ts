import { type ColumnMetaData, type FileMetaData, parquetMetadata } from "hyparquet";
import { withFile } from "../../support/disk/files.js";
import { sum } from "../../support/units.js";
import {
  dataView,
  FormatError,
  isCount,
  MOST_DECIMAL_DIGITS,
  readRange,
  throwAsDamage,
  verify,
} from "../byte-ranges.js";
import { listLeaves } from "./schema.js";
import { checkThrift } from "./thrift.js";

const MAGIC = "PAR1";
/** The footer's length and the magic follow it. */
const TAIL_BYTES = 8;

export function locateChunk(chunk: ColumnMetaData): { start: number; end: number } {
  const start = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
  return { start, end: start + Number(chunk.total_compressed_size) };
}

/** The footer states most things twice, so damage to one statement shows. */
function checkFooter({ schema, num_rows, row_groups }: FileMetaData, footerStart: number): void {
  const leaves = listLeaves(schema);
  for (const { name, repetition_type, converted_type, precision, scale = 0 } of schema.slice(1)) {
    const isDecimalSound = converted_type !== "DECIMAL" || isCount(precision, MOST_DECIMAL_DIGITS);
    verify(name !== undefined && repetition_type && isDecimalSound, "its schema is incomplete");
    verify(Math.abs(scale) <= MOST_DECIMAL_DIGITS);
  }
  const counts = row_groups.map((group) => Number(group.num_rows));
  verify(sum(counts) === Number(num_rows), "its row groups do not add up to its number of rows");
  for (const [index, { columns }] of row_groups.entries()) {
    const rows = counts[index];
    verify(isCount(rows) && columns.length === leaves.length && (rows === 0 || leaves.length > 0));
    for (const [column, { node, mostRepeated }] of leaves.entries()) {
      const { meta_data: chunk, file_path } = columns[column] ?? {};
      if (!chunk || file_path) throw new FormatError("a column of it is encrypted, or in another file");
      const { start, end } = locateChunk(chunk);
      const values = Number(chunk.num_values);
      verify(chunk.type === node.element.type && chunk.path_in_schema.join() === node.path.join());
      verify(mostRepeated > 0 ? values >= rows : values === rows, "a column has the wrong number of rows");
      verify(rows === 0 || (isCount(start, end) && end <= footerStart), "a column lies outside the file");
    }
  }
}

export function readFooter(path: string): Promise<FileMetaData> {
  return withFile(path, async (file) => {
    const { size } = await file.stat();
    const tail = await readRange(file, Math.max(0, size - TAIL_BYTES), size);
    if (Buffer.from(tail).toString("latin1", 4) !== MAGIC)
      throw new FormatError("it is cut off, or is not a parquet file. Download or save it again");
    const start = size - TAIL_BYTES - dataView(tail).getUint32(0, true);
    const bytes = await readRange(file, start, size);
    checkThrift(bytes);
    const footer = parquetMetadata(bytes, { geoparquet: false });
    checkFooter(footer, start);
    return footer;
  }).catch(throwAsDamage);
}
