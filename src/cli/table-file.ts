/** The file in which a sweep keeps its table. */
import { extname } from "node:path";
import { readResults } from "../commands/read-results.js";
import type { StoredRun } from "../runs/stored-run.js";
import type { Table } from "../runs/table.js";
import { optionError } from "../support/errors.js";
import { checkOutput, replaceOutput } from "../support/output.js";
import { lastOf } from "./flags.js";
import { type Format, formatOf, tableText } from "./table-output.js";

const FORMATS_BY_EXTENSION: Record<string, Format> = {
  ".md": "markdown",
  ".csv": "csv",
  ".json": "json",
  ".tex": "latex",
};

export async function checkTablePath(argv: Record<string, unknown>): Promise<void> {
  const path = lastOf(argv.table);
  if (path === "") throw optionError('--table must be a path, not "".', "table");
  if (path !== undefined) await checkOutput(path);
}

/** A table without rows would only wipe out that of an earlier sweep. */
export async function writeTable(argv: Record<string, unknown>, table: Table): Promise<void> {
  const path = lastOf(argv.table);
  if (path === undefined || table.rows.length === 0) return;
  const [named, printed] = [FORMATS_BY_EXTENSION[extname(path).toLowerCase()], formatOf(argv)];
  const format = named === "json" && printed === "leaderboard" ? printed : (named ?? printed);
  const logs = table.rows.flatMap(({ cells }) => cells.flatMap((cell) => cell?.log ?? []));
  const runs = (): Promise<StoredRun[]> => readResults(logs);
  await replaceOutput(path, `${await tableText(format, table, runs)}\n`);
}
