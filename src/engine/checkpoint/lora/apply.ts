/** This attaches an adapter's changes to a base model's tensors. The ranks merge them as they load. */
import { range } from "d3-array";
import type { TextConfig } from "../../../architectures/architecture.js";
import { checkpointError } from "../../../support/errors.js";
import { type Finding, finding } from "../../../support/findings.js";
import { EMBEDDINGS, FUSED_EXPERTS, OUTPUT_HEAD } from "../names.js";
import type { LoraDelta, StoredTensor } from "../stored-tensor.js";
import { fuseExperts } from "./fuse-experts.js";
import type { AdapterChanges } from "./match.js";
import type { LoraSettings } from "./settings.js";

const TIED = [EMBEDDINGS, OUTPUT_HEAD];

export function applyAdapter(
  base: readonly StoredTensor[],
  changes: AdapterChanges,
  settings: LoraSettings,
  text: TextConfig,
): StoredTensor[] {
  const { deltas, whole } = changes;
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

  // A stored head wins over the configuration, whose nested part may claim a tie that the model never had.
  const tied = tensors.has(OUTPUT_HEAD)
    ? undefined
    : tiedTensors(tensors.get(EMBEDDINGS) as StoredTensor, changes, settings);
  for (const name of [...new Set([...whole.keys(), ...deltas.keys()])].filter((one) => !tied || !TIED.includes(one)))
    tensors.set(name, withDelta(whole.get(name) ?? (tensors.get(name) as StoredTensor), deltas.get(name)));
  for (const tensor of tied ?? []) tensors.set(tensor.name, tensor);
  return [...tensors.values()];
}

function withDelta(tensor: StoredTensor, delta: LoraDelta | undefined): StoredTensor {
  if (!delta) return tensor;
  return { ...tensor, deltas: [tensor.transposed ? { ...delta, inputsFirst: !delta.inputsFirst } : delta] };
}

/** PEFT trains a copy of each of `modules_to_save`, which leaves the other of two tied modules as it was. */
function isCopied(name: string, { modulesToSave, ensuresTying }: LoraSettings): boolean {
  const module = name.split(".").at(-2);
  return !ensuresTying && modulesToSave.some((saved) => saved.split(".").at(-1) === module);
}

/** Returns the embeddings of a model that ties them, with a head of its own if training kept the two apart. */
function tiedTensors(
  embeddings: StoredTensor,
  { deltas, whole }: AdapterChanges,
  settings: LoraSettings,
): StoredTensor[] {
  const [shared = embeddings] = TIED.flatMap((name) => (isCopied(name, settings) ? [] : (whole.get(name) ?? [])));
  const own = TIED.flatMap((name) => deltas.get(name) ?? []);
  if (!settings.ensuresTying && (own.length > 0 || TIED.some((name) => isCopied(name, settings))))
    return TIED.map((name) => {
      const values = isCopied(name, settings) ? (whole.get(name) ?? shared) : shared;
      return withDelta({ ...values, name }, deltas.get(name));
    });
  if (own.length > 1 && settings.useDora)
    throw checkpointError(
      `${settings.path} ties the DoRA of the model's embeddings to that of its head, which one matrix cannot hold. ` +
        "Serve it and use --endpoint.",
    );
  // The head's factors are the embeddings' own, saved again.
  return [withDelta({ ...shared, name: EMBEDDINGS }, own[0])];
}

/** Where a base stores a head and also claims a tie, nothing tells whether embeddings that were trained moved the head. */
export function doubtfulTie(
  base: readonly StoredTensor[],
  { deltas, whole }: AdapterChanges,
  settings: LoraSettings,
  text: TextConfig,
): Finding[] {
  const [name, other] = TIED.filter((one) => whole.has(one));
  // Beside a delta, PEFT saves the embeddings as they were.
  if (!name || other || deltas.has(name) || isCopied(name, settings)) return [];
  if (!text.tiedEmbeddings || !base.some((tensor) => tensor.name === OUTPUT_HEAD)) return [];
  return [
    finding(
      "tied-weights",
      `The adapter of ${settings.path} replaces only ${name}, though its base both stores an output head and ties it to the embeddings.`,
      "If they were tied in training, give a base that stores no head with --base-model.",
    ),
  ];
}
