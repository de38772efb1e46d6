/** Some files of weights lie with a checkpoint and are not loaded. */
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { namesIn } from "../../support/disk/files.js";
import { findOwnerFolder, isTrainerState, shardNumbers } from "../../support/disk/trainer-files.js";
import { checkpointError } from "../../support/errors.js";
import { type Finding, finding } from "../../support/findings.js";
import { printable } from "../../support/text.js";
import { findShardFolder } from "./fsdp/shards.js";
import { type AdapterFiles, listAdapterFolders, SIDE_FILES } from "./lora/files.js";
import { engineName } from "./names.js";
import { hasSafetensors, readShard } from "./safetensors.js";

const WHOLE_PICKLE = /^pytorch_model(-\d+-of-\d+)?\.bin$/;
const DISTRIBUTED_FOLDER = /^(actor|model|dist_ckpt|pytorch_model_fsdp_\d+|iter_\d+)$/;
// Other rules see to the model's and the adapter's own files. A value head writes no token.
const ACCOUNTED_FOR = /^(model([.-]|$)|adapter_model\.|pytorch_model_fsdp\.|value_head\.)/;

/** Names the format of a model that has its weights only in one that is not read. */
export function refuseOtherFormats(folder: string): void {
  if (hasSafetensors(folder) || findShardFolder(folder)) return;
  const pickle = namesIn(folder).find((name) => WHOLE_PICKLE.test(name));
  if (pickle)
    throw checkpointError(
      `${folder} has its weights only as pytorch_model.bin, which is not read. Load it with transformers, and save ` +
        "it again with save_pretrained to get safetensors.",
    );
  // verl's Megatron back end may keep the configuration in `huggingface` and the weights in `model/dist_ckpt`.
  const distributed = distributedIn(findOwnerFolder(folder), 3);
  if (distributed)
    throw checkpointError(
      `${distributed} holds a distributed checkpoint of .distcp files, which are not read. Convert it to safetensors ` +
        "with the trainer's own script, such as verl.model_merger, and give that folder.",
    );
}

function distributedIn(folder: string, depth: number): string | undefined {
  const names = namesIn(folder);
  if (names.some((name) => name.endsWith(".distcp"))) return folder;
  const inner = depth > 0 ? names.filter((name) => DISTRIBUTED_FOLDER.test(name)) : [];
  return inner.map((name) => distributedIn(join(folder, name), depth - 1)).find(Boolean);
}

/** `folder` is the one that a whole model is loaded from. */
export function rivalWeights(folder: string): Finding[] {
  const shards = findShardFolder(folder);
  if (shards && hasSafetensors(folder)) {
    const passedOver = `The safetensors in ${folder} are not read, since the step's FSDP shards win over them.`;
    return [finding("unused-weights", passedOver, "To score them, copy them and their settings out of the step.")];
  }
  // save_pretrained leaves an older single file beside the shards that it writes.
  const names = namesIn(folder);
  const hasBoth = ["model.safetensors", "model.safetensors.index.json"].every((name) => names.includes(name));
  if (!hasBoth || !names.some((name) => /-of-\d+\.safetensors$/.test(name))) return [];
  return [
    finding(
      "rival-weights",
      `${folder} holds two sets of weights: model.safetensors, which transformers would load, and the shards of an index.`,
      "Move away the set that you do not mean.",
    ),
  ];
}

/** Finds what may be trained weights in a model's folder or its adapter's, and is not among the `loaded` files. */
export async function unappliedWeights(
  folder: string,
  adapter: AdapterFiles | undefined,
  loaded: readonly string[],
): Promise<Finding[]> {
  const used = new Set(loaded.map((file) => resolve(file)));
  const files = [...new Set([folder, adapter?.folder ?? folder])]
    .flatMap((one) => namesIn(one).map((name) => join(one, name)))
    .filter((file) => !used.has(resolve(file)));
  const unapplied: string[] = [];
  for (const file of files) if (await mayBeTrained(file, Boolean(adapter))) unapplied.push(file);

  // A trainer's state has its adapter, so a `lora_adapter` that was left unfinished beside it is no loss.
  const isRival = (one: string): boolean =>
    adapter
      ? resolve(one) !== resolve(adapter.folder) && existsSync(join(one, "adapter_config.json"))
      : basename(one) === "lora_adapter";
  // Older versions of verl's Megatron back end write `adapter_checkpoint`, under Megatron's own names.
  const adapters = [...listAdapterFolders(folder).filter(isRival), join(findOwnerFolder(folder), "adapter_checkpoint")];
  return [...unapplied, ...adapters.filter((one) => existsSync(one))].map((path) =>
    finding(
      "unapplied-weights",
      `${printable(path)} may hold trained weights, and is not applied.`,
      "If it is still being written, wait for that. Otherwise merge it with the trainer's own script, or move it away " +
        "if the model does not need it.",
    ),
  );
}

async function mayBeTrained(file: string, hasAdapter: boolean): Promise<boolean> {
  const name = basename(file);
  if (SIDE_FILES.includes(name)) return !hasAdapter;
  if (isTrainerState(name) || shardNumbers(name) || ACCOUNTED_FOR.test(name) || name.startsWith(".")) return false;
  // A whole model lacks no weight, and often has a pickled copy of itself.
  if (!name.endsWith(".safetensors")) return hasAdapter && /\.(bin|pt|pth|ckpt)$/.test(name);
  const tensors = await readShard(file).catch(() => undefined);
  return !tensors || tensors.some(({ name }) => /^(text|visual|lm_head)\./.test(engineName(name)));
}
