import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesIn } from "../../../support/disk/files.js";
import { findOwnerFolder } from "../../../support/disk/trainer-files.js";
import { checkpointError } from "../../../support/errors.js";
import { listPickledTensors } from "../fsdp/shards.js";
import { isSkipped } from "../names.js";
import { readShard } from "../safetensors.js";
import type { StoredTensor } from "../stored-tensor.js";
import { type LoraSettings, readLoraSettings } from "./settings.js";

export interface AdapterFiles {
  /** It has the settings. */
  folder: string;
  settings: LoraSettings;
}

const CONFIG = "adapter_config.json";
const WEIGHTS = "adapter_model.safetensors";
const VERL_SETTINGS = "lora_train_meta.json";
// The trainers load them in this order, so a later file's tensor wins.
const FILES = ["non_lora_state_dict.bin", "non_lora_trainables.bin", WEIGHTS, "vit.safetensors"];
/** Some trainers keep the weights that they trained in full here, and PEFT does not read them. */
export const SIDE_FILES = FILES.filter((name) => name !== WEIGHTS);

/** An adapter may be in the model's folder, in a folder within it, or in the trainer's step around it. */
export function listAdapterFolders(folder: string): string[] {
  const inner = ["lora_adapter", "adapter"].map((name) => join(folder, name));
  return [...new Set([folder, ...inner, join(findOwnerFolder(folder), "lora_adapter")])];
}

export async function findAdapter(folder: string): Promise<AdapterFiles | undefined> {
  const folders = listAdapterFolders(folder);
  const places = [...folders.map((one) => join(one, CONFIG)), join(findOwnerFolder(folder), VERL_SETTINGS)];
  const path = places.find((one) => existsSync(one));
  if (path) return { folder: dirname(path), settings: await readLoraSettings(path) };
  const stray = folders.find((one) => namesIn(one).some((name) => /^adapter_model\./.test(name)));
  if (stray) throw checkpointError(`${stray} has an adapter's weights, but no ${CONFIG}. Copy that there too.`);
  return undefined;
}

export function missingSettings(where: string, modelFolder: string): Error {
  return checkpointError(
    `${where} holds a LoRA adapter, but neither lora_adapter/${CONFIG} nor ${VERL_SETTINGS} says how to scale it. ` +
      `If the trainer is still saving, wait for it. Otherwise write the latter in ${findOwnerFolder(modelFolder)}, as ` +
      '{"r": 32, "lora_alpha": 64} with the values of the training.',
  );
}

export function hasAdapterFile({ folder }: AdapterFiles): boolean {
  return existsSync(join(folder, WEIGHTS));
}

/** Includes the weights that were trained in full. `inState` are the adapter's tensors in a trainer's state. */
export async function listAdapter(adapter: AdapterFiles, inState: StoredTensor[]): Promise<StoredTensor[]> {
  if (inState.length === 0 && !hasAdapterFile(adapter)) throw missingWeights(adapter);
  const read = async (name: string): Promise<StoredTensor[]> => {
    const file = join(adapter.folder, name);
    if (name === WEIGHTS && inState.length > 0) return inState;
    if (!existsSync(file)) return [];
    return name.endsWith(".bin") ? listPickledTensors(file) : readShard(file);
  };
  return (await Promise.all(FILES.map(read))).flat().filter(({ name }) => !isSkipped(name));
}

function missingWeights({ folder, settings }: AdapterFiles): Error {
  return checkpointError(
    existsSync(join(folder, "adapter_model.bin"))
      ? `${folder} has its adapter only as adapter_model.bin. Load it with PEFT, and save it again to get ${WEIGHTS}.`
      : `${settings.path} describes a LoRA adapter, but there is no ${join(folder, WEIGHTS)}. Wait for it, or copy it ` +
          "there. If the model's weights have the adapter merged in, move its settings away.",
  );
}
