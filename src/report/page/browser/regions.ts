/** Which parts of a screenshot are shown. */
import { findBounds, type Point, type Region } from "../../../geometry/shapes.js";
import { type Answer, type Sample, unpackAnswers } from "./samples.js";

/** A magnified view's width over its height. Text runs across. */
const SHAPE = 3 / 2;
const LEAST_WIDTH = 240;
/** Around what must be seen, so that a ring is not cut. */
const ROOM = 1.4;
/** The target's view grows this much at most to take in a click. */
const MOST_GROWTH = 2;

export interface Crop {
  region: Region;
  /** The crop was made for these answers' clicks. The target's crop has none. */
  of: Answer[];
}

/** Without the screenshot's size, it gives an area that holds the target and the clicks. */
export function wholeRegion(sample: Sample): Region {
  const [width, height] = sample.size;
  if (width > 0) return { left: 0, top: 0, width, height };
  const clicks = unpackAnswers(sample).flatMap(({ click }) => (click ? [click] : []));
  const [, , right, bottom] = findBounds([[LEAST_WIDTH, LEAST_WIDTH / SHAPE], ...sample.outline, ...clicks]);
  return { left: 0, top: 0, width: 1.1 * right, height: 1.1 * bottom };
}

/** A click that is off the screen is drawn at the nearest edge. */
export function clampToScreenshot([x, y]: Point, { width, height }: Region): Point {
  return [Math.min(Math.max(0, x), width), Math.min(Math.max(0, y), height)];
}

/** It stays within the screenshot where it can, except for a margin in which a ring at the edge is whole. */
function around(points: readonly Point[], whole: Region): Region {
  const [left, top, right, bottom] = findBounds(points);
  const width = Math.max(Math.min(LEAST_WIDTH, whole.width / 3), ROOM * (right - left), ROOM * SHAPE * (bottom - top));
  const margin = width / 11;
  const start = (from: number, to: number, length: number, limit: number): number => {
    const centred = (from + to - length) / 2;
    const [least, most] = [Math.min(0, from - margin), Math.max(limit, to + margin) - length];
    return least > most ? centred : Math.min(Math.max(least, centred), most);
  };
  const height = width / SHAPE;
  return { left: start(left, right, width, whole.width), top: start(top, bottom, height, whole.height), width, height };
}

function shows({ left, top, width, height }: Region, [x, y]: Point): boolean {
  const margin = width / 12;
  return x >= left + margin && x <= left + width - margin && y >= top + margin && y <= top + height - margin;
}

/** The target with the clicks that are near it, and then each other click. */
export function chooseCrops(sample: Sample): Crop[] {
  const whole = wholeRegion(sample);
  const clicks = unpackAnswers(sample).flatMap((answer) =>
    answer.click ? [{ answer, point: clampToScreenshot(answer.click, whole) }] : [],
  );
  const crops: Crop[] = [];
  if (sample.outline.length > 0) {
    const widest = MOST_GROWTH * around(sample.outline, whole).width;
    const points = [...sample.outline];
    for (const { point } of clicks) if (around([...points, point], whole).width <= widest) points.push(point);
    crops.push({ region: around(points, whole), of: [] });
  }
  for (const { answer, point } of clicks) {
    const crop = crops.find(({ region }) => shows(region, point));
    if (!crop) crops.push({ region: around([point], whole), of: [answer] });
    else if (crop.of.length > 0) crop.of.push(answer);
  }
  return crops;
}
