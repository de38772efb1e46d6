import { roundHalfToEven } from "../geometry/rounding.js";
import type { Size } from "../geometry/shapes.js";
import { GelatoError, optionError } from "../support/errors.js";

export interface Fit {
  /** Both sides become multiples of this: 32 for Qwen3-VL, 28 for Qwen2.5-VL. */
  factor: number;
  maxPixels: number;
  /** The default is 4 × factor². */
  minPixels?: number;
}

const MOST_ELONGATED = 200;

export function leastPixels(factor: number): number {
  return 4 * factor * factor;
}

export function fitFor(factor: number, { maxPixels, minPixels }: Omit<Fit, "factor">): Fit {
  if (maxPixels < leastPixels(factor))
    throw optionError(`--max-pixels must be ${leastPixels(factor)} or more for this model.`, "max-pixels");
  if (minPixels !== undefined && minPixels > maxPixels) {
    const fault = `--min-pixels ${minPixels} is more than --max-pixels ${maxPixels}`;
    throw optionError(`${fault}. Lower the one or raise the other.`, "min-pixels", "max-pixels");
  }
  return { factor, maxPixels, minPixels };
}

/** No screenshot comes out larger. One that grows to the floor is rounded up, and may pass the budget. */
export function mostPixels({ factor, maxPixels, minPixels = 0 }: Fit): number {
  const short = Math.sqrt(minPixels / MOST_ELONGATED);
  return Math.max(maxPixels, Math.ceil((short + factor) * (short * MOST_ELONGATED + factor)));
}

/** No crop of a screenshot of this size comes out larger, though one may come out larger than the screenshot. */
export function mostPixelsWithin({ width, height }: Size, fit: Fit): number {
  const { factor, maxPixels, minPixels = leastPixels(factor) } = fit;
  return mostPixels({ factor, minPixels, maxPixels: Math.min(maxPixels, (width + factor) * (height + factor)) });
}

export function isTooElongated({ width, height }: Size): boolean {
  return Math.max(width, height) / Math.min(width, height) > MOST_ELONGATED;
}

export function fittedSize({ width, height }: Size, fit: Fit, name = "The image"): Size {
  const { factor, maxPixels, minPixels = leastPixels(factor) } = fit;
  const refusal = (fault: string): GelatoError =>
    new GelatoError("INVALID_IMAGE", `${name} is ${width}x${height}, ${fault}`);
  if (isTooElongated({ width, height }))
    throw refusal(`but one side may be at most ${MOST_ELONGATED} times the other. Crop it.`);
  const inCells = (cells: (side: number) => number): Size => ({
    width: cells(width) * factor,
    height: cells(height) * factor,
  });
  const rounded = inCells((side) => Math.max(1, roundHalfToEven(side / factor)));
  const pixels = rounded.width * rounded.height;
  if (pixels > maxPixels) {
    const shrink = Math.sqrt((width * height) / maxPixels);
    const shrunk = inCells((side) => Math.floor(side / shrink / factor));
    if (shrunk.width > 0 && shrunk.height > 0) return shrunk;
    throw refusal(`too thin to fit into ${maxPixels} pixels. Raise --max-pixels.`);
  }
  if (pixels >= minPixels) return rounded;
  const grow = Math.sqrt(minPixels / (width * height));
  return inCells((side) => Math.ceil((side * grow) / factor));
}
