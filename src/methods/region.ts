/** A rectangle of a screenshot can be asked about as if it were a screenshot of its own. */
import { z } from "zod";
import { joinSpans, type Region, type Size, type Span } from "../geometry/shapes.js";
import { GelatoError } from "../support/errors.js";
import type { Answerer } from "./passes.js";

/** It is in the screenshot's pixels, from the top left. A DOMRect is one, and so is Playwright's bounding box. */
export interface Rectangle extends Size {
  x: number;
  y: number;
}

const rectangle = z.object({ x: z.number(), y: z.number(), width: z.number(), height: z.number() });
/** A sum of fractions can miss a whole number by its last bits. */
const SLACK = 1e-6;

const refusal = ({ x, y, width, height }: Rectangle, fault: string): GelatoError =>
  new GelatoError("INVALID_OPTION", `The region of ${width}x${height} at (${x}, ${y}) ${fault}.`);

/** Returns a copy, since the caller may change its own. */
export function checkedRectangle(given: unknown): Rectangle {
  const { data } = rectangle.safeParse(given);
  if (!data) throw new GelatoError("INVALID_OPTION", "region must be { x, y, width, height }, each a finite number.");
  if (data.width <= 0 || data.height <= 0) throw refusal(data, "is empty. Give a width and a height above 0");
  if (data.width <= 1 && data.height <= 1) throw refusal(data, "is at most a pixel. Give pixels, not shares of a side");
  return data;
}

/** Returns the pixels of the image called `name` that the rectangle touches. */
export function regionIn(size: Size, given: Rectangle, name: string): Region {
  const span = (from: number, length: number, side: number): Span => {
    const start = Math.max(0, Math.floor(from + SLACK));
    return [start, Math.min(side, Math.ceil(from + length - SLACK)) - start];
  };
  const region = joinSpans(span(given.x, given.width, size.width), span(given.y, given.height, size.height));
  if (region.width > 0 && region.height > 0) return region;
  throw refusal(given, `has no pixel of ${name}, which is ${size.width}x${size.height}. Give it in those pixels`);
}

/** Wraps `backend` so that it sees only the `region` of each screenshot of this `size`. */
export function confinedTo(region: Region, size: Size, backend: Answerer): Answerer {
  // The whole stays uncropped, and so shares its work with the calls that have no region.
  if (region.width === size.width && region.height === size.height) return backend;
  return {
    drawsItself: backend.drawsItself,
    hold: (imageKey) => backend.hold(imageKey),
    answer({ crop, ...request }) {
      const inFile = crop ? { ...crop, left: region.left + crop.left, top: region.top + crop.top } : region;
      return backend.answer({ ...request, crop: inFile });
    },
  };
}
