/** Tells whether clicks know where their targets are, or only fall where targets tend to be. */
import { mean } from "d3-array";
import { findBounds, listCorners, type Prediction, type Size, type Target } from "../geometry/shapes.js";
import { judge } from "./verdict.js";

export interface Shot {
  image: string;
  size: Size;
  target: Target;
}

/** A model that knows nothing may pass this often, in any of the ways that were tried. */
const FALSE_ALARMS = 1e-3;
/** Each answer is tried on so many other samples' targets. */
const SHIFTS = 16;

/** `predict` places the answer `of` one sample `on` another's screenshot. It is the best of so many `tries`. */
export function isBeyondChance<One extends Shot>(
  all: readonly One[],
  predict: (of: One, on: One) => Prediction,
  tries: number,
): boolean {
  // Several instructions for one target are one piece of evidence.
  const present = all.filter(({ target }) => target.kind !== "refusal");
  const shots = [...new Map(present.map((shot) => [JSON.stringify([shot.image, shot.target]), shot])).values()];
  const count = shots.length;
  const rateAt = (shift: number): number =>
    mean(shots, (on, index) =>
      Number(judge(predict(shots[(index + shift) % count] as One, on), on.target).is_correct),
    ) ?? 0;
  const shifts = Array.from({ length: Math.min(SHIFTS, count - 1) }, (_, index) => index + 1);
  const byHabit = mean(shifts, (shift) => rateAt(Math.floor((shift * count) / (shifts.length + 1)))) ?? 0;
  const [rate, chance] = [rateAt(0), Math.max(byHabit, mean(shots, areaShare) ?? 1)];
  // Chernoff's bound on the binomial tail.
  const divergence = rate * Math.log(rate / chance) + (rate < 1 ? (1 - rate) * Math.log((1 - rate) / (1 - chance)) : 0);
  return rate > chance && count * divergence > Math.log(tries / FALSE_ALARMS);
}

function areaShare({ target, size }: Shot): number {
  const [left, top, right, bottom] = findBounds(listCorners(target));
  return Math.min(1, ((right - left + 1) * (bottom - top + 1)) / (size.width * size.height));
}
