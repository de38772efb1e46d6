/** This is the recipe of vocaela/kv-ground. */
import type { Point, Size } from "../geometry/shapes.js";
import type { Method } from "./method.js";
import { clippedAround } from "./zoom.js";

const SHARE = 0.5;

const isOn = ({ width, height }: Size, [x, y]: Point): boolean => x >= 0 && x < width && y >= 0 && y < height;

/** Asks again on a window around the first click, enlarged to the screenshot's size. Only that answer counts. */
export const zoomIn: Method = {
  name: "zoom-in",
  title: "zoom-in",
  passNames: ["screenshot", "crop"],
  roundsPasses: true,
  extremeSizes: () => [],
  next(size, [{ prediction }, second]) {
    if (second) return [];
    if (prediction.kind !== "click" || !isOn(size, prediction.point)) return [{}]; // the whole screenshot again
    return [{ crop: clippedAround(prediction.point, size, SHARE), enlarged: size }];
  },
  decide: (_, [first, pass = first]) => ({ prediction: pass.prediction, pass }),
};
