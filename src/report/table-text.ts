import { stringify } from "csv-stringify/sync";
import { AVERAGE, type Cell, type Row, type Table } from "../analysis/table.js";
import { type Finding, invalidates } from "../support/findings.js";
import { printable } from "../support/text.js";
import { percent, points } from "../support/units.js";

const PARTIAL_NOTE =
  "† Over the evaluated samples only: the run is not known to cover its whole benchmark, so it is not ranked beside " +
  "one that does.";
const INVALID = "invalid";
const TIED_COLUMN = "Tied with best";

const isPartial = (cell: Cell | null): boolean => cell !== null && !cell.official && !cell.invalid;
const isAccepted = ({ accepted }: Finding): boolean => accepted === true;

function codesIn(cells: readonly (Cell | null)[], holds: (one: Finding) => boolean): string {
  return [...new Set(cells.flatMap((cell) => cell?.findings.filter(holds).map(({ code }) => code) ?? []))].join(", ");
}

function tieLegend({ tie_method }: Table, mark: string): string[] {
  return tie_method ? [`${mark} Not shown to be worse than the highest Average, by ${tie_method}.`] : [];
}

/** A figure takes the marks of the cells that it is made of. */
function marked(share: number, cells: readonly (Cell | null)[]): string {
  return percent(share) + (cells.some(isPartial) ? " †" : "") + (codesIn(cells, isAccepted) ? " ‡" : "");
}

export function headings({ benchmarks, rows }: Table): string[] {
  const isOneRun = rows.every(({ step, training_run }) => step !== null && training_run === rows[0]?.training_run);
  return [isOneRun ? "Step" : "Model", ...benchmarks, AVERAGE];
}

/** A row's name and figures. `shown` sets one in a format, with the best figure of each column in bold. */
export function rowCells<T>(row: Row, shown: (text: string, isBest: boolean) => T): T[] {
  const { name, cells, average, best, tied_with_best } = row;
  const figure = (cell: Cell | null): string => (!cell ? "" : cell.invalid ? INVALID : marked(cell.accuracy, [cell]));
  return [
    shown(name, false),
    ...cells.map((cell) => shown(figure(cell), cell?.best ?? false)),
    shown(average === null ? "" : marked(average, cells) + (tied_with_best ? " ≈" : ""), best),
  ];
}

/** The legend explains the marks, and goes wherever they do. */
export function writeLegend(table: Table): string[] {
  const { rows, unranked } = table;
  const cells = rows.flatMap((row) => row.cells);
  const [invalid, accepted] = [codesIn(cells, invalidates), codesIn(cells, isAccepted)];
  return [
    ...tieLegend(table, "≈"),
    cells.some(isPartial) && PARTIAL_NOTE,
    accepted && `‡ Accepted in spite of a finding that would make the run invalid (${accepted}).`,
    invalid && `An ${INVALID} run has no figure, since a finding says that it would not be the model's (${invalid}).`,
    unranked && `Not ranked, since the runs did not have the same data: ${unranked.join(", ")}.`,
  ].filter((line): line is string => Boolean(line));
}

export function listNotes(table: Table): string[] {
  return [...writeLegend(table), ...(table.notes ?? [])];
}

/** The first row is the headings. There are no rows where no model is a published one. */
export function publishedRows({ benchmarks, rows }: Table): string[][] {
  const lines = rows.flatMap(({ name, cells }) =>
    cells.flatMap((cell, index) => {
      if (!cell?.published) return [];
      const { source, accuracy, difference } = cell.published;
      const own = marked(cell.accuracy, [cell]);
      return [[name, benchmarks[index] ?? "", own, percent(accuracy), points(difference), source]];
    }),
  );
  return lines.length > 0
    ? [["Model", "Benchmark", "This run", "Published", "Difference", "Published by"], ...lines]
    : [];
}

function asMarkdownText(text: string): string {
  return printable(
    text.replace(/[\\`*[\]<>|&~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&").replace(/\p{Cc}+/gu, " "),
  );
}

/** A note may begin with a row's name, which must not open a heading, a list or a block of code. */
function asMarkdownParagraph(text: string): string {
  return asMarkdownText(text)
    .trimStart()
    .replace(/^[#+-]|(?<=^\d+)[.)](?= )/, "\\$&");
}

function markdownTable([head = [], ...body]: string[][]): string {
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function tableMarkdown(table: Table): string {
  const body = table.rows.map((row) =>
    rowCells(row, (text, isBest) => (isBest ? `**${text}**` : asMarkdownText(text))),
  );
  const published = publishedRows(table).map((cells) => cells.map(asMarkdownText));
  const parts = [
    markdownTable([headings(table).map(asMarkdownText), ...body]),
    ...listNotes(table).map(asMarkdownParagraph),
  ];
  return [...parts, ...(published.length > 0 ? [markdownTable(published)] : [])].join("\n\n");
}

/** A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first. */
function asCsvText(text: string): string {
  return `${/^\s*[=+\-@]/.test(text) ? "'" : ""}${printable(text)}`;
}

export function tableCsv(table: Table): string {
  const figure = (share: number | null | undefined): string =>
    typeof share === "number" ? (share * 100).toFixed(2) : "";
  const hasAccepted = table.rows.some(({ cells }) => codesIn(cells, isAccepted));
  const body = table.rows.map(({ name, cells, average, best, tied_with_best }) => [
    asCsvText(name),
    ...cells.map((cell) => (cell?.invalid ? INVALID : figure(cell?.accuracy))),
    figure(average),
    ...[best, tied_with_best, cells.every((cell) => cell?.official)].map(String),
    ...(hasAccepted ? [asCsvText(codesIn(cells, isAccepted))] : []),
  ]);
  const head = [...headings(table), "Best", TIED_COLUMN, "Official", ...(hasAccepted ? ["Accepted"] : [])].map(
    asCsvText,
  );
  // Some spreadsheets split at semicolons.
  return stringify([head, ...body], { quoted_match: /;/, eof: false });
}

/** These go beside the CSV, which has no place for them. */
export function csvNotes(table: Table): string[] {
  return [...tieLegend(table, `${TIED_COLUMN}:`), ...(table.notes ?? [])];
}
