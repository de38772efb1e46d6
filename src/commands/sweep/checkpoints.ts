import { createReadStream, existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { finished } from "node:stream/promises";
import { globSync, isDynamicPattern } from "tinyglobby";
import { findShardFolder, listShardedTensors } from "../../engine/checkpoint/fsdp/shards.js";
import { listAdapterFolders, SIDE_FILES } from "../../engine/checkpoint/lora/files.js";
import { listTensorFiles as filesOfTensors } from "../../engine/checkpoint/stored-tensor.js";
import { freeHostBytes } from "../../engine/resources.js";
import { presentModelFolder, withinStep } from "../../hub/models.js";
import { parseStep } from "../../runs/model-name.js";
import { namesIn } from "../../support/disk/files.js";
import { findOwnerFolder, isEmptiedStep, isTrainerState } from "../../support/disk/trainer-files.js";
import { sum } from "../../support/units.js";

/** Lists the checkpoints that folders, globs and Hub ids name, by step. A glob may match nothing. */
export function listCheckpoints(patterns: readonly string[]): string[] {
  const paths = patterns.flatMap((pattern) =>
    existsSync(pattern) || !isDynamicPattern(pattern)
      ? pattern
      : foldersMatching(pattern).filter((one) => !isEmptiedStep(one)),
  );
  return byStep(paths.map((path) => withinStep(path.replace(/(?<=.)\/+$/, ""))));
}

/** Sorts them by step, and drops repeats. */
export function byStep(models: readonly string[]): string[] {
  return [...new Set(models)].sort((a, b) => (parseStep(a) ?? -1) - (parseStep(b) ?? -1));
}

/** The library walks through a link to a folder without listing it, so such a link is known by what is in it. */
function foldersMatching(pattern: string): string[] {
  const options = { expandDirectories: false, absolute: pattern.startsWith("/") };
  const contents = globSync(join(pattern, "*"), { ...options, onlyFiles: false });
  return [...globSync(pattern, { ...options, onlyDirectories: true }), ...contents.map((path) => dirname(path))].sort();
}

/** It includes the files of the `actor` folder around it, where a trainer keeps the shards and the adapter. */
function listCheckpointFiles(model: string): { path: string; size: number; ctimeMs: number }[] {
  try {
    const own = presentModelFolder(model);
    if (!own) return [];
    return [...new Set([findOwnerFolder(own), ...listAdapterFolders(own)])]
      .flatMap((folder) => namesIn(folder).flatMap((name) => (isTrainerState(name) ? [] : join(folder, name))))
      .map((path) => ({ path, stats: statSync(path) }))
      .flatMap(({ path, stats }) => (stats.isFile() ? { path, size: stats.size, ctimeMs: stats.ctimeMs } : []));
  } catch {
    return []; // its own turn will say what is wrong
  }
}

/** The stamp changes whenever anything in the checkpoint is written. */
export function stampCheckpoint(model: string): string {
  return listCheckpointFiles(model)
    .map(({ path, size, ctimeMs }) => `${path} ${size} ${ctimeMs}`)
    .join();
}

/** Lists the files that loading it will read. Of several replicas' shards, those are the first's. */
export async function listWeightFiles(model: string): Promise<{ path: string; size: number }[]> {
  const folder = presentModelFolder(model);
  const actor = folder && findShardFolder(folder);
  const shards = new Set(actor ? filesOfTensors(await listShardedTensors(actor).catch(() => [])) : []);
  const isRead = (path: string): boolean =>
    path.endsWith(".safetensors") ? !actor || dirname(path) !== folder : SIDE_FILES.includes(basename(path));
  return listCheckpointFiles(model).filter(({ path }) => shards.has(path) || isRead(path));
}

/** Brings a checkpoint's weights into the page cache, unless they would push out half of what is free. */
export async function readAhead(model: string, signal: AbortSignal): Promise<void> {
  const files = await listWeightFiles(model).catch(() => []);
  if (sum(files.map(({ size }) => size)) > freeHostBytes() / 2) return;
  for (const { path } of files) {
    if (!signal.aborted)
      await finished(createReadStream(path, { highWaterMark: 4 << 20, signal }).resume()).catch(() => {});
  }
}
