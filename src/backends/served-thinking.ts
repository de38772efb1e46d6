/** We cannot see a server's chat template. vLLM, SGLang and llama.cpp pass the switch of `--thinking` on to it. */
import type { Response } from "../grounding/pass.js";
import { endsThought } from "../grounding/thoughts.js";
import { finding, type Notify } from "../support/findings.js";

type ServedAnswer = Pick<Response, "text" | "reasoning" | "finishReason">;

export const SWITCH_FIELD = "chat_template_kwargs";
/** Fewer may be the model's whim. */
const LEAST_CONTRARY_REPLIES = 8;

/**
 * Without a reasoning parser, a server sends a thought that the prompt opened as plain text. One that was cut off then
 * has no tag at all, so it gets the opening one, as it does from the engine.
 */
export function withOpenedThought<T extends ServedAnswer>(answer: T): T {
  const { text, reasoning, finishReason } = answer;
  const isUnfinished = finishReason === "length" && !reasoning && !endsThought(text);
  return isUnfinished && !text.trimStart().startsWith("<think>") ? { ...answer, text: `<think>\n${text}` } : answer;
}

/** Tells from the replies whether the server has set the switch as it was asked. */
export class ThinkingCheck {
  private replies = 0;
  private contrary = 0;

  constructor(
    private readonly thinking: boolean,
    private readonly notify: Notify,
  ) {}

  /** `hiddenTokens` are those of a thought that the server counts but does not send. */
  observe({ text, reasoning = "", finishReason }: ServedAnswer, prompt: string, hiddenTokens: number): void {
    const { thinking } = this;
    // An answer that is cut off may not have come to its tag, and a prompt may ask for a thought itself.
    if (thinking ? finishReason === "length" : prompt.includes("<think>")) return;
    // An empty thought is in keeping with either setting.
    const hasThought = thinking
      ? reasoning !== "" || endsThought(text)
      : reasoning.trim() !== "" || /<\/?think>/.test(text.replace(/<think>\s*<\/think>/, ""));
    this.replies += 1;
    if ((hasThought || hiddenTokens > 0) === thinking) return;
    this.contrary += 1;
    const fault = (which: string): string =>
      `Thinking is ${thinking ? "on" : "off"}, but ${which} came ${thinking ? "without" : "with"} a thought.`;
    const remedy = `Check that the server passes ${SWITCH_FIELD} on, and that its chat template has the switch.`;
    this.notify(
      this.contrary >= LEAST_CONTRARY_REPLIES && this.contrary > this.replies / 2
        ? finding("server-thinking", fault("most answers"), remedy)
        : finding("server-field", fault("an answer"), remedy),
    );
  }
}
