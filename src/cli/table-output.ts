/** Prints a table, and writes the files of `--table` and `--plot`. */
import { extname, resolve } from "node:path";
import { buildSubmission } from "../analysis/leaderboard.js";
import type { Table } from "../analysis/table.js";
import { readResults } from "../commands/read-results.js";
import { CHARACTER_MACRO } from "../report/latex.js";
import { hasCodePoints, tableLatex } from "../report/table-latex.js";
import { csvNotes, tableCsv, tableMarkdown } from "../report/table-text.js";
import type { StoredRun } from "../runs/stored-run.js";
import { writeOutput } from "../support/disk/output.js";
import { optionError } from "../support/errors.js";
import { printable } from "../support/text.js";
import type { Call } from "./catalog.js";
import { checkOwnFile, type Inputs } from "./own-files.js";

type TableFlags = Call<"table">["own"] & { table?: string };
type Format = TableFlags["format"];

const FORMATS_BY_EXTENSION: Record<string, Format> = {
  ".md": "markdown",
  ".csv": "csv",
  ".json": "json",
  ".tex": "latex",
};

/** A submission to the leaderboard is JSON already. */
const asJson = (format: Format): Format => (format === "leaderboard" ? format : "json");
const chooseFormat = ({ json, format }: TableFlags): Format => (json ? asJson(format) : format);

export async function checkTableFiles(given: TableFlags & Inputs): Promise<void> {
  const { plot, table } = given;
  if (plot && table && resolve(plot) === resolve(table))
    throw optionError("--plot and --table name one file. Choose another path.", "plot", "table");
  if (plot) await checkOwnFile("plot", plot, given);
  if (table) await checkOwnFile("table", table, given);
}

/** Gives the runs of a table, which itself has no figures by application. */
type Runs = () => Promise<StoredRun[]> | StoredRun[];

/** Gives the table's text, and the notes that its format has no place for. */
async function render(format: Format, made: Table, runs: Runs): Promise<[text: string, ...notes: string[]]> {
  switch (format) {
    case "json":
      return [JSON.stringify(made, null, 2)];
    case "markdown":
      return [tableMarkdown(made)];
    case "csv":
      return [tableCsv(made), ...csvNotes(made)];
    case "latex": {
      const text = tableLatex(made);
      const note =
        "Characters that pdfLaTeX may lack are set as their numbers, such as [U+4E2D]. To set them with XeLaTeX or " +
        `LuaLaTeX and a font that has them, put this in the preamble: \\newcommand{${CHARACTER_MACRO}}[1]{\\symbol{"#1}}`;
      return [text, ...(made.notes ?? []), ...(hasCodePoints(text) ? [note] : [])];
    }
    case "leaderboard": {
      const reminder = "Before you submit this, check each entry's name, and fill in its link and description.";
      return [JSON.stringify(buildSubmission(await runs()), null, 4), ...(made.notes ?? []), reminder];
    }
  }
}

export async function writePlot(path: string | undefined, made: Table): Promise<void> {
  if (!path) return;
  const { tablePlot } = await import("../report/plots.js");
  const svg = await tablePlot(made);
  if (!/\.png$/i.test(path)) return writeOutput(path, svg);
  const { renderPng } = await import("../report/charts/png.js");
  await writeOutput(path, await renderPng(svg));
}

/** A table without rows is not written, since it would only wipe out that of an earlier sweep. */
export async function writeTable(flags: TableFlags, made: Table): Promise<void> {
  if (flags.table === undefined || made.rows.length === 0) return;
  const named = FORMATS_BY_EXTENSION[extname(flags.table).toLowerCase()];
  const format = named === "json" ? asJson(flags.format) : (named ?? chooseFormat(flags));
  const logs = made.rows.flatMap(({ cells }) => cells.flatMap((cell) => cell?.log ?? []));
  const [text] = await render(format, made, () => readResults(logs));
  await writeOutput(flags.table, `${text}\n`);
}

/** As JSON, it prints `whole`. */
export async function showTable(flags: TableFlags, made: Table, runs: Runs, whole: object = made): Promise<void> {
  const format = chooseFormat(flags);
  if (format === "json") console.log(JSON.stringify(whole, null, 2));
  else if (made.rows.length > 0) {
    const [text, ...notes] = await render(format, made, runs);
    console.log(text);
    for (const note of notes) console.error(printable(note));
  }
  await writePlot(flags.plot, made);
  if (flags.plot) console.error(`Plot: ${printable(flags.plot)}`);
}
