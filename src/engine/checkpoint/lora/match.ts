/** This finds which of a model's weights each tensor of an adapter changes. It takes only the model's configuration. */
import { isDeepStrictEqual } from "node:util";
import type { ModelConfig } from "../../../architectures/registry.js";
import { elementCount, tensorShapes } from "../../../architectures/shapes.js";
import type { Shape } from "../../../architectures/tensors.js";
import { checkpointError } from "../../../support/errors.js";
import { printable } from "../../../support/text.js";
import { engineName, FUSED_EXPERTS, unwrappedName } from "../names.js";
import type { LoraDelta, StoredTensor } from "../stored-tensor.js";
import { logicalShape } from "../weights.js";
import { type LoraSettings, MERGE_OR_SERVE } from "./settings.js";

/** The keys are the engine's names. Fused experts count as stored [experts, in, out]. */
export interface AdapterChanges {
  deltas: Map<string, LoraDelta>;
  /** These tensors replace the base's. */
  whole: Map<string, StoredTensor>;
}

interface Factors {
  /** The name is as stored. PEFT nests a `base_layer` for each further parameter of one module. */
  module: string;
  isEmbedding: boolean;
  a: StoredTensor;
  b: StoredTensor;
  magnitude?: StoredTensor;
}

// A trainer's state also has the adapter's name, usually "default", after the kind.
const FACTOR = /^(.+)\.lora_(A|B|embedding_A|embedding_B|magnitude_vector)(?:\.(?!weight$)\w+)?(?:\.weight)?$/;
const SAVED_COPY = /\.modules_to_save(\.(?!weight$|bias$)[^.]+)?(?=\.)/;

const shown = (shape: Shape): string => `[${shape.join(", ")}]`;

/** `base` is the model's name, for messages. */
export function matchAdapter(
  stored: readonly StoredTensor[],
  settings: LoraSettings,
  config: ModelConfig,
  names: { adapter: string; base: string },
): AdapterChanges {
  const shapes = tensorShapes(config, { separateExperts: false, ownOutputHead: true });
  const changes: AdapterChanges = { deltas: new Map(), whole: new Map() };
  const misfits: string[] = [];

  const all = groupFactors(stored, settings, names.adapter);
  const exchanged = all.some((one) => !expertsTarget(one, shapes, false) && expertsTarget(one, shapes, true));
  for (const factors of all) {
    const { module, a, b, magnitude } = factors;
    const fused = expertsTarget(factors, shapes, exchanged);
    const name = fused ?? `${engineName(module)}.weight`;
    const shape = shapes.get(name);
    if (!shape || !(fused || fits(factors, shape))) {
      const product = [b.shape[0] ?? 0, ...a.shape.slice(1)];
      misfits.push(misfit(module, factors.isEmbedding ? product.reverse() : product, shape));
      continue;
    }
    const { rank, scaling } = settings.findFactors(unwrappedName(module), name.slice(name.lastIndexOf(".") + 1));
    const storedRank = (a.shape[0] ?? 0) / (fused ? (shape[0] ?? 1) : 1);
    if (storedRank !== rank) {
      throw checkpointError(
        `${settings.path} gives ${printable(unwrappedName(module))} a rank of ${rank}, but its weights have ${storedRank}. ` +
          "Check that both come from one adapter.",
      );
    }
    if (changes.deltas.has(name)) throw severalAdapters(names.adapter, module);
    const inputsFirst = fused ? !exchanged : factors.isEmbedding;
    changes.deltas.set(name, { a, b, scaling, perExpert: Boolean(fused), inputsFirst, magnitude });
  }

  // Beside a trained copy, PEFT may also save the untrained original.
  for (const tensor of stored.filter(({ name }) => !FACTOR.test(name) && !name.includes(".original_module."))) {
    const name = engineName(tensor.name.replace(SAVED_COPY, ""));
    const shape = shapes.get(name);
    // A square one is taken to be as transformers 5 holds it.
    const fitting = (FUSED_EXPERTS.test(name) ? [true, false] : [false])
      .map((transposed) => ({ ...tensor, name, transposed }))
      .find((one) => isDeepStrictEqual(logicalShape(one), shape));
    if (fitting) changes.whole.set(name, fitting);
    else misfits.push(misfit(tensor.name, tensor.shape, shape));
  }

  if (misfits.length === 0) return changes;
  const more = misfits.length > 1 ? `, and ${misfits.length - 1} more do not fit` : "";
  const trainedOn =
    settings.base && settings.base.model !== names.base ? ` It names ${printable(settings.base.model)}.` : "";
  throw checkpointError(
    `The adapter in ${names.adapter} is not for ${names.base}: ${misfits[0]}${more}.${trainedOn} ` +
      `Give the model that it was trained on with --base-model. If this is that model: ${MERGE_OR_SERVE}`,
  );
}

