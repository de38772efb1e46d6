/** Where a wrong answer lies: against its target, and against other models' answers. */
import { mean, min } from "d3-array";
import { contains, findBounds, listCorners, type Point, type Target } from "../../geometry/shapes.js";
import { type StoredSample, storedTarget } from "../../runs/stored-run.js";

/** This is a share of the screenshot's diagonal. ScreenSpot-Pro's median target measures that from corner to corner. */
export const AGREEMENT = 0.02;
/** This is a share of the target's shorter side. The middles of neighbours of its size lie further out. */
export const NEAR_OF_TARGET = 0.5;
/** This is a share of the screenshot's diagonal, since a large target's neighbours are seldom as large. */
export const NEAR_OF_SCREENSHOT = 0.01;

export const MISS_KINDS = ["near_miss", "wrong_element", "absent_target", "refused", "unreadable"] as const;
export type MissKind = (typeof MISS_KINDS)[number];

/** What all the answers to a sample have in common. */
export type Agreement =
  { on: "another_spot" | "beside_target"; spot: Point; spread: number } | { on: "refusal"; spot: null; spread: null };

const between = ([x, y]: Point, [otherX, otherY]: Point): number => Math.hypot(x - otherX, y - otherY);

function distanceToEdge(point: Point, from: Point, to: Point): number {
  const [x, y] = [to[0] - from[0], to[1] - from[1]];
  const along = ((point[0] - from[0]) * x + (point[1] - from[1]) * y) / (x * x + y * y || 1);
  const share = Math.min(1, Math.max(0, along));
  return between(point, [from[0] + share * x, from[1] + share * y]);
}

/** Gives the pixels to the target's outline, or null where the target is absent. */
export function distanceTo(target: Target, point: Point): number | null {
  if (contains(target, point)) return 0;
  const corners = listCorners(target);
  return min(corners, (corner, index) => distanceToEdge(point, corner, corners.at(index - 1) as Point)) ?? null;
}

/** The diagonal is zero where another tool's file gives no size. */
export function measureDiagonal({ original_resolution }: StoredSample): number {
  return Math.hypot(...original_resolution);
}

function isNear(sample: StoredSample, point: Point): boolean {
  const target = storedTarget(sample);
  const distance = distanceTo(target, point);
  if (distance === null) return false;
  const [left, top, right, bottom] = findBounds(listCorners(target));
  const shorterSide = Math.min(right - left, bottom - top);
  return distance < Math.min(NEAR_OF_TARGET * shorterSide, NEAR_OF_SCREENSHOT * measureDiagonal(sample) || Infinity);
}

/** The sample must have been judged wrong. */
export function classifyMiss(sample: StoredSample): MissKind {
  if (!sample.predicted_click) return sample.error_msg === null ? "refused" : "unreadable";
  if (sample.box_type === "refusal") return "absent_target";
  return isNear(sample, sample.predicted_click) ? "near_miss" : "wrong_element";
}

/** The answers are wrong ones to `sample`. One answer agrees with nothing. */
export function findAgreement(sample: StoredSample, answers: readonly StoredSample[]): Agreement | null {
  if (answers.length < 2) return null;
  if (answers.every((answer) => classifyMiss(answer) === "refused")) return { on: "refusal", spot: null, spread: null };
  const clicks = answers.map(({ predicted_click }) => predicted_click).filter((click) => click !== null);
  if (clicks.length < answers.length || measureDiagonal(sample) === 0) return null;
  const spread = Math.max(...clicks.map((click) => Math.max(...clicks.map((other) => between(click, other)))));
  const spot = [0, 1].map((axis) => mean(clicks, (click) => click[axis])) as Point;
  // Clicks that surround a small target point at it, not at another spot.
  if (spread > AGREEMENT * measureDiagonal(sample) || contains(storedTarget(sample), spot)) return null;
  return { on: isNear(sample, spot) ? "beside_target" : "another_spot", spot, spread };
}
