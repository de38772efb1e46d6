import type { ParsedAnswer } from "./answer-formats.js";

/** Under `point-yx`, only a pair under the key "point" has y first, as Gemini writes it. */
export const AXES = ["xy", "yx", "point-yx"] as const;
export type Axes = (typeof AXES)[number];

export function usualAxes(...modelNames: unknown[]): Axes {
  return modelNames.some((name) => typeof name === "string" && /gemini/i.test(name)) ? "point-yx" : "xy";
}

/** Puts x first. A syntax that names its axes, as `x=400` does, is never turned. */
export function inOrder(parsed: ParsedAnswer, axes: Axes = "xy"): ParsedAnswer {
  const { answer, box, namesAxes, key } = parsed;
  const hasYFirst = axes === "yx" || (axes === "point-yx" && key === "point");
  if (!hasYFirst || namesAxes || typeof answer !== "object") return parsed;
  return { ...parsed, answer: [answer[1], answer[0]], box: box && [box[1], box[0], box[3], box[2]] };
}
