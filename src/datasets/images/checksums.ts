/** Which bytes a run's screenshots have, so that a folder may move but not change. */
import { readFileSync, statSync } from "node:fs";
import { crc32 } from "node:zlib";
import pLimit from "p-limit";
import { unreadable } from "../../images/decode.js";
import { readBounded } from "../../support/disk/files.js";
import { GelatoError } from "../../support/errors.js";
import { LIMITS } from "../../support/limits.js";
import type { BadRow, Sample } from "../sample.js";
import { type CheckedWindow, failSamples, keepScreenshots, type Screenshot } from "./screenshots.js";

function computeChecksum(bytes: Uint8Array): string {
  return `${bytes.length}-${crc32(bytes).toString(16)}`;
}

/** A file's stamp changes whenever it is written, touched or replaced. */
export function readStamp(path: string): string {
  const { ino, size, ctimeNs } = statSync(path, { bigint: true });
  return `${ino} ${size} ${ctimeNs}`;
}

async function pinFile(path: string): Promise<{ checksum: string; checkImage(): void }> {
  let stamp = readStamp(path);
  const checksum = computeChecksum(await readBounded(path, LIMITS.imageBytes));
  const checkImage = (): void => {
    try {
      const now = readStamp(path);
      if (now !== stamp && computeChecksum(readFileSync(path)) !== checksum)
        throw new GelatoError("INVALID_IMAGE", `${path} has changed since this run began. Put it back, or start anew.`);
      stamp = now;
    } catch (error) {
      throw unreadable(path, error);
    }
  };
  return { checksum, checkImage };
}

export interface PinnedScreenshot extends Screenshot {
  checksum: string;
  /** Throws if the file no longer holds the bytes that it was pinned with. */
  checkImage?(): void;
}

export interface PinnedWindow extends CheckedWindow {
  screenshots: PinnedScreenshot[];
  checksums: ReadonlyMap<Sample, string>;
}

const pinnedWindows = new WeakMap<CheckedWindow, PinnedWindow>();

/** Reads each screenshot for its checksum. One that cannot be read makes bad rows. */
export async function pinScreenshots(
  unpinned: readonly Screenshot[],
  signal?: AbortSignal,
): Promise<{ screenshots: PinnedScreenshot[]; badRows: BadRow[] }> {
  const pin = async (screenshot: Screenshot): Promise<PinnedScreenshot | BadRow[]> => {
    signal?.throwIfAborted();
    const { image, samples } = screenshot;
    try {
      return {
        ...screenshot,
        ...(typeof image === "string" ? await pinFile(image) : { checksum: computeChecksum(image) }),
      };
    } catch (error) {
      return failSamples(samples, unreadable(image, error).message);
    }
  };
  const limit = pLimit(8);
  const outcomes = await Promise.all(unpinned.map((screenshot) => limit(pin, screenshot)));
  const screenshots = outcomes.flatMap((one) => (Array.isArray(one) ? [] : one));
  const badRows = outcomes.flatMap((one) => (Array.isArray(one) ? one : []));
  return { screenshots, badRows };
}

/** Reads every screenshot of a window, once however often it is asked. */
export async function pinWindow(window: CheckedWindow, signal?: AbortSignal): Promise<PinnedWindow> {
  const known = pinnedWindows.get(window);
  if (known) return known;
  const { screenshots, badRows } = await pinScreenshots(window.screenshots, signal);
  const checksums = new Map(screenshots.flatMap(({ samples, checksum }) => samples.map((one) => [one, checksum])));
  const pinned = { ...keepScreenshots(window, { screenshots, badRows }), checksums };
  pinnedWindows.set(window, pinned);
  return pinned;
}
