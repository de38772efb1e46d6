/** A window's screenshots, as a model will see them. */
import { createHash } from "node:crypto";
import type { BackendFactory } from "../backends/backend.js";
import { type PinnedScreenshot, type PinnedWindow, pinWindow } from "../datasets/images/checksums.js";
import { type CheckedWindow, failSamples, type Screenshot } from "../datasets/images/screenshots.js";
import type { BadRow, Sample } from "../datasets/sample.js";
import type { Selection } from "../datasets/select.js";
import { type PlannedScreenshot, planPasses } from "../methods/passes.js";
import type { MethodSettings } from "../methods/registry.js";
import { GelatoError } from "../support/errors.js";

export interface Task {
  /** It counts the run's benchmarks from zero. */
  benchmark: number;
  sample: Sample;
}

/** A screenshot in a run's queue, with the samples of any benchmark that are still to be asked about it. */
export interface QueuedScreenshot extends PlannedScreenshot, Pick<PinnedScreenshot, "checksum" | "checkImage"> {
  tasks: Task[];
}

/** The samples of a screenshot that the model cannot take become bad rows. */
export function fitScreenshots<One extends Screenshot>(
  screenshots: readonly One[],
  factory: Pick<BackendFactory, "resize">,
  settings: MethodSettings = {},
): { fitted: (One & PlannedScreenshot)[]; badRows: BadRow[] } {
  const badRows: BadRow[] = [];
  const fitted = screenshots.flatMap((screenshot) => {
    try {
      return { ...screenshot, ...planPasses(factory, screenshot.size, settings, screenshot.imageKey) };
    } catch (error) {
      if (!(error instanceof GelatoError)) throw error;
      for (const row of failSamples(screenshot.samples, error.message)) badRows.push(row);
      return [];
    }
  });
  return { fitted, badRows };
}

export function countPixels({ resized }: Pick<PlannedScreenshot, "resized">): number {
  return resized.width * resized.height;
}

/** The largest go first, so that replicas finish together. */
export function largestFirst<One extends Pick<PlannedScreenshot, "resized">>(screenshots: readonly One[]): One[] {
  return screenshots.toSorted((a, b) => countPixels(b) - countPixels(a) || b.resized.width - a.resized.width);
}

export async function* pinnedWindows(
  selection: Selection<CheckedWindow>,
  signal?: AbortSignal,
): AsyncGenerator<PinnedWindow> {
  for await (const window of selection.windows()) yield pinWindow(window, signal);
}

/** Hashes the checksums of samples' screenshots in their order, as a log's `images_fingerprint`. */
export class ImagesFingerprint {
  private readonly hash = createHash("sha256");
  private separator = "";

  add({ samples, checksums }: Pick<PinnedWindow, "samples" | "checksums">): this {
    for (const sample of samples) {
      this.hash.update(`${this.separator}${checksums.get(sample)}`);
      this.separator = ",";
    }
    return this;
  }

  get value(): string {
    return this.hash.copy().digest("hex");
  }
}

/** Reads all of a benchmark's images. With `isCounted`, the fingerprint is of only those samples. */
export async function fingerprintImages(
  selection: Selection<CheckedWindow>,
  isCounted: (sample: Sample) => boolean = () => true,
): Promise<string> {
  const fingerprint = new ImagesFingerprint();
  for await (const { samples, checksums } of pinnedWindows(selection))
    fingerprint.add({ samples: samples.filter(isCounted), checksums });
  return fingerprint.value;
}
