/** These prompts keep their authors' structure and answer syntax, but not their sentences. */
import { type Finding, finding } from "../support/findings.js";
import type { Message, Prompt } from "./prompts.js";

interface Reworded {
  prompt: Prompt;
  /** The authors' own text is in this file. */
  original: string;
}

const afterImage = (text: string): Message => ({ role: "user", content: [{ type: "image" }, { type: "text", text }] });

function toolCall(resolution: string, duty = ""): Prompt {
  const tool =
    '{"type": "function", "function": {"name": "computer_use", "description": "Operate a desktop GUI with the mouse. ' +
    `The screen's resolution is ${resolution}. Aim at the center of the element.", "parameters": {"properties": ` +
    '{"action": {"enum": ["left_click"], "type": "string"}, "coordinate": {"description": "(x, y), from the left and ' +
    'top edges.", "type": "array"}}, "required": ["action", "coordinate"], "type": "object"}}}';
  const system =
    `You are a helpful assistant.${duty}\n\n# Tools\n\nThese functions are available:\n<tools>\n${tool}\n</tools>\n\n` +
    'Call one like this:\n<tool_call>\n{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call>';
  return [{ role: "system", content: system }, afterImage("{instruction}")];
}

const CALL_START: Message = {
  role: "assistant",
  content: '<tool_call>\n{"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [',
};

const UI_TARS_TASK =
  "You operate a GUI. From the task and the screenshot, give the one action that comes next.\n\n" +
  "## Output Format\n\nAction: ...\n\n## Action Space\nclick(start_box='<|box_start|>(x1,y1)<|box_end|>')\n\n" +
  "## User Instruction\n{instruction}";

const MAI_UI_TASK =
  "You find elements in a GUI.\n## Task\nYou get an instruction and a screenshot. Work out which element the " +
  "instruction means, and then say where it is.\n## Output Format\nPut your reasoning and the point in these tags:\n" +
  '<grounding_think>...</grounding_think>\n<answer>\n{"coordinate": [x,y]}\n</answer>\n## Input instruction\n';

const holoTask = (form: string): Prompt => [
  afterImage(`Find the target in this GUI image, and say where to click.\n * ${form}\n The target:\n{instruction}`),
];

export const REWORDED = {
  "ui-tars": {
    prompt: [afterImage(UI_TARS_TASK)],
    original: "codes/ui_tars/prompt.py in bytedance/UI-TARS",
  },
  "qwen2.5-vl": {
    prompt: [...toolCall("{width}x{height}"), CALL_START],
    original: "models/qwen2_5vl.py in likaixin2000/ScreenSpot-Pro-GUI-Grounding",
  },
  "qwen3-vl": {
    prompt: [...toolCall("1000x1000"), CALL_START],
    original: "models/qwen3vl.py in likaixin2000/ScreenSpot-Pro-GUI-Grounding",
  },
  "kv-ground": {
    prompt: toolCall(
      "1000x1000",
      " Always answer with a left click on the element that is meant, or on your best guess.",
    ),
    original: "utils.py in vocaela/kv-ground",
  },
  "mai-ui": {
    prompt: [
      { role: "system", content: MAI_UI_TASK },
      { role: "user", content: [{ type: "text", text: "{instruction}\n" }, { type: "image" }] },
    ],
    original: "MAI-UI/evaluation/grounding/eval_server.py in Tongyi-MAI/MAI-UI",
  },
  "ui-venus-box": {
    prompt: [afterImage("Give the box of what this instruction means: {instruction}. Write only [x1,y1,x2,y2].")],
    original: "models/grounding/ui_venus_ground_7b.py and _72b.py in inclusionAI/UI-Venus",
  },
  "ui-venus": {
    prompt: [
      afterImage(
        "Give the center of what this instruction means: \n{instruction}. \n\nWrite only that point, as [x,y]. " +
          "If the image has nothing that fits, write [-1,-1].",
      ),
    ],
    original: "models/grounding/ui_venus1_5_gd.py and ui_venus2_gd.py in inclusionAI/UI-Venus",
  },
  "holo-pixels": {
    prompt: holoTask("Write only Click(x, y), in pixels from the left and top edges."),
    original: "models/holo1_5.py in likaixin2000/ScreenSpot-Pro-GUI-Grounding",
  },
  holo: {
    prompt: holoTask('Write only JSON of the form {"x": ..., "y": ...}, with whole numbers from 0 to 1000.'),
    original: "holo2/holo_2_localization_huggingface.ipynb in hcompai/hai-cookbook",
  },
  "salesforce-gta1": {
    prompt: [
      {
        role: "system",
        content: "You are an agent in a GUI. Carry out the task on the screenshot with pyautogui calls.",
      },
      afterImage("{instruction}"),
    ],
    original: "models/gta1_32b.py in inclusionAI/UI-Venus",
  },
} satisfies Record<string, Reworded>;

export type RewordedMode = keyof typeof REWORDED;

/** A prompt that is its authors' or the user's has no finding. */
export function rewordingFinding(mode: string): Finding | undefined {
  if (!Object.hasOwn(REWORDED, mode)) return undefined;
  const remedy = `For their exact text, give --prompt-file that of ${REWORDED[mode as RewordedMode].original}.`;
  return finding("reworded-prompt", `The ${mode} prompt has its authors' format in our own words.`, remedy);
}
