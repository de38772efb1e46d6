/** Where PEFT and the trainers keep an adapter. */
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { checkpointError } from "../../../support/errors.js";
import { namesIn } from "../../../support/files.js";
import { shardNumbers } from "../../../support/trainer-files.js";
import { isSkipped } from "../names.js";
import { hasSafetensors, readShard } from "../safetensors.js";
import type { StoredTensor } from "../stored-tensor.js";
import { type LoraSettings, MERGE_OR_SERVE, readLoraSettings } from "./settings.js";

export interface AdapterFiles {
  /** It has the settings. */
  folder: string;
  settings: LoraSettings;
  /** The folder of the trainer's FSDP shards, which hold the base and usually the adapter too. */
  shards?: string;
}

const CONFIG = "adapter_config.json";
const WEIGHTS = "adapter_model.safetensors";
// Some trainers keep the weights that they trained in full here, and PEFT does not read them.
const SIDE_FILES = ["non_lora_state_dict.bin", "non_lora_trainables.bin", "vit.safetensors"];

/** In a trainer's step, the `actor` folder around the model's. */
function ownerOf(folder: string): string {
  return basename(resolve(folder)) === "huggingface" ? join(folder, "..") : folder;
}

/** The adapter that goes with a model's folder: in it, in a folder within it, or in the trainer's step around it. */
export async function findAdapter(folder: string): Promise<AdapterFiles | undefined> {
  const owner = ownerOf(folder);
  const shards = namesIn(owner).some(shardNumbers) ? owner : undefined;
  // Weights in a step's `huggingface` folder may have the adapter merged in already. The shards never have.
  const outer = shards || !hasSafetensors(folder) ? [join(owner, "lora_adapter", CONFIG)] : [];
  const places = [join(folder, CONFIG), join(folder, "lora_adapter", CONFIG), ...outer];
  const path = [...places, ...(shards ? [join(shards, "lora_train_meta.json")] : [])].find((one) => existsSync(one));
  if (path) return { folder: dirname(path), settings: await readLoraSettings(path), shards };
  const stray = [folder, join(folder, "lora_adapter")].find((one) =>
    namesIn(one).some((name) => /^adapter_model\./.test(name)),
  );
  if (stray) throw checkpointError(`${stray} has an adapter's weights, but no ${CONFIG}. Copy that there too.`);
  return undefined;
}

export function missingSettings(where: string): Error {
  return checkpointError(
    `${where} holds a LoRA adapter, but neither lora_adapter/${CONFIG} nor lora_train_meta.json says how to scale it. ` +
      'If the trainer is still saving, wait for it. Otherwise write the latter there, as {"r": 32, "lora_alpha": 64} ' +
      "with the values of the training.",
  );
}

export async function listAdapterFile({ folder, settings }: AdapterFiles): Promise<StoredTensor[]> {
  const file = join(folder, WEIGHTS);
  if (existsSync(file)) return (await readShard(file)).filter(({ name }) => !isSkipped(name));
  throw checkpointError(
    existsSync(join(folder, "adapter_model.bin"))
      ? `${folder} has its adapter only as adapter_model.bin. Load it with PEFT, and save it again to get ${WEIGHTS}.`
      : `${settings.path} describes a LoRA adapter, but there is no ${file}. Wait for it, or copy it there.`,
  );
}

/** What may be trained, and is not scored. */
export function adapterDoubts(folder: string, adapter: AdapterFiles | undefined): string[] {
  if (!adapter) {
    const unapplied = join(ownerOf(folder), "lora_adapter");
    if (!existsSync(unapplied)) return [];
    return [
      `the LoRA adapter in ${unapplied} is not applied. Unless ${folder} has it merged in, this scores the base model, and -m ${unapplied} scores the adapter`,
    ];
  }
  const { path, unknown } = adapter.settings;
  const remedy = MERGE_OR_SERVE.replace(/^M(.*)\.$/, "m$1");
  return [
    ...unknown.map(
      (key) =>
        `${path} sets ${JSON.stringify(key)}, which is unknown and is ignored. If it changes the answers, ${remedy}`,
    ),
    ...SIDE_FILES.filter((name) => existsSync(join(adapter.folder, name))).map(
      (name) =>
        `${join(adapter.folder, name)} is not applied. If it holds trained weights, merge them with the trainer's own script`,
    ),
  ];
}
