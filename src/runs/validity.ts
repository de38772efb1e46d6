/** What a run's findings mean for its figures. */
import type { Tally } from "../scoring/breakdowns.js";
import { type Finding, finding, findingTitle, invalidates } from "../support/findings.js";
import type { Log } from "./log.js";

type Figures = Pick<Log, "correct" | "official" | "official_total" | "why_not_official" | "first_pass">;

/** A log from before findings has only the text of its notes. */
export function findingsOfLog(log: { findings?: Finding[]; metadata: { notes?: string[] } }): Finding[] {
  return log.findings ?? (log.metadata.notes ?? []).map((note) => finding("earlier-note", `${note}.`, ""));
}

export function isInvalid({ findings = [] }: { findings?: readonly Finding[] }): boolean {
  return findings.some(invalidates);
}

/** Gives a text such as "invalid: other-unit". */
export function whyInvalid(findings: readonly Finding[]): string {
  return `invalid: ${[...new Set(findings.filter(invalidates).map(({ code }) => code))].join(", ")}`;
}

/** The log with these findings in place of its own, and with an official figure only if they allow one. */
export function withFindings<Summary extends Figures & { metadata: object }>(
  log: Summary,
  findings: Finding[],
): Summary & { findings: Finding[] } {
  const total = log.official_total ?? log.official?.total;
  const isWithheld = isInvalid({ findings });
  const official = ({ correct }: Pick<Tally, "correct">): Log["official"] =>
    total === undefined || isWithheld ? null : { correct, total, accuracy: correct / total };
  const notes = findings.map((one) =>
    (one.severity === "note" ? `${one.message} ${one.remedy}`.trim() : findingTitle(one)).replace(/\.$/, ""),
  );
  return {
    ...log,
    official: official(log),
    ...(total !== undefined && { official_total: total, why_not_official: isWithheld ? whyInvalid(findings) : null }),
    ...(log.first_pass && { first_pass: { ...log.first_pass, official: official(log.first_pass) } }),
    findings,
    metadata: { ...log.metadata, notes: notes.length > 0 ? notes : undefined },
  };
}
