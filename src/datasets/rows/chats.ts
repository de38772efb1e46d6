/** What a training row asks, from a prompt with `<image>` in it or from a list of messages. */
import type { Message, Part, Prompt } from "../../grounding/prompts.js";
import { printable } from "../../support/text.js";
import { foldName, isRecord, parseNested } from "./cells.js";

export const IMAGE_MARK = "<image>";

/** The messages up to the model's turn. `IMAGE_MARK` stands for the image. */
export interface Chat {
  system?: string;
  user: string;
}

interface Turn {
  role: string;
  content: unknown;
}

const USER_ROLES = ["user", "human"];
/** The quotes may be JSON's or Python's. */
const CHAT_AS_TEXT = /^\s*\[\s*\{\s*["'](role|content|from|value|human)["']\s*:/;

/** Whether a cell holds messages, sound or not. */
export function holdsMessages(cell: unknown): boolean {
  return typeof cell === "string" ? CHAT_AS_TEXT.test(cell) : parseTurns(cell) !== undefined;
}

function parseTurns(cell: unknown): Turn[] | undefined {
  if (isRecord(cell)) {
    // `datasets` keeps a Sequence of objects as an object of lists.
    const [roles, contents] = [cell.role ?? cell.from, cell.content ?? cell.value];
    if (!Array.isArray(roles) || !Array.isArray(contents)) return undefined;
    return roles.map((role, index) => ({ role: foldName(String(role)), content: contents[index] }));
  }
  if (!Array.isArray(cell) || !cell.every(isRecord)) return undefined;
  if (
    !cell.some(
      (turn) => "human" in turn || ("role" in turn && "content" in turn) || ("from" in turn && "value" in turn),
    )
  )
    return undefined;
  return cell.map((turn) =>
    // ms-swift's ShareGPT has a pair of turns in each item.
    "human" in turn
      ? { role: "human", content: turn.human }
      : { role: foldName(String(turn.role ?? turn.from)), content: turn.content ?? turn.value },
  );
}

function joinParts(content: unknown): string | undefined {
  if (typeof content === "string") return content;
  if (!Array.isArray(content) || !content.every(isRecord)) return undefined;
  const texts = content.map(({ type, text }) => (type === "image" || type === "image_url" ? IMAGE_MARK : text));
  return texts.every((text) => typeof text === "string") ? texts.join("") : undefined;
}

/** Gives the cell's chat, or what is wrong with it. What follows the user's turn is the label, and is left out. */
export function parseChat(cell: unknown): Chat | string {
  if (typeof cell === "string" && !CHAT_AS_TEXT.test(cell)) return withOneImage({ user: cell });
  const turns = parseTurns(parseNested(cell));
  if (!turns && typeof cell === "string") return "holds messages that are not valid JSON. Save them as JSON or parquet";
  if (!turns) return "must be text, or a list of messages";
  const asked = turns.filter(({ role }) => USER_ROLES.includes(role));
  const [first] = asked;
  if (!first) return 'has no message whose "role" or "from" is user or human';
  if (asked.length > 1)
    return `has ${asked.length} human turns, and a sample has one instruction and one target. Give each its own row`;
  const before = turns.slice(0, turns.indexOf(first));
  const stray = before.find(({ role }, index) => role !== "system" || index > 0);
  if (stray) return `has a turn of "${printable(stray.role)}" before the human's. Only one system message may go there`;
  const [system, user] = [joinParts(before[0]?.content ?? ""), joinParts(first.content)];
  if (system === undefined || user === undefined) return "has a message that is neither text nor text and image parts";
  return withOneImage(before.length > 0 ? { system, user } : { user });
}

function withOneImage(chat: Chat): Chat | string {
  const images = countImages(chat);
  return images > 1 ? `has ${images} images, and a sample has one screenshot. Keep the one that its box is on` : chat;
}

export function countImages({ system = "", user }: Chat): number {
  let count = 0;
  for (const text of [system, user]) {
    for (let at = text.indexOf(IMAGE_MARK); at >= 0; at = text.indexOf(IMAGE_MARK, at + 1)) count += 1;
  }
  return count;
}

/** Gives the user's text on each side of the image, without the white space around it. */
export function splitAtImage({ user }: Chat): [before: string, after: string] {
  const at = user.indexOf(IMAGE_MARK);
  return at < 0 ? ["", user.trim()] : [user.slice(0, at).trim(), user.slice(at + IMAGE_MARK.length).trim()];
}

/** The text is split as EasyR1 and verl split it: nothing is trimmed or added. */
export function toPrompt({ system, user }: Chat): Prompt {
  const toMessage = (role: string, text: string): Message => {
    const at = text.indexOf(IMAGE_MARK);
    if (at < 0) return { role, content: text };
    const part = (words: string): Part[] => (words ? [{ type: "text", text: words }] : []);
    return {
      role,
      content: [...part(text.slice(0, at)), { type: "image" }, ...part(text.slice(at + IMAGE_MARK.length))],
    };
  };
  return system === undefined ? [toMessage("user", user)] : [toMessage("system", system), toMessage("user", user)];
}
