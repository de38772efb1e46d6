import type { Point, Prediction, Size } from "../geometry/shapes.js";
import { type AnswerFormat, readResponse } from "./answer-formats.js";

/** Gives the point that a response names, in the model's own numbers, as [x, y] or {x, y}, or nothing if it names none. */
export type AnswerParser = (
  response: string,
) => readonly unknown[] | { x: number; y: number } | "refusal" | null | undefined;

export interface AnswerRules {
  /** Takes the place of `answerFormat`, and of the search for "refusal". */
  parseAnswer?: AnswerParser;
  answerFormat: AnswerFormat;
  /** Numbers are pixels of the resized image, not thousandths of a side. */
  pixelSpaceOutput: boolean;
  includeRefusal: boolean;
}

function parse(
  response: string,
  { parseAnswer, includeRefusal, answerFormat }: AnswerRules,
): Readonly<Point> | "refusal" | undefined {
  if (!parseAnswer) return readResponse(response, answerFormat, includeRefusal).answer;
  try {
    const parsed = parseAnswer(response);
    if (parsed === "refusal") return parsed;
    const values = Array.isArray(parsed) ? parsed : [Object(parsed).x, Object(parsed).y];
    // A regular expression's matches are text.
    const numbers = values.map((value) => (typeof value === "string" && value.trim() ? Number(value) : value));
    return numbers.length === 2 ? (numbers as Point) : undefined;
  } catch {
    return undefined; // as when JSON.parse meets a response that was cut off
  }
}

export function readAnswer(response: string, rules: AnswerRules, original: Size, resized: Size): Prediction {
  const point = parse(response, rules);
  if (point === "refusal") return { kind: "refusal" };
  if (!point?.every(Number.isFinite)) return { kind: "unreadable" };
  const [x, y] = point;
  if (x < 0 && y < 0) return { kind: "refusal" }; // as UI-Venus refuses, and OSWorld-G's own scorer accepts
  // No model means a fraction of its first pixel, or of its first thousandth.
  const isShare = point.every((value) => value >= 0 && value <= 1) && !point.every(Number.isInteger);
  if (isShare) return { kind: "click", point: [x * original.width, y * original.height] };
  // The order of operations is the Python script's, so that clicks equal its to the last bit.
  const place = (value: number, side: keyof Size): number => {
    const clamped = Math.min(Math.max(0, value), resized[side]);
    const thousandths = rules.pixelSpaceOutput ? (clamped / resized[side]) * 1000 : value;
    return (thousandths / 1000) * original[side];
  };
  return { kind: "click", point: [place(x, "width"), place(y, "height")] };
}
