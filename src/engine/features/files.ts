/** A file of vision features has the tensor's bytes, and then their CRC-32. Ranks read and write these. */
import { readFile, writeFile } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { Size } from "../../geometry/shapes.js";
import { sha256OffThread } from "../../support/disk/files.js";
import { writeWhole } from "../../support/disk/write.js";
import { MIB } from "../../support/units.js";

export const CHECKSUM_BYTES = 4;
export const FEATURE_FILE = /^[0-9a-f]{32}-\d+x\d+-[0-9a-f]{64}\.features$/;
const SLICE_BYTES = 4 * MIB;

/** It follows from the very pixels that the tower would see, so no file's name or date can mislead. */
export async function featureFileName(tower: string, rgb: Uint8Array, { width, height }: Size): Promise<string> {
  return `${tower}-${width}x${height}-${await sha256OffThread(rgb)}.features`;
}

/** It works in slices, since the next step waits for this thread. */
async function computeChecksum(bytes: Uint8Array): Promise<Buffer> {
  let crc = 0;
  for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
    if (start > 0) await nextTurn();
    crc = crc32(bytes.subarray(start, start + SLICE_BYTES), crc);
  }
  return Buffer.from(Uint32Array.of(crc).buffer);
}

/** Returns nothing if the file is absent or damaged. The tower then runs, so no answer depends on this. */
export async function readFeatures(path: string, length: number): Promise<Uint8Array | undefined> {
  const file = await readFile(path).catch(() => undefined);
  const features = file?.subarray(0, length);
  return file && features && (await computeChecksum(features)).equals(file.subarray(length)) ? features : undefined;
}

export async function writeFeatures(path: string, features: Uint8Array): Promise<void> {
  const checksum = await computeChecksum(features);
  // The checksum makes a flush to the disk needless.
  await writeWhole(path, (temp) => writeFile(temp, [features, checksum]));
}
