import { contains, type Point, type Prediction, type Target } from "../geometry/shapes.js";

/** In the log's own spelling. */
export interface Verdict {
  is_correct: boolean;
  predicted_click: Point | null;
  error_msg: string | null;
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
