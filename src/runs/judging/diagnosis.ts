/** Signs that a score comes from a wrong setting, each with the flags that would mend it. It changes no verdict. */

import { inspect } from "node:util";
import type { BenchmarkFacts } from "../../datasets/benchmark.js";
import { toSize } from "../../geometry/shapes.js";
import { type AnswerParser, type AnswerRules, readAnswer } from "../../grounding/answers.js";
import type { LoggedPass } from "../../grounding/pass.js";
import { outsideTags } from "../../grounding/thoughts.js";
import { describeError } from "../../support/errors.js";
import { type Finding, finding } from "../../support/findings.js";
import { counted, sum } from "../../support/units.js";
import type { Log, SampleResult } from "../log.js";
import { isCutOff, passesIn } from "../logged-answers.js";
import type { LoggedSample } from "../reading/stored-log.js";
import { betterReading, type Circumstances } from "./other-readings.js";

/** A diagnosis looks at so many samples of a large run, or up to three times as many. */
export const DIAGNOSED_SAMPLES = 2000;
/** They hold at most so many letters. */
export const DIAGNOSED_LETTERS = 16e6;
/** A new reading of the answers makes these anew. */
export const DIAGNOSIS_CODES: readonly string[] = [
  ...["other-unit", "other-axes", "other-box-format", "other-answer-format"],
  ...["chance-fit", "no-click", "cut-off", "same-answers"],
];

/** This share of the samples counts as "many". */
const MANY = 0.1;
const FEWEST_COPIED = 10;

type Counts = { total: number; unread: number };
type Rules = AnswerRules & { maxNewTokens?: number };

/** `counts` are those of the whole run, where `samples` are only some of it. */
export function diagnose(
  samples: readonly SampleResult[],
  rules: Rules,
  circumstances: Circumstances,
  counts?: Counts,
): Finding[] {
  const better = betterReading(samples, rules, circumstances);
  const isExplained = better.some(({ remedy }) => remedy.includes("--answer-format auto"));
  return [...better, ...(isExplained ? [] : unparsed(samples, rules, counts)), ...copies(samples)];
}

/** Gives about the number of letters that a sample's answers take in memory. */
export function weigh({ response, reasoning = "", tokens = [], passes, answers }: LoggedSample): number {
  return (
    (response.length + reasoning.length + 8 * tokens.length) * (1 + (passes?.length ?? 0)) * (answers?.length ?? 1)
  );
}

/** Keeps all the results of a small run, and some thousands that are spread evenly over a large one. */
export class DiagnosedSamples {
  private readonly counts = { total: 0, unread: 0 };
  private samples: SampleResult[] = [];
  private letters = 0;
  /** An odd stride does not fall in step with rows that alternate. */
  private stride = 1;

  add(result: SampleResult): void {
    this.counts.unread += Number(result.error_msg !== null);
    if (this.counts.total++ % this.stride !== 0) return;
    this.letters += weigh(result);
    if (this.samples.push(result) <= 3 * DIAGNOSED_SAMPLES && this.letters <= 3 * DIAGNOSED_LETTERS) return;
    this.stride *= 3;
    this.samples = this.samples.filter((_, index) => index % 3 === 0);
    this.letters = sum(this.samples.map(weigh));
  }

  diagnose(rules: Rules, circumstances: Circumstances): Finding[] {
    return diagnose(this.samples, rules, circumstances, this.counts);
  }
}

/** The flags that give `score` this benchmark. Unset for one that a program gave. */
export function annotationFlags(
  benchmark: Pick<BenchmarkFacts, "files" | "path" | "imagesDir"> | undefined,
): string[] | undefined {
  const { files, path = "", imagesDir } = benchmark ?? {};
  return files && ["-j", path, ...(imagesDir ? ["-i", imagesDir] : [])];
}

/** It goes by a log's totals, which count every pass of every answer. */
export function cutOff({ responses }: Pick<Log, "responses">): Finding[] {
  if (!responses?.cut_off) return [];
  const subject = `${counted(responses.cut_off, "response")} ${responses.cut_off === 1 ? "was" : "were"}`;
  return [finding("cut-off", `${subject} cut off at the token limit.`, "Raise --max-new-tokens.")];
}

/** Even a sure model varies a last digit now and then. */
function copies(samples: readonly SampleResult[]): Finding[] {
  const isCopied = ({ answers = [] }: SampleResult): boolean =>
    answers.length > 1 && answers.every(({ response }) => response === answers[0]?.response);
  if (samples.length < FEWEST_COPIED || !samples.every(isCopied)) return [];
  const remedy = "Raise --temperature, and check that the model or its server samples at all.";
  return [finding("same-answers", "No sample's answers differ from each other.", remedy)];
}

function unparsed(samples: readonly SampleResult[], rules: Rules, counts?: Counts): Finding[] {
  // With a method, it is the last pass that had no click.
  const unread = samples
    .filter(({ error_msg }) => error_msg !== null)
    .map((sample) => passesIn(sample).at(-1) as LoggedPass);
  const whole = counts ?? { total: samples.length, unread: unread.length };
  if (whole.unread < Math.max(1, MANY * whole.total)) return [];
  const fault = `${whole.unread} of ${whole.total} responses have no click in them.`;
  if (rules.parseAnswer)
    return [finding("no-click", fault, `${parserAdvice(rules.parseAnswer, unread[0]?.response ?? "")}.`)];
  const readWith = (changed: Partial<AnswerRules>) => (pass: LoggedPass) => {
    const size = toSize(pass.resized_resolution);
    return readAnswer(pass.response, { ...rules, ...changed }, size, size, pass.finish_reason).kind !== "unreadable";
  };
  const limit = rules.maxNewTokens;
  const causes: [applies: (pass: LoggedPass) => boolean, advice: string][] = [
    [
      (pass) => !rules.thinking && isCutOff(pass, limit) && isAllThought(pass),
      "were cut off within a thought: pass --thinking, which leaves room for one, or --no-thinking",
    ],
    [readWith({ answerFormat: "auto" }), "are in another model's format: pass --answer-format auto"],
    [readWith({ includeRefusal: true }), "are refusals: pass --include-refusal"],
    [(pass) => isCutOff(pass, limit), `were cut off${limit ? ` at ${limit} tokens` : ""}: raise --max-new-tokens`],
  ];
  const found = causes
    .map(([applies, advice]) => ({ count: unread.filter(applies).length, advice }))
    .find(({ count }) => count > 0 && 2 * count >= unread.length);
  const advice = found
    ? `${whole.total > samples.length ? "Most" : found.count} of them ${found.advice}`
    : "Read them in the log, and check --prompt-mode";
  return [finding("no-click", fault, `${advice}.`)];
}

function isAllThought({ response, reasoning }: LoggedPass): boolean {
  return !!(reasoning || response.trim()) && outsideTags(response, true).trim() === "";
}

function parserAdvice(parseAnswer: AnswerParser, response: string): string {
  const subject = `For ${JSON.stringify(response.length > 300 ? `…${response.slice(-300)}` : response)}, parseAnswer`;
  try {
    return `${subject} gives ${inspect(parseAnswer(response))}, not [x, y], {x, y} or "refusal"`;
  } catch (error) {
    return `${subject} throws: ${describeError(error)}`;
  }
}
