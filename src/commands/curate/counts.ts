/** Counts the rows of each decision, in all and by group. */
import { type Curation, type CurationCounts, isGap } from "../../analysis/curation.js";
import { naturalOrder } from "../../support/text.js";
import { sum } from "../../support/units.js";
import { KEPT, type Reasons } from "./row-decisions.js";

/** Grouping by an id must not take memory for each row. */
const MOST_GROUPS = 1000;

type Counts = Map<number, number>;

export class DecisionCounts {
  private readonly whole: Counts = new Map();
  private readonly columns = new Map<string, Map<string | null, Counts>>();

  constructor(private readonly reasons: Reasons) {}

  add(decision: number, groups: Readonly<Record<string, string>>): void {
    const count = (counts: Counts): Counts => counts.set(decision, (counts.get(decision) ?? 0) + 1);
    count(this.whole);
    for (const [column, value] of Object.entries(groups)) {
      const values = this.columns.get(column) ?? new Map<string | null, Counts>();
      const key = values.has(value) || values.size < MOST_GROUPS ? value : null;
      this.columns.set(column, values.set(key, count(values.get(key) ?? new Map())));
    }
  }

  get result(): CurationCounts & Pick<Curation, "groups"> {
    const groups = [...this.columns].map(([column, values]) => [
      column,
      [...values]
        .sort(([a], [b]) => (a === null || b === null ? Number(a === null) - Number(b === null) : naturalOrder(a, b)))
        .map(([value, counts]) => ({ value, ...this.summarize(counts) })),
    ]);
    return { ...this.summarize(this.whole), groups: Object.fromEntries(groups) };
  }

  /** A rule is listed even if it dropped nothing. */
  private summarize(counts: Counts): CurationCounts {
    const dropped = this.reasons.all.flatMap((drop, index) =>
      isGap(drop.reason) && !this.whole.has(index + 1) ? [] : { ...drop, rows: counts.get(index + 1) ?? 0 },
    );
    return { rows: sum([...counts.values()]), kept: counts.get(KEPT) ?? 0, dropped };
  }
}
