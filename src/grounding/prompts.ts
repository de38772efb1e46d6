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

export function listParts({ content }: Message): Part[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function splitPrefill(prompt: Prompt): { messages: Prompt; prefill: string } {
  const last = prompt.at(-1);
  if (last?.role !== "assistant") return { messages: prompt, prefill: "" };
  return {
    messages: prompt.slice(0, -1),
    prefill: listParts(last)
      .map((part) => (part.type === "text" ? part.text : ""))
      .join(""),
  };
}

/** It fills all in one pass, so that a placeholder inside the instruction stays text. */
export function fillPrompt(prompt: Prompt, instruction: string, resized: Size): Message[] {
  const values = { instruction, ...resized };
  return mapTexts(prompt, (text) =>
    text.replace(/\{(instruction|width|height)\}/g, (_, name: keyof typeof values) => String(values[name])),
  );
}

export function mapTexts(prompt: Prompt, change: (text: string) => string): Message[] {
  return prompt.map(({ role, content }) => ({
    role,
    content:
      typeof content === "string"
        ? change(content)
        : content.map((part) => (part.type === "text" ? { ...part, text: change(part.text) } : part)),
  }));
}

/** All of a row's own prompt counts against the limit of an instruction, with room for its template's tokens. */
export function askedText({ instruction, prompt }: { instruction: string; prompt?: Prompt }): string {
  if (!prompt) return instruction;
  let all = "";
  for (const message of prompt) {
    all += `<${message.role}>\n</>\n`;
    for (const part of listParts(message)) if (part.type === "text") all += part.text;
  }
  return all;
}

export function wordInstruction(instruction: string, { dropFullStop }: { dropFullStop?: boolean }): string {
  return dropFullStop ? instruction.replace(/\.$/, "") : instruction;
}
