/** `--thinking` for a server, whose chat template we cannot see. vLLM, SGLang and llama.cpp pass the switch on to it. */
import type { Response } from "../grounding/pass.js";
import { endsThought, withoutThoughts } from "../grounding/thoughts.js";

type Answer = Pick<Response, "text" | "reasoning" | "finishReason">;

export const SWITCH_FIELD = "chat_template_kwargs";

/**
 * Without a reasoning parser, a server sends a thought that the prompt opened as plain text. One that was cut off then
 * has no tag at all, so it gets the opening one, as it does from the engine.
 */
export function withOpenedThought<T extends Answer>(answer: T): T {
  const { text, reasoning, finishReason } = answer;
  const isUnfinished = finishReason === "length" && !reasoning && !endsThought(text);
  return isUnfinished && !text.trimStart().startsWith("<think>") ? { ...answer, text: `<think>\n${text}` } : answer;
}

/** Why an answer suggests that the server has not done as it was asked. */
export function doubtAboutThinking(thinking: boolean | null, answer: Answer): string | undefined {
  const { text, reasoning, finishReason } = answer;
  const hasThought = !!reasoning?.trim() || endsThought(text) || (text !== "" && withoutThoughts(text) === "");
  const cause = `The server may ignore ${SWITCH_FIELD}, or its chat template may have no enable_thinking switch`;
  if (thinking === false && hasThought) return `Thinking is off, but an answer came with a thought. ${cause}`;
  if (thinking === true && !hasThought && finishReason !== "length")
    return `Thinking is on, but an answer came without a thought. ${cause}`;
  return undefined;
}
