/**
 * The inner modules of hyparquet, whose public readers hold a whole row group in memory. They may change in any
 * release, so its version is exact, and no other file imports them. They trust their input: check it first.
 */
export { alpDecode } from "hyparquet/src/alp.js";
export { assembleColumn } from "hyparquet/src/assemble.js";
export { parquetHeader } from "hyparquet/src/column.js";
export { convert, DEFAULT_PARSERS, parseFloat16 } from "hyparquet/src/convert.js";
export { deltaBinaryUnpack } from "hyparquet/src/delta.js";
export { byteStreamSplit } from "hyparquet/src/encoding.js";
export { readPlain } from "hyparquet/src/plain.js";
export { readVarInt } from "hyparquet/src/thrift.js";
export type { AsyncPages, DataReader, PageHeader } from "hyparquet/src/types.js";
