import type { Size } from "../geometry/shapes.js";
import { GelatoError, optionError } from "../support/errors.js";

export interface Fit {
  /** Both sides become multiples of this: 32 for Qwen3-VL, 28 for Qwen2.5-VL. */
  factor: number;
  maxPixels: number;
}

const MOST_ELONGATED = 200;

export function leastPixels(factor: number): number {
  return 4 * factor * factor;
}

export function fitFor(factor: number, maxPixels: number): Fit {
  if (maxPixels >= leastPixels(factor)) return { factor, maxPixels };
  throw optionError(`--max-pixels must be ${leastPixels(factor)} or more for this model.`, "max-pixels");
}

/** The size at which the model sees the screenshot called `name`. */
export function fittedSize({ width, height }: Size, { factor, maxPixels }: Fit, name = "The image"): Size {
  const refusal = (fault: string): GelatoError =>
    new GelatoError("INVALID_IMAGE", `${name} is ${width}x${height}, ${fault}`);
  if (Math.max(width, height) / Math.min(width, height) > MOST_ELONGATED)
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
  if (pixels >= leastPixels(factor)) return rounded;
  const grow = Math.sqrt(leastPixels(factor) / (width * height));
  return inCells((side) => Math.ceil((side * grow) / factor));
}

/** As Python rounds. */
function roundHalfToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}
