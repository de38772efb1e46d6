import { groups } from "d3-array";
import type { View } from "../grounding/pass.js";
import type { ImageSource } from "../images/decode.js";
import type { GelatoError } from "../support/errors.js";
import { sum } from "../support/units.js";
import type { EngineAnswer, EnginePrefix, EngineQuestion } from "./addons.js";
import type { ImageTiming } from "./fit-image.js";

/** Questions can share a view of a screenshot, which the vision tower encodes once. */
export interface ScreenshotView extends View {
  /** Two keys are equal only for the same file. */
  imageKey: string;
  image: ImageSource;
  /** Such a key holds even if a file is rewritten, so a prefix may outlast its questions. */
  keyedByContent?: boolean;
}

/** Views with the same pixels have the same key. */
export function viewKey({ imageKey, crop, enlarged, resized }: ScreenshotView): string {
  const sizes = [crop, enlarged, resized].map((size) => [size?.width, size?.height]);
  return [crop?.left, crop?.top, ...sizes, imageKey].join();
}

export interface QuestionResult extends ImageTiming {
  /** Each seed has an answer. Without seeds there is the greedy one. */
  answers: EngineAnswer[];
  visionMs: number;
  /** The clock is `performance.now()`. */
  firstTokenAt: number;
}

export interface TokenizedQuestion extends Omit<EngineQuestion, "id"> {
  /** The tokens before the image. Questions with the same share a prefix. */
  head: number[];
}

export interface PendingQuestion extends TokenizedQuestion {
  headKey: string;
  /** It gets nothing if the question must be asked again, since its prefix has been evicted. */
  resolve(completion: QuestionResult | undefined): void;
  reject(error: GelatoError): void;
}

/** A job is a view with all its unanswered questions. */
export interface Job {
  id: number;
  view: ScreenshotView;
  imageTokens: number;
  questions: Map<number, PendingQuestion>;
  /** A replica has begun it, so no question may join. */
  begun: boolean;
  /** Its replica already has its prefixes, and is sent no image. */
  cached?: boolean;
  /** A replica has failed while running it, so it now runs alone. */
  isSuspect?: boolean;
  /** So many of those failures were met with no change. */
  strikes: number;
  /** It has failed alone on the last fallback, so it causes no more. */
  isPastHelp?: boolean;
}

/** There are several where a prompt has its instruction before the image. */
export function groupByPrefix({ questions }: Job): EnginePrefix[] {
  return groups(questions, ([, { headKey }]) => headKey).map(([, members]) => ({
    head: members[0]?.[1].head ?? [],
    questions: members.map(([id, { tokens, newTokens, repetitionPenalty, sampling }]) => ({
      id,
      tokens,
      newTokens,
      repetitionPenalty,
      sampling,
    })),
  }));
}

/** Counts the tokens that must run before the job's questions. */
function prefixTokens({ cached, imageTokens }: Job, head: readonly number[] = []): number {
  return cached ? 0 : head.length + imageTokens;
}

export function promptTokens(job: Job): number {
  return sum(
    groupByPrefix(job).map(
      ({ head, questions }) => prefixTokens(job, head) + sum(questions.map(({ tokens }) => tokens.length)),
    ),
  );
}

export function failJob(job: Job, error: GelatoError): void {
  job.begun = true;
  for (const question of job.questions.values()) question.reject(error);
  job.questions.clear();
}
