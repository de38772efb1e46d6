/** What each row asks: an instruction for the run's prompt, or a whole prompt of its own. */
import type { Prompt } from "../../grounding/prompts.js";
import type { Mapping } from "../../options/columns.js";
import { printable } from "../../support/text.js";
import { type Chat, countImages, holdsMessages, IMAGE_MARK, parseChat, splitAtImage, toPrompt } from "./chats.js";
import { type Fields, foldName, PROMPT_FIELDS, SHAREGPT_FIELDS } from "./fields.js";
import type { RowFinding } from "./row-findings.js";

/** Where a file's questions are. Its first rows tell, so that all its rows are asked in one way. */
export interface Asking {
  /** The columns of plain instructions that it has, the most telling first. */
  plain: string[];
  /** The column of prompts or messages. */
  column?: string;
  /** They are asked as they are. Otherwise only their instruction is. */
  isWhole: boolean;
  /** Which of the user's text is the instruction, by where it stands from the image. */
  side: "before" | "after" | "both";
}

export interface RowQuestion {
  /** The column that gave it. */
  field: string;
  /** It is unset where the row lacks it, or has a fault. */
  instruction?: string;
  prompt?: Prompt;
  rowFinding?: RowFinding;
}

const ROWS_FOR_ASKING = 100;
/** ms-swift's placeholder for the words in `objects.ref`. */
const REF_MARK = "<ref-object>";

const isShareGpt = (column: string): boolean => SHAREGPT_FIELDS.includes(foldName(column));
const isFilled = (cell: unknown): boolean => (cell ?? "") !== "";

function hasMark(cell: unknown): boolean {
  if (typeof cell === "string") return cell.includes(IMAGE_MARK);
  return typeof cell === "object" && cell !== null && !ArrayBuffer.isView(cell) && Object.values(cell).some(hasMark);
}

/** `names` are those of the plain instruction. `mayHoldPrompts` is false where only those will do. */
export function tellAsking(
  rows: readonly Fields[],
  names: readonly string[],
  { instruction: named }: Mapping,
  { mayHoldPrompts = true, instructionOnly = false },
): Asking {
  const first = rows.slice(0, ROWS_FOR_ASKING);
  const filledCells = (column: string): unknown[] => first.map((row) => row.cell(column)).filter(isFilled);
  const mostly = (column: string, test: (cell: unknown) => boolean): boolean =>
    2 * filledCells(column).filter(test).length > filledCells(column).length;
  const isPrompt = (cell: unknown): boolean => hasMark(cell) || holdsMessages(cell);

  const present = named ? [named] : names.filter((name) => rows.some((row) => row.mentions(name) || row.has(name)));
  const plain = present.filter((name) => !mostly(name, isPrompt));
  const others = named || !mayHoldPrompts ? [] : PROMPT_FIELDS;
  const hasPlain = plain.some((name) => named || rows.some((row) => row.has(name)));
  const column =
    [...others, ...present.slice(0, 1)].find((name) => mostly(name, hasPlain ? hasMark : isPrompt)) ??
    (hasPlain
      ? undefined
      : [...present, ...others, ...(others.length > 0 ? SHAREGPT_FIELDS : [])].find(
          (name) => filledCells(name).length > 0,
        ));
  if (column === undefined) return { plain, isWhole: false, side: "both" };

  const chats = first.map((row) => readChat(row, column)).filter((chat) => typeof chat === "object");
  const most = (test: (chat: Chat) => boolean): boolean => 2 * chats.filter(test).length > chats.length;
  // GTA1 puts a bare human turn into its own prompt. A system message, or text around the image, is more than that.
  const isWhole = most((chat) =>
    isShareGpt(column)
      ? chat.system !== undefined || !splitAtImage(chat).includes("")
      : chat.system !== undefined || countImages(chat) > 0,
  );
  const varies = (side: number): boolean => new Set(chats.map((chat) => splitAtImage(chat)[side])).size > 1;
  return {
    plain: present.includes(column) ? present.slice(0, present.indexOf(column)) : plain,
    column,
    isWhole: isWhole && !instructionOnly,
    side: !isWhole ? "both" : varies(0) && !varies(1) ? "before" : "after",
  };
}

