/** Whether annotations take the images folder that is paired with them, or the last that was given. */
import { existsSync } from "node:fs";
import { measureImages } from "../images/decode.js";
import { printable } from "../support/text.js";
import { counted } from "../support/units.js";
import type { Notify } from "../support/watcher.js";
import { ImageFinder, type WantedImage } from "./image-files.js";

/** Real benchmarks misstate a few sizes. */
const MOST_MISSTATED = 0.1;

/** How many of the images are in a folder as annotated, are there in another size, and are not there. */
interface Fit {
  sound: number;
  otherSize: number;
  missing: number;
}

async function fitOf(folder: string, images: readonly WantedImage[]): Promise<Fit> {
  const finder = new ImageFinder(folder);
  const present = images
    .map(({ imagePath, statedSize }) => ({ path: finder.find(imagePath) ?? "", statedSize }))
    .filter(({ path }) => existsSync(path));
  const sizes = await measureImages(present.flatMap(({ path, statedSize }) => (statedSize ? path : [])));
  // A damaged file says nothing about the folder, and is reported later.
  const otherSize = present.filter(({ path, statedSize: stated }) => {
    const size = sizes.get(path);
    return stated && size && "width" in size && (size.width !== stated.width || size.height !== stated.height);
  }).length;
  return { sound: present.length - otherSize, otherSize, missing: images.length - present.length };
}

function winsOver(last: Fit, own: Fit): boolean {
  const hasTheSizes = last.otherSize <= MOST_MISSTATED * (last.sound + last.otherSize);
  // A part of the images is enough for a run with --max-samples.
  return last.sound > own.sound && hasTheSizes && (last.missing === 0 || own.sound + own.otherSize === 0);
}

/** A repeated `--images-dir` once meant the last, and such commands must still find their images. */
export async function pairedOrLast(
  annotations: string,
  wanted: readonly WantedImage[],
  { own, last }: { own: string; last: string },
  notify: Notify,
): Promise<string> {
  const images = [...new Map(wanted.map((image) => [image.imagePath, image])).values()];
  const fit = await fitOf(own, images);
  if (fit.sound === images.length || !winsOver(await fitOf(last, images), fit)) return own;
  const faults = [
    fit.missing > 0 && `lacks ${fit.missing}`,
    fit.otherSize > 0 && `has ${fit.otherSize} in another size than is annotated`,
  ].filter(Boolean);
  notify(
    printable(
      `Warning: ${annotations} is paired with --images-dir ${own}, which of its ${counted(images.length, "image")} ` +
        `${faults.join(" and ")}. The last folder fits, so they are all taken from ${last}.`,
    ),
  );
  return last;
}
