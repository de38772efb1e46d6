import { readModelConfig } from "../architectures/read-config.js";
import { imageFactor, type ModelConfig } from "../architectures/registry.js";
import type { ModelFiles } from "../engine/addons.js";
import { readQuantization } from "../engine/checkpoint/fp8.js";
import { checkLayoutRequest } from "../engine/layout.js";
import type { WeightsGuard } from "../engine/loading.js";
import type { Size } from "../geometry/shapes.js";
import { type Fit, fitFor } from "../grounding/image-size.js";
import type { EncodedPrompt, Processor } from "../grounding/processor.js";
import { type Prompt, wordInstruction } from "../grounding/prompts.js";
import { chooseThinking, type Thinking } from "../grounding/thinking.js";
import { isThoughtTag } from "../grounding/thoughts.js";
import { fetchModel } from "../hub/models.js";
import { PRESETS } from "../options/presets.js";
import type { ModelSettings } from "../options/settings.js";
import type { StorageFacts } from "../runs/log.js";
import { sha256 } from "../support/disk/files.js";
import { checkpointError, optionError, Problems } from "../support/errors.js";
import { finding } from "../support/findings.js";
import type { Notify, Watcher } from "../support/watcher.js";
import { findModel, isOnHub, type ModelSource, parseCommit } from "./model-source.js";
import { sampleFingerprint } from "./weights/first-fingerprint.js";
import { WeightsIdentity } from "./weights/identity.js";
import { openAdapter, openWeights } from "./weights/model-weights.js";

/** A checkpoint that has passed every check that needs no weight loaded. */
export interface Checkpoint {
  files: ModelFiles;
  /** It reads the weights, unless they have been loaded or seen before. */
  fingerprint(signal?: AbortSignal): Promise<string>;
  /** Tells whether the fingerprint is to be had without reading the weights. */
  isIdentified(): Promise<boolean>;
  /** Computes what the first release would have recorded as the fingerprint, if it gave the same answers. */
  firstReleaseFingerprint?(): Promise<string | undefined>;
  /** Random weights have none. */
  guard?: WeightsGuard;
  /** Only a checkpoint from the Hub has a commit. */
  commit?: string;
  storage?: StorageFacts;
  fit: Fit;
  thinking?: Thinking;
  /** `whole` is a row's own prompt. */
  encode(instruction: string, resized: Size, whole?: Prompt): EncodedPrompt;
  decode(tokens: readonly number[]): string;
  /** Ends the thread that holds it, if one does. The engine that loads it calls this when it is closed. */
  close?(): Promise<void>;
}

export interface LocalCheckpoint extends Checkpoint {
  /** Gives the same weights with another prompt and pixel budget, without the seconds that opening them takes. */
  withSettings(settings: ModelSettings, notify: Notify): Checkpoint;
  guard: WeightsGuard;
  readAhead(): Promise<void>;
}

/** With `local`, the model's name is a path even where it could be a Hub id. `inSweep` is for `findModel`. */
export type CheckpointSettings = ModelSettings & { local?: boolean; inSweep?: boolean };

