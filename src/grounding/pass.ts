/** A pass is one question to a model and its answer, as a backend gives it and as a log keeps it. */
import { z } from "zod";
import type { Point, Region, Size } from "../geometry/shapes.js";
import type { Prompt } from "./prompts.js";
import type { Sampling } from "./sampling.js";

/** A model is shown this part of a screenshot. It then counts as a screenshot of its own. */
export interface Framing {
  crop?: Region;
  /** The crop is stretched to this size. */
  enlarged?: Size;
}

/** A view is a part of a screenshot, at the size at which the model sees it. */
export interface View extends Framing {
  resized: Size;
}

export function shownSize({ crop, enlarged }: Framing, whole: Size): Size {
  return enlarged ?? crop ?? whole;
}

export const finishReason = z.enum(["stop", "length"]).describe('"length" if it was cut off at the token limit');
export type FinishReason = z.infer<typeof finishReason>;

export interface Response {
  text: string;
  /** A server sent this apart from the answer. */
  reasoning?: string;
  /** Some backends do not say. */
  finishReason?: FinishReason;
  tokens: number[];
  logprobs: number[];
  timing: Timing;
}

/** Each of a request's seeds has a response, in their order. Without seeds there is the greedy one. */
export type Responses<One = Response> = [One, ...One[]];

export interface Question {
  instruction: string;
  /** A row's own prompt takes the place of the run's. Nothing is filled into it. */
  prompt?: Prompt;
  /** Without it, there is one greedy answer. */
  sampling?: Sampling;
  /** This takes the place of the model's own. */
  repetitionPenalty?: number;
  /** The first seed is for this one of its sample's answers. The default is the first. */
  firstAnswer?: number;
  /** This takes the place of the model's own limit, and cannot raise it. */
  maxNewTokens?: number;
  /** Gives the question up, which then rejects with ABORTED. */
  signal?: AbortSignal;
}

export interface Pass extends View {
  response: Response;
  /** Another tool recorded this click, in the file's pixels. It counts in place of the response's. */
  stated?: Point | "refusal" | null;
}

export const pairSchema = z.tuple([z.number(), z.number()]);
export const sizeSchema = pairSchema.describe("Width and height");

const timing = z
  .object({
    decode: z.number(),
    resize: z.number(),
    vision: z.number(),
    prefill: z.number().describe("The steps that ran its prompt, up to the first token"),
    first_token: z.number().describe("From asking to the first token, waiting included"),
    generate: z.number().describe("The steps that gave its further tokens"),
    total: z.number().describe("From asking to the answer, waiting included"),
  })
  .describe("Milliseconds. Work that several samples share counts in full for each");

export const passSchema = z.object({
  response: z.string().describe("With its prefilled start"),
  reasoning: z.string().optional().describe("What a server sent apart from the response"),
  finish_reason: finishReason.optional(),
  candidates: z.int().optional().describe("How many different answers the response gives, where that is several"),
  stated_click: z
    .union([pairSchema, z.literal("refusal")])
    .nullish()
    .describe("From another tool's file. It counts in place of the response's"),
  resized_resolution: sizeSchema,
  tokens: z.array(z.int()).describe("The generated ids, with the end token. Empty unless the engine answered"),
  logprobs: z.array(z.number()).describe("One per token, before any repetition penalty"),
  timing_ms: timing,
});

export type Timing = z.infer<typeof timing>;
export type LoggedPass = z.infer<typeof passSchema>;

export const NO_TIMING: Timing = { decode: 0, resize: 0, vision: 0, prefill: 0, first_token: 0, generate: 0, total: 0 };
