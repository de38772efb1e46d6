import { existsSync } from "node:fs";
import { join } from "node:path";
import { checkpointError } from "../../support/errors.js";

// transformers applies an adapter that lies beside the weights. verl's merger puts it in a folder of its own.
const ADAPTER_FILES = ["adapter_config.json", "adapter_model.safetensors", "adapter_model.bin", "lora_adapter"];

/** The weights beside an adapter are the base model's, which is not what was trained. */
export function refuseAdapter(folder: string): void {
  const found = ADAPTER_FILES.find((name) => existsSync(join(folder, name)));
  if (!found) return;
  throw checkpointError(
    `${folder} holds a LoRA adapter (${found}), which the engine does not apply. Merge it into the base model with ` +
      "PEFT's merge_and_unload, and save that in a folder of its own.",
  );
}

/** EasyR1 keeps an adapter next to the model's folder, whose weights may or may not have it merged in. */
export function adapterWarning(folder: string): string | undefined {
  const adapter = join(folder, "../lora_adapter");
  if (!/(^|\/)huggingface\/*$/.test(folder) || !existsSync(adapter)) return undefined;
  return `the LoRA adapter in ${adapter} is not applied. Unless ${folder} has it merged in, this scores the base model`;
}
