import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { cacheFolder } from "../support/disk/cache.js";
import { inside, leavesFolder } from "../support/disk/files.js";
import { describeError, GelatoError } from "../support/errors.js";
import { finding } from "../support/findings.js";
import { readJson } from "../support/json.js";
import type { Watcher } from "../support/watcher.js";
import type { BenchmarkName } from "./benchmark-names.js";
import { offlineVariable, type Repository } from "./cache.js";
import { type FileSet, Snapshot } from "./snapshot.js";
import { chooseShards, isShard, nameSplit } from "./splits.js";
import { transferAll } from "./transfer.js";

const ON_THE_HUB: Partial<Record<BenchmarkName, string>> = {
  "screenspot-pro": "likaixin/ScreenSpot-Pro",
  "venusbench-gd": "inclusionAI/VenusBench-GD",
  "ui-i2e-bench": "vaundys/I2E-Bench",
};

// It comes from its authors' repository, because the Hub's copy flattens the polygons and drops the refusals.
const OSWORLD_COMMIT = "daa6bd8e0e629f0917ad2984df930bf0bd967540";
const OSWORLD_ADDRESS = `https://raw.githubusercontent.com/xlang-ai/OSWorld-G/${OSWORLD_COMMIT}/benchmark`;

const DATASET_FILE = /\.(jsonl?|[ct]sv|parquet|arrow|zip|png|jpe?g|webp|gif|tiff?)$/i;
/** `datasets` writes these beside its shards. */
const DESCRIPTIONS = /(^|\/)(dataset_infos?|dataset_dict|state)\.json$/;
const DATASET: FileSet = {
  includes: (path) => DATASET_FILE.test(path),
  isAmong: (paths) => paths.some((path) => DATASET_FILE.test(path)),
};
const imageRows = z.array(
  z.object({ image_path: z.string().refine((path) => !leavesFolder(path), "leaves its folder") }),
);

/** With `only`, the shards of other splits are left on the Hub. Its `split` is as --split gives it. */
export async function fetchDataset(
  repository: Repository,
  watcher: Watcher,
  only?: { split?: string },
): Promise<string> {
  if (!only) return new Snapshot(repository, DATASET).fetch(DATASET, watcher);
  let shards = new Set<string>();
  const wanted: FileSet = {
    includes: (path) => (/\.(parquet|arrow)$/i.test(path) ? shards.has(path) : DATASET.includes(path)),
    isAmong: (paths) => DATASET.isAmong(paths),
  };
  const snapshot = new Snapshot(repository, wanted);
  const { paths, isCached } = await snapshot.list(watcher);
  try {
    shards = new Set(paths.some(isShard) ? chooseShards(paths, only.split) : []);
  } catch (error) {
    // The shards may be a copy for the Hub's viewer, and the benchmark in other files.
    const hasOthers = paths.some((path) => /\.(jsonl?|[ct]sv)$/i.test(path) && !DESCRIPTIONS.test(path));
    const place = isCached ? `the cached ${repository.id}` : repository.id;
    if (!hasOthers)
      throw new GelatoError("INVALID_INPUT", `Cannot read the annotations ${place}: ${describeError(error)}.`);
    shards = new Set(paths.filter(isShard));
  }
  const [first] = shards;
  if (isCached && first && !only.split) {
    const message = `Taking the split ${nameSplit(first)} of ${repository.id}. The Hub may have others.`;
    watcher.notify(finding("fallback", message, "Name the one that you mean with --split."));
  }
  return snapshot.fetch(wanted, watcher);
}

export function fetchBenchmark(name: BenchmarkName, watcher: Watcher): Promise<string> {
  const id = ON_THE_HUB[name];
  if (id) return fetchDataset({ kind: "dataset", id, revision: "main" }, watcher);
  return fetchOsworld(name === "osworld-g" ? "OSWorld-G.json" : "OSWorld-G_refined.json", watcher);
}

async function fetchOsworld(annotations: string, watcher: Watcher): Promise<string> {
  const folder = join(cacheFolder(), "benchmarks", `osworld-g-${OSWORLD_COMMIT.slice(0, 8)}`);
  const address = process.env.GELATO_OSWORLD_URL || OSWORLD_ADDRESS;
  const fetchAll = async (names: readonly string[]): Promise<void> => {
    const transfers = names.map((name) => ({
      name,
      url: `${address}/${name.split("/").map(encodeURIComponent).join("/")}`,
      path: inside(folder, name),
      lockPath: inside(join(folder, ".locks"), name),
    }));
    const offline = offlineVariable();
    if (offline && !transfers.every(({ path }) => existsSync(path)))
      throw new GelatoError("DOWNLOAD_FAILED", `OSWorld-G is not in ${folder}, and ${offline} is set. Unset it.`);
    await transferAll("OSWorld-G", transfers, { limitAdvice: "" }, watcher);
  };
  await fetchAll([annotations, "classification_result.json"]);
  const path = join(folder, annotations);
  const rows = await readJson(path, imageRows, "DOWNLOAD_FAILED").catch(async (error) => {
    await rm(path); // or every later run would meet it
    throw error;
  });
  await fetchAll([...new Set(rows.map(({ image_path }) => `images/${image_path}`))]);
  return path;
}