/** Reads and checks a model's files. */
export async function openCheckpoint(settings: CheckpointSettings, watcher: Watcher): Promise<LocalCheckpoint> {
  const source = await findModel(settings, "settings", watcher);
  const config = await readModelConfig(source.baseFolder);
  await readQuantization(source.baseFolder);
  const factor = imageFactor(config);
  const problems = new Problems();
  if (settings.modelType && settings.modelType !== config.family) {
    const fault = `--model-type ${settings.modelType} contradicts ${settings.model}, which is a ${config.family} model`;
    problems.addError(optionError(`${fault}. Leave the flag out.`, "model-type"));
  }
  if (settings.preset && PRESETS[settings.preset].family !== config.family)
    watcher.notify(
      finding(
        "preset-family",
        `The preset ${settings.preset} is not meant for a ${config.family} model, as this is.`,
        "Check that the model was trained on its prompt and its unit.",
      ),
    );
  const fit = await problems.attempt(() => fitFor(factor, settings));
  await problems.attempt(() => checkLayoutRequest(config.text, settings));
  const processor = await problems.attempt(() => openProcessor(source, config, settings, watcher));
  const thinking = await problems.attempt(
    () =>
      processor && chooseThinking(settings, processor.probeThinking(settings.prompt), processor.folder, watcher.notify),
  );
  const adapter = await problems.attempt(() => openAdapter(source, config));
  if (isOnHub(source.base) || (source.adapter && !adapter)) problems.throwIfAny(); // before the long download
  const weights = await problems.attempt(() => openWeights(source, adapter, config, watcher));
  problems.throwIfAny();
  if (!fit || !weights || !processor) throw new Error("unreachable: a check failed without a problem");

  const { pixelScale } = processor;
  const { tensors, facts: storage } = weights;
  const identity = await WeightsIdentity.open(weights, watcher.notify);
  const end = processor.endOfTurn();
  const lacksEnd = end !== undefined && !config.endTokens.includes(end);
  const endTokens = lacksEnd ? [...config.endTokens, end] : config.endTokens;
  const files = { config: { ...config, endTokens }, tensors, pixelScale };
  if (endTokens.length === 0) {
    const fault = `${source.baseFolder} names no end token, so every answer runs to --max-new-tokens.`;
    watcher.notify(finding("no-end-token", fault, "Add eos_token_id to its generation_config.json."));
  }
  const firstReleaseFingerprint = async (): Promise<string | undefined> => {
    // That release read only plain safetensors, and ran past an end token that the settings left out.
    if (storage.stored_format !== "safetensors" || storage.adapter_path || lacksEnd) return undefined;
    try {
      const sampled = await sampleFingerprint(files, processor);
      await identity.checkLoaded((await identity.stampWeights()).stamp, []);
      return sampled;
    } catch {
      return undefined; // the files have changed since they were opened, so they do not speak for this model
    }
  };
  const common = {
    files,
    fingerprint: async (signal?: AbortSignal) =>
      sha256(JSON.stringify([files.config, pixelScale, processor.digest, await identity.digest(signal)])),
    isIdentified: async () => identity.isKnown,
    firstReleaseFingerprint,
    guard: {
      stampWeights: () => identity.stampWeights(),
      checkLoaded: (stamp, sums) => identity.checkLoaded(stamp, sums),
    } satisfies WeightsGuard,
    commit: parseCommit(source.folder),
    storage,
  };
  return {
    ...common,
    fit,
    ...bindPrompt(processor, config, settings, thinking),
    readAhead: () => identity.readAhead(),
    withSettings: (other, notify) => {
      const otherFit = fitFor(factor, other);
      const chosen = chooseThinking(other, processor.probeThinking(other.prompt), processor.folder, notify);
      const checkpoint = { ...common, fit: otherFit, ...bindPrompt(processor, config, other, chosen) };
      checkpoint.encode("", { width: factor, height: factor }); // throws if the template cannot take this prompt
      return checkpoint;
    },
  };
}

function bindPrompt(
  processor: Processor,
  { imageToken }: ModelConfig,
  settings: ModelSettings,
  thinking: Thinking | undefined,
): Pick<Checkpoint, "thinking" | "encode" | "decode"> {
  const thinks = thinking?.chosen ?? undefined;
  return {
    thinking,
    encode: (instruction, resized, whole) =>
      whole
        ? processor.encodeWhole(whole, imageToken, thinks)
        : processor.encode(settings.prompt, wordInstruction(instruction, settings), resized, imageToken, thinks),
    // A tokenizer may count the tag that ends a thought among its special tokens.
    decode: (tokens) => processor.tokenizer.decode(tokens, thinks ? isThoughtTag : undefined),
  };
}

async function openProcessor(
  { folder, baseFolder }: ModelSource,
  config: ModelConfig,
  { processor: named, prompt }: ModelSettings,
  watcher: Watcher,
): Promise<Processor> {
  const { Processor } = await import("../grounding/processor.js"); // its libraries are slow to load
  const factor = imageFactor(config);
  const processor = named
    ? await Processor.open(await fetchModel({ model: named }, "settings", watcher))
    : await Processor.open(folder, baseFolder);
  processor.encode(prompt, "", { width: factor, height: factor }, config.imageToken);
  if (processor.factor === factor) return processor;
  throw checkpointError(
    `The preprocessor in ${named ?? folder} has an image factor of ${processor.factor}, but the model's is ` +
      `${factor}. Pass --processor with the folder of its own base model.`,
  );
}
