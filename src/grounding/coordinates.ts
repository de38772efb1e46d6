/** The units in which models answer, and how each comes to a pixel of the screenshot. */
import type { Point, Size } from "../geometry/shapes.js";
import { optionError } from "../support/errors.js";

export const COORDINATES = ["thousandths", "resized", "original", "fraction", "percent"] as const;
export type Coordinates = (typeof COORDINATES)[number];

export const COORDINATE_NAMES: Record<Coordinates, string> = {
  thousandths: "0-1000",
  resized: "pixels of the resized image",
  original: "pixels of the file",
  fraction: "fractions of a side",
  percent: "percent of a side",
};

export interface CoordinateOptions {
  coordinates?: Coordinates;
  /** The Python script's way to say "resized". */
  pixelSpaceOutput?: boolean;
}

export function resolveCoordinates({ coordinates, pixelSpaceOutput }: CoordinateOptions): Coordinates {
  return coordinates ?? (pixelSpaceOutput ? "resized" : "thousandths");
}

export function checkCoordinates(options: CoordinateOptions): void {
  if (!options.pixelSpaceOutput || resolveCoordinates(options) === "resized") return;
  const fault = `--pixel-space-output means --coordinates resized, which contradicts --coordinates ${options.coordinates}`;
  throw optionError(`${fault}. Give one of them.`, "pixel-space-output", "coordinates");
}

/** A log's metadata has them in this form. */
export function recordedCoordinates(options: CoordinateOptions): {
  coordinates: Coordinates;
  pixel_space_output: boolean;
} {
  const coordinates = resolveCoordinates(options);
  return { coordinates, pixel_space_output: coordinates === "resized" };
}

/** No model means a fraction of its first pixel, or of its first thousandth. */
export function isFraction(point: Readonly<Point>): boolean {
  return point.every((value) => value >= 0 && value <= 1) && !point.every(Number.isInteger);
}

export function toPixels(point: Readonly<Point>, given: Coordinates, original: Size, resized: Size): Point {
  const unit = isFraction(point) && given !== "percent" ? "fraction" : given;
  const place = (value: number, side: keyof Size): number => {
    if (unit === "original") return value;
    if (unit === "fraction") return value * original[side];
    if (unit === "percent") return (value * original[side]) / 100;
    // The order of operations is the Python script's, so that clicks equal its to the last bit.
    const clamped = Math.min(Math.max(0, value), resized[side]);
    const thousandths = unit === "resized" ? (clamped / resized[side]) * 1000 : value;
    return (thousandths / 1000) * original[side];
  };
  return [place(point[0], "width"), place(point[1], "height")];
}
