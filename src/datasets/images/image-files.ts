import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { unpackArchive } from "../../formats/archive.js";
import { namesIn } from "../../support/disk/files.js";
import { describeError, GelatoError } from "../../support/errors.js";
import { LIMITS } from "../../support/limits.js";
import { printable } from "../../support/text.js";
import type { Notify } from "../../support/watcher.js";
import type { Sample } from "../sample.js";

export type WantedImage = Pick<Sample, "imagePath" | "statedSize">;

const USUAL_FOLDERS = ["images", "offline_images", "screenspotv2_image", "screenspot_imgs", "screenshots", "."];
const ANNOTATION_FOLDERS = ["annotations", "instruction"];
export const PROBES = 20;
const MOST_REMEMBERED = 10_000;

const fold = (name: string): string => name.normalize().toLowerCase();

/** Finds annotated paths as Windows and macOS would, where letter case and the spelling of accents do not count. */
export class ImageFinder {
  private readonly found = new Map<string, string>();
  private readonly listings = new Map<string, Map<string, string | null>>();

  constructor(readonly folder: string | undefined) {}

  /** Says where the file is, or should be, if there is a folder. */
  find(imagePath: string): string | undefined {
    if (this.folder === undefined) return undefined;
    const path = this.found.get(imagePath) ?? this.respell(resolve(this.folder, imagePath));
    if (this.found.size >= MOST_REMEMBERED) this.found.clear();
    this.found.set(imagePath, path);
    return path;
  }

  private respell(path: string): string {
    if (existsSync(path)) return path;
    const parent = this.respell(dirname(path));
    return join(parent, this.listing(parent).get(fold(basename(path))) ?? basename(path));
  }

  /** The keys are folded names. One that two files share gives null. */
  private listing(folder: string): Map<string, string | null> {
    const known = this.listings.get(folder);
    if (known) return known;
    const listing = new Map<string, string | null>();
    for (const name of namesIn(folder)) listing.set(fold(name), listing.has(fold(name)) ? null : name);
    this.listings.set(folder, listing);
    return listing;
  }
}

function holds(folder: string, images: readonly WantedImage[]): boolean {
  const finder = new ImageFinder(folder);
  return (
    existsSync(folder) && images.slice(0, PROBES).some(({ imagePath }) => existsSync(finder.find(imagePath) ?? ""))
  );
}

/** The name of an image that both folders have, with other bytes. Beyond the first few, only their lengths count. */
export function otherImageIn(first: string, second: string, images: readonly WantedImage[]): string | undefined {
  if (resolve(first) === resolve(second)) return undefined;
  const finders = [new ImageFinder(first), new ImageFinder(second)];
  return [...new Set(images.map(({ imagePath }) => imagePath))].find((name, index) => {
    const [a = "", b = ""] = finders.map((finder) => finder.find(name));
    try {
      const [one, other] = [statSync(a), statSync(b)];
      if (a === b || !one.isFile() || !other.isFile()) return false;
      if (one.size !== other.size) return true;
      return index < PROBES && one.size <= LIMITS.imageBytes && !readFileSync(a).equals(readFileSync(b));
    } catch {
      return false; // a missing image is reported where it is needed
    }
  });
}

/** The usual folders near `annotations` that hold their images. */
export function foldersBeside(annotations: string, images: readonly WantedImage[]): string[] {
  const here = dirname(annotations);
  // The search goes up only from a folder of annotations, since other images may have the same names.
  const depth =
    resolve(here)
      .split("/")
      .slice(-2)
      .reverse()
      .findIndex((name) => ANNOTATION_FOLDERS.includes(name)) + 1;
  const roots = [here, join(here, ".."), join(here, "../..")].slice(0, depth + 1);
  return roots.flatMap((root) => USUAL_FOLDERS.map((name) => join(root, name))).filter((one) => holds(one, images));
}

/** The folder near `annotations` that holds their images, which may first have to be unpacked. */
export async function findImagesFolder(
  annotations: string,
  images: readonly WantedImage[],
  notify: Notify,
): Promise<string | undefined> {
  const [usual, ...others] = foldersBeside(annotations, images);
  for (const other of others) {
    const name = otherImageIn(usual as string, other, images);
    if (!name) continue;
    const fault = `${usual} and ${other} are both beside ${annotations}, and their ${name} differ`;
    throw new GelatoError("INVALID_INPUT", printable(`${fault}. Name the right folder with --images-dir.`));
  }
  if (usual) return usual;

  const here = dirname(annotations);
  for (const name of namesIn(here).filter((entry) => /(image|img|screen).*\.zip$/i.test(entry))) {
    notify(`Taking the images from ${join(here, name)}`);
    const root = await unpackArchive(join(here, name)).catch((error) => {
      throw new GelatoError(
        "INVALID_INPUT",
        `Cannot unpack ${join(here, name)}: ${describeError(error)}. Download it again.`,
      );
    });
    const below = (folder: string): string[] =>
      namesIn(folder)
        .slice(0, PROBES)
        .map((entry) => join(folder, entry));
    const unpacked = [root, ...below(root), ...below(root).flatMap(below)].find((one) => holds(one, images));
    if (unpacked) return unpacked;
  }
  return undefined;
}
