import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { finished } from "node:stream/promises";
import { globSync, isDynamicPattern } from "tinyglobby";
import { freeHostBytes } from "../../engine/resources.js";
import { presentModelFolder, withinStep } from "../../hub/models.js";
import { stepOf } from "../../runs/model-name.js";
import { sum } from "../../support/units.js";

/** The checkpoints that folders, globs and Hub ids name, by step. A glob may match nothing. */
export function listCheckpoints(patterns: readonly string[]): string[] {
  const paths = patterns.flatMap((pattern) =>
    existsSync(pattern) || !isDynamicPattern(pattern) ? pattern : foldersMatching(pattern),
  );
  const folders = paths.map((path) => withinStep(path.replace(/(?<=.)\/+$/, "")));
  return [...new Set(folders)].sort((a, b) => (stepOf(a) ?? -1) - (stepOf(b) ?? -1));
}

/** The library walks through a link to a folder without listing it, so such a link is known by what is in it. */
function foldersMatching(pattern: string): string[] {
  const options = { expandDirectories: false, absolute: pattern.startsWith("/") };
  const contents = globSync(join(pattern, "*"), { ...options, onlyFiles: false });
  return [...globSync(pattern, { ...options, onlyDirectories: true }), ...contents.map((path) => dirname(path))].sort();
}

function filesOf(model: string): { path: string; size: number; ctimeMs: number }[] {
  try {
    const folder = presentModelFolder(model);
    if (!folder) return [];
    return readdirSync(folder).map((name) => ({ path: join(folder, name), ...statSync(join(folder, name)) }));
  } catch {
    return []; // its own turn will say what is wrong
  }
}

/** Changes whenever anything in the checkpoint is written. */
export function stateOf(model: string): string {
  return filesOf(model)
    .map(({ path, size, ctimeMs }) => `${path} ${size} ${ctimeMs}`)
    .join();
}

/** Brings a checkpoint's weights into the page cache, unless they would push out half of what is free. */
export async function readAhead(model: string, signal: AbortSignal): Promise<void> {
  const shards = filesOf(model).filter(({ path }) => path.endsWith(".safetensors"));
  if (sum(shards.map(({ size }) => size)) > freeHostBytes() / 2) return;
  for (const { path } of shards) {
    if (!signal.aborted)
      await finished(createReadStream(path, { highWaterMark: 4 << 20, signal }).resume()).catch(() => {});
  }
}
