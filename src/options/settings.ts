/** From the options that a user gave to the settings that a run has: preset, defaults, checks and the prompt. */

import type { z } from "zod";
import { ARCHITECTURES, type Family } from "../architectures/registry.js";
import type { AnswerFormat } from "../grounding/answer-formats.js";
import { usualAxes } from "../grounding/axes.js";
import { type CoordinateOptions, checkCoordinates } from "../grounding/coordinates.js";
import { ownPrompt, readPromptFile } from "../grounding/own-prompt.js";
import { PROMPT_MODES, PROMPTS, ROWS_MODE, SCRIPT_MODES } from "../grounding/prompt-modes.js";
import { type Prompt, splitPrefill } from "../grounding/prompts.js";
import { rewordingFinding } from "../grounding/reworded-prompts.js";
import { THINKING_TOKENS } from "../grounding/thinking.js";
import { checkMethodOptions } from "../methods/registry.js";
import { type OptionError, optionError } from "../support/errors.js";
import { printable } from "../support/text.js";
import type { Notify } from "../support/watcher.js";
import { flagName } from "./flags.js";
import { parseOptions, spellOption } from "./parse.js";
import { findPreset, isAmbiguousName, PRESET_NAMES, PRESETS, type Preset, type PresetName } from "./presets.js";
import { checkSampling, withVoteSampling } from "./sampling.js";
import { type evaluateOptions, modelOptions } from "./schemas.js";

type ModelInput = Omit<z.output<typeof modelOptions>, "accept"> & { prompt?: unknown; answerFormat?: AnswerFormat };

export type Resolved<Parsed> = Omit<Parsed, "preset" | "prompt" | "promptMode" | "answerFormat"> & {
  preset?: PresetName;
  prompt: Prompt;
  /** It is "custom" for the user's own prompt. It is "rows" if none was given, and `prompt` may then not be asked. */
  promptMode: string;
  answerFormat: AnswerFormat;
  /** Neither a flag nor a preset has named the format. */
  formatFollowsPrompt: boolean;
};
export type ModelSettings = Resolved<ModelInput>;
export type RunSettings = Resolved<z.output<typeof evaluateOptions>>;

const PROMPT_OPTIONS = ["promptMode", "promptFile", "prompt"];

/** `--accept` is read first, since settling the other options may itself make a finding. */
export function parseAccepted({ accept }: { accept?: unknown }): string[] {
  return parseOptions(modelOptions.pick({ accept: true }), { accept }).accept;
}

/** Fills the options that were left out with a preset's values, and makes room for a thought. */
export function withPreset(schema: z.ZodObject, options: object, notify: Notify): Record<string, unknown> {
  const given = Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value !== undefined));
  if (given.thinking === true) given.maxNewTokens ??= THINKING_TOKENS;
  // The published commands all give --model-type, and mean the defaults where they are silent.
  const isAutomatic = !given.preset && !given.modelType && typeof given.model === "string";
  if ("axes" in schema.shape) given.axes ??= usualAxes(given.endpoint && given.model, given.modelName);
  if (isAutomatic && isAmbiguousName(given.model) && !PROMPT_OPTIONS.some((name) => name in given)) return given;
  const preset = isAutomatic ? findPreset(given.model) : PRESET_NAMES.find((name) => name === given.preset);
  if (!preset) return given;
  const { options: values }: Preset = PRESETS[preset];
  const overruled: Record<string, boolean> = {
    promptMode: "promptFile" in given || "prompt" in given,
    pixelSpaceOutput: "coordinates" in given,
    // The preset's floor would contradict a lower budget.
    minPixels: Number(given.maxPixels) < (values.minPixels ?? 0),
  };
  const taken = Object.entries(values).filter(([name]) => name in schema.shape && !(name in given) && !overruled[name]);
  const flags = taken.map(([name, value]) =>
    typeof value === "boolean" ? `--${value ? "" : "no-"}${flagName(name)}` : `--${flagName(name)} ${value}`,
  );
  if (flags.length > 0)
    notify(`Using the preset ${preset}: ${flags.join(" ")}${isAutomatic ? " (--preset none turns it off)" : ""}`);
  return { ...Object.fromEntries(taken), ...given, preset };
}

