import type { Point } from "../geometry/shapes.js";

export const ANSWER_FORMATS = ["gelato", "auto"] as const;
export type AnswerFormat = (typeof ANSWER_FORMATS)[number];

/** What a response says, before its numbers are placed on a screenshot. */
export interface Reading {
  /** In the model's own numbers. Unset if it gives no answer. */
  answer?: Readonly<Point> | "refusal";
  /** Set where the syntax itself fixes the unit, whatever `--coordinates` says. */
  unit?: "percent" | "thousandths";
  /** The different answers that it offers, of which `answer` is one. */
  candidates: number;
}

/** The word "refusal" is an answer only with `includeRefusal`. */
export function readResponse(response: string, format: AnswerFormat, includeRefusal: boolean): Reading {
  if (includeRefusal && /refusal/i.test(response)) return { answer: "refusal", candidates: 1 };
  const answer = format === "auto" ? anyModelsPoint(response) : gelatoPoint(response);
  return { answer, candidates: answer ? 1 : 0 };
}

// Python's \d, which takes the digits of every script.
const GELATO = /\((\p{Nd}+),\s*(\p{Nd}+)\)/u;

function gelatoPoint(response: string): Point | undefined {
  const [, x, y] = GELATO.exec(response) ?? [];
  return x === undefined || y === undefined ? undefined : [toInteger(x), toInteger(y)];
}

/** Unicode lays out every script's digits in runs of ten, from zero. */
function toInteger(digits: string): number {
  const ascii = Number(digits);
  if (!Number.isNaN(ascii)) return ascii;
  const values = [...digits].map((digit) => {
    const code = digit.codePointAt(0) as number;
    let zero = code;
    while (/\p{Nd}/u.test(String.fromCodePoint(zero - 1))) zero -= 1;
    return (code - zero) % 10;
  });
  return Number(values.join(""));
}

const NUMBER = String.raw`(-?\d+(?:\.\d+)?)`;
const PAIR = String.raw`${NUMBER}\s*,\s*${NUMBER}`;
const POINT_OR_BOX = String.raw`\s*${PAIR}(?:\s*,\s*${PAIR})?\s*`;

// The most telling first, since reasoning may mention other numbers.
const PATTERNS = [
  String.raw`["'](?:coordinate|point_2d|bbox_2d)["']\s*:\s*\[${POINT_OR_BOX}\]`, // Qwen, Jedi, MAI-UI
  String.raw`<point>\s*${NUMBER}[\s,]+${NUMBER}\s*</point>`, // UI-TARS
  String.raw`start_box=["'](?:<\|box_start\|>)?[([]${POINT_OR_BOX}[)\]]`, // UI-TARS
  String.raw`click\(${POINT_OR_BOX}\)`, // Holo
  String.raw`[([]${POINT_OR_BOX}[)\]]`, // UI-Venus, Gelato, GTA1
  String.raw`^${POINT_OR_BOX}\]`, // the rest of a tool call whose start was prefilled
].map((source) => new RegExp(source, "i"));

function anyModelsPoint(response: string): Point | undefined {
  const answer = response.split(/<answer>|<\/\w*think>|\bAction:/).at(-1) ?? "";
  for (const pattern of PATTERNS) {
    const [, left, top, right = left, bottom = top] = pattern.exec(answer) ?? [];
    if (left !== undefined) return [(Number(left) + Number(right)) / 2, (Number(top) + Number(bottom)) / 2];
  }
  return undefined;
}
