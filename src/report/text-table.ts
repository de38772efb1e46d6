import stringWidth from "string-width";

/** The first column is aligned left, and the others right. */
export function textTable(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => stringWidth(row[column] ?? ""))));
  const pad = (cell: string, column: number): string => {
    const spaces = " ".repeat(Math.max(0, (widths[column] ?? 0) - stringWidth(cell)));
    return column === 0 ? cell + spaces : spaces + cell;
  };
  return rows.map((row) => row.map(pad).join("   ").trimEnd()).join("\n");
}
