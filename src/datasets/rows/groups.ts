/** A row's values in the columns of `--group-by`. */
import type { Labels } from "../../scoring/labels.js";
import { type Fields, foldName } from "./fields.js";

export const NO_VALUE = "(empty)";

/** Finds what `--filter` would: a column, one under `metadata`, or a label that the benchmark gives. */
export function groupCell(row: Fields, column: string, labels: Partial<Labels>): unknown {
  const cell = row.cell(column);
  if (cell !== undefined) return cell;
  const inMetadata = row.cell(`metadata.${column}`);
  if (inMetadata !== undefined) return inMetadata;
  const key = foldName(column);
  return Object.entries(labels).find(([name, value]) => foldName(name) === key && value !== "unknown")?.[1];
}

/** A list is one value, so that the groups add up to the whole. */
export function groupText(cell: unknown): string {
  if (cell === null || cell === undefined || Number.isNaN(cell)) return NO_VALUE;
  if (Array.isArray(cell)) return cell.map(groupText).join(", ") || NO_VALUE;
  if (ArrayBuffer.isView(cell)) return "(bytes)";
  if (cell instanceof Date) return cell.toJSON() ?? NO_VALUE;
  if (typeof cell !== "object") return String(cell).trim() || NO_VALUE;
  return groupText(Object.entries(cell).map(([name, inner]) => `${name}: ${groupText(inner)}`));
}

export function readGroups(row: Fields, columns: readonly string[], labels: Labels): Record<string, string> {
  return Object.fromEntries(columns.map((column) => [column, groupText(groupCell(row, column, labels))]));
}
