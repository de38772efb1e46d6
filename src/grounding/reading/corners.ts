import { type Box, findBounds, type Point } from "../../geometry/shapes.js";
import { OUTLINE } from "./names.js";

/** A rough rectangle's diagonals may miss each other's middle by this share of its side. */
const SKEW = 0.1;

/** Bounds four points if their `name` or their places show them to be corners, and not four alternatives. */
export function boxOfCorners(points: readonly Readonly<Point>[], name: string): Box | undefined {
  if (points.length !== 4) return undefined;
  const [a, b, c, d] = points as [Point, Point, Point, Point];
  const box = findBounds([a, b, c, d]);
  const [width, height] = [box[2] - box[0], box[3] - box[1]];
  const areDiagonals = (p: Point, q: Point, r: Point, s: Point): boolean =>
    Math.abs(p[0] + q[0] - r[0] - s[0]) <= 2 * SKEW * width &&
    Math.abs(p[1] + q[1] - r[1] - s[1]) <= 2 * SKEW * height &&
    // This is twice their area. Points in a row have none.
    Math.abs((q[0] - p[0]) * (s[1] - r[1]) - (q[1] - p[1]) * (s[0] - r[0])) > (width * height) / 2;
  return OUTLINE.test(name) || areDiagonals(a, c, b, d) || areDiagonals(a, d, b, c) ? box : undefined;
}
