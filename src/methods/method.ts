import type { z } from "zod";
import type { Prediction, Region, Size } from "../geometry/shapes.js";
import type { LoggedPass, Pass } from "../grounding/pass.js";
import type { Verdict } from "../scoring/verdict.js";

/** What a pass's answer means, in the screenshot's own pixels. */
export type Read = (pass: Pass) => Prediction;

export interface Decision {
  prediction: Prediction;
  /** The pass whose text and confidence stand for it. */
  pass: Pass;
}

export type FurtherPass = LoggedPass & { crop?: Region };

export interface MethodPlan {
  /** The size of every crop that it may ask about. They are checked, and given room, before the model loads. */
  cropSizes: Size[];
  askFurther(first: Prediction, ask: (crop?: Region) => Promise<Pass>, read: Read): Promise<Pass[]>;
}

/** A way to improve on the first answer by asking further. Every sample begins with a pass on the whole screenshot. */
export interface Method<
  Setting = unknown,
  Logged extends { first_is_correct: boolean } = { first_is_correct: boolean },
> {
  /** The value of the option that turns it on. Its description is the flag's help. */
  option: z.ZodType<Setting, Setting>;
  /** What a sample keeps of it in the log. */
  logged: z.ZodType<Logged, Logged>;
  plan(size: Size, setting: Setting): MethodPlan;
  /** From the passes alone, so that `score` can decide again without a model. */
  decide(first: Decision, further: readonly Pass[], read: Read): Decision;
  toLog(further: readonly FurtherPass[], first: Verdict): Logged | undefined;
  fromLog(logged: Logged): FurtherPass[];
}
