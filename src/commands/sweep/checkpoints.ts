import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync, isDynamicPattern } from "tinyglobby";
import { listAdapterFolders } from "../../engine/checkpoint/lora/files.js";
import { presentModelFolder, withinStep } from "../../hub/models.js";
import { parseStep } from "../../runs/model-name.js";
import { namesIn } from "../../support/disk/files.js";
import { findOwnerFolder, isEmptiedStep, isTrainerState } from "../../support/disk/trainer-files.js";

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
