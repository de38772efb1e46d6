import type { Family } from "../architectures/registry.js";
import type { AnswerFormat } from "../grounding/answer-formats.js";
import type { PromptMode } from "../grounding/prompt-modes.js";
import { LATER_GTA1 } from "../scoring/published.js";

/** How a model's authors run it. */
export interface Preset {
  /** It must match a whole name, since a fine-tune that is named after its base may answer otherwise. */
  models: RegExp;
  family: Family;
  /** The chat template's variable for thinking, where that is not `enable_thinking`. */
  thinkingSwitch?: string;
  options: {
    promptMode: PromptMode;
    answerFormat?: AnswerFormat;
    pixelSpaceOutput: boolean;
    maxPixels: number;
    minPixels?: number;
    maxNewTokens?: number;
    thinking?: boolean;
    repetitionPenalty?: number;
    roundClicks?: boolean;
    dropFullStop?: boolean;
  };
}

const THOUSANDTHS = { answerFormat: "auto", pixelSpaceOutput: false } as const;
const PIXELS = { answerFormat: "auto", pixelSpaceOutput: true } as const;
/** Some authors leave the range to the preprocessor, and Qwen3-VL's and Qwen3.5's have this one. */
const QWEN3_RANGE = { minPixels: 65_536, maxPixels: 16_777_216 };
const UI_VENUS = { ...THOUSANDTHS, promptMode: "ui-venus", maxPixels: 12_845_056, dropFullStop: true } as const;
const UI_VENUS_GROUND = { ...PIXELS, promptMode: "ui-venus-box", maxNewTokens: 128 } as const;
const HOLO = { ...THOUSANDTHS, ...QWEN3_RANGE, promptMode: "holo", maxNewTokens: 32, thinking: false } as const;

export const PRESETS = {
  "gelato-30b": {
    models: /^Gelato-30B(-A3B)?$/i,
    family: "qwen3",
    options: { promptMode: "gelato", pixelSpaceOutput: false, maxPixels: 10_000_000 },
  },
  "gelato-ui-tars": {
    models: /^Gelato-UI-TARS(-1\.5-7B)?$/i,
    family: "qwen2.5",
    options: { promptMode: "gelato", pixelSpaceOutput: true, maxPixels: 4_000_000 },
  },
  gta1: {
    models: /^GTA1-\d+B(-2507)?$/i,
    family: "qwen2.5",
    options: { promptMode: "gta1", pixelSpaceOutput: true, maxPixels: 8_847_360 },
  },
  "ui-tars-1.5": {
    models: /^UI-TARS-1\.5-\d+B$/i,
    family: "qwen2.5",
    options: { promptMode: "ui-tars", ...PIXELS, maxPixels: 12_845_056, maxNewTokens: 64 },
  },
  "qwen2.5-vl": {
    models: /^Qwen2\.5-VL-\d+B-Instruct$/i,
    family: "qwen2.5",
    options: { promptMode: "qwen2.5-vl", ...PIXELS, maxPixels: 12_845_056 },
  },
  "qwen3-vl": {
    models: /^Qwen3-VL-\d+B(-A\d+B)?-Instruct$/i,
    family: "qwen3",
    options: { promptMode: "qwen3-vl", ...THOUSANDTHS, maxPixels: 16_777_216 },
  },
  "kv-ground": {
    models: /^KV-Ground-\d+B(-Base(GuiOwl1\.5|Qw3vl)(-\d{4})?)?$/i,
    family: "qwen3",
    options: {
      promptMode: "kv-ground",
      ...THOUSANDTHS,
      minPixels: 65_536,
      maxPixels: 99_999_999,
      maxNewTokens: 512,
      roundClicks: true,
    },
  },
  "mai-ui": {
    models: /^MAI-UI-\d+B(-A\d+B)?$/i,
    family: "qwen3",
    options: { promptMode: "mai-ui", ...THOUSANDTHS, minPixels: 1024, maxPixels: 6_553_600, maxNewTokens: 256 },
  },
  "ui-venus-ground-7b": {
    models: /^UI-Venus-Ground-7B$/i,
    family: "qwen2.5",
    options: { ...UI_VENUS_GROUND, minPixels: 2_000_000, maxPixels: 4_800_000 },
  },
  "ui-venus-ground-72b": {
    models: /^UI-Venus-Ground-72B$/i,
    family: "qwen2.5",
    // Its authors allow 48 million, after qwen_vl_utils has already shrunk the screenshot to this.
    options: { ...UI_VENUS_GROUND, minPixels: 3_110_400, maxPixels: 12_845_056 },
  },
  "ui-venus-1.5": {
    models: /^UI-Venus-1\.5-\d+B(-A\d+B)?$/i,
    family: "qwen3",
    options: { ...UI_VENUS, maxNewTokens: 128 },
  },
  "ui-venus-2": {
    models: /^UI-Venus-2-\d+B(-A\d+B)?$/i,
    family: "qwen3.5",
    options: { ...UI_VENUS, minPixels: 3136, maxNewTokens: 1024, thinking: false },
  },
  "holo1.5": {
    models: /^Holo1\.5-\d+B$/i,
    family: "qwen2.5",
    options: { promptMode: "holo-pixels", ...PIXELS, maxPixels: 3_686_400, maxNewTokens: 32, repetitionPenalty: 1 },
  },
  holo2: { models: /^Holo2-\d+B(-A\d+B)?$/i, family: "qwen3", thinkingSwitch: "thinking", options: HOLO },
  holo3: { models: /^Holo-?3(\.1)?-[\d.]+B(-A\d+B)?$/i, family: "qwen3.5", options: HOLO },
  "salesforce-gta1": {
    models: /^GTA1-(7|32)B$/i, // Only the owner tells this one from gta1.
    family: "qwen2.5",
    options: { promptMode: "salesforce-gta1", ...PIXELS, maxPixels: 12_845_056, maxNewTokens: 512 },
  },
} as const satisfies Record<string, Preset>;

export type PresetName = keyof typeof PRESETS;
export const PRESET_NAMES = Object.keys(PRESETS) as PresetName[];

function extractName(model: string): string {
  return (
    model
      .replace(/@[^/]*$|\/snapshots\/\w+\/*$|\/+$/, "")
      .split(/\/|--/)
      .at(-1) ?? ""
  );
}

/** `model` may be a Hub id, a folder of the model's name, or its snapshot in the Hugging Face cache. */
export function findPreset(model: string): PresetName | undefined {
  const fitting = PRESET_NAMES.filter((preset) => PRESETS[preset].models.test(extractName(model)));
  return LATER_GTA1.test(model) ? fitting.find((preset) => preset === "salesforce-gta1") : fitting[0];
}

/** Two models are called GTA1-7B, and two GTA1-32B. Only the owner tells which one is meant. */
export function isAmbiguousName(model: string): boolean {
  return /^GTA1-(7|32)B$/i.test(extractName(model)) && !/hellokkme/i.test(model) && !LATER_GTA1.test(model);
}

export function findThinkingSwitch(name: PresetName | undefined): string {
  const preset: Preset | undefined = name && PRESETS[name];
  return preset?.thinkingSwitch ?? "enable_thinking";
}
