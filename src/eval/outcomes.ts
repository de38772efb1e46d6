import type { Screen, Task } from "../inputs/screens.js";
import type { Selection } from "../inputs/selection.js";
import type { JournalEntry } from "../runs/journal.js";
import type { Outcome } from "./results.js";

/** How each sample has ended. A result is final; a failure gives way to a result from another try. */
export class OutcomeTracker {
  /** For each benchmark, by id. */
  readonly outcomes: Map<string, Outcome>[];

  constructor(
    selections: readonly Selection[],
    earlier: readonly JournalEntry[],
    private readonly onOutcome: (benchmark: number, outcome: Outcome) => void,
  ) {
    this.outcomes = selections.map(() => new Map());
    for (const { benchmark, result } of earlier) this.outcomes[benchmark]?.set(result.id, { result });
  }

  record(benchmark: number, outcome: Outcome): void {
    const { id } = "result" in outcome ? outcome.result : outcome.failure;
    const known = this.outcomes[benchmark]?.get(id);
    if (known && ("result" in known || "failure" in outcome)) return;
    this.outcomes[benchmark]?.set(id, outcome);
    this.onOutcome(benchmark, outcome);
  }

  /** The screens, with only those of their tasks that have not ended. */
  remaining(screens: readonly Screen[]): Screen[] {
    const isOpen = ({ selection, sample }: Task): boolean => !this.outcomes[selection]?.has(sample.id);
    return screens
      .map((screen) => ({ ...screen, tasks: screen.tasks.filter(isOpen) }))
      .filter(({ tasks }) => tasks.length > 0);
  }
}
