import type { Table } from "../analysis/table.js";
import { asLatexText, CHARACTER_DEFINITION, CHARACTER_MACRO } from "./latex.js";
import { headings, publishedRows, rowCells, writeLegend } from "./table-text.js";

/** Opens a group in which six columns fit a page. */
const NARROW = "\\medskip{\\footnotesize\\setlength{\\tabcolsep}{3pt}%";

function tabular(columns: string, [head = [], ...body]: string[][]): string {
  const row = (cells: string[]): string => `  ${cells.join(" & ")} \\\\`;
  const lines = ["  \\toprule", row(head), "  \\midrule", ...body.map(row), "  \\bottomrule"];
  return [`\\begin{tabular}{${columns}}`, ...lines, "\\end{tabular}"].join("\n");
}

/** It has no float or caption, which are the paper's own, and none of the runs' notes, which are for its author. */
export function tableLatex(table: Table): string {
  const head = headings(table).map(asLatexText);
  const body = table.rows.map((row) =>
    rowCells(row, (text, isBest) => (isBest ? `\\textbf{${asLatexText(text)}}` : asLatexText(text))),
  );
  const published = publishedRows(table).map((cells) =>
    cells.map((text, column) => asLatexText(column === 4 ? text.replace(/^-/, "−") : text)),
  );
  const text = [
    tabular("l".padEnd(head.length, "r"), [head, ...body]),
    ...writeLegend(table).map((note) => `\\smallskip{\\footnotesize ${asLatexText(note)}\\par}`),
    ...(published.length > 0 ? [`${NARROW}\n${tabular("llrrrp{9em}", published)}}`] : []),
  ].join("\n\n");
  const preface = ["% Needs \\usepackage{booktabs}", ...(hasCodePoints(text) ? [CHARACTER_DEFINITION] : [])];
  return [...preface, text].join("\n");
}

/** Tells whether some character is set as its number. */
export function hasCodePoints(latex: string): boolean {
  return latex.includes(`${CHARACTER_MACRO}{`);
}
