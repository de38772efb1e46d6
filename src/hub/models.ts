import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../support/disk/files.js";
import { isEmptiedStep, shardNumbers } from "../support/disk/trainer-files.js";
import { checkpointError } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";
import { parseRepository, RepositoryCache } from "./cache.js";
import { type FileSet, Snapshot } from "./snapshot.js";

/** Every shard that the names speak of must be there, as in `model-00001-of-00004.safetensors`. */
function hasWeights(paths: readonly string[]): boolean {
  // An adapter's weights do not stand in for a model's, nor a model's for an adapter's.
  const adapters = paths.filter((path) => /^(lora_adapter\/)?adapter_config\.json$/.test(path));
  if (!adapters.every((path) => paths.includes(path.replace("config.json", "model.safetensors")))) return false;
  const shards = paths.filter((path) => /^(?!adapter_model\.)[^/]+\.safetensors$/.test(path));
  if (adapters.length > 0 && shards.length === 0) return !paths.includes("model.safetensors.index.json");
  return shards.length >= Math.max(1, ...shards.map((name) => Number(/-of-(\d+)\./.exec(name)?.[1] ?? 1)));
}

const hasAny = (paths: readonly string[], ...names: string[]): boolean => names.some((name) => paths.includes(name));

/** A caller fetches one of these parts of a checkpoint. */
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
  all: {
    includes: (path) => /^(lora_adapter\/)?(?!vocab)[^/]+\.(json|jinja|safetensors)$/.test(path),
    isAmong: hasWeights,
  },
} satisfies Record<string, FileSet>;

const snapshots = new WeakMap<object, Snapshot>();

const describesModel = (folder: string): boolean => hasAny(namesIn(folder), "config.json", "adapter_config.json");

/** Returns the folder with the model's configuration, given a trainer's step or its `actor` folder. */
export function withinStep(folder: string): string {
  const actor = join(folder, "actor");
  // verl's supervised trainer has no actor, and its Megatron back end keeps the weights in `model`.
  const owners = describesModel(folder) ? [actor] : [actor, folder];
  const inner = owners.flatMap((owner) => [join(owner, "model/huggingface"), join(owner, "huggingface"), owner]);
  const usual = join(actor, "huggingface");
  return inner.find((one) => one !== folder && describesModel(one)) ?? (existsSync(usual) ? usual : folder);
}

function refuseBareShards(step: string): void {
  const actor = [join(step, "actor"), step].find((one) => namesIn(one).some(shardNumbers));
  if (!actor) return;
  throw checkpointError(
    `${actor} has FSDP shards, but no huggingface/config.json, which the trainer writes last. Wait for it, or copy ` +
      `the base model's configuration, tokenizer and processor files into ${join(actor, "huggingface")}.`,
  );
}

export function presentModelFolder(name: string, revision?: string): string | undefined {
  const repository = parseRepository("model", name, revision);
  if (repository) return new RepositoryCache(repository).find(repository.revision);
  return existsSync(name) ? withinStep(name) : undefined;
}

/**
 * Returns the folder that `model` means: itself, or the snapshot of a Hub id with that `part` downloaded. A `local` one
 * is never an id. Calls with the same `source` object get the same commit, even if its branch moves between them.
 */
export async function fetchModel(
  source: Readonly<{ model: string; revision?: string; local?: boolean }>,
  part: keyof typeof PARTS,
  watcher: Watcher,
): Promise<string> {
  const { model, revision, local } = source;
  const repository = local ? undefined : parseRepository("model", model, revision);
  if (repository) {
    const snapshot = snapshots.get(source) ?? new Snapshot(repository, PARTS.all);
    snapshots.set(source, snapshot);
    return snapshot.fetch(PARTS[part], watcher);
  }
  if (!existsSync(model)) throw checkpointError(`The checkpoint folder ${model} does not exist.`);
  if (!statSync(model).isDirectory()) throw checkpointError(`${model} is a file. Give the checkpoint's folder.`);
  if (isEmptiedStep(model))
    throw checkpointError(`${model} has no weights left: the trainer keeps only its latest. Give a later step.`);
  const folder = withinStep(model);
  if (!describesModel(folder)) refuseBareShards(model);
  return folder;
}
