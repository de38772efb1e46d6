/** A base model's tensors with an adapter's changes, which the ranks then merge as they load. */
import { range } from "d3-array";
import type { TextConfig } from "../../../architectures/architecture.js";
import { checkpointError } from "../../../support/errors.js";
import { EMBEDDINGS, FUSED_EXPERTS, OUTPUT_HEAD } from "../names.js";
import type { LoraDelta, StoredTensor } from "../stored-tensor.js";
import { fuseExperts } from "./fuse-experts.js";
import type { Changes } from "./match.js";
import type { LoraSettings } from "./settings.js";

export function applyAdapter(
  base: readonly StoredTensor[],
  { deltas, whole }: Changes,
  settings: LoraSettings,
  text: TextConfig,
): { tensors: StoredTensor[]; doubts: string[] } {
  const tensors = new Map(base.map((tensor) => [tensor.name, tensor]));
  const separate = [...deltas.keys(), ...whole.keys()].filter((name) => FUSED_EXPERTS.test(name) && !tensors.has(name));
  for (const module of new Set(separate.map((name) => name.replace(/\.\w+$/, "")))) {
    const take = (expert: number, projection: string): StoredTensor => {
      const name = `${module}.${expert}.${projection}_proj.weight`;
      const tensor = tensors.get(name) as StoredTensor;
      tensors.delete(name);
      return tensor;
    };
    for (const [name, parts] of Object.entries({ gate_up_proj: ["gate", "up"], down_proj: ["down"] })) {
      const experts = range(text.experts).map((expert) => parts.map((part) => take(expert, part)));
      tensors.set(`${module}.${name}`, fuseExperts(`${module}.${name}`, experts));
    }
  }

  const embeddings = tensors.get(EMBEDDINGS) as StoredTensor;
  // A stored head wins over the configuration, whose nested part may claim a tie that the model never had.
  const staysTied = !tensors.has(OUTPUT_HEAD) && !unties(settings);
  if (!staysTied && !tensors.has(OUTPUT_HEAD)) tensors.set(OUTPUT_HEAD, { ...embeddings, name: OUTPUT_HEAD });
  for (const [name, tensor] of whole) tensors.set(name, tensor);
  for (const [name, delta] of deltas) {
    const tensor = tensors.get(name);
    if (tensor)
      tensors.set(name, {
        ...tensor,
        deltas: [tensor.transposed ? { ...delta, inputsFirst: !delta.inputsFirst } : delta],
      });
  }

  const shared = staysTied ? sharedDeltas(deltas, settings) : [];
  if (staysTied && (shared.length > 0 || whole.has(EMBEDDINGS) || whole.has(OUTPUT_HEAD))) {
    const both = whole.get(EMBEDDINGS) ?? whole.get(OUTPUT_HEAD) ?? embeddings;
    tensors.set(EMBEDDINGS, { ...both, name: EMBEDDINGS, ...(shared.length > 0 && { deltas: shared }) });
    tensors.delete(OUTPUT_HEAD);
  }
  const doubt =
    `the model ties its embeddings to its output head, so what ${settings.path} adds to either goes into both. ` +
    "PEFT's merge_and_unload does the same, though training kept them apart";
  return { tensors: [...tensors.values()], doubts: shared.length > 0 && !settings.ensuresTying ? [doubt] : [] };
}

/** PEFT trains a copy of each of `modules_to_save`, which leaves the other of two tied modules as it was. */
function unties({ modulesToSave, ensuresTying }: LoraSettings): boolean {
  return !ensuresTying && modulesToSave.some((module) => /(^|\.)(embed_tokens|lm_head)$/.test(module));
}

function sharedDeltas(deltas: Map<string, LoraDelta>, { ensuresTying, useDora, path }: LoraSettings): LoraDelta[] {
  const both = [EMBEDDINGS, OUTPUT_HEAD].flatMap((name) => deltas.get(name) ?? []);
  if (both.length > 1 && useDora)
    throw checkpointError(
      `${path} has DoRA on both of the model's tied embeddings, which one matrix cannot hold. Serve it and use --endpoint.`,
    );
  // The head's factors are then the embeddings' own, saved again.
  return ensuresTying ? both.slice(0, 1) : both;
}
