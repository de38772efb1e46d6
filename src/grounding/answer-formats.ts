import type { Box, Point } from "../geometry/shapes.js";
import { REFUSAL } from "./reading/names.js";
import { listOffers } from "./reading/offers.js";
import { parse } from "./reading/syntax.js";
import { withoutThoughts } from "./thoughts.js";

export const ANSWER_FORMATS = ["gelato", "auto"] as const;
export type AnswerFormat = (typeof ANSWER_FORMATS)[number];

/** A response says this, before its numbers are placed on a screenshot. */
export interface ParsedAnswer {
  /** The answer is in the model's own numbers, and unset if there is none. */
  answer?: Readonly<Point> | "refusal";
  /** The syntax itself may fix the unit, whatever `--coordinates` says. */
  unit?: "percent" | "thousandths";
  /** The answer may be the middle of this box. */
  box?: Box;
  /** Its numbers stand under this key or function. */
  key?: string;
  /** Tells whether the syntax itself tells which number is x. */
  namesAxes?: boolean;
  /** The response offers this many different answers, of which `answer` is one. */
  candidates: number;
}

/** Judging a sample asks about its response several times in a row. */
let last: { response: string; includeRefusal: boolean; parsed: ParsedAnswer } | undefined;

/** The word "refusal" is an answer only with `includeRefusal`. */
export function readResponse(response: string, format: AnswerFormat, includeRefusal: boolean): Readonly<ParsedAnswer> {
  if (format !== "auto") return readGelato(response, includeRefusal);
  const [, x, y] = BARE_POINT.exec(response) ?? [];
  if (x) return { answer: [Number(x), Number(y)], candidates: 1 };
  if (last?.response !== response || last.includeRefusal !== includeRefusal)
    last = { response, includeRefusal, parsed: readAnyModel(response, includeRefusal) };
  return last.parsed;
}

/** Most responses are only this, and need no parser. */
const BARE_POINT = /^\((\d{1,9}), ?(\d{1,9})\)$/;
const MENTIONS_REFUSAL = new RegExp(`(?:${REFUSAL.source})(?!["']: *(?:null|none|false))`, "i");

/** Sets thoughts aside, parses the rest, and takes what it puts forward most firmly. */
function readAnyModel(response: string, includeRefusal: boolean): ParsedAnswer {
  const text = withoutThoughts(response).normalize("NFKC"); // for the full-width brackets of Chinese
  const offers = listOffers(parse(text), includeRefusal);
  const answers = offers.flatMap(({ answer }) => (answer ? [answer] : []));
  if (includeRefusal && answers.length === 0 && MENTIONS_REFUSAL.test(text))
    return { answer: "refusal", candidates: 1 };
  const { answer, unit, box, position } = offers[0] ?? {};
  return {
    answer,
    unit,
    box,
    key: position?.name || undefined,
    namesAxes: position?.namesAxes,
    candidates: answer ? countDifferent(answers) : 0,
  };
}

// Python's \d takes the digits of every script.
const GELATO = /\((\p{Nd}+),\s*(\p{Nd}+)\)/gu;

/** The Python script takes the word "refusal" anywhere, or else the first pair. It knows nothing of thoughts. */
function readGelato(response: string, includeRefusal: boolean): ParsedAnswer {
  const answers: (Point | "refusal")[] = includeRefusal && /refusal/i.test(response) ? ["refusal"] : [];
  for (const [, x = "", y = ""] of response.matchAll(GELATO)) answers.push([toInteger(x), toInteger(y)]);
  return { answer: answers[0], candidates: countDifferent(answers) };
}

const countDifferent = (answers: readonly unknown[]): number => new Set(answers.map(String)).size;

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
