/** The columns that every table of samples has. */

import type { Mapping } from "../../options/columns.js";
import { foldName } from "./cells.js";
import { IMAGE_FIELDS, INSTRUCTION_FIELDS, PROMPT_FIELDS, SHAREGPT_FIELDS } from "./fields.js";

/** The columns that may say what a row asks. */
export function askingColumns({ instruction }: Mapping): string[] {
  return instruction ? [instruction] : [...INSTRUCTION_FIELDS, ...PROMPT_FIELDS, ...SHAREGPT_FIELDS];
}

/** Whether `name` is one of `columns`, or holds the objects or JSON that the rest of a dotted one leads into. */
export function isAmong(name: string, columns: readonly string[]): boolean {
  const key = foldName(name);
  return columns.some((column) => key === foldName(column) || key === foldName(column.replace(/\..*/s, "")));
}

/** Whether a line with these cells is a table's header: it names the image's column and the instruction's. */
export function isHeader(cells: readonly string[], mapping: Mapping = {}): boolean {
  const images = mapping.image ? [mapping.image] : [...IMAGE_FIELDS, "images"];
  return [images, askingColumns(mapping)].every((columns) => cells.some((cell) => isAmong(cell, columns)));
}
