import { greatest, groups } from "d3-array";

/**
 * A replica whose attention makes a plan for each size asks for screenshots of the pixels that it had last, or of 0 at
 * first. Any other has no wish, and gets them in order.
 */
export type WantedPixels = number | undefined;

interface SizeGroup<Item> {
  index: number;
  pixels: number;
  items: Item[];
  taken: number;
  replicas: number;
}

/** Hands out screenshots so that each replica meets few sizes. */
export class SizeGroups<Item> {
  private open: SizeGroup<Item>[];

  constructor(items: readonly Item[], countPixels: (item: Item) => number) {
    this.open = groups(items, countPixels).map(([pixels, own], index) => ({
      index,
      pixels,
      items: own,
      taken: 0,
      replicas: 0,
    }));
  }

  /** `count` raises the number of those that have been taken of a group, by whichever node, and gives it. */
  async take(
    wanted: WantedPixels,
    count: (group: number, taken: number) => Promise<number> | number,
  ): Promise<Item | undefined> {
    for (let group = this.choose(wanted); group; group = this.choose(wanted)) {
      group.taken = await count(group.index, group.taken);
      if (group.taken >= group.items.length) this.open = this.open.filter((other) => other !== group);
      if (group.taken <= group.items.length) return group.items[group.taken - 1];
    }
    return undefined;
  }

  /** A replica whose size has run out joins the group that has the most work left for each of its replicas. */
  private choose(wanted: WantedPixels): SizeGroup<Item> | undefined {
    if (wanted === undefined) return this.open[0];
    const same = this.open.find(({ pixels }) => pixels === wanted);
    if (same) return same;
    // Attention makes the work grow faster than the pixels.
    const share = ({ items, taken, pixels, replicas }: SizeGroup<Item>): number =>
      ((items.length - taken) * pixels ** 1.5) / (replicas + 1);
    const next = greatest(this.open, share);
    if (next) next.replicas += 1;
    return next;
  }
}