function misfit(stored: string, shape: Shape, wanted: Shape | undefined): string {
  const what = `its ${printable(unwrappedName(stored))} is ${shown(shape)}`;
  return wanted ? `${what} where the model's is ${shown(wanted)}` : `${what} where the model has no such weight`;
}

function severalAdapters(adapter: string, module: string): Error {
  return checkpointError(
    `${adapter} holds several adapters for ${printable(unwrappedName(module))}. Save the one that you mean by itself.`,
  );
}

function groupFactors(stored: readonly StoredTensor[], { useDora, path }: LoraSettings, adapter: string): Factors[] {
  const modules = new Map<string, Map<string, StoredTensor>>();
  for (const tensor of stored) {
    const [, module, kind] = FACTOR.exec(tensor.name) ?? [];
    if (!module || !kind) continue;
    const kinds = modules.get(module) ?? new Map<string, StoredTensor>();
    if (kinds.has(kind)) throw severalAdapters(adapter, module);
    modules.set(module, kinds.set(kind, tensor));
  }
  if (modules.size === 0) throw checkpointError(`The adapter in ${adapter} has no LoRA weights. Save it again.`);
  return [...modules].map(([module, kinds]) => {
    const isEmbedding = kinds.has("embedding_A");
    const [a, b] = ["A", "B"].map((factor) => kinds.get(isEmbedding ? `embedding_${factor}` : factor));
    const magnitude = kinds.get("magnitude_vector");
    const where = `${printable(unwrappedName(module))} in ${adapter}`;
    // DeepSpeed's ZeRO-3 leaves empty tensors where a trainer saves without gathering them.
    if (!a?.pieces.length || !b?.pieces.length)
      throw checkpointError(`The adapter of ${where} lacks its A or its B, or they are empty. Save it again.`);
    if (useDora !== Boolean(magnitude)) {
      throw checkpointError(
        `${path} ${useDora ? "sets" : "does not set"} use_dora, but ${where} has ${useDora ? "no" : "a"} ` +
          "lora_magnitude_vector. Check that both come from one adapter.",
      );
    }
    return { module, isEmbedding, a, b, magnitude };
  });
}

/** The weight may be a linear layer's, an embedding's, or that of a convolution without groups. */
function fits({ a, b, magnitude, isEmbedding }: Factors, shape: Shape): boolean {
  const [outputs = 0, ...inputs] = isEmbedding ? shape.toReversed() : shape;
  const rank = a.shape[0] ?? 0;
  return (
    isDeepStrictEqual(a.shape, [rank, ...inputs]) &&
    isDeepStrictEqual(b.shape, [outputs, rank, ...inputs.slice(1).fill(1)]) &&
    (!magnitude || elementCount(magnitude.shape) === outputs)
  );
}

/**
 * Finds the fused experts that `factors` are for, which only their shapes tell. Some pairs of PEFT and transformers
 * take the inputs for the outputs, which is `exchanged`.
 */
function expertsTarget(
  { module, a, b, magnitude }: Factors,
  shapes: Map<string, Shape>,
  exchanged: boolean,
): string | undefined {
  const stacked = a.shape[0] ?? 0;
  return ["gate_up_proj", "down_proj"]
    .map((parameter) => `${engineName(module)}.${parameter}`)
    .find((name) => {
      const [, inputs, outputs] = logicalShape({ shape: shapes.get(name) ?? [], transposed: exchanged });
      return (
        !magnitude &&
        isDeepStrictEqual(
          [a.shape, b.shape],
          [
            [stacked, inputs],
            [outputs, stacked],
          ],
        )
      );
    });
}
