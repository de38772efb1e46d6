import { rowsOfColumns } from "../../formats/json.js";
import { numberRows, type Row } from "../../formats/rows.js";
import type { Mapping } from "../../options/columns.js";
import { isRecord } from "./cells.js";
import { holdsMessages } from "./chats.js";
import { askingColumns, isAmong } from "./columns.js";
import { Fields } from "./fields.js";

/** Finds the rows in a JSON object: the one list that it wraps, its columns, its values by id, or itself. */
export function findDocumentRows(whole: unknown, mapping: Mapping): Row[] {
  if (Array.isArray(whole)) return numberRows(whole);
  if (!isRecord(whole)) throw new Error("it must hold a list with one object per sample");
  if ("sample_results" in whole) throw new Error("it is a log. To judge it again, use: gelato-eval score");
  const values = Object.values(whole);
  if (values.some(holdsMessages)) return numberRows([whole]);
  const [list, ...others] = values.filter(Array.isArray).filter(([first]) => isRecord(first));
  if (list && others.length === 0) return numberRows(list);
  const entries = Object.entries(whole).filter(
    (entry): entry is [string, object] => typeof entry[1] === "object" && entry[1] !== null,
  );
  if (entries.length < values.length) return numberRows([whole]);
  const instructions = entries.find(([name]) => isAmong(name, askingColumns(mapping)))?.[1];
  if (instructions) return rowsOfColumns(entries, instructions);
  return numberRows(entries.map(([id, row]) => (new Fields(row).has("id") ? row : { ...row, id })));
}
