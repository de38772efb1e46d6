import { readFile } from "node:fs/promises";
import { crc32 } from "node:zlib";
import pLimit from "p-limit";
import type { Sample } from "../datasets/sample.js";
import { unreadable } from "../images/decode.js";
import { sha256 } from "../support/files.js";
import type { MeasuredScreen } from "./screens.js";

/** Of the bytes of each sample's screenshot, so that a folder may move. */
export type Checksums = ReadonlyMap<Sample, string>;

export async function imageChecksums(screens: readonly MeasuredScreen[], signal?: AbortSignal): Promise<Checksums> {
  const checksums = new Map<Sample, string>();
  const read = async ({ image, tasks }: MeasuredScreen): Promise<void> => {
    signal?.throwIfAborted();
    const bytes =
      typeof image === "string"
        ? await readFile(image).catch((error) => Promise.reject(unreadable(image, error)))
        : image;
    const checksum = `${bytes.length}-${crc32(bytes).toString(16)}`;
    for (const { sample } of tasks) checksums.set(sample, checksum);
  };
  const limit = pLimit(8);
  await Promise.all(screens.map((screen) => limit(read, screen)));
  return checksums;
}

export function imagesFingerprint(samples: readonly Sample[], checksums: Checksums): string {
  return sha256(samples.map((sample) => checksums.get(sample)).join());
}
