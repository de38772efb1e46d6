import type { Family } from "../architectures/registry.js";
import type { AnswerFormat } from "../grounding/answer-formats.js";
import type { PromptMode } from "../grounding/prompts.js";
import { LATER_GTA1 } from "../scoring/published.js";

/** How a model's authors run it. */
export interface Preset {
  /** Matches the last part of a Hub id or path, whole: a fine-tune named after its base may answer otherwise. */
  models: RegExp;
  family: Family;
  options: {
    promptMode: PromptMode;
    answerFormat: AnswerFormat;
    pixelSpaceOutput: boolean;
    maxPixels: number;
    maxNewTokens?: number;
  };
}

export const PRESETS = {
  "gelato-30b": {
    models: /^Gelato-30B(-A3B)?$/i,
    family: "qwen3",
    options: { promptMode: "gelato", answerFormat: "gelato", pixelSpaceOutput: false, maxPixels: 10_000_000 },
  },
  "gelato-ui-tars": {
    models: /^Gelato-UI-TARS(-1\.5-7B)?$/i,
    family: "qwen2.5",
    options: { promptMode: "gelato", answerFormat: "gelato", pixelSpaceOutput: true, maxPixels: 4_000_000 },
  },
  gta1: {
    models: /^GTA1-\d+B(-2507)?$/i,
    family: "qwen2.5",
    options: { promptMode: "gta1", answerFormat: "gelato", pixelSpaceOutput: true, maxPixels: 8_847_360 },
  },
  "ui-tars-1.5": {
    models: /^UI-TARS-1\.5-\d+B$/i,
    family: "qwen2.5",
    options: {
      promptMode: "ui-tars",
      answerFormat: "auto",
      pixelSpaceOutput: true,
      maxPixels: 12_845_056,
      maxNewTokens: 64,
    },
  },
  "qwen2.5-vl": {
    models: /^Qwen2\.5-VL-\d+B-Instruct$/i,
    family: "qwen2.5",
    options: { promptMode: "qwen2.5-vl", answerFormat: "auto", pixelSpaceOutput: true, maxPixels: 12_845_056 },
  },
  "qwen3-vl": {
    models: /^Qwen3-VL-\d+B(-A\d+B)?-Instruct$/i,
    family: "qwen3",
    options: { promptMode: "qwen3-vl", answerFormat: "auto", pixelSpaceOutput: false, maxPixels: 16_777_216 },
  },
} as const satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;
export const PRESET_NAMES = Object.keys(PRESETS) as PresetName[];

function nameOf(model: string): string {
  return (
    model
      .replace(/@[^/]*$|\/snapshots\/\w+\/*$|\/+$/, "")
      .split(/\/|--/)
      .at(-1) ?? ""
  );
}

/** For a Hub id, a folder of the model's name, or its snapshot in the Hugging Face cache. */
export function presetOfModel(model: string): PresetName | undefined {
  return LATER_GTA1.test(model) ? undefined : PRESET_NAMES.find((preset) => PRESETS[preset].models.test(nameOf(model)));
}

/** A warning for a model whose name does not settle how it is run. */
export function doubtAboutName(model: string): string | undefined {
  const remedy = "its own prompt with --prompt-file, --answer-format auto and its coordinates";
  if (LATER_GTA1.test(model)) return `Warning: ${model} is a later model than the preset gta1 is for. Give ${remedy}.`;
  if (!/^GTA1-(7|32)B$/i.test(nameOf(model)) || /hellokkme/i.test(model)) return undefined;
  const guess = `Warning: ${model} is taken for GTA1's first release`;
  return `${guess}. If it is Salesforce's later one, give --preset none, ${remedy}.`;
}
