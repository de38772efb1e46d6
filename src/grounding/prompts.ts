import type { Size } from "../geometry/shapes.js";

export type Part = { type: "image" } | { type: "text"; text: string };

export interface Message {
  role: string;
  content: string | Part[];
}

/**
 * Chat messages with one image, in which `{instruction}`, `{width}` and `{height}` are filled in. A last message from
 * the assistant is the prefilled start of its answer.
 */
export type Prompt = readonly Message[];

// The formats that the Gelato (mlfoundations) and GTA1 (Salesforce) checkpoints were trained on, byte for byte.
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

const ACTION_TASK =
  "You operate a GUI. From the task and the screenshot, give the one action that comes next.\n\n" +
  "## Output Format\n\nAction: ...\n\n## Action Space\nclick(start_box='<|box_start|>(x1,y1)<|box_end|>')\n\n" +
  "## User Instruction\n{instruction}";

/** Qwen's function calling, with the call prefilled up to its coordinates. */
function toolCall(resolution: string): Prompt {
  const tool =
    '{"type": "function", "function": {"name": "computer_use", "description": "Operate a desktop GUI with the mouse. ' +
    `The screen's resolution is ${resolution}. Aim at the center of the element.", "parameters": {"properties": ` +
    '{"action": {"enum": ["left_click"], "type": "string"}, "coordinate": {"description": "(x, y), from the left and ' +
    'top edges.", "type": "array"}}, "required": ["action", "coordinate"], "type": "object"}}}';
  const system =
    `You are a helpful assistant.\n\n# Tools\n\nThese functions are available:\n<tools>\n${tool}\n</tools>\n\n` +
    'Call one like this:\n<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call>';
  return [
    { role: "system", content: system },
    { role: "user", content: [{ type: "image" }, { type: "text", text: "{instruction}" }] },
    {
      role: "assistant",
      content: '<tool_call>\n{"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [',
    },
  ];
}

export const PROMPT_MODES = ["gta1", "gelato", "gelato-refusal", "ui-tars", "qwen2.5-vl", "qwen3-vl"] as const;
export type PromptMode = (typeof PROMPT_MODES)[number];

/** These keep their authors' structure and answer syntax, but not their sentences. */
export const REWORDED_MODES: readonly PromptMode[] = ["ui-tars", "qwen2.5-vl", "qwen3-vl"];

export const PROMPTS: Record<PromptMode, Prompt> = {
  gta1: [
    { role: "system", content: TASK + RESOLUTION + FORMAT },
    { role: "user", content: [{ type: "image" }, { type: "text", text: "{instruction}" }] },
  ],
  gelato: gelato(TASK + FORMAT),
  "gelato-refusal": gelato(TASK + FORMAT + REFUSAL),
  "ui-tars": [{ role: "user", content: [{ type: "image" }, { type: "text", text: ACTION_TASK }] }],
  "qwen2.5-vl": toolCall("{width}x{height}"),
  "qwen3-vl": toolCall("1000x1000"),
};

export function partsOf({ content }: Message): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function splitPrefill(prompt: Prompt): { messages: Prompt; prefill: string } {
  const last = prompt.at(-1);
  if (last?.role !== "assistant") return { messages: prompt, prefill: "" };
  return {
    messages: prompt.slice(0, -1),
    prefill: partsOf(last)
      .map((part) => (part.type === "text" ? part.text : ""))
      .join(""),
  };
}

/** In one pass, so that a placeholder inside the instruction stays text. */
export function fillPrompt(prompt: Prompt, instruction: string, resized: Size): Message[] {
  const values = { instruction, ...resized };
  const fill = (text: string): string =>
    text.replace(/\{(instruction|width|height)\}/g, (_, name: keyof typeof values) => String(values[name]));
  return prompt.map(({ role, content }) => ({
    role,
    content:
      typeof content === "string"
        ? fill(content)
        : content.map((part) => (part.type === "text" ? { ...part, text: fill(part.text) } : part)),
  }));
}
