import { z } from "zod";
import { readBounded } from "../support/disk/files.js";
import { describeError, GelatoError } from "../support/errors.js";
import { conform, parseJson } from "../support/json.js";
import { LIMITS } from "../support/limits.js";
import { decodeText } from "../support/text.js";
import { listParts, type Message, type Part, type Prompt } from "./prompts.js";

const IMAGE_MARK = /(\{image\}|<image>)/;

const part = z.union(
  [z.object({ type: z.literal("image") }), z.object({ type: z.literal("text"), text: z.string() })],
  'must be {"type": "image"} or {"type": "text", "text": ...}',
);
const messages = z.array(
  z.object({
    role: z.enum(["system", "user", "assistant"]),
    content: z.union([z.string(), z.array(part)], "must be text, or a list of text and image parts"),
  }),
  'must be a list of {"role": ..., "content": ...}',
);

export async function readPromptFile(path: string): Promise<Prompt> {
  let content: unknown;
  try {
    const text = decodeText(await readBounded(path, LIMITS.settingsBytes));
    const isJson = /\.json$/i.test(path) || /^\s*\[\s*\{\s*["']role/.test(text);
    content = isJson ? parseJson(text) : text.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  } catch (error) {
    throw new GelatoError("INVALID_OPTION", `Cannot read the prompt ${path}: ${describeError(error)}.`);
  }
  return ownPrompt(content, path);
}

/** Takes chat messages, or the text of the user's. The image goes at `{image}`, or else before that text. */
export function ownPrompt(content: unknown, source: string): Prompt {
  const given =
    typeof content === "string" ? [{ role: "user", content }] : conform(content, messages, source, "INVALID_OPTION");
  const prompt = given.map(withImageParts);
  const countParts = (matches: (part: Part) => boolean): number => prompt.flatMap(listParts).filter(matches).length;
  const user = prompt.findLast(({ role }) => role === "user");
  const isImage = ({ type }: Part): boolean => type === "image";
  if (user && countParts(isImage) === 0) user.content = [{ type: "image" }, ...listParts(user)];

  const faults = [
    !user && "has no user message",
    countParts((one) => one.type === "text" && /\{\{(instruction|width|height|")/.test(one.text)) > 0 &&
      "has doubled braces, which would be sent as they are. Write single ones",
    countParts(isImage) > 1 && "has more than one image",
    countParts((one) => one.type === "text" && one.text.includes("{instruction}")) === 0 &&
      "has no {instruction}. Put that where each sample's instruction goes",
  ].flatMap((fault) => (fault ? `${source} ${fault}.` : []));
  if (faults.length > 0) throw new GelatoError("INVALID_OPTION", faults);
  return prompt;
}

function withImageParts(message: Message): Message {
  const { role, content } = message;
  if (typeof content !== "string" || !IMAGE_MARK.test(content)) return { ...message };
  const pieces = content.split(IMAGE_MARK).filter(Boolean);
  return {
    role,
    content: pieces.map((text): Part => (IMAGE_MARK.test(text) ? { type: "image" } : { type: "text", text })),
  };
}
