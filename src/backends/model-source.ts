/** `--model` and `--base-model` name the model that has the weights, and perhaps an adapter for it. */
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { readQuantization } from "../engine/checkpoint/fp8.js";
import { findShardFolder } from "../engine/checkpoint/fsdp/shards.js";
import { type AdapterFiles, findAdapter } from "../engine/checkpoint/lora/files.js";
import { refuseOtherFormats } from "../engine/checkpoint/other-files.js";
import { hasSafetensors } from "../engine/checkpoint/safetensors.js";
import { parseRepository } from "../hub/cache.js";
import { fetchModel } from "../hub/models.js";
import { checkpointError, GelatoError, optionError } from "../support/errors.js";
import { printable } from "../support/text.js";
import type { Watcher } from "../support/watcher.js";

type ModelName = Parameters<typeof fetchModel>[0];

export interface ModelSource {
  named: ModelName;
  folder: string;
  adapter?: AdapterFiles;
  /** The base is `--model` itself, unless that is only an adapter. */
  base: ModelName;
  /** It has config.json, though perhaps no weights yet. */
  baseFolder: string;
}

/**
 * With `part` as "config", no weight is fetched. Otherwise an adapter is, to be checked before its base is.
 * With `inSweep`, `--base-model` may be meant for other checkpoints, as when this one is their baseline.
 */
export async function findModel(
  named: ModelName & { baseModel?: string; inSweep?: boolean },
  part: "config" | "settings",
  watcher: Watcher,
): Promise<ModelSource> {
  // Only the settings show an adapter that lies in a folder within the model's.
  const folder = await fetchModel(named, named.baseModel ? "settings" : part, watcher);
  const adapter = await findAdapter(folder);
  const own = { named, folder, adapter, base: named, baseFolder: folder };
  if (!adapter) {
    const idle = `--base-model has no effect, since ${named.model} has no LoRA adapter.`;
    if (named.baseModel && !named.inSweep) throw optionError(`${idle} Leave it out.`, "base-model");
    if (named.baseModel) watcher.notify(`${idle} It runs with its own weights.`);
    if (!existsSync(join(folder, "config.json"))) refuseOtherFormats(folder);
    return own;
  }
  if (part === "settings") await fetchModel(named, "all", watcher);
  const hasBase =
    part === "config" ? existsSync(join(folder, "config.json")) : findShardFolder(folder) || hasSafetensors(folder);
  if (hasBase && !named.baseModel) return own;

  const base = named.baseModel ? { model: named.baseModel } : adapter.settings.base;
  const remedy = "Give the model that the adapter was trained on with --base-model.";
  if (!base) throw checkpointError(`${adapter.settings.path} names no base model. ${remedy}`);
  if (base.model !== printable(base.model))
    throw checkpointError(`${printable(base.model)} is no model's name. ${remedy}`);
  const baseFolder = await fetchBase(base, part, watcher).catch((error) => {
    if (!(error instanceof GelatoError) || error.code === "ABORTED" || named.baseModel) throw error;
    throw new GelatoError(
      error.code,
      `${adapter.settings.path} names the base ${base.model}. ${error.message} ${remedy}`,
    );
  });
  const other = await findAdapter(baseFolder);
  if (other && realpathSync(other.folder) !== realpathSync(adapter.folder))
    throw checkpointError(
      `The base ${base.model} has an adapter of its own, in ${other.folder}. Give a base without one with --base-model.`,
    );
  return { named, folder, adapter, base, baseFolder };
}

/** QLoRA's adapters name a quantised base. */
async function fetchBase(base: ModelName, part: "config" | "settings", watcher: Watcher): Promise<string> {
  const folder = await fetchModel(base, part, watcher);
  await readQuantization(folder);
  return folder;
}

export function isOnHub({ model, local }: ModelName): boolean {
  return !local && parseRepository("model", model) !== undefined;
}

/** Only a snapshot in the Hugging Face cache has a commit. */
export function parseCommit(folder: string): string | undefined {
  return /\/snapshots\/([0-9a-f]{40})$/.exec(folder)?.[1];
}
