import { inspect } from "node:util";
import { type Box, contains, type Prediction, sizeOf } from "../geometry/shapes.js";
import { type AnswerParser, type AnswerRules, readAnswer } from "../grounding/answers.js";
import { methodOf } from "../methods/registry.js";
import type { SampleResult } from "../runs/log.js";
import { storedTarget } from "../runs/stored-run.js";
import { judge } from "../scoring/verdict.js";
import { causeOf } from "../support/errors.js";
import { percent } from "../support/units.js";

/** What counts as "far higher" and as "many", as shares of the samples. */
const FAR = 0.1;
const MANY = 0.1;
const FEWEST_SAMPLES = 3;

/** Signs that a score comes from a wrong setting, each with the flag that would mend it. It changes no score. */
export function diagnose(samples: readonly SampleResult[], rules: AnswerRules & { maxNewTokens?: number }): string[] {
  return [...otherReadings(samples, rules), ...unparsed(samples, rules)];
}

type Resolution = "original_resolution" | "resized_resolution";

function readAgain(sample: SampleResult, rules: AnswerRules, seen: Resolution = "resized_resolution"): Prediction {
  return readAnswer(sample.response, rules, sizeOf(sample.original_resolution), sizeOf(sample[seen]));
}

function otherReadings(samples: readonly SampleResult[], rules: AnswerRules): string[] {
  const hits = (isHit: (sample: SampleResult) => boolean): number => samples.filter(isHit).length;
  const inSpace = (pixelSpaceOutput: boolean, seen: Resolution): number => {
    const changed = { ...rules, pixelSpaceOutput };
    return hits((sample) => judge(readAgain(sample, changed, seen), storedTarget(sample)).is_correct);
  };
  const answers = samples.some(methodOf) ? "only the first answers," : "answers";
  const readings: [hits: number, how: string, remedy: string][] = [
    rules.pixelSpaceOutput
      ? [inSpace(false, "resized_resolution"), `${answers} read as 0-1000`, "pass --no-pixel-space-output"]
      : [inSpace(true, "resized_resolution"), `${answers} read as pixels`, "pass --pixel-space-output"],
    [
      inSpace(true, "original_resolution"),
      `${answers} read as pixels of the image before resizing`,
      "pass --pixel-space-output with the --max-pixels that the model ran at",
    ],
    [
      samples.every(fitsAsXywh) ? hits(hitsAsXywh) : 0,
      "boxes read as x, y, width and height",
      "pass --box-format xywh",
    ],
  ];
  const now = hits((sample) => sample.is_correct);
  const isFarHigher = (count: number, than: number): boolean =>
    count - than >= Math.max(FEWEST_SAMPLES, FAR * samples.length, than / 2);
  const [count, how, remedy] = readings.reduce((best, next) => (isFarHigher(next[0], best[0]) ? next : best));
  if (!isFarHigher(count, now)) return [];
  return [
    `With ${how}, this would score ${percent(count / samples.length)}, not ${percent(now / samples.length)}. If that is right, ${remedy}.`,
  ];
}

/** Corners misread as a size make huge boxes, which catch clicks by luck but run off the screen. */
function fitsAsXywh({ box_type, bbox, original_resolution }: SampleResult): boolean {
  const [, , right, bottom] = asXywh(bbox);
  return box_type !== "bbox" || (right <= 1.01 * original_resolution[0] && bottom <= 1.01 * original_resolution[1]);
}

function hitsAsXywh({ box_type, is_correct, predicted_click: click, bbox }: SampleResult): boolean {
  return box_type === "bbox" && click ? contains({ kind: "box", box: asXywh(bbox) }, click) : is_correct;
}

function asXywh([x = 0, y = 0, width = 0, height = 0]: number[]): Box {
  return [x, y, x + width, y + height];
}

function unparsed(samples: readonly SampleResult[], rules: AnswerRules & { maxNewTokens?: number }): string[] {
  const unread = samples.filter(({ error_msg }) => error_msg !== null);
  if (unread.length < Math.max(1, MANY * samples.length)) return [];
  const fault = `${unread.length} of ${samples.length} responses have no click in them`;
  if (rules.parseAnswer) return [`${fault}. ${parserAdvice(rules.parseAnswer, unread[0]?.response ?? "")}.`];
  const readWith = (changed: Partial<AnswerRules>) => (sample: SampleResult) =>
    readAgain(sample, { ...rules, ...changed }).kind !== "unreadable";
  const limit = rules.maxNewTokens ?? Number.POSITIVE_INFINITY;
  const causes: [applies: (sample: SampleResult) => boolean, advice: string][] = [
    [readWith({ answerFormat: "auto" }), "are in another model's format: pass --answer-format auto"],
    [readWith({ includeRefusal: true }), "are refusals: pass --include-refusal"],
    [({ tokens }) => tokens.length >= limit, `were cut off at ${limit} tokens: raise --max-new-tokens`],
  ];
  const found = causes
    .map(([applies, advice]) => ({ count: unread.filter(applies).length, advice }))
    .find(({ count }) => 2 * count >= unread.length);
  const advice = found
    ? `${found.count} of them ${found.advice}`
    : "Check --prompt-mode, and whether --max-new-tokens cut them off";
  return [`${fault}. ${advice}.`];
}

function parserAdvice(parseAnswer: AnswerParser, response: string): string {
  const subject = `For ${JSON.stringify(response)}, parseAnswer`;
  try {
    return `${subject} gives ${inspect(parseAnswer(response))}, not [x, y], {x, y} or "refusal"`;
  } catch (error) {
    return `${subject} throws: ${causeOf(error)}`;
  }
}
