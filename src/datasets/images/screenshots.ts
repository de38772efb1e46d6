/** The checks of a window that need its images' headers. */
import { existsSync, statSync } from "node:fs";
import { type ImageSource, measureImages, type StoredSize } from "../../images/decode.js";
import { GelatoError, type Problems } from "../../support/errors.js";
import { Plausibility } from "../plausibility.js";
import { type BadRow, describeBadRows, type Sample, toBadRow } from "../sample.js";
import type { SelectedWindow, Selection } from "../select.js";

/** An image, with all the samples of a window that ask about it. */
export interface Screenshot {
  image: ImageSource;
  /** The key is a file's path, or tells an embedded image's content. It holds across benchmarks. */
  imageKey: string;
  size: StoredSize;
  samples: Sample[];
}

/** A sample whose image cannot be read has moved to `badRows`. The findings include the boxes' plausibility. */
export interface CheckedWindow extends SelectedWindow {
  screenshots: Screenshot[];
}

const NO_FOLDER = "its image is neither in the row nor beside the file. Give its folder with --images-dir";

export function groupByImage(samples: readonly Sample[]): Omit<Screenshot, "size">[] {
  const groups = new Map<string, Omit<Screenshot, "size">>();
  for (const sample of samples) {
    const { imagePath, image = imagePath, imageKey = String(image) } = sample;
    const group = groups.get(imageKey) ?? { image, imageKey, samples: [] };
    group.samples.push(sample);
    groups.set(imageKey, group);
  }
  return [...groups.values()];
}

export function failSamples(samples: readonly Sample[], message: string): BadRow[] {
  return samples.map(({ imagePath, instruction, ...sample }) => ({
    ...toBadRow(sample, message),
    question: { imagePath, instruction },
    isImageFault: true,
  }));
}

export async function measureScreenshots(
  groups: readonly Omit<Screenshot, "size">[],
): Promise<{ screenshots: Screenshot[]; badRows: BadRow[] }> {
  const sizes = await measureImages(
    groups.flatMap(({ image, samples: [one] }) => (one?.image && !one.measuredSize ? [image] : [])),
  );
  const badRows: BadRow[][] = [];
  const screenshots = groups.flatMap((group) => {
    const size = group.samples[0]?.measuredSize ?? sizes.get(group.image);
    if (size && !(size instanceof GelatoError)) return { ...group, size };
    badRows.push(failSamples(group.samples, size?.message ?? NO_FOLDER));
    return [];
  });
  return { screenshots, badRows: badRows.flat() };
}

/** Gives the window with only these screenshots, and the samples of the others as bad rows. */
export function keepScreenshots<Window extends SelectedWindow, Kept extends Screenshot>(
  window: Window,
  { screenshots, badRows }: { screenshots: Kept[]; badRows: BadRow[] },
): Omit<Window, "screenshots"> & { screenshots: Kept[] } {
  const failed = new Set(badRows.map(({ id }) => id));
  const samples = window.samples.filter(({ id }) => !failed.has(id));
  return { ...window, samples, screenshots, badRows: [...window.badRows, ...badRows] };
}

/** The first window's bad images are thrown, or go to `problems` if the caller wants the later windows too. */
export async function checkImages(selection: Selection, problems?: Problems): Promise<Selection<CheckedWindow>> {
  const { benchmark } = selection;
  checkImagesFolder(selection);
  const measure = async (window: SelectedWindow): Promise<CheckedWindow> =>
    keepScreenshots(window, await measureScreenshots(groupByImage(window.samples)));
  const startPass = (): ((window: CheckedWindow) => CheckedWindow) => {
    const plausibility = new Plausibility(benchmark);
    return (window) => {
      const sizes = new Map<Sample, StoredSize>();
      for (const { samples, size } of window.screenshots) for (const sample of samples) sizes.set(sample, size);
      for (const sample of window.samples) plausibility.add(sample, sizes.get(sample) as StoredSize);
      for (const sample of window.skipped) plausibility.skip(sample);
      const own = plausibility.findings.map((one) => ({ ...one, benchmark: benchmark.name }));
      return { ...window, findings: [...window.findings, ...own] };
    };
  };
  const first = startPass()(await measure(selection.first));
  const faults = describeBadRows(first.badRows.filter(({ isImageFault }) => isImageFault));
  if (!problems && faults.length > 0) throw new GelatoError("INVALID_IMAGE", faults);
  problems?.add("INVALID_IMAGE", faults);
  async function* windows(): AsyncGenerator<CheckedWindow> {
    const judge = startPass();
    judge(first);
    for await (const window of selection.windows())
      yield window === selection.first ? first : judge(await measure(window));
  }
  return { ...selection, first, windows };
}

/** A wrong folder is one fault, not one for each image. */
function checkImagesFolder({ benchmark: { path, imagesDir }, first }: Selection): void {
  const named = first.samples.filter(({ imageKey }) => imageKey === undefined);
  if (named.length === 0) return;
  if (/^(\{'bytes': )?b['"]/.test(named[0]?.imagePath ?? "")) {
    const fault = `${named[0]?.place} holds its image as the text of Python's bytes`;
    throw new GelatoError("INVALID_INPUT", `${fault}. Save the dataset with to_parquet or save_to_disk instead.`);
  }
  const files = [...new Set(named.map(({ image }) => image))].filter((image) => typeof image === "string");
  if (imagesDir === undefined || files.length === 0) {
    const fault = `The images of ${path}, such as ${named[0]?.imagePath.slice(0, 200)}, are not beside it`;
    throw new GelatoError("INVALID_INPUT", `${fault}. Give their folder with --images-dir.`);
  }
  if (!statSync(imagesDir, { throwIfNoEntry: false })?.isDirectory())
    throw new GelatoError("INVALID_INPUT", `--images-dir ${imagesDir} is not a folder.`);
  if (files.length > 1 && !files.some(existsSync)) {
    const fault = `None of the ${files.length} images is in --images-dir ${imagesDir}`;
    throw new GelatoError("INVALID_IMAGE", `${fault}. The first would be ${files[0]}.`);
  }
}
