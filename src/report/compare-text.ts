import type { Comparison } from "../analysis/compare.js";
import { verdictText } from "../scoring/paired.js";
import { printable } from "../support/text.js";
import { points, tallyText } from "../support/units.js";
import { textTable } from "./text-table.js";

const MOST_GROUPS = 8;
const LONGEST_VALUE = 100;

function valueText(value: unknown): string {
  const text = value === null ? "not set" : typeof value === "string" ? value : JSON.stringify(value);
  return printable(text.length > LONGEST_VALUE ? `…${text.slice(-LONGEST_VALUE)}` : text);
}

export function compareText(comparison: Comparison): string {
  const { both, neither, only_a, only_b, paired, unpaired, invalid, groups, settings } = comparison;
  const leftOut = unpaired.a + unpaired.b > 0 ? ` (${unpaired.a} of A and ${unpaired.b} of B have no partner)` : "";
  const side = (name: "a" | "b", only: number): string => {
    const figure = invalid[name] ? "invalid" : tallyText({ correct: both + only, total: paired });
    return `${name.toUpperCase()}: ${figure}  ${printable(comparison[name])}`;
  };
  const moved = groups
    .slice(0, MOST_GROUPS)
    .map((row) => [printable(row.group), points(row.difference), String(row.only_a), String(row.only_b)]);
  return [
    [
      `${printable(comparison.benchmark)}, ${paired} paired samples${leftOut}`,
      side("a", only_a),
      side("b", only_b),
    ].join("\n"),
    textTable([
      ["Right in", "both", "neither", "only A", "only B"],
      ["", ...[both, neither, only_a, only_b].map(String)],
    ]),
    invalid.a || invalid.b
      ? `${comparison.why_not_comparable}, so there is no winner.`
      : `B - A: ${points(comparison.difference)} points ${verdictText(comparison)}\n` +
        `These are clustered by screenshot. With the samples taken as independent, McNemar's exact p = ${comparison.mcnemar_p.toPrecision(3)}`,
    moved.length > 0 && textTable([["Moved most", "B - A", "only A", "only B"], ...moved]),
    settings.length > 0
      ? [
          "Settings that differ",
          ...settings.map(
            ({ setting, a, b }) => `  ${printable(setting)}\n    A: ${valueText(a)}\n    B: ${valueText(b)}`,
          ),
        ].join("\n")
      : "No setting differs.",
    comparison.notes?.map(printable).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}
