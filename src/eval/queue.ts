/** A run's queue is a series of rounds. Every node makes the same rounds from its own reading of the same files. */
import type { SelectedWindow, Selection } from "../datasets/select.js";
import { SizeGroups, type WantedPixels } from "../engine/size-groups.js";

/** The first round has every benchmark's first window, since they may share screenshots. Later ones have one window. */
export async function* listRounds<Window extends SelectedWindow>(
  selections: readonly Selection<Window>[],
): AsyncGenerator<{ benchmark: number; window: Window }[]> {
  yield selections.map(({ first }, benchmark) => ({ benchmark, window: first }));
  for (const [benchmark, selection] of selections.entries())
    for await (const window of selection.windows()) if (window !== selection.first) yield [{ benchmark, window }];
}

/** Gives the items of a round by its index. It reads one ahead, and lets go of those that are behind. */
export class Queue<Item> {
  private readonly read = new Map<number, Promise<readonly Item[] | undefined>>();
  private count = 0;

  constructor(private readonly source: AsyncGenerator<readonly Item[]>) {}

  /** The result is undefined after the last round, and empty once a later one has been asked for. */
  readonly at = (index: number): Promise<readonly Item[] | undefined> => {
    for (; this.count <= index + 1; this.count += 1) {
      const round = this.after(this.read.get(this.count - 1));
      round.catch(() => {}); // it reaches whoever asks for that round, or a later one
      this.read.set(this.count, round);
    }
    for (const earlier of this.read.keys()) if (earlier < index) this.read.delete(earlier);
    return this.read.get(index) ?? Promise.resolve([]);
  };

  /** It does not wait, since a program's rows may never come. */
  close(): void {
    this.source.return(undefined).catch(() => {});
  }

  private async after(before: Promise<unknown> | undefined): Promise<readonly Item[] | undefined> {
    await before;
    const { done, value } = await this.source.next();
    return done ? undefined : value;
  }
}

/** Counts one more as taken of a group of a round, by whichever node. This node has seen `taken` so far. */
export type Counter = (round: number, group: number, taken: number) => Promise<number> | number;

/** A run on one node counts for itself. */
export const countLocally: Counter = (_round, _group, taken) => taken + 1;

/** Takes one item after another, round by round. */
export function takeInTurn<Item>(
  roundAt: (index: number) => Promise<readonly Item[] | undefined>,
  countPixels: (item: Item) => number,
  count: Counter,
): (wanted: WantedPixels) => Promise<Item | undefined> {
  let index = 0;
  let sizes: SizeGroups<Item> | undefined;
  return async (wanted) => {
    for (; ; [index, sizes] = [index + 1, undefined]) {
      const items = await roundAt(index);
      if (!items) return undefined;
      sizes ??= new SizeGroups(items, countPixels);
      const item = await sizes.take(wanted, (group, taken) => count(index, group, taken));
      if (item) return item;
    }
  };
}
