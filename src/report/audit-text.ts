import type { Audit, AuditedRun, BenchmarkAudit, SharedMiss } from "../analysis/audit/audit.js";
import { type Agreement, MISS_KINDS, type MissKind } from "../analysis/audit/misses.js";
import { findBounds, type Target } from "../geometry/shapes.js";
import { printable } from "../support/text.js";
import { counted } from "../support/units.js";
import { textTable } from "./text-table.js";

const COLUMNS: Record<MissKind, string> = {
  near_miss: "Near miss",
  wrong_element: "Wrong element",
  absent_target: "Absent target",
  refused: "Refused",
  unreadable: "Unreadable",
};

const AGREEMENTS: Record<Agreement["on"], string> = {
  another_spot: "agree on another spot",
  beside_target: "agree on a spot just outside the target",
  refusal: "agree that the target is absent",
};

const pixels = (values: readonly number[]): string => values.map(Math.round).join(", ");

function targetText(target: Target): string {
  if (target.kind === "refusal") return "absent";
  return target.kind === "box" ? `[${pixels(target.box)}]` : `a polygon within [${pixels(findBounds(target.corners))}]`;
}

function missesTable(runs: readonly AuditedRun[]): string {
  const isUsual = (kind: MissKind): boolean => kind === "near_miss" || kind === "wrong_element";
  const kinds = MISS_KINDS.filter((kind) => isUsual(kind) || runs.some(({ counts }) => counts[kind] > 0));
  return textTable([
    ["Run", "Samples", "Missed", ...kinds.map((kind) => COLUMNS[kind])],
    ...runs.map(({ name, samples, misses, counts }) => [
      printable(name),
      ...[samples, misses.length, ...kinds.map((kind) => counts[kind])].map(String),
    ]),
  ]);
}

function missText({ id, image, instruction, target, agreement }: SharedMiss): string {
  const question = `  ${[...(id === null ? [] : [id]), image, `"${instruction}"`].map(printable).join("  ")}`;
  if (!agreement) return question;
  const clicks =
    agreement.spot && `, spot (${pixels(agreement.spot)}), clicks up to ${Math.ceil(agreement.spread)} px apart`;
  return `${question}\n      target ${targetText(target)}${clicks ?? ""}`;
}

function section(title: string, misses: readonly SharedMiss[]): string[] {
  return misses.length > 0 ? [[`${title} (${misses.length})`, ...misses.map(missText)].join("\n")] : [];
}

function benchmarkText({ benchmark, runs, witnesses, shared, missed_by_all, notes }: BenchmarkAudit): string {
  const likely = missed_by_all.filter(({ likely_label_error }) => likely_label_error).length;
  const who = witnesses.length > 1 ? "Likely label errors: the models" : "The runs";
  const agreeing = Object.entries(AGREEMENTS).flatMap(([on, words]) =>
    section(
      `${who} ${words}`,
      missed_by_all.filter(({ agreement }) => agreement?.on === on),
    ),
  );
  const others = missed_by_all.filter(({ agreement }) => !agreement);
  return [
    `${printable(benchmark)}: ${counted(runs.length, "run")} of ${counted(witnesses.length, "model")}\n` +
      `Missed by all: ${missed_by_all.length} of ${counted(shared, "sample")}` +
      (witnesses.length > 1 ? `. Likely label errors: ${likely}` : ""),
    ...(notes.length > 0 ? [notes.map(printable).join("\n")] : []),
    ...(runs.length > 0 ? [missesTable(runs)] : []),
    ...agreeing,
    ...section(runs.length > 1 ? "Missed by all, without agreement" : "Missed", others),
  ].join("\n\n");
}

export function auditText({ benchmarks }: Audit): string {
  return benchmarks.map(benchmarkText).join("\n\n\n");
}
