/** Two runs' verdicts on the same samples. The report's page runs this too, so it imports nothing of Node. */
import { findBounds, type Point } from "../geometry/shapes.js";
import { points } from "../support/units.js";
import { ALPHA, Estimate, type Interval, mcnemarP, type Term } from "./statistics.js";

export interface PairedVerdicts {
  /** The screenshot. */
  cluster: string;
  a: boolean;
  b: boolean;
}

export interface PairedCounts {
  both: number;
  neither: number;
  only_a: number;
  only_b: number;
  /** B's accuracy less A's, over the paired samples. */
  difference: number;
}

export interface PairedFigures extends PairedCounts {
  /** The difference's 95% interval is clustered by screenshot. It leaves out zero just when `p_value` is below 0.05. */
  interval: Interval;
  /** The test is two-sided, and clustered by screenshot. */
  p_value: number;
  /** It takes the samples as independent, so it decides nothing. */
  mcnemar_p: number;
  /** It is null where the difference could be noise, or where the runs are not comparable. */
  winner: "a" | "b" | null;
  /** Why no test can tell a winner, as in "A is invalid". */
  why_not_comparable: string | null;
}

/** What a run must have in common with another, beyond its questions, if one is to be called the better. */
export interface Footing {
  isInvalid: boolean;
  /** These are hashes, where the log has them. That of the images covers only those that were asked about. */
  annotations: string | null;
  images: string | null;
}

/** A sample's target, as one run has it. */
interface Judged {
  outline: Point[];
  /** The size is zero where another tool's file does not give it, and the target may then be in any unit. */
  size: readonly number[];
}

/** Targets are compared to a pixel and by their bounds, since some logs hold only the box around a polygon. */
export function targetsDiffer(a: Judged, b: Judged): boolean {
  if (!a.size[0] || !b.size[0]) return false;
  if (a.outline.length === 0 || b.outline.length === 0) return a.outline.length !== b.outline.length;
  const bounds = findBounds(a.outline);
  return findBounds(b.outline).some((edge, index) => Math.abs(edge - (bounds[index] as number)) > 1);
}

/** The runs were asked the same samples. A benchmark's other formats may store the same pixels in other bytes. */
export function imagesDiffer(a: Footing, b: Footing): boolean {
  return a.annotations === b.annotations && a.images !== null && b.images !== null && a.images !== b.images;
}

export function whyNotComparable(
  a: Footing,
  b: Footing,
  { hasOtherTargets, hasUnpaired }: Record<"hasOtherTargets" | "hasUnpaired", boolean>,
): string | null {
  if (a.isInvalid && b.isInvalid) return "A and B are invalid";
  if (a.isInvalid || b.isInvalid) return `${a.isInvalid ? "A" : "B"} is invalid`;
  if (hasOtherTargets) return "A and B were judged by different targets";
  return !hasUnpaired && imagesDiffer(a, b) ? "A and B saw different screenshots" : null;
}

export function pairedCounts(pairs: readonly PairedVerdicts[]): PairedCounts {
  const count = (a: boolean, b: boolean): number => pairs.filter((pair) => pair.a === a && pair.b === b).length;
  const [only_a, only_b] = [count(true, false), count(false, true)];
  return {
    both: count(true, true),
    neither: count(false, false),
    only_a,
    only_b,
    difference: (only_b - only_a) / pairs.length,
  };
}

/** B's over A. */
export function measureGain({ cluster, a, b }: PairedVerdicts): Term {
  return { cluster, value: Number(b) - Number(a) };
}

export function pairedFigures(pairs: readonly PairedVerdicts[], whyNot: string | null = null): PairedFigures {
  const counts = pairedCounts(pairs);
  const { interval, p } = new Estimate([{ terms: pairs.map(measureGain), total: pairs.length }], -1);
  return {
    ...counts,
    interval,
    p_value: p,
    mcnemar_p: mcnemarP(counts.only_a, counts.only_b),
    winner: whyNot !== null || p >= ALPHA ? null : counts.difference > 0 ? "b" : "a",
    why_not_comparable: whyNot,
  };
}

/** The text follows the difference. */
export function verdictText({ interval, p_value, winner, why_not_comparable }: PairedFigures): string {
  const test = `(95%: ${interval.map(points).join(" to ")}, p = ${p_value.toPrecision(3)})`;
  if (why_not_comparable) return `${test}, but ${why_not_comparable}, so there is no winner.`;
  return `${test}, so ${winner ? `${winner.toUpperCase()} is better` : "this could be noise"}.`;
}
