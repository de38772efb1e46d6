/** Which of several folders holds a benchmark's images, where the files themselves can tell. */
import { existsSync } from "node:fs";
import { measureImages } from "../../images/decode.js";
import { optionError } from "../../support/errors.js";
import { printable } from "../../support/text.js";
import { ImageFinder, PROBES, type WantedImage } from "./image-files.js";

/** Stored answers need only the images' sizes, so those decide. The result is undefined if no folder has them. */
export async function folderAmong(
  folders: readonly string[],
  images: readonly WantedImage[],
): Promise<string | undefined> {
  if (folders.length <= 1) return folders[0];
  const probes = [...new Map(images.map((image) => [image.imagePath, image])).values()].slice(0, PROBES);
  const stated = probes.map(({ statedSize: size }) => size && `${size.width}x${size.height}`);
  const holders: { folder: string; sizes: string[]; fitting: number }[] = [];
  for (const folder of folders) {
    const finder = new ImageFinder(folder);
    const files = probes.map(({ imagePath }) => finder.find(imagePath) ?? "");
    const measured = await measureImages(files.filter(existsSync));
    const sizes = files
      .map((file) => measured.get(file))
      .map((size) => (size && "width" in size ? `${size.width}x${size.height}` : ""));
    const fitting = sizes.filter((size, at) => size && size === (stated[at] ?? size)).length;
    if (measured.size > 0) holders.push({ folder, sizes, fitting });
  }
  const [best, ...others] = holders.sort((a, b) => b.fitting - a.fitting);
  const rival = others.find(({ sizes, fitting }) => fitting === best?.fitting && sizes.join() !== best.sizes.join());
  if (!best || !rival) return best?.folder;
  const fault = `${best.folder} and ${rival.folder} both have images such as ${probes[0]?.imagePath}, in different sizes`;
  throw optionError(
    printable(`${fault}. Give each benchmark as --json-file, with an --images-dir for each.`),
    "images-dir",
    "json-file",
  );
}
