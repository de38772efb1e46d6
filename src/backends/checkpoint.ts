import { readModelConfig } from "../architectures/read-config.js";
import { ARCHITECTURES, imageFactor, type ModelConfig } from "../architectures/registry.js";
import type { ModelFiles } from "../engine/addons.js";
import { adapterWarning, refuseAdapter } from "../engine/checkpoint/adapters.js";
import { sameWeightsCheck, weightsState } from "../engine/checkpoint/fingerprint.js";
import { twoSetsWarning } from "../engine/checkpoint/safetensors.js";
import { findWeights } from "../engine/checkpoint/weights.js";
import { checkLayoutRequest } from "../engine/layout.js";
import type { Size } from "../geometry/shapes.js";
import { type Fit, fitFor } from "../grounding/image-size.js";
import { type EncodedPrompt, Processor } from "../grounding/processor.js";
import { PROMPTS } from "../grounding/prompts.js";
import { chooseThinking, type Thinking } from "../grounding/thinking.js";
import { isThoughtTag } from "../grounding/thoughts.js";
import { repositoryOf } from "../hub/cache.js";
import { fetchModel } from "../hub/models.js";
import { PRESETS } from "../options/presets.js";
import type { ModelSettings } from "../options/settings.js";
import { checkpointError, optionError, Problems } from "../support/errors.js";
import { sha256 } from "../support/files.js";
import type { Watcher } from "../support/watcher.js";

/** A checkpoint that has passed every check that needs no weight loaded. */
export interface Checkpoint {
  files: ModelFiles;
  fingerprint: string;
  /** What the first release would have recorded for it. */
  sampledFingerprint?: string;
  /** Why it looks as if it were still being written. */
  unwritten?: string;
  /** Why its score may not be the one that is wanted. */
  doubts?: string[];
  /** See `sameWeightsCheck`. */
  checkWeights?(): Promise<string>;
  /** Of one from the Hub. */
  commit?: string;
  fit: Fit;
  thinking?: Thinking;
  encode(instruction: string, resized: Size): EncodedPrompt;
  decode(tokens: readonly number[]): string;
}

/** With `local`, the model's name is a path even where it could be a Hub id. */
export async function openCheckpoint(
  settings: ModelSettings & { local?: boolean },
  watcher: Watcher,
): Promise<Checkpoint> {
  const described = await fetchModel(settings, "settings", watcher);
  refuseAdapter(described);
  const config = await readModelConfig(described);
  const factor = imageFactor(config);
  const problems = new Problems();
  if (settings.modelType && settings.modelType !== config.family) {
    const fault = `--model-type ${settings.modelType} contradicts ${settings.model}, which is a ${config.family} model`;
    problems.addError(optionError(`${fault}. Leave the flag out.`, "model-type"));
  }
  if (settings.preset && PRESETS[settings.preset].family !== config.family)
    watcher.notify(`Warning: the preset ${settings.preset} is not meant for a ${config.family} model, as this is.`);
  const fit = await problems.attempt(() => fitFor(factor, settings));
  await problems.attempt(() => checkLayoutRequest(config.text, settings));
  const processor = await problems.attempt(() => openProcessor(described, config, settings, watcher));
  const thinking = await problems.attempt(
    () =>
      processor &&
      chooseThinking(settings.thinking, processor.thinkingOf(settings.prompt), processor.folder, watcher.notify),
  );
  if (repositoryOf("model", settings.model)) problems.throwIfAny(); // before the long download
  const folder = await fetchModel(settings, "all", watcher);
  const tensors = await problems.attempt(() => findWeights(folder, config));
  problems.throwIfAny();
  if (!fit || !tensors || !processor) throw new Error("unreachable: a check failed without a problem");

  const { pixelScale, tokenizer } = processor;
  const sample = processor.encode(PROMPTS.gelato, "Save 1", { width: factor, height: factor }, config.imageToken);
  const weights = { folder, tensors, sampledWith: [config, pixelScale, { ...sample, prefill: "" }] };
  const state = await weightsState(weights, watcher);
  const lacksEnd = config.endTokens.length === 0 || ARCHITECTURES[config.family].needsTokenizersEnd;
  const endTokens = lacksEnd ? [...new Set([...config.endTokens, ...(await processor.endTokens())])] : config.endTokens;
  const files = { config: { ...config, endTokens }, tensors, pixelScale };
  const unwritten = state.blank && `${state.blank.file} holds only zeros in much of ${state.blank.name}`;
  const doubts = [
    adapterWarning(folder),
    twoSetsWarning(folder),
    unwritten && `${unwritten}, as a file does that is still being written`,
    endTokens.length === 0 && `${folder} names no end token, so every answer runs to --max-new-tokens`,
  ].filter((doubt) => typeof doubt === "string");
  for (const doubt of doubts) watcher.notify(`Warning: ${doubt}.`);
  return {
    files,
    fingerprint: sha256(JSON.stringify([files.config, pixelScale, processor.digest, state.digest])),
    sampledFingerprint: state.sampled,
    unwritten,
    doubts,
    checkWeights: sameWeightsCheck(weights, state, { notify: watcher.notify }),
    commit: /\/snapshots\/([0-9a-f]{40})$/.exec(folder)?.[1],
    fit,
    thinking,
    encode: (instruction, resized) =>
      processor.encode(settings.prompt, instruction, resized, config.imageToken, thinking?.chosen ?? undefined),
    // A tokenizer may count the tag that ends a thought among its special tokens.
    decode: (tokens) => tokenizer.decode(tokens, thinking?.chosen ? isThoughtTag : undefined),
  };
}

async function openProcessor(
  folder: string,
  config: ModelConfig,
  { processor: named, prompt }: ModelSettings,
  watcher: Watcher,
): Promise<Processor> {
  const factor = imageFactor(config);
  const processor = await Processor.open(named ? await fetchModel({ model: named }, "settings", watcher) : folder);
  processor.encode(prompt, "", { width: factor, height: factor }, config.imageToken);
  if (processor.factor === factor) return processor;
  throw checkpointError(
    `The preprocessor in ${named ?? folder} has an image factor of ${processor.factor}, but the model's is ` +
      `${factor}. Pass --processor with the folder of its own base model.`,
  );
}
