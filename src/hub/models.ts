import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { checkpointError } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";
import { RepositoryCache, repositoryOf } from "./cache.js";
import { type FileSet, Snapshot } from "./snapshot.js";

/** Every shard that the names speak of, as in `model-00001-of-00004.safetensors`. */
function hasWeights(paths: readonly string[]): boolean {
  const shards = paths.filter((path) => /^[^/]+\.safetensors$/.test(path));
  return shards.length >= Math.max(1, ...shards.map((name) => Number(/-of-(\d+)\./.exec(name)?.[1] ?? 1)));
}

const hasAny = (paths: readonly string[], ...names: string[]): boolean => names.some((name) => paths.includes(name));

/** How much of a checkpoint to fetch. */
const PARTS = {
  config: {
    includes: (path) => /^(generation_|adapter_)?config\.json$/.test(path),
    isAmong: (paths) => hasAny(paths, "config.json", "adapter_config.json"),
  },
  settings: {
    includes: (path) => /^(?!vocab)[^/]+\.(json|jinja)$|^lora_adapter\/adapter_config\.json$/.test(path),
    // Weights may come without a tokenizer, which --processor then gives.
    isAmong: (paths) => hasAny(paths, "tokenizer.json", "adapter_config.json") || hasWeights(paths),
  },
  all: { includes: (path) => /^(?!vocab)[^/]+\.(json|jinja|safetensors)$/.test(path), isAmong: hasWeights },
} satisfies Record<string, FileSet>;

const snapshots = new WeakMap<object, Snapshot>();

/** verl keeps the model two folders below each step's own. */
export function withinStep(folder: string): string {
  const inner = join(folder, "actor/huggingface");
  return existsSync(inner) ? inner : folder;
}

/** The folder that `name` means, if nothing has to be downloaded for it. */
export function presentModelFolder(name: string, revision?: string): string | undefined {
  const repository = repositoryOf("model", name, revision);
  if (repository) return new RepositoryCache(repository).find(repository.revision);
  return existsSync(name) ? withinStep(name) : undefined;
}

/**
 * The folder that `model` means: itself, or the snapshot of a Hub id with that `part` downloaded. A `local` one is
 * never an id. Calls with the same `source` object get the same commit, even if its branch moves between them.
 */
export async function fetchModel(
  source: Readonly<{ model: string; revision?: string; local?: boolean }>,
  part: keyof typeof PARTS,
  watcher: Watcher,
): Promise<string> {
  const { model, revision, local } = source;
  const repository = local ? undefined : repositoryOf("model", model, revision);
  if (repository) {
    const snapshot = snapshots.get(source) ?? new Snapshot(repository, PARTS.all);
    snapshots.set(source, snapshot);
    return snapshot.fetch(PARTS[part], watcher);
  }
  if (!existsSync(model)) throw checkpointError(`The checkpoint folder ${model} does not exist.`);
  if (statSync(model).isDirectory()) return withinStep(model);
  throw checkpointError(`${model} is a file. Give the checkpoint's folder.`);
}
