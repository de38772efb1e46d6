import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { checkpointError } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";
import { RepositoryCache, repositoryOf } from "./cache.js";
import { fetchSnapshot } from "./snapshot.js";

/** How much of a checkpoint to fetch. */
const PARTS = {
  config: /^(generation_)?config\.json$/,
  settings: /^(?!vocab)[^/]+\.(json|jinja)$/,
  all: /^(?!vocab)[^/]+\.(json|jinja|safetensors)$/,
};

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

/** The folder that `model` means: itself, or the snapshot of a Hub id with that `part`. A `local` one is never an id. */
export async function fetchModel(
  { model, revision, local }: { model: string; revision?: string; local?: boolean },
  part: keyof typeof PARTS,
  watcher: Watcher,
): Promise<string> {
  const repository = local ? undefined : repositoryOf("model", model, revision);
  if (repository) return fetchSnapshot(repository, (path) => PARTS[part].test(path), watcher);
  if (!existsSync(model)) throw checkpointError(`The checkpoint folder ${model} does not exist.`);
  if (statSync(model).isDirectory()) return withinStep(model);
  throw checkpointError(`${model} is a file. Give the checkpoint's folder.`);
}
