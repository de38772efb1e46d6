/** A model's weights and its adapter's are checked against its configuration, and told apart from any others. */

import { join, relative } from "node:path";
import type { ModelConfig } from "../../architectures/registry.js";
import type { Weights } from "../../engine/checkpoint/fingerprint.js";
import { findShardFolder } from "../../engine/checkpoint/fsdp/shards.js";
import { applyAdapter, doubtfulTie } from "../../engine/checkpoint/lora/apply.js";
import { findAdapter, hasAdapterFile, listAdapter, missingSettings } from "../../engine/checkpoint/lora/files.js";
import { type AdapterChanges, matchAdapter } from "../../engine/checkpoint/lora/match.js";
import type { LoraSettings } from "../../engine/checkpoint/lora/settings.js";
import { refuseOtherFormats, rivalWeights, unappliedWeights } from "../../engine/checkpoint/other-files.js";
import { hasSafetensors } from "../../engine/checkpoint/safetensors.js";
import { listTensorFiles, type StoredTensor } from "../../engine/checkpoint/stored-tensor.js";
import { checkedWeights, listWeights, type WeightListing } from "../../engine/checkpoint/weights.js";
import { fetchModel } from "../../hub/models.js";
import type { StorageFacts } from "../../runs/log.js";
import { isSameFolder } from "../../runs/model-name.js";
import { checkpointError } from "../../support/errors.js";
import { type Finding, finding } from "../../support/findings.js";
import { quoted } from "../../support/shell.js";
import { printable } from "../../support/text.js";
import type { Watcher } from "../../support/watcher.js";
import { isOnHub, type ModelSource, parseCommit } from "../model-source.js";

export interface MatchedAdapter extends Weights {
  settings: LoraSettings;
  changes: AdapterChanges;
  /** The trainer's state in which it was sought is kept, so that it is listed once. */
  listing?: WeightListing;
}

export interface ModelWeights {
  tensors: StoredTensor[];
  /** The base's weights come first, then the adapter's. */
  sets: Weights[];
  facts: StorageFacts;
}

/** It needs none of the base's weights, which may be a long download. */
export async function openAdapter(source: ModelSource, config: ModelConfig): Promise<MatchedAdapter | undefined> {
  const { adapter, base } = source;
  if (!adapter) return undefined;
  const mayBeInState = findShardFolder(source.folder) || (hasSafetensors(source.folder) && !hasAdapterFile(adapter));
  const listing = mayBeInState ? await listWeights(source.folder) : undefined;
  const tensors = await listAdapter(adapter, listing?.adapter ?? []);
  const folder = listing?.adapter.length ? (listing.shards ?? listing.folder) : adapter.folder;
  const { settings } = adapter;
  const changes = matchAdapter(tensors, settings, config, { adapter: folder, base: base.model });
  return { folder, tensors, settings, changes, listing };
}

export async function openWeights(
  source: ModelSource,
  adapter: MatchedAdapter | undefined,
  config: ModelConfig,
  watcher: Watcher,
): Promise<ModelWeights> {
  const folder = await fetchModel(source.base, "all", watcher);
  refuseOtherFormats(folder);
  rivalWeights(folder).forEach(watcher.notify);
  const listing = adapter?.listing?.folder === folder ? adapter.listing : await listWeights(folder);
  const where = listing.shards ?? folder;
  if (listing.adapter.length > 0 && !(await findAdapter(folder))) throw missingSettings(where, folder);
  if (adapter && listing.model.length === 0)
    throw checkpointError(`${where} holds only an adapter. Give the model that it was trained on with --base-model.`);
  const base = withPadding(checkedWeights(listing, config), config);
  const scales = base.flatMap(({ name, scale }) => (scale ? { ...scale.values, name: `${name}_scale` } : []));
  const stored = { folder: where, tensors: [...base, ...scales] };
  const sets = [
    stored,
    ...(adapter ? [{ folder: adapter.folder, tensors: withPadding(adapter.tensors, config) }] : []),
  ];
  const loaded = listTensorFiles(sets.flatMap(({ tensors }) => tensors));
  (await unappliedWeights(source.folder, source.adapter, loaded)).forEach(watcher.notify);
  if (!adapter) return { tensors: base, sets, facts: { stored_format: listing.format } };

  if (folder !== source.folder)
    (await unappliedWeights(folder, await findAdapter(folder), loaded)).forEach(watcher.notify);
  const { changes, settings } = adapter;
  const { named } = source;
  const mayBeMerged = source.base === named && listing.adapter.length === 0;
  [
    ...settings.findings,
    ...(mayBeMerged ? mergedAdapter(adapter, source) : []),
    ...doubtfulTie(base, changes, settings, config.text),
  ].forEach(watcher.notify);
  const facts = {
    stored_format: listing.format,
    adapter_path: isOnHub(named) ? join(named.model, relative(source.folder, adapter.folder)) : adapter.folder,
    base_model: source.base.model,
    base_model_commit: parseCommit(folder) ?? null,
  };
  return { tensors: withPadding(applyAdapter(base, changes, settings, config.text), config), sets, facts };
}

/** verl's merger leaves the base beside the adapter, others leave the merged model, and the files look the same. */
function mergedAdapter({ folder, settings }: MatchedAdapter, source: ModelSource): Finding[] {
  const { model } = source.named;
  const trainedOn = settings.base?.model;
  if (trainedOn && isSameFolder(trainedOn, source.folder)) return [];
  return [
    finding(
      "merged-adapter",
      `The weights in ${source.folder} may have the adapter in ${folder} merged in already, so it would count twice.`,
      `If they are its base, as verl's merger leaves them, say so with --base-model ${printable(quoted(model))}. If they are ` +
        "merged, move the adapter away, or give the model that it was trained on with --base-model.",
    ),
  ];
}

/** Qwen's special tokens end its vocabulary, so the rows after the image's token are padding, but for a few of those. */
function withPadding(tensors: readonly StoredTensor[], { imageToken }: ModelConfig): StoredTensor[] {
  const isVocabulary = ({ name }: StoredTensor): boolean => /(^|\.)(embed_tokens|lm_head)\.(?!lora_)/.test(name);
  return tensors.map((one) => (isVocabulary(one) ? { ...one, paddedFrom: imageToken + 1 } : one));
}
