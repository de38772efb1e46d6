import { readModelConfig } from "../architectures/read-config.js";
import { imageFactor } from "../architectures/registry.js";
import type { ModelFiles } from "../engine/addons.js";
import { findWeights, fingerprint } from "../engine/checkpoint/weights.js";
import { checkLayoutRequest } from "../engine/layout.js";
import type { Size } from "../geometry/shapes.js";
import { type Fit, fitFor } from "../grounding/image-size.js";
import { type EncodedPrompt, Processor } from "../grounding/processor.js";
import { PROMPTS } from "../grounding/prompts.js";
import { repositoryOf } from "../hub/cache.js";
import { fetchModel } from "../hub/models.js";
import { PRESETS } from "../options/presets.js";
import type { ModelSettings } from "../options/settings.js";
import { checkpointError, optionError, Problems } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";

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
    problems.addError(optionError(`${fault}. Leave the flag out.`, "model-type"));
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
    throw checkpointError(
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
