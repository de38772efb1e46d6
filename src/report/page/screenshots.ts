/** Finds each log's screenshots, from any working folder. */
import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { greatest } from "d3-array";
import sharp, { type Metadata } from "sharp";
import { findImagesFolder, ImageFinder } from "../../datasets/images/image-files.js";
import type { StoredRun } from "../../runs/stored-run.js";
import { describeError } from "../../support/errors.js";
import { printable } from "../../support/text.js";
import { counted } from "../../support/units.js";
import type { Notify } from "../../support/watcher.js";

/** This many screenshots are opened to tell folders apart whose files have the same names. */
const PROBES = 8;
/** How far a scaled copy's width over height may be from the original's. */
const SHAPE_TOLERANCE = 0.02;

/** Looks at each file once, however many logs name it. */
export class ImageFolder {
  private readonly finder: ImageFinder;
  private readonly files = new Map<string, string | null>();
  private readonly headers = new Map<string, Promise<Metadata | undefined>>();

  constructor(readonly path: string) {
    this.finder = new ImageFinder(path);
  }

  findFile(image: string): string | null {
    if (!this.files.has(image)) {
      const file = this.finder.find(image.replaceAll("\\", "/")) as string;
      this.files.set(image, existsSync(file) && statSync(file).isFile() ? file : null);
    }
    return this.files.get(image) ?? null;
  }

  /** A file that cannot be read has none. The page then says so, if the browser cannot read it either. */
  readHeader(file: string): Promise<Metadata | undefined> {
    const header =
      this.headers.get(file) ??
      sharp(file)
        .metadata()
        .catch(() => undefined);
    this.headers.set(file, header);
    return header;
  }
}

export interface Screenshots {
  /** It is unset if no screenshot was found. */
  folder: ImageFolder | undefined;
  found: string[];
  /** It is null if all were found. */
  warning: string | null;
}

interface Fit {
  folder: ImageFolder;
  found: string[];
  /** The shares of the probes that have the shape, and the very size, that the log records. */
  sameShape: number;
  sameSize: number;
}

function listAncestors(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...listAncestors(dirname(folder))];
}

/** Tries each end of a recorded path, the longest first, from around the log and the working folder. */
function findPlaces(recorded: unknown, run: StoredRun): string[] {
  if (typeof recorded !== "string") return [];
  const roots = [
    ...(existsSync(run.path) ? listAncestors(dirname(resolve(run.path))) : []),
    ...listAncestors(resolve()),
  ];
  const parts = recorded.split(sep);
  const ends = parts.map((_, index) => parts.slice(index).join(sep));
  return [...new Set(ends.flatMap((end) => roots.map((root) => resolve(root, end))))].filter(existsSync);
}

/** Counts the last parts that two paths share. */
function sharedEnd(path: string, recorded: unknown): number {
  const [parts = [], others = []] = [path, String(recorded)].map((one) => join(one, ".").split(sep).reverse());
  const first = parts.findIndex((part, index) => part !== others[index]);
  return first < 0 ? parts.length : first;
}

async function measureFit(folder: ImageFolder, sizes: ReadonlyMap<string, readonly [number, number]>): Promise<Fit> {
  const found = [...sizes.keys()].filter((image) => folder.findFile(image));
  const stride = Math.ceil(found.length / PROBES);
  const probes = await Promise.all(
    found
      .filter((_, index) => index % stride === 0)
      .map(async (image) => {
        const [width, height] = sizes.get(image) as [number, number];
        const header = await folder.readHeader(folder.findFile(image) as string);
        if (!header || width === 0) return { shape: true, size: width === 0 };
        const shape = Math.abs(header.width / header.height / (width / height) - 1) <= SHAPE_TOLERANCE;
        return { shape, size: header.width === width && header.height === height };
      }),
  );
  const share = (key: "shape" | "size"): number => probes.filter((probe) => probe[key]).length / (probes.length || 1);
  return { folder, found, sameShape: share("shape"), sameSize: share("size") };
}

