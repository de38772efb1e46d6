import { roundHalfToEven } from "../geometry/rounding.js";
import { joinSpans, type Point, type Region, type Size, type Span } from "../geometry/shapes.js";
import type { Method } from "./method.js";

export const ZOOM_EDGES = ["shift", "clip"] as const;

export interface Zoom {
  /** A crop has this share of each side, and every further step this share of the last. */
  share: number;
  edge: (typeof ZOOM_EDGES)[number];
  enlarge: boolean;
  steps: number;
}

/** The crop is centred on the click. At an edge it moves inwards, so every crop has one size. */
export function cropAround([x, y]: Point, size: Size, share: number): Region {
  const span = (centre: number, side: number): Span => {
    const length = Math.max(1, Math.round(side * share));
    return [Math.max(0, Math.min(Math.round(centre - length / 2), side - length)), length];
  };
  return joinSpans(span(x, size.width), span(y, size.height));
}

/** KV-Ground's window reaches equally far from a whole pixel, and loses what lies beyond an edge. */
export function clippedAround([x, y]: Point, size: Size, share: number): Region {
  const span = (click: number, side: number): Span => {
    const centre = Math.max(0, Math.min(roundHalfToEven(click), side));
    const reach = Math.floor(Math.floor(side * share) / 2);
    const start = Math.max(0, Math.min(centre - reach, side - 1));
    return [start, Math.max(1, Math.min(side, centre + reach) - start)];
  };
  return joinSpans(span(x, size.width), span(y, size.height));
}

/** Asks again on a crop around the latest click. Where a crop gives no click, the one before stands. */
export function zoom({ share, edge, enlarge, steps }: Zoom): Method {
  const around = edge === "clip" ? clippedAround : cropAround;
  const counts = Array.from({ length: steps }, (_, index) => index + 1);
  const traits = [edge === "clip" && "clipped", enlarge && "enlarged", steps > 1 && `${steps} steps`];
  return {
    name: "zoom",
    title: [`zoom ${share}`, ...traits].filter(Boolean).join(", "),
    passNames: ["screenshot", ...counts.map((step) => (steps > 1 ? `crop ${step}` : "crop"))],
    extremeSizes(size) {
      const onEdges: Point[] = [
        [0, size.height / 2],
        [size.width / 2, 0],
      ];
      return enlarge ? [] : counts.flatMap((step) => onEdges.map((click) => around(click, size, share ** step)));
    },
    next(size, passes) {
      const latest = passes.at(-1)?.prediction;
      if (passes.length > steps || latest?.kind !== "click") return [];
      return [{ crop: around(latest.point, size, share ** passes.length), ...(enlarge && { enlarged: size }) }];
    },
    decide(_, passes) {
      const end = passes.findIndex(({ prediction }) => prediction.kind !== "click");
      const pass = passes.slice(0, end < 0 ? undefined : end).at(-1) ?? passes[0];
      return { prediction: pass.prediction, pass };
    },
  };
}
