/** A checkpoint's weights are read for their digest only when their files have changed since the last reading. */
import { realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cacheFolder } from "../../support/disk/cache.js";
import { sha256 } from "../../support/disk/files.js";
import { writeWhole } from "../../support/disk/write.js";
import { checkpointError, describeError } from "../../support/errors.js";
import { readJson } from "../../support/json.js";
import { formatBytes, GIB, sum } from "../../support/units.js";
import type { Watcher } from "../../support/watcher.js";
import { type Scan, scanSchema, scanTensors } from "./scan.js";
import { byteLength, listTensorFiles, type StoredTensor } from "./stored-tensor.js";

export interface WeightsState extends Scan {
  /** Changes whenever one of their files is written, replaced or touched. */
  stamp: string;
}

/** A model's and an adapter's are remembered apart, so that adapters share one reading of their base. */
export interface Weights {
  folder: string;
  tensors: readonly StoredTensor[];
}

/** The stamp has the time of the last change of status, which `cp -p`, `rsync -t` and `touch` cannot set back. */
async function stampFiles({ tensors }: Weights): Promise<{ stamp: string; settledAt: number }> {
  const paths = await Promise.all(listTensorFiles(tensors).map((file) => realpath(file)));
  const files = await Promise.all(paths.map((path) => stat(path, { bigint: true })));
  // A write within the same tick of the file system's clock would leave the times as they are.
  const tickMs = files.every(({ ctimeNs }) => ctimeNs % 1_000_000_000n === 0n) ? 2000 : 20;
  return {
    stamp: files.map(({ ino, size, mtimeNs, ctimeNs }, at) => [paths[at], ino, size, mtimeNs, ctimeNs]).join(),
    settledAt: Math.min(Date.now(), Math.max(...files.map(({ ctimeMs }) => Number(ctimeMs)))) + tickMs,
  };
}

export async function readWeightsState(weights: Weights, { notify, signal }: Watcher): Promise<WeightsState> {
  const { folder, tensors } = weights;
  try {
    const { stamp, settledAt } = await stampFiles(weights);
    const places = tensors.map(({ name, pieces }) => [name, ...pieces.map(({ offset }) => offset)]);
    const key = [stamp, places, ["scan", tensors.flatMap(({ paddedFrom }) => paddedFrom ?? [])]];
    const path = join(cacheFolder(), "fingerprints", `${sha256(JSON.stringify(key))}.json`);
    const remembered = await readJson(path, scanSchema, "INVALID_INPUT").catch(() => undefined);
    if (remembered) return { ...remembered, stamp };

    await sleep(Math.max(0, settledAt - Date.now()), undefined, { signal });
    const bytes = sum(tensors.map(byteLength));
    if (bytes > 4 * GIB) notify(`Reading the ${formatBytes(bytes)} of ${folder} once, for its fingerprint`);
    const scan = await scanTensors(tensors, signal);
    if ((await stampFiles(weights)).stamp !== stamp)
      throw new Error("they are being written. Wait until that has ended");
    await writeWhole(path, JSON.stringify(scan)).catch((error) =>
      notify(`The next run will read these weights again, since ${path} cannot be written: ${describeError(error)}.`),
    );
    return { ...scan, stamp };
  } catch (error) {
    signal?.throwIfAborted();
    throw checkpointError(`Cannot read the weights in ${folder}: ${describeError(error)}.`);
  }
}

/** The check gives the files' present stamp, and throws unless they still hold the weights that `first` found. */
export function sameWeightsCheck(weights: Weights, first: WeightsState, watcher: Watcher): () => Promise<string> {
  let known = first;
  return async () => {
    const now = await stampFiles(weights).catch(() => undefined);
    if (now?.stamp !== known.stamp) known = await readWeightsState(weights, watcher);
    if (known.digest === first.digest) return known.stamp;
    throw checkpointError(
      `The weights in ${weights.folder} have changed since this run began. Put the earlier ones back, or start anew.`,
    );
  };
}
