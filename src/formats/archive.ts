import { createWriteStream } from "node:fs";
import { mkdir, realpath, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Entry } from "yauzl";
import { unpackedOnce } from "../support/disk/cache.js";
import { inside, overLimit, sha256 } from "../support/disk/files.js";
import { LIMITS } from "../support/limits.js";
import { sum } from "../support/units.js";

/** Unpacks a zip file into the cache, once, and returns the folder. Links in it become plain files. */
export async function unpackArchive(path: string): Promise<string> {
  const { size, mtimeMs } = await stat(path);
  return unpackedOnce(sha256(`${await realpath(path)} ${size} ${mtimeMs}`), async (folder) => {
    const { openPromise } = await import("yauzl");
    const archive = await openPromise(path, { autoClose: false });
    try {
      if (archive.entryCount > LIMITS.archiveEntries)
        throw new Error(`it is over the limit of ${LIMITS.archiveEntries} entries`);
      const entries: Entry[] = [];
      for await (const entry of archive.eachEntry()) if (!entry.fileName.endsWith("/")) entries.push(entry);
      // yauzl holds each entry to its stated size.
      if (sum(entries.map((entry) => entry.uncompressedSize)) > LIMITS.archiveBytes)
        throw overLimit(LIMITS.archiveBytes);
      for (const entry of entries) {
        const target = inside(folder, entry.fileName);
        await mkdir(dirname(target), { recursive: true });
        await pipeline(await archive.openReadStreamPromise(entry), createWriteStream(target));
      }
    } finally {
      archive.close();
    }
  });
}
