import type { Sample } from "../../datasets/sample.js";
import { toSize } from "../../geometry/shapes.js";
import { type AnswerRules, parseResponse } from "../../grounding/answers.js";
import { type LoggedPass, NO_TIMING, type Pass } from "../../grounding/pass.js";
import type { Method, PassesSoFar } from "../../methods/method.js";
import { decide, eachAnswer, type Passes, type Rules, readPasses, votedPrediction } from "../../methods/passes.js";
import { judge } from "../../scoring/verdict.js";
import type { FailedSample, SampleResult } from "../log.js";
import { type JudgedPass, type LoggedAnswer, passesIn } from "../logged-answers.js";
import type { LoggedSample } from "../reading/stored-log.js";

export type JudgedSample = Pick<Sample, "id" | "imagePath" | "instruction" | "target" | "bbox" | "labels" | "groups">;

/** How a sample ended. */
export type Outcome = { result: SampleResult } | { failure: FailedSample };

function rounded(value: number, scale: number): number {
  return Math.round(value * scale) / scale + 0; // no negative zero, which JSON would not keep
}

function loggedPass({ resized, response, stated }: Pass, rules: AnswerRules): LoggedPass {
  const { text, reasoning, finishReason, tokens, logprobs, timing } = response;
  const timing_ms = { ...timing };
  for (const stage of Object.keys(timing) as (keyof typeof timing)[]) timing_ms[stage] = rounded(timing[stage], 100);
  const candidates =
    rules.parseAnswer || stated !== undefined ? 1 : parseResponse(text, rules, finishReason).candidates;
  return {
    response: text,
    ...(reasoning && { reasoning }),
    ...(finishReason && { finish_reason: finishReason }),
    ...(candidates > 1 && { candidates }),
    ...(stated !== undefined && { stated_click: stated }),
    resized_resolution: [resized.width, resized.height],
    tokens,
    logprobs: logprobs.map((logprob) => rounded(logprob, 1e5)),
    timing_ms,
  };
}

export function toPass(
  stored: Pick<LoggedSample, keyof LoggedPass> & Pick<JudgedPass, "crop" | "enlarged_resolution">,
): Pass {
  const { response: text, reasoning, finish_reason: finishReason, tokens = [], logprobs = [], timing_ms } = stored;
  const timing = { ...NO_TIMING, ...timing_ms };
  return {
    crop: stored.crop,
    enlarged: stored.enlarged_resolution && toSize(stored.enlarged_resolution),
    resized: toSize(stored.resized_resolution),
    stated: stored.stated_click,
    response: { text, reasoning, finishReason, tokens, logprobs, timing },
  };
}

/** The passes that a logged sample was decided from. */
export function loggedPasses(logged: LoggedSample, method: Method | undefined): Passes {
  const { original_resolution, resized_resolution, answers } = logged;
  const others = answers?.slice(1).map((answer) => passesIn({ ...answer, resized_resolution }).map(toPass));
  return { size: toSize(original_resolution), method, passes: passesIn(logged).map(toPass), others };
}

export function judgeSample(sample: JudgedSample, passes: Passes, rules: Rules): SampleResult {
  if (!passes.others) return singleResult(sample, passes, rules);
  const results = eachAnswer(passes).map((answer) => singleResult(sample, answer, rules));
  const hits = results.filter(({ is_correct }) => is_correct).length;
  const answers = results.map(loggedAnswer);
  const voted = votedPrediction(passes, rules);
  return Object.assign(results[0] as SampleResult, voted && judge(voted, sample.target), { hits, answers });
}

function loggedAnswer(result: SampleResult): LoggedAnswer {
  const { response, reasoning, finish_reason, candidates, stated_click, tokens, logprobs, passes } = result;
  const { is_correct, predicted_click, error_msg } = result;
  return {
    response,
    ...(reasoning && { reasoning }),
    ...(finish_reason && { finish_reason }),
    ...(candidates && { candidates }),
    ...(stated_click !== undefined && { stated_click }),
    is_correct,
    predicted_click,
    error_msg,
    tokens,
    logprobs,
    ...(passes && { passes }),
  };
}

function singleResult(sample: JudgedSample, passes: Passes, rules: AnswerRules): SampleResult {
  const { target } = sample;
  const { size, method } = passes;
  const read = readPasses(passes, rules);
  const { is_correct, predicted_click, error_msg } = judge(decide(passes, read).prediction, target);
  const { resized_resolution, tokens, logprobs, timing_ms, ...said } = loggedPass(read[0], rules);
  const result: SampleResult = {
    id: sample.id,
    img_filename: sample.imagePath,
    instruction: sample.instruction,
    ...said,
    is_correct,
    predicted_click,
    error_msg,
    bbox: sample.bbox,
    box_type: target.kind === "box" ? "bbox" : target.kind,
    labels: sample.labels,
    ...(sample.groups && { groups: sample.groups }),
    original_resolution: [size.width, size.height],
    resized_resolution,
    tokens,
    logprobs,
    timing_ms,
  };
  if (target.kind === "polygon") result.polygon_xy = target.corners.flat();
  if (!method) return result;
  const judged = read.map((pass, index): JudgedPass => {
    const { crop, enlarged } = pass;
    const { predicted_click, is_correct } = judge(pass.prediction, target);
    const soFar = decide(passes, read.slice(0, index + 1) as unknown as PassesSoFar);
    return {
      ...(crop && { crop }),
      ...(enlarged && { enlarged_resolution: [enlarged.width, enlarged.height] }),
      ...loggedPass(pass, rules),
      predicted_click,
      is_correct,
      is_correct_so_far: judge(soFar.prediction, target).is_correct,
    };
  });
  return Object.assign(result, { passes: judged });
}

export function failSample(
  { id, imagePath, instruction }: Pick<Sample, "id" | "imagePath" | "instruction">,
  cause: string,
): FailedSample {
  return { id, img_filename: imagePath, instruction, cause };
}
