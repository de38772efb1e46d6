import type { Response, View } from "../backends/backend.js";
import type { Prediction, Region, Size } from "../geometry/shapes.js";
import type { RunSettings } from "../options/settings.js";
import type { LoggedPass, SampleResult } from "../runs/log.js";

/** One question to the model, and its answer. */
export interface Pass extends View {
  response: Response;
}

/** What a pass's answer means, in the screenshot's own pixels. */
export type Read = (pass: Pass) => Prediction;

export interface Decision {
  prediction: Prediction;
  /** The pass whose text and confidence stand for it. */
  pass: Pass;
}

export type MethodSettings = Partial<RunSettings>;
export type FurtherPass = LoggedPass & { crop?: Region };

export interface MethodPlan {
  /** The size of every crop that it may ask about. They are checked, and given room, before the model loads. */
  cropSizes: Size[];
  askFurther(first: Prediction, ask: (crop?: Region) => Promise<Pass>, read: Read): Promise<Pass[]>;
}

/** A way to improve on the first answer by asking further. Every sample begins with a pass on the whole screenshot. */
export interface Method {
  /** For a screenshot of this size. Undefined unless the settings turn the method on. */
  plan(size: Size, settings: MethodSettings): MethodPlan | undefined;
  /** From the passes alone, so that `score` can decide again without a model. */
  decide(first: Decision, further: readonly Pass[], read: Read): Decision;
  toLog(
    further: readonly FurtherPass[],
    first: Pick<SampleResult, "predicted_click" | "is_correct">,
  ): Partial<SampleResult>;
  /** Empty for a sample that the method did not log. */
  fromLog(result: Partial<Omit<SampleResult, "timing_ms">>): FurtherPass[];
}
