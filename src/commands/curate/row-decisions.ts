/** Holds what becomes of each row, in two bytes. */
import type { Drop, DropReason, Gap } from "../../analysis/curation.js";
import type { Sample } from "../../datasets/sample.js";
import type { RowSource } from "../../formats/rows.js";
import type { Part } from "../../formats/write/part.js";
import type { Rule } from "./rules.js";

/** A decision is this, or a place in the list of reasons, counted from one. Zero stands for no row. */
export const KEPT = 0xffff;

/** The reasons are in the order in which they hold. A row that any log did not answer comes under no rule. */
export class Reasons {
  readonly all: Omit<Drop, "rows">[];

  constructor(rules: readonly Rule[]) {
    const logs = [...new Set(rules.map(({ log }) => log))];
    this.all = [
      { reason: "unreadable", log: null },
      ...(["refusal", "failed", "not_asked", "bad_target"] as const).flatMap((reason) =>
        logs.map((log) => ({ reason, log })),
      ),
      ...rules.flatMap((rule) => [
        ...(rule.least > 0 ? [{ reason: nameReason(rule, "below"), log: rule.log }] : []),
        ...(Number.isFinite(rule.most) ? [{ reason: nameReason(rule, "above"), log: rule.log }] : []),
      ]),
    ];
  }

  decide(rule: Rule, hits: number | Gap): number {
    if (typeof hits === "number" && hits >= rule.least && hits <= rule.most) return KEPT;
    const given = typeof hits === "number" ? nameReason(rule, hits < rule.least ? "below" : "above") : hits;
    return 1 + this.all.findIndex(({ reason, log }) => reason === given && (log ?? rule.log) === rule.log);
  }
}

function nameReason({ flag }: Rule, side: "below" | "above"): DropReason {
  if (flag === "hits") return side === "below" ? "too_few_hits" : "too_many_hits";
  return side === "below" ? "missed" : "solved";
}

export class RowDecisions {
  private readonly byFile = new Map<string, Uint16Array>();

  /** Of a row's decisions, the one with the earliest reason holds. That one is returned. */
  record({ path, number }: NonNullable<Sample["row"]>, decision: number): number {
    let decisions = this.byFile.get(path) ?? new Uint16Array();
    if (number >= decisions.length) {
      const grown = new Uint16Array(2 * number + 1);
      grown.set(decisions);
      decisions = grown;
      this.byFile.set(path, decisions);
    }
    decisions[number] = Math.min(decisions[number] || KEPT, decision);
    return decisions[number];
  }

  /** A file with no row to keep has no part. */
  listParts(sources: readonly RowSource[]): Part[] {
    return sources.flatMap((source) => {
      const decisions = this.byFile.get(source.path) ?? new Uint16Array();
      const last = decisions.lastIndexOf(KEPT);
      return last < 0 ? [] : { source, isKept: (number) => decisions[number] === KEPT, last };
    });
  }
}
