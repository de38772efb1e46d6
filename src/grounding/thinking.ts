import { optionError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";

export const THINKING_TOKENS = 4096;
/** This is room for a click, and for no thought. */
const CLICK_TOKENS = 32;

export interface TemplateThinking {
  /** It reads `enable_thinking`. */
  hasSwitch: boolean;
  /** It has the model think when it is told nothing. */
  byDefault: boolean;
}

export interface Thinking {
  /** This is null where there is nothing to choose. */
  chosen: boolean | null;
  /** A run that was stored before the option existed had this. */
  unrecorded?: boolean | null;
}

export function chooseThinking(
  { thinking: wanted, maxNewTokens }: { thinking?: boolean; maxNewTokens: number },
  { hasSwitch, byDefault }: TemplateThinking,
  folder: string,
  notify: Notify,
): Thinking {
  if (hasSwitch) return { chosen: wanted ?? false, unrecorded: byDefault };
  const fault = `The chat template in ${folder} has no enable_thinking switch`;
  if (wanted === true && !byDefault) {
    const remedy = "If the model reasons unasked, raise --max-new-tokens and pass --answer-format auto";
    throw optionError(`${fault}, and opens no thought. Leave out --thinking. ${remedy}.`, "thinking");
  }
  if (wanted === false && byDefault) {
    const remedy = "Pass --thinking, or take the model's Instruct version";
    throw optionError(`${fault}, and always opens a thought, so --no-thinking cannot be met. ${remedy}.`, "thinking");
  }
  if (wanted === undefined && byDefault && maxNewTokens <= CLICK_TOKENS) {
    const outcome = `every answer would be cut off within it, after ${maxNewTokens} tokens`;
    throw optionError(`${fault}, and always opens a thought, so ${outcome}. Pass --thinking.`, "thinking");
  }
  if (wanted === false) notify(`${fault}, and opens no thought, so --no-thinking changes nothing.`);
  return { chosen: wanted || null };
}
