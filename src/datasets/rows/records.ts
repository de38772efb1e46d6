/** A file's rows as named fields, and whether they have the columns that a sample needs. */
import type { Row, RowSource } from "../../formats/rows.js";
import { type Mapping, parseMapping } from "../../options/columns.js";
import { printable } from "../../support/text.js";
import { columnNames } from "./cells.js";
import { CHINESE_FIELDS, Fields, fieldsText, INSTRUCTION_FIELDS } from "./fields.js";
import type { Format } from "./formats.js";
import { groupCell } from "./groups.js";
import { expectTarget, type RowOptions, readLabels } from "./partial-samples.js";
import { NO_TARGET, readRawTarget } from "./raw-target.js";

/** A row that could not be read has a `fault`, and no fields. */
interface FileRecord {
  row: Fields;
  number: number;
  file: string;
  fault?: string;
}

/** One file's rows in a window. */
export interface Records extends Pick<RowSource, "path" | "columns"> {
  file: string;
  rows: FileRecord[];
}

/** So many rows are enough to tell what a file's columns hold. */
export const ROWS_FOR_COLUMNS = 100;

/** A row with nothing in it gives no record. */
export function toRecord({ number, value, fault: given }: Row, file: string, mapping: Mapping): FileRecord | undefined {
  const cells = value ?? {};
  const isObject = typeof cells === "object" && !Array.isArray(cells);
  const fault = given ?? (isObject ? undefined : "it must be an object with named fields");
  const row = new Fields(isObject ? cells : {}, mapping);
  return row.isEmpty && !fault ? undefined : { row, number, file, fault };
}

export function listFieldNames({ columns, rows }: Records): readonly string[] {
  return columns ?? [...new Set(rows.slice(0, ROWS_FOR_COLUMNS).flatMap(({ row }) => Object.keys(row.row)))];
}

/** A missing column is one fault, not one for each row. */
export function checkColumns(records: Records, isOneOfSeveral: boolean, format: Format, options: RowOptions): void {
  const { file } = records;
  const rows = records.rows.filter(({ fault }) => !fault);
  const need = (what: string, isIn: (row: Fields) => unknown, role?: keyof Mapping): void => {
    if (rows.length === 0 || rows.some(({ row }) => isIn(row))) return;
    const fault = `no row ${isOneOfSeveral ? `of ${file} ` : ""}has ${what}`;
    const remedy = role ? `Name its column with --field ${role}=COLUMN, or see` : "See";
    throw new Error(`${fault}. ${fieldsText(listNestedNames(records))}. ${remedy} docs/reference/datasets.md`);
  };
  const mapping = parseMapping(options);
  const given = (role: keyof Mapping): string | undefined => {
    const column = mapping[role];
    return column && `${role === "box" ? "a box" : `an ${role}`} in the "${printable(column)}" that --field names`;
  };
  const isFilled = (row: Fields, column = ""): boolean => (row.cell(column) ?? "") !== "";
  const { column: asked = mapping.instruction } = format.asking;

  need(given("image") ?? 'an "image_path" filled in', (row) => row.image().name ?? row.imageCount(), "image");
  const isAsking = (row: Fields): unknown => (asked ? isFilled(row, asked) : row.which(INSTRUCTION_FIELDS));
  need(given("instruction") ?? `${asked ? `"${asked}"` : 'an "instruction"'} filled in`, isAsking, "instruction");
  if (options.language === "cn" && !mapping.instruction)
    need('the "instruction_cn" or "instruction_zh" that --language cn takes', (row) => row.which(CHINESE_FIELDS));
  if (mapping.id) need(`${given("id")}`, (row) => isFilled(row, mapping.id), "id");
  const hasTarget = (row: Fields): boolean => readRawTarget(row, expectTarget(row, file, format)) !== NO_TARGET;
  if (rows.length > 1 || mapping.box) need(given("box") ?? 'a target, such as "bbox_xyxy"', hasTarget, "box");
}

/** One file of a benchmark may lack a column that the others have. */
export function checkGroups(files: readonly Records[], format: Format, { groupBy = [] }: RowOptions): void {
  const rows = files.flatMap((records) => records.rows).filter(({ fault }) => !fault);
  const isIn = (column: string): boolean =>
    rows.some(
      ({ row, file }) =>
        groupCell(row, column, readLabels(new Fields(row.row, {}, row.storedImage), file, format)) !== undefined,
    );
  const missing = rows.length > 0 ? groupBy.find((column) => !isIn(column)) : undefined;
  if (missing === undefined) return;
  const names = new Set(files.flatMap(listNestedNames));
  throw new Error(`no row has the "${printable(missing)}" that --group-by names. ${fieldsText(names)}`);
}

/** Lists the names as `--field` and `--group-by` take them. */
function listNestedNames(records: Records): string[] {
  const nested = new Set(records.rows.slice(0, ROWS_FOR_COLUMNS).flatMap(({ row }) => columnNames(row.row)));
  return listFieldNames(records)
    .flatMap((name) => {
      const inner = [...nested].filter((one) => one.startsWith(`${name}.`));
      return inner.length > 0 ? inner : name;
    })
    .filter((name, index, all) => all.indexOf(name) === index);
}