export async function resolveSettings<Parsed extends ModelInput>(
  schema: z.ZodObject & z.ZodType<Parsed>,
  options: object,
  notify: Notify,
  /** A function's answers may vary at any temperature. */
  drawsItself = false,
): Promise<Resolved<Parsed>> {
  const given = withVoteSampling(withPreset(schema, options, notify), notify);
  const parsed = parseOptions<Parsed>(schema, given);
  checkCoordinates(parsed);
  checkMethodOptions(given);
  const sampling = "temperature" in parsed && checkSampling(given, notify, drawsItself);
  const rivals = PROMPT_OPTIONS.filter((name) => name in given);
  if (rivals.length > 1)
    throw optionError(`Give only one of ${rivals.map(spellOption).join(" and ")}.`, ...rivals.map(flagName));
  const { promptMode, promptFile, prompt, preset } = parsed;
  const own = promptFile
    ? await readPromptFile(promptFile)
    : prompt === undefined
      ? undefined
      : ownPrompt(prompt, "The prompt");
  const reworded = !own && promptMode && rewordingFinding(promptMode);
  if (reworded) notify(reworded);
  // If there is no prompt, one of the usual length serves to check the template and to reserve memory.
  const chosen = own ?? PROMPTS[promptMode ?? "gta1"];
  const mode = own ? "custom" : (promptMode ?? ROWS_MODE);
  return {
    ...parsed,
    ...sampling,
    preset: preset === "none" ? undefined : preset,
    prompt: parsed.thinking ? withRoomToThink(chosen, own ? undefined : promptMode, notify) : chosen,
    promptMode: mode,
    answerFormat: parsed.answerFormat ?? (SCRIPT_MODES.includes(mode) ? "gelato" : "auto"),
    formatFollowsPrompt: parsed.answerFormat === undefined,
  };
}

/** A model scores far lower under a prompt that it was not trained on, and nothing in its answers shows that. */
export function missingPrompt(model: string): OptionError {
  const named = findPreset(model);
  const hint = isAmbiguousName(model)
    ? " Two models have this name: HelloKKMe's takes --preset gta1, and Salesforce's --preset salesforce-gta1."
    : named && ` For this model, that is --preset ${named}.`;
  return optionError(
    `Nothing says which prompt ${printable(model)} was trained on. Give --prompt-mode (${PROMPT_MODES.join(", ")}), ` +
      `your own with --prompt-file, or a known model's set-up with --preset (${PRESET_NAMES.join(", ")}).${hint ?? ""}`,
    "prompt-mode",
  );
}

/** `family` is unset where the model's is not known. */
export function checkUnit(family: Family | undefined, settings: CoordinateOptions & { model: string }): void {
  if (!family || !ARCHITECTURES[family].unitVaries || (settings.coordinates ?? settings.pixelSpaceOutput) !== undefined)
    return;
  throw optionError(
    `${printable(settings.model)} is a ${family} model, and those differ in the unit of their answers. Pass ` +
      "--pixel-space-output for pixels, as the base model, GTA1 and UI-TARS-1.5 give, or --coordinates thousandths " +
      "for 0-1000, or a --preset.",
    "coordinates",
  );
}

/** A prefilled answer would take the thought's place. A `mode` loses it, but the user's own words are never dropped. */
function withRoomToThink(prompt: Prompt, mode: string | undefined, notify: Notify): Prompt {
  const { messages, prefill } = splitPrefill(prompt);
  if (prefill && !mode) {
    const fault = "The prompt ends with the start of an answer, which leaves no place for a thought";
    throw optionError(`${fault}. Remove that message, or leave out --thinking.`, "thinking", "prompt-file");
  }
  if (prefill) notify(`With --thinking, the ${mode} prompt does not prefill the start of its answer.`);
  return messages;
}
