import type { Point, Prediction, Size } from "../geometry/shapes.js";
import { type AnswerFormat, type ParsedAnswer, readResponse } from "./answer-formats.js";
import { type Axes, inOrder } from "./axes.js";
import { type CoordinateOptions, resolveCoordinates, toPixels } from "./coordinates.js";
import type { FinishReason } from "./pass.js";
import { outsideTags } from "./thoughts.js";

/** Gives the point that a response names, in the model's own numbers, as [x, y] or {x, y}, or nothing if it names none. */
export type AnswerParser = (
  response: string,
) => readonly unknown[] | { x: number; y: number } | "refusal" | null | undefined;

export interface AnswerRules extends CoordinateOptions {
  /** Takes the place of `answerFormat`, and of the search for "refusal". */
  parseAnswer?: AnswerParser;
  answerFormat: AnswerFormat;
  axes?: Axes;
  includeRefusal: boolean;
  /** Only what follows the thought is read, whatever the format. */
  thinking?: boolean;
  /** Clicks are rounded to whole pixels, halves to even. */
  roundClicks?: boolean;
}

function ownAnswer(response: string, parseAnswer: AnswerParser): ParsedAnswer["answer"] {
  try {
    const parsed = parseAnswer(response);
    if (parsed === "refusal") return parsed;
    const { x, y } = (parsed ?? {}) as { x?: unknown; y?: unknown };
    const values = Array.isArray(parsed) ? parsed : [x, y];
    // A regular expression's matches are text.
    const numbers = values.map((value) => (typeof value === "string" && value.trim() ? Number(value) : value));
    return numbers.length === 2 ? (numbers as Point) : undefined;
  } catch {
    return undefined; // as when JSON.parse meets a response that was cut off
  }
}

export function parseResponse(text: string, rules: AnswerRules, ending?: FinishReason): ParsedAnswer {
  const { parseAnswer, includeRefusal, answerFormat, thinking } = rules;
  const response = thinking ? outsideTags(text, ending === "length").trimStart() : text;
  if (thinking && response === "") return { candidates: 0 };
  // In "point:400,2", nothing but the ending tells that digits are missing.
  const whole = ending === "length" ? response.replace(/(?<![\d.])[\d.]+$/, "") : response;
  if (!parseAnswer) return inOrder(readResponse(whole, answerFormat, includeRefusal), rules.axes);
  const answer = ownAnswer(response, parseAnswer);
  return inOrder({ answer, candidates: answer ? 1 : 0 }, rules.axes);
}

export function toPrediction(
  { answer, unit }: ParsedAnswer,
  options: CoordinateOptions,
  original: Size,
  resized: Size,
): Prediction {
  if (answer === "refusal") return { kind: "refusal" };
  if (!answer?.every(Number.isFinite)) return { kind: "unreadable" };
  // UI-Venus refuses this way, and OSWorld-G's own scorer accepts it.
  if (answer.every((value) => value < 0)) return { kind: "refusal" };
  return { kind: "click", point: toPixels(answer, unit ?? resolveCoordinates(options), original, resized) };
}

export function readAnswer(
  response: string,
  rules: AnswerRules,
  original: Size,
  resized: Size,
  ending?: FinishReason,
): Prediction {
  return toPrediction(parseResponse(response, rules, ending), rules, original, resized);
}
