import { contains, type Point, type Prediction, type Target } from "../geometry/shapes.js";

/** The keys are spelt as in a log. */
export interface Verdict {
  is_correct: boolean;
  predicted_click: Point | null;
  error_msg: string | null;
}

/** A click that is cut to whole pixels on a crop, and again on the screenshot, moves by less than this. */
export const ROUNDING_PIXELS = 2;

export function gap(a: Readonly<Point>, b: Readonly<Point>): number {
  return Math.max(Math.abs(a[0] - b[0]), Math.abs(a[1] - b[1]));
}

export function judge(prediction: Prediction, target: Target): Verdict {
  switch (prediction.kind) {
    case "click":
      return { is_correct: contains(target, prediction.point), predicted_click: prediction.point, error_msg: null };
    case "refusal":
      return { is_correct: target.kind === "refusal", predicted_click: null, error_msg: null };
    case "unreadable":
      return { is_correct: false, predicted_click: null, error_msg: "No valid click action found in response" };
  }
}
