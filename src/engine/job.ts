import type { Region, Size } from "../geometry/shapes.js";
import type { ImageSource } from "../images/decode.js";
import type { GelatoError } from "../support/errors.js";
import type { Answer } from "./addons.js";
import type { Preparation } from "./fit-image.js";

/** What questions can share: a screenshot at one size, and the tokens before it. */
export interface Prefix {
  /** Equal only for the same file. */
  imageKey: string;
  image: ImageSource;
  crop?: Region;
  size: Size;
  head: number[];
}

export interface Completion extends Omit<Answer, "id">, Preparation {
  visionMs: number;
  /** By `performance.now()`. */
  firstTokenAt: number;
}

export interface Question {
  tokens: number[];
  resolve(completion: Completion): void;
  reject(error: GelatoError): void;
}

/** The unit of work: a prefix with all its unanswered questions. */
export interface Job {
  id: number;
  prefix: Prefix;
  imageTokens: number;
  questions: Map<number, Question>;
  /** Whether an engine has it, after which no question may join. */
  begun: boolean;
  /** How often a replica has failed while running it. */
  strikes: number;
}

export function promptTokens({ prefix, imageTokens, questions }: Job): number {
  return [...questions.values()].reduce((total, { tokens }) => total + tokens.length, prefix.head.length + imageTokens);
}

export function failJob(job: Job, error: GelatoError): void {
  job.begun = true;
  for (const question of job.questions.values()) question.reject(error);
  job.questions.clear();
}