/** An empty cell gives undefined, and a fault gives its text. */
function readChat(row: Fields, column: string): Chat | string | undefined {
  const cell = row.cell(column);
  if (!isFilled(cell)) return undefined;
  const chat = parseChat(cell);
  if (typeof chat === "string" || !isShareGpt(column)) return chat;
  const system = chat.system ?? row.cell("system");
  if (typeof system === "string" && system !== "") chat.system = system;
  if (!chat.user.includes(REF_MARK)) return chat;
  const [ref, ...more] = [row.cell("objects.ref")].flat();
  if (typeof ref !== "string" || more.length > 0) return `has ${REF_MARK}, for which "objects.ref" must list one text`;
  return { ...chat, user: chat.user.replaceAll(REF_MARK, () => ref) };
}

/** A file is asked in one way, which its first rows tell. */
function unlikeMost(outcome: string): RowFinding {
  return {
    code: "odd-rows",
    text: `${outcome}, since most of the first rows have none`,
    remedy: "Put whole prompts and plain instructions into separate files.",
    mostShare: 1 / 4,
  };
}

function plainQuestion(row: Fields, { plain }: Asking): RowQuestion {
  const named = row.mapping.instruction;
  const field = named ?? row.which(plain) ?? plain[0] ?? "instruction";
  const instruction = named ? row.textAt(named) : (row.verbatim(field) ?? (row.mentions(field) ? "" : undefined));
  if (instruction === undefined) return { field };
  // Messages may hold the label, which the model must not see.
  if (holdsMessages(instruction)) row.faults.push(`"${printable(field)}" holds messages, and most rows' is plain text`);
  if (instruction.trim() !== "" && field !== plain[0]) {
    const text = `"${plain[0]}" is empty, so "${field}" is asked`;
    const remedy = "To ask only one column, name it with --field instruction=COLUMN.";
    return { field, instruction, rowFinding: { code: "odd-rows", text, remedy } };
  }
  const rowFinding = instruction.includes(IMAGE_MARK)
    ? unlikeMost(`${IMAGE_MARK} in "${field}" is asked as text`)
    : undefined;
  return { field, instruction, rowFinding };
}

/** What is wrong goes to the row's faults. */
export function readQuestion(row: Fields, asking: Asking): RowQuestion {
  const { column: field, isWhole, side } = asking;
  if (field === undefined) return plainQuestion(row, asking);
  const chat = readChat(row, field);
  if (chat === undefined) return { field };
  const refuse = (fault: string): RowQuestion => {
    row.faults.push(`"${printable(field)}" ${fault}`);
    return { field, instruction: "" };
  };
  if (typeof chat === "string") return refuse(chat);
  const [before, after] = splitAtImage(chat);
  const own = side === "both" ? `${before} ${after}`.trim() : side === "before" ? before || after : after || before;
  // A plain column gives the same instruction whichever way the row is asked, so that their logs can be compared.
  const plain = row.which(asking.plain);
  const instruction = (plain && row.verbatim(plain)) || own;
  if (!isWhole) {
    const isDropped = side === "both" && chat.system !== undefined;
    return {
      field,
      instruction,
      rowFinding: isDropped ? unlikeMost("its system message is left out") : undefined,
    };
  }
  if (countImages(chat) > 1) return refuse(`and "system" both have ${IMAGE_MARK}. Remove one`);
  if (countImages(chat) === 1) return { field, instruction, prompt: toPrompt(chat) };
  // ms-swift puts the image first, where its place is not marked.
  if (holdsMessages(row.cell(field)))
    return { field, instruction, prompt: toPrompt({ ...chat, user: IMAGE_MARK + chat.user }) };
  return refuse(`has no ${IMAGE_MARK}, unlike the other rows' prompts. Add it, or pass --instruction-only`);
}
