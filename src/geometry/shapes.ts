export interface Size {
  width: number;
  height: number;
}

/** A part of an image, in whole pixels. */
export interface Region extends Size {
  left: number;
  top: number;
}

export type Span = [start: number, length: number];

export function joinSpans([left, width]: Span, [top, height]: Span): Region {
  return { left, top, width, height };
}

export type Point = [x: number, y: number];
export type Box = [left: number, top: number, right: number, bottom: number];

/** A target is in the screenshot's own pixels. That of a refusal is absent from the screenshot. */
export type Target = { kind: "box"; box: Box } | { kind: "polygon"; corners: Point[] } | { kind: "refusal" };

/** A prediction is in the screenshot's own pixels. */
export type Prediction = { kind: "click"; point: Point } | { kind: "refusal" } | { kind: "unreadable" };

/** Makes points of x, y, x, y. */
export function pairUp(flat: readonly number[]): Point[] {
  return flat.flatMap((x, index): Point[] => (index % 2 ? [] : [[x, flat[index + 1] as number]]));
}

/** Returns the corners of a box or polygon, in turn. None where the target is absent. */
export function listCorners(target: Target): Point[] {
  if (target.kind !== "box") return target.kind === "polygon" ? target.corners : [];
  const [left, top, right, bottom] = target.box;
  return pairUp([left, top, right, top, right, bottom, left, bottom]);
}

export function findBounds(corners: readonly Point[]): Box {
  const [xs, ys] = [corners.map(([x]) => x), corners.map(([, y]) => y)];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** Such a box holds no point. */
export function isInverted([left, top, right, bottom]: Box): boolean {
  return right < left || bottom < top;
}

export function contains(target: Target, [x, y]: Point): boolean {
  if (target.kind === "refusal") return false;
  if (target.kind === "polygon") return crossesOddly(target.corners, x, y);
  const [left, top, right, bottom] = target.box;
  return left <= x && x <= right && top <= y && y <= bottom;
}

/** Casts a ray towards the right, by the even-odd rule. */
function crossesOddly(corners: readonly Point[], x: number, y: number): boolean {
  const crossed = corners.filter(([fromX, fromY], index) => {
    const [toX, toY] = corners.at(index - 1) as Point;
    return fromY > y !== toY > y && x < ((toX - fromX) * (y - fromY)) / (toY - fromY) + fromX;
  });
  return crossed.length % 2 === 1;
}

export function toSize([width, height]: readonly [number, number]): Size {
  return { width, height };
}

export function liesOutside([left, top, right, bottom]: Box, { width, height }: Size): boolean {
  return left > width || top > height || right < 0 || bottom < 0;
}

export function isUnderAPixel(box: Box): boolean {
  return !isInverted(box) && box[2] - box[0] < 1 && box[3] - box[1] < 1;
}
