import type { Size } from "../geometry/shapes.js";
import { loadSharp } from "./decode.js";

/** Writes a stand-in screenshot: flat panels with lines of specks, which compresses about as a real one does. */
export async function writeSyntheticScreenshot(path: string, { width, height }: Size): Promise<void> {
  const pixels = Buffer.allocUnsafe(width * height * 3);
  let noise = 1;
  for (let y = 0, at = 0; y < height; y += 1) {
    for (let x = 0; x < width; x += 1) {
      const panel = Math.imul((x >> 8) + 31 * (y >> 7) + 1, 0x9e3779b1);
      const isText = y % 24 < 10 && x % 256 < (panel & 255);
      if (isText) noise = (Math.imul(noise, 1_664_525) + 1_013_904_223) | 0;
      const ink = isText ? (noise >>> 30) * 50 : 0;
      for (const shift of [8, 16, 24]) pixels[at++] = 192 + ((panel >>> shift) & 63) - ink;
    }
  }
  const sharp = await loadSharp();
  await sharp(pixels, { raw: { width, height, channels: 3 } })
    .png()
    .toFile(path);
}
