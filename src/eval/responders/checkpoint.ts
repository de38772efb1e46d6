import type { ModelFiles } from "../../engine/addons.js";
import { imageFactor, readModelConfig } from "../../engine/checkpoint/config.js";
import { findWeights, fingerprint } from "../../engine/checkpoint/weights.js";
import { checkLayoutRequest } from "../../engine/layout.js";
import type { Size } from "../../geometry/shapes.js";
import { type Fit, fitFor, fittedSize } from "../../grounding/image-size.js";
import { PRESETS } from "../../grounding/presets.js";
import { type EncodedPrompt, Processor } from "../../grounding/processor.js";
import { PROMPTS } from "../../grounding/prompts.js";
import { repositoryOf } from "../../hub/cache.js";
import { fetchModel } from "../../hub/models.js";
import { GelatoError, Problems } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import type { ModelSettings } from "../settings.js";
import { Engine } from "./engine.js";
import { type Host, openHost } from "./host.js";
import type { Subject } from "./responder.js";

/** A checkpoint that has passed every check that needs no weight loaded. */
export interface Checkpoint {
  files: ModelFiles;
  fingerprint: string;
  /** Of one from the Hub. */
  commit?: string;
  fit: Fit;
  encode(instruction: string, resized: Size): EncodedPrompt;
  decode(tokens: readonly number[]): string;
}

export async function openCheckpoint(settings: ModelSettings, watcher: Watcher): Promise<Checkpoint> {
  const config = await readModelConfig(await fetchModel(settings, "config", watcher));
  const factor = imageFactor(config);
  const problems = new Problems();
  if (settings.modelType && settings.modelType !== config.family) {
    const fault = `--model-type ${settings.modelType} contradicts ${settings.model}, which is a ${config.family} model`;
    problems.add("INVALID_OPTION", `${fault}. Leave the flag out.`);
  }
  if (settings.preset && PRESETS[settings.preset].family !== config.family)
    watcher.notify(`Warning: the preset ${settings.preset} is not meant for a ${config.family} model, as this is.`);
  const fit = await problems.attempt(() => fitFor(factor, settings.maxPixels));
  await problems.attempt(() => checkLayoutRequest(config.text, settings));
  if (repositoryOf("model", settings.model)) problems.throwIfAny(); // before the long download
  const folder = await fetchModel(settings, "all", watcher);
  const tensors = await problems.attempt(() => findWeights(folder, config));
  const processor = await problems.attempt(async () => {
    const opened = await Processor.open(
      settings.processor ? await fetchModel({ model: settings.processor }, "settings", watcher) : folder,
    );
    opened.encode(settings.prompt, "", { width: factor, height: factor }, config.imageToken);
    if (opened.factor === factor) return opened;
    throw new GelatoError(
      "INVALID_CHECKPOINT",
      `The preprocessor in ${settings.processor ?? folder} has an image factor of ${opened.factor}, but the model's is ` +
        `${factor}. Pass --processor with the folder of its own base model.`,
    );
  });
  problems.throwIfAny();
  if (!fit || !tensors || !processor) throw new Error("unreachable: a check failed without a problem");
  // The tokenizer and template shape the answers too.
  const templateSample = processor.encode(
    PROMPTS.gelato,
    "Save 1",
    { width: factor, height: factor },
    config.imageToken,
  );
  return {
    files: { config, tensors, pixelScale: processor.pixelScale },
    fingerprint: await fingerprint([config, processor.pixelScale, templateSample], tensors),
    commit: /\/snapshots\/([0-9a-f]{40})$/.exec(folder)?.[1],
    fit,
    encode: (instruction, resized) => processor.encode(settings.prompt, instruction, resized, config.imageToken),
    decode: (tokens) => processor.tokenizer.decode(tokens),
  };
}

/** `host` is for a caller that has opened it already. */
export function checkpointSubject(
  checkpoint: Checkpoint,
  settings: ModelSettings,
  { notify, signal }: Watcher,
  host?: Host,
): Subject {
  return {
    facts: {
      checkpoint_fingerprint: checkpoint.fingerprint,
      model_type: checkpoint.files.config.family,
      image_factor: checkpoint.fit.factor,
      model_commit: checkpoint.commit ?? null,
      endpoint: null,
    },
    resize: (size, name) => fittedSize(size, checkpoint.fit, name),
    engage: async (demand) =>
      new Engine(checkpoint, settings, host ?? (await openHost(settings, notify, signal)), demand, notify),
  };
}
