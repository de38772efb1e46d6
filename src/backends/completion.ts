/** Reads a chat completion, in the shapes that OpenAI-compatible servers give it. */
import { z } from "zod";
import type { FinishReason } from "../grounding/pass.js";

const words = z.union([
  z.string(),
  z.array(z.object({ text: z.string().nullish() })).transform((parts) => parts.map(({ text }) => text ?? "").join("")),
]);

const part = z.object({
  type: z.string().nullish(),
  text: z.string().nullish(),
  refusal: z.string().nullish(),
  thinking: words.nullish(),
  reasoning: words.nullish(),
  summary: words.nullish(),
});

const toolCall = z.object({
  function: z.object({
    name: z.string().nullish(),
    arguments: z.union([z.string(), z.looseObject({}).transform((value) => JSON.stringify(value))]).nullish(),
  }),
});

const choice = z.object({
  index: z.number().nullish().catch(undefined),
  finish_reason: z.string().nullish(),
  message: z.object({
    content: z.union([z.string(), z.array(z.union([z.string(), part]))]).nullish(),
    refusal: z.string().nullish(),
    reasoning_content: words.nullish(),
    reasoning: words.nullish().catch(undefined),
    tool_calls: z.array(toolCall).nullish(),
  }),
});

export const completionSchema = z.object({
  choices: z.tuple([choice], choice),
  usage: z
    .object({
      prompt_tokens: z.number().nullish(),
      completion_tokens_details: z.object({ reasoning_tokens: z.number().nullish() }).nullish().catch(undefined),
    })
    .nullish(),
});
export type Completion = z.infer<typeof completionSchema>;

/** Some servers pass on their engine's words in place of OpenAI's. */
const FINISH_REASONS = new Map<string, FinishReason>([
  ...["stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn"].map(
    (word) => [word, "stop"] as const,
  ),
  ...["length", "model_length", "max_tokens"].map((word) => [word, "length"] as const),
]);

/** A program's own parser gets a call's `bareArguments`. */
export function readChoice(
  { message, finish_reason }: z.infer<typeof choice>,
  prefill: string,
  bareArguments = false,
): { text: string; reasoning?: string; finishReason?: FinishReason } {
  const parts = [message.content ?? []].flat().map((one) => (typeof one === "string" ? { text: one } : one));
  const isThought = ({ type }: z.infer<typeof part>): boolean => /think|reason/.test(type ?? "");
  const said = parts
    .map((one: z.infer<typeof part>) => (isThought(one) ? "" : (one.text ?? one.refusal ?? "")))
    .join("");
  const thoughts = parts
    .filter(isThought)
    .map((one: z.infer<typeof part>) => one.thinking ?? one.reasoning ?? one.text ?? one.summary);
  // vLLM has sent the same words under both names.
  const reasoning = [...new Set([message.reasoning_content, message.reasoning, ...thoughts])]
    .filter(Boolean)
    .join("\n");
  // An empty answer stays empty, so that it is counted as one.
  const continued = said.trim() === "" || said.startsWith(prefill) ? said : prefill + said;
  const finishReason = FINISH_REASONS.get(finish_reason ?? "");
  const calls = message.tool_calls ?? [];
  return {
    text: bareArguments
      ? continued + (calls[0]?.function.arguments ?? "")
      : [continued || message.refusal, ...calls.map(toolCallText)].filter(Boolean).join("\n"),
    ...(reasoning && { reasoning }),
    ...(finishReason && { finishReason }),
  };
}

/** The Qwen models write a call this way, before a server parses it out of their text. */
function toolCallText({ function: call }: z.infer<typeof toolCall>): string {
  const json = `{"name": ${JSON.stringify(call.name ?? "")}, "arguments": ${call.arguments || "{}"}}`;
  return `<tool_call>\n${json}\n</tool_call>`;
}
