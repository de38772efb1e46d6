import { stringify } from "csv-stringify/sync";
import type { Cell, Row, Table } from "../runs/table.js";
import { printable } from "../support/text.js";
import { percent, points } from "../support/units.js";

const TIED_NOTE = "≈ Not significantly worse than the best row (paired, 95%, clustered by screenshot).";
const PARTIAL_NOTE = "† Over the evaluated samples only: the run is not known to cover its whole benchmark.";

export function headings({ benchmarks, rows }: Table): string[] {
  const isOneRun = rows.every(({ step, training_run }) => step !== null && training_run === rows[0]?.training_run);
  return [isOneRun ? "Step" : "Model", ...benchmarks, "Average"];
}

export function figuresOf({ cells, average, tied_with_best }: Row): string[] {
  const figure = (cell: Cell | null): string => (cell ? `${percent(cell.accuracy)}${cell.official ? "" : " †"}` : "");
  return [
    ...cells.map(figure),
    average === null
      ? ""
      : `${percent(average)}${cells.every((cell) => cell?.official) ? "" : " †"}${tied_with_best ? " ≈" : ""}`,
  ];
}

export function notesOf({ rows, notes = [] }: Table): string[] {
  const isPartial = rows.some(({ cells }) => cells.some((cell) => cell && !cell.official));
  return [
    ...(rows.some((row) => row.tied_with_best) ? [TIED_NOTE] : []),
    ...(isPartial ? [PARTIAL_NOTE] : []),
    ...notes,
  ];
}

/** With its headings, or empty where no model is a published one. */
export function publishedRows({ benchmarks, rows }: Table): string[][] {
  const lines = rows.flatMap(({ name, cells }) =>
    cells.flatMap((cell, index) => {
      if (!cell?.published) return [];
      const { source, accuracy, difference } = cell.published;
      return [[name, benchmarks[index] ?? "", percent(cell.accuracy), percent(accuracy), points(difference), source]];
    }),
  );
  return lines.length > 0
    ? [["Model", "Benchmark", "This run", "Published", "Difference", "Published by"], ...lines]
    : [];
}

function asMarkdownText(text: string): string {
  return text.replace(/[\\`*[\]<>|&~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&").replace(/\p{Cc}+/gu, " ");
}

function markdownTable([head = [], ...body]: string[][]): string {
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function tableMarkdown(table: Table): string {
  const body = table.rows.map((row) =>
    [asMarkdownText(row.name), ...figuresOf(row)].map((text) => (row.best ? `**${text}**` : text)),
  );
  const published = publishedRows(table).map((cells) => cells.map(asMarkdownText));
  const parts = [markdownTable([headings(table).map(asMarkdownText), ...body]), ...notesOf(table).map(asMarkdownText)];
  return [...parts, ...(published.length > 0 ? [markdownTable(published)] : [])].join("\n\n");
}

/** A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first. */
function asCsvText(text: string): string {
  return `${/^\s*[=+\-@]/.test(text) ? "'" : ""}${printable(text)}`;
}

export function tableCsv(table: Table): string {
  const figure = (share: number | null | undefined): string =>
    typeof share === "number" ? (share * 100).toFixed(2) : "";
  const body = table.rows.map(({ name, cells, average, best, tied_with_best }) => [
    asCsvText(name),
    ...cells.map((cell) => figure(cell?.accuracy)),
    figure(average),
    ...[best, tied_with_best, cells.every((cell) => cell?.official)].map(String),
  ]);
  const head = [...headings(table), "Best", "Tied with best", "Official"].map(asCsvText);
  // Some spreadsheets split at semicolons.
  return stringify([head, ...body], { quoted_match: /;/, eof: false });
}
