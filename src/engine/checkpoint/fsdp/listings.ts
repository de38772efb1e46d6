/** Listing 32 shards of a large model takes many seconds, so it is done once for as long as they stay the same. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { cacheFolder } from "../../../support/disk/cache.js";
import { sha256 } from "../../../support/disk/files.js";
import { writeWhole } from "../../../support/disk/write.js";
import { stampFiles } from "../stamp.js";
import type { StoredTensor } from "../stored-tensor.js";

/** Raise it whenever the same shards come to be listed otherwise. */
const FORMAT = 1;

/** Whatever goes wrong with the cache only costs time, and `list` tells of any fault in the files. */
export async function rememberListing(files: string[], list: () => Promise<StoredTensor[]>): Promise<StoredTensor[]> {
  const stamp = (): Promise<string | undefined> => stampFiles(files).catch(() => undefined);
  const before = await stamp();
  const path = join(cacheFolder(), "fingerprints", `${sha256(JSON.stringify([FORMAT, files, before]))}.json.gz`);
  const remembered = await readFile(path)
    .then((bytes): StoredTensor[] => JSON.parse(gunzipSync(bytes).toString()))
    .catch(() => undefined);
  if (remembered) return remembered;
  const tensors = await list();
  if (before && before === (await stamp())) await writeWhole(path, gzipSync(JSON.stringify(tensors))).catch(() => {});
  return tensors;
}
