import { findBounds, listCorners, type Size, type Target } from "../geometry/shapes.js";
import { type ImageSource, openImage, unreadable } from "./decode.js";

/** Draws a PNG of the screenshot with the target outlined, and a ring around it so that a small one can be found. */
export async function drawTarget(image: ImageSource, { width, height }: Size, target: Target): Promise<Buffer> {
  const corners = listCorners(target);
  const [left, top, right, bottom] = findBounds(corners);
  const line = Math.max(2, width / 800);
  const radius = Math.hypot(right - left, bottom - top) / 2 + 12 * line;
  const shapes = `<polygon points="${corners.join(" ")}"/><circle cx="${(left + right) / 2}" cy="${(top + bottom) / 2}" r="${radius}"/>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" fill="none">
    <g stroke="#fff" stroke-width="${2 * line}">${shapes}</g><g stroke="#f0f" stroke-width="${line}">${shapes}</g></svg>`;
  try {
    return await (await openImage(image))
      .composite([{ input: Buffer.from(svg) }])
      .png()
      .toBuffer();
  } catch (error) {
    throw unreadable(image, error);
  }
}
