import { join } from "node:path";
import sharp from "sharp";
import type { PageSample } from "./data.js";

/**
 * The EXIF orientation of the images that have one. Browsers turn such an image and cannot be told not to for
 * a local file, while the model saw it unturned. Screenshot tools write none into a PNG, so those are not opened.
 */
export async function orientationsOf(folder: string, samples: PageSample[]): Promise<Record<string, number>> {
  const found: [string, number][] = [];
  for (const image of new Set(samples.map(({ image }) => image).filter((name) => !/\.png$/i.test(name)))) {
    const header = await sharp(join(folder, image.replaceAll("\\", "/")))
      .metadata()
      .catch(() => undefined);
    if (header?.orientation && header.orientation > 1) found.push([image, header.orientation]);
  }
  return Object.fromEntries(found);
}
