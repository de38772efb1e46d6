import type { Part, Prompt } from "./prompts.js";
import { REWORDED, type RewordedMode } from "./reworded-prompts.js";

// The Gelato (mlfoundations) and GTA1 (Salesforce) checkpoints were trained on these formats, byte for byte.
const TASK =
  "You are an expert UI element locator. Given a GUI image and a user's element description, " +
  "provide the coordinates of the specified element as a single (x,y) point. ";
const RESOLUTION = "The image resolution is height {height} and width {width}. ";
const FORMAT = "For elements with area, return the center point.\n\nOutput the coordinate pair exactly:\n(x,y)";
const REFUSAL = "\nIf you cannot find the element, please respond with 'refusal'.";

function gelato(preamble: string): Prompt {
  const content: Part[] = [
    { type: "text", text: `${preamble}\n\n` },
    { type: "image" },
    { type: "text", text: "\n{instruction}" },
  ];
  return [{ role: "user", content }];
}

const VERBATIM = {
  gta1: [
    { role: "system", content: TASK + RESOLUTION + FORMAT },
    { role: "user", content: [{ type: "image" }, { type: "text", text: "{instruction}" }] },
  ],
  gelato: gelato(TASK + FORMAT),
  "gelato-refusal": gelato(TASK + FORMAT + REFUSAL),
} satisfies Record<string, Prompt>;

export type PromptMode = keyof typeof VERBATIM | RewordedMode;

const reworded = Object.entries(REWORDED).map(([mode, { prompt }]) => [mode, prompt]);
export const PROMPTS: Record<PromptMode, Prompt> = {
  ...VERBATIM,
  ...Object.fromEntries(reworded),
};
/** The Python script has these modes, which ask for the one format that it reads. */
export const SCRIPT_MODES: readonly string[] = Object.keys(VERBATIM);
/** A log has this `prompt_mode` where each row's own prompt was asked. */
export const ROWS_MODE = "rows";
export const PROMPT_MODES = Object.keys(PROMPTS) as PromptMode[];
