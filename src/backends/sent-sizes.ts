import { greatest, range } from "d3-array";
import type { Size } from "../geometry/shapes.js";
import { type Fit, fittedSize } from "../grounding/image-size.js";
import { LIMITS } from "../support/limits.js";
import type { BackendFactory } from "./backend.js";

export interface SizeRange {
  smallest: Size;
  largest: Size;
}

/** Planning resizes every screenshot, and the extreme crops of its method, so this has seen them before the run. */
export class SentSizes {
  private planned: SizeRange | undefined;

  constructor(private readonly fit: Fit) {}

  readonly resize: BackendFactory["resize"] = (size, name) => {
    const resized = fittedSize(size, this.fit, name);
    this.planned = widened(this.planned, resized);
    return resized;
  };

  /** A crop comes out larger than its screenshot only where that was shrunk, by another rounding. */
  readonly mostPixelsWithin = (size: Size): number => {
    const unshrunk = fittedSize(size, { ...this.fit, maxPixels: Infinity });
    return Math.min(countPixels(unshrunk), this.fit.maxPixels, LIMITS.imagePixels);
  };

  /** `mostPixels` allows for the crops and the rows that are not known yet. */
  extremes(mostPixels: number): SizeRange | undefined {
    const { planned, fit } = this;
    if (!planned || mostPixels <= countPixels(planned.largest)) return planned;
    const cells = Math.floor(mostPixels / fit.factor ** 2);
    const shapes = range(Math.ceil(Math.sqrt(cells) / 2), Math.sqrt(cells) + 1).map((rows) => ({
      width: Math.floor(cells / rows) * fit.factor,
      height: rows * fit.factor,
    }));
    return widened(planned, greatest(shapes, countPixels) as Size);
  }
}

function countPixels({ width, height }: Size): number {
  return width * height;
}

function widened(extremes: SizeRange | undefined, size: Size): SizeRange {
  const { smallest = size, largest = size } = extremes ?? {};
  return {
    smallest: countPixels(size) < countPixels(smallest) ? size : smallest,
    largest: countPixels(size) > countPixels(largest) ? size : largest,
  };
}
