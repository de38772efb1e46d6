/** This is the recipe of Princeton-AI2-Lab/ZoomClick, with the settings of its published runs. */
import { wholePixel } from "../geometry/rounding.js";
import { joinSpans, type Point, type Region, type Size, type Span } from "../geometry/shapes.js";
import { isTooElongated } from "../grounding/image-size.js";
import type { Method, PassesSoFar, ReadPass } from "./method.js";

/** A quadrant's click takes the place of the screenshot's if it is nearer to it than this many pixels. */
const AGREEMENT = 50;
const LEAST_SIDE = 768;
const CROPS = 2;
const QUADRANTS: Point[] = [
  [0, 0],
  [1, 0],
  [0, 1],
  [1, 1],
];
const BEFORE_CROPS = 1 + QUADRANTS.length;

interface Click {
  point: Point;
  pass: ReadPass;
}

function splitIntoQuadrants(size: Size): Region[] {
  const span = (half: number, side: number): Span => {
    const start = Math.floor((half * side) / 2);
    return [start, Math.max(1, Math.floor(((half + 1) * side) / 2) - start)];
  };
  return QUADRANTS.map(([column, row]) => {
    return joinSpans(span(column, size.width), span(row, size.height));
  });
}

/** A quadrant counts as exactly half of each side, also of an odd one, and as its own centre if it gave no click. */
function quadrantClick(pass: ReadPass, index: number, size: Size): Click {
  const { crop, prediction } = pass;
  const [column, row] = QUADRANTS[index] as Point;
  const [across, down] =
    crop && prediction.kind === "click"
      ? [(prediction.point[0] - crop.left) / crop.width, (prediction.point[1] - crop.top) / crop.height]
      : [0.5, 0.5];
  return { pass, point: [((column + across) / 2) * size.width, ((row + down) / 2) * size.height] };
}

/** Returns the latest click, before it is rounded. Unset only until the quadrants have answered. */
function latestClick(size: Size, passes: PassesSoFar): Click | undefined {
  const takeClick = (pass: ReadPass): Click[] =>
    pass.prediction.kind === "click" ? [{ pass, point: pass.prediction.point }] : [];
  const onCrop = passes.slice(BEFORE_CROPS).flatMap(takeClick).at(-1);
  if (onCrop) return onCrop;
  const [whole] = takeClick(passes[0]);
  const quadrants = passes.slice(1, BEFORE_CROPS).map((pass, index) => quadrantClick(pass, index, size));
  if (!whole) return quadrants[0];
  const distance = ({ point }: Click): number => Math.hypot(point[0] - whole.point[0], point[1] - whole.point[1]);
  const [nearest] = quadrants.toSorted((a, b) => distance(a) - distance(b));
  return nearest && distance(nearest) < AGREEMENT ? nearest : whole;
}

/** Takes half of `view` around the click, cut at the view's edges, or nothing if it cannot be narrowed. */
function narrowed(view: Region, [x, y]: Point): Region | undefined {
  const wanted = (side: number): number => Math.min(side, Math.max(LEAST_SIDE, wholePixel(side / 2)));
  if (wanted(view.width) === view.width && wanted(view.height) === view.height) return undefined;
  const span = (click: number, origin: number, side: number): Span => {
    const start = wholePixel(wholePixel(click - origin) - wanted(side) / 2);
    return [origin + Math.max(0, start), Math.min(side, start + wanted(side)) - Math.max(0, start)];
  };
  const crop = joinSpans(span(x, view.left, view.width), span(y, view.top, view.height));
  // A click far off the view leaves a sliver that no model takes, or nothing.
  return crop.width > 0 && crop.height > 0 && !isTooElongated(crop) ? crop : undefined;
}

/** Asks on the screenshot and its quadrants, and then twice on a crop around the latest click. */
export const zoomClick: Method = {
  name: "zoomclick",
  title: "zoomclick",
  passNames: ["screenshot", ...QUADRANTS.map(() => "quadrants"), "crop 1", "crop 2"],
  roundsPasses: false,
  extremeSizes: splitIntoQuadrants,
  besideFirst: (size) => splitIntoQuadrants(size).map((crop) => ({ crop })),
  next(size, passes) {
    const crops = passes.slice(BEFORE_CROPS);
    const click = latestClick(size, passes);
    if (!click || crops.length === CROPS || crops.some(({ prediction }) => prediction.kind !== "click")) return [];
    const crop = narrowed(crops.at(-1)?.crop ?? { left: 0, top: 0, ...size }, click.point);
    return crop ? [{ crop }] : [];
  },
  decide(size, passes) {
    const click = latestClick(size, passes);
    if (!click) return { prediction: passes[0].prediction, pass: passes[0] };
    const within = (value: number, side: number): number => wholePixel(Math.max(0, Math.min(value, side)));
    const point: Point = [within(click.point[0], size.width), within(click.point[1], size.height)];
    return { prediction: { kind: "click", point }, pass: click.pass };
  },
};
