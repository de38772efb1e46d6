/** What a log keeps of a sample's answers, and of each answer's passes. */
import { z } from "zod";
import { type LoggedPass, pairSchema, passSchema, sizeSchema } from "../grounding/pass.js";

const crop = z.object({ left: z.int(), top: z.int(), width: z.int(), height: z.int() });

const judgedPass = passSchema.extend({
  crop: crop.optional().describe("Absent for the whole screenshot"),
  enlarged_resolution: sizeSchema.optional().describe("What the crop was enlarged to, before it was resized"),
  predicted_click: pairSchema.nullable().describe("This pass's own, in the file's pixels"),
  is_correct: z.boolean().describe("Of this pass's own answer"),
  is_correct_so_far: z.boolean().describe("Of the method, had it stopped after this pass"),
});
export type JudgedPass = z.infer<typeof judgedPass>;

export const passFields = z.object({
  passes: z.array(judgedPass).min(1).optional().describe("With a method, every pass in order, the first included"),
  zoom: passSchema
    .extend({ crop, first_click: pairSchema, first_is_correct: z.boolean() })
    .optional()
    .describe("Only earlier releases wrote it: the second pass, on a crop around the first click"),
});
type PassFields = z.infer<typeof passFields>;

const answerSchema = passSchema.omit({ resized_resolution: true, timing_ms: true }).extend({
  is_correct: z.boolean(),
  predicted_click: pairSchema.nullable(),
  error_msg: z.string().nullable(),
  passes: passFields.shape.passes,
});
export type LoggedAnswer = z.infer<typeof answerSchema>;

export const answerFields = z.object({
  hits: z.int().optional().describe("How many of `answers` are correct"),
  answers: z.array(answerSchema).min(1).optional().describe("In a sampled run, every answer, the first included"),
});

/** Counts how many of a sample's answers are correct. A greedy run's sample has one answer. */
export function hitsOf({ hits, is_correct }: { hits?: number; is_correct: boolean }): number {
  return hits ?? Number(is_correct);
}

export function countAnswers({ answers }: { answers?: readonly unknown[] }): number {
  return answers?.length ?? 1;
}

type Judged = PassFields & { is_correct: boolean };
type Extras = Partial<Pick<JudgedPass, "crop" | "enlarged_resolution" | "predicted_click" | "is_correct_so_far">>;

/** Gives every pass of a sample. Without a method, the sample is its own one pass. */
export function passesIn<Sample extends PassFields>(sample: Sample): ((Sample | JudgedPass) & Extras)[] {
  const { passes, zoom } = sample;
  // The first release logged the second of two passes as `zoom`, with the verdict of the first.
  const first = zoom && { ...sample, predicted_click: zoom.first_click, is_correct_so_far: zoom.first_is_correct };
  return (passes ?? (first ? [first, zoom] : [sample])) as ((Sample | JudgedPass) & Extras)[];
}

/** Tells whether the method would have hit, had it stopped after so many passes. */
export function isCorrectAfter(count: number, sample: Judged): boolean {
  return passesIn(sample)[count - 1]?.is_correct_so_far ?? sample.is_correct;
}

/** Under a vote, a sample's own verdict is not that of its first answer. */
export function isFirstCorrect(sample: Judged & { answers?: Judged[] }): boolean {
  return isCorrectAfter(1, sample.answers?.[0] ?? sample);
}

/** Joins the responses of its passes, for showing. */
export function joinResponses(sample: PassFields & { response: string }): string {
  return passesIn(sample)
    .map(({ response }) => response)
    .join(" → ");
}

/** A log from before `finish_reason` existed can tell only by the number of tokens. */
export function isCutOff(
  pass: Pick<LoggedPass, "finish_reason" | "tokens">,
  limit = Number.POSITIVE_INFINITY,
): boolean {
  return pass.finish_reason ? pass.finish_reason === "length" : pass.tokens.length >= limit;
}