/** Files of other shapes are taken only for want of any better. */
function worth(fit: Fit | undefined): number {
  if (!fit?.found.length) return 0;
  return fit.sameShape > 0 ? fit.found.length : 0.5;
}

function writeWarning(best: Fit | undefined, total: number, searched: readonly string[]): string | null {
  const missing = total - (best?.found.length ?? 0);
  const remedy = "Give their folder with --images-dir, once for each benchmark.";
  if (best && best.sameShape === 0)
    return `The screenshots in ${printable(best.folder.path)} have other shapes than the log records, so they may be another benchmark's. ${remedy}`;
  if (missing === 0) return null;
  const folders = best ? [best.folder.path] : searched;
  const where = folders.length > 0 ? ` in ${folders.map(printable).join(" or ")}` : "";
  return `${missing} of ${counted(total, "screenshot")} ${missing === 1 ? "was" : "were"} not found${where}, so their samples show only positions. ${remedy}`;
}

/** Each run takes the folder that holds most of its screenshots. Among equals, one that is `given` goes first. */
export async function findScreenshots(
  runs: readonly StoredRun[],
  given: readonly string[],
  notify: Notify,
): Promise<Map<StoredRun, Screenshots>> {
  const benchmarks = [...new Set(runs.map(({ benchmark }) => benchmark))];
  const folders = new Map<string, ImageFolder>();
  const folderAt = (path: string): ImageFolder => {
    const folder = folders.get(resolve(path)) ?? new ImageFolder(resolve(path));
    folders.set(folder.path, folder);
    return folder;
  };

  async function* guessesFor(run: StoredRun, images: string[]): AsyncGenerator<string> {
    const { images_dir, absolute_images_dir, annotations_path } = run.log.metadata;
    if (typeof absolute_images_dir === "string" && existsSync(absolute_images_dir)) yield absolute_images_dir;
    yield* findPlaces(images_dir, run);
    // The log may itself lie where annotations would.
    for (const file of [...findPlaces(annotations_path, run), ...[run.path].filter(existsSync)]) {
      const wanted = images.map((imagePath) => ({ imagePath }));
      const beside = await findImagesFolder(file, wanted, notify).catch((error) => notify(describeError(error)));
      if (beside) yield beside;
    }
  }

  async function findForRun(run: StoredRun): Promise<Screenshots> {
    const { images_dir, absolute_images_dir = images_dir } = run.log.metadata;
    const sizes = new Map(run.samples.map((sample) => [sample.img_filename, sample.original_resolution]));
    const fits = await Promise.all(given.map((path) => measureFit(folderAt(path), sizes)));
    const inTurn = given.length === benchmarks.length ? fits[benchmarks.indexOf(run.benchmark)] : undefined;
    let best = greatest(
      fits.filter(worth).reverse(),
      (a: Fit, b: Fit) =>
        worth(a) - worth(b) ||
        a.sameSize - b.sameSize ||
        sharedEnd(a.folder.path, absolute_images_dir) - sharedEnd(b.folder.path, absolute_images_dir) ||
        Number(a === inTurn) - Number(b === inTurn),
    );
    if (worth(best) < sizes.size) {
      for await (const path of guessesFor(run, [...sizes.keys()])) {
        const fit = await measureFit(folderAt(path), sizes);
        // Only a folder that the user names may hold scaled copies.
        if (fit.sameSize > 0 && worth(fit) > worth(best)) best = fit;
        if (worth(best) === sizes.size) break;
      }
    }
    const searched = given.length > 0 || typeof images_dir !== "string" ? given : [images_dir];
    return { folder: best?.folder, found: best?.found ?? [], warning: writeWarning(best, sizes.size, searched) };
  }

  const screenshots = new Map<StoredRun, Screenshots>();
  for (const run of runs) screenshots.set(run, await findForRun(run));
  return screenshots;
}
