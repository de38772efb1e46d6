import type { Point, Region, Size } from "../geometry/shapes.js";

export function cropSize({ width, height }: Size, share: number): Size {
  const part = (side: number): number => Math.max(1, Math.round(side * share));
  return { width: part(width), height: part(height) };
}

/** Centred on the click. At an edge it moves inwards rather than shrinking, so every crop has one size. */
export function cropAround([x, y]: Point, screen: Size, share: number): Region {
  const size = cropSize(screen, share);
  const start = (centre: number, side: keyof Size): number =>
    Math.max(0, Math.min(Math.round(centre - size[side] / 2), screen[side] - size[side]));
  return { left: start(x, "width"), top: start(y, "height"), ...size };
}

export function fromCrop([x, y]: Point, { left, top }: Region): Point {
  return [left + x, top + y];
}
