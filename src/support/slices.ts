/** A long list that passes between threads. As one message, it would hold up the event loop that receives it. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { deserialize, serialize } from "node:v8";

/** A few milliseconds of work. */
const SLICE_WEIGHT = 2048;

/** `_items` is never set. It carries the type. */
export type Slices<Item> = Uint8Array[] & { _items?: Item };

/** An item's weight is about the number of its objects. */
export function sliced<Item>(items: Iterable<Item>, weightOf: (item: Item) => number = () => 1): Slices<Item> {
  const slices: Uint8Array[] = [];
  const waiting: Item[] = [];
  let weight = 0;
  for (const item of items) {
    waiting.push(item);
    weight += weightOf(item);
    if (weight < SLICE_WEIGHT) continue;
    slices.push(serialize(waiting.splice(0)));
    weight = 0;
  }
  return [...slices, serialize(waiting)];
}

/** Hands over each item in order, with a turn of the event loop for each slice. */
export async function unslice<Item>(slices: Slices<Item>, take: (item: Item) => void): Promise<void> {
  for (const slice of slices) {
    await nextTurn();
    for (const item of deserialize(slice)) take(item);
  }
}
