import type { Backend } from "../backends/backend.js";
import type { WantedPixels } from "../engine/size-groups.js";
import type { AnswerRules } from "../grounding/answers.js";
import type { SamplingSettings } from "../grounding/sampling.js";
import { type Answerer, askPasses } from "../methods/passes.js";
import { failSample, judgeSample, type Outcome } from "../runs/judging/results.js";
import { type ErrorCode, GelatoError } from "../support/errors.js";
import type { QueuedScreenshot, Task } from "./screenshots.js";

/** Gives the next screenshot to work on, or undefined when there are no more. */
export type ScreenshotSource = (
  wanted: WantedPixels,
) => Promise<QueuedScreenshot | undefined> | QueuedScreenshot | undefined;
export type Recorder = (benchmark: number, outcome: Outcome) => void;

/** These errors are no fault of the sample that meets them. */
const STOPS_RUN: readonly ErrorCode[] = ["ABORTED", "ENDPOINT_UNUSABLE"];

/** A screenshot's samples are asked so many at a time, so that thousands do not wait in memory. */
const MOST_TOGETHER = 256;

export function inOrder(screenshots: readonly QueuedScreenshot[]): ScreenshotSource {
  let next = 0;
  return () => screenshots[next++];
}

/**
 * Takes a screenshot whenever the model has room, and records each of its samples as it ends. It stops taking screenshots if
 * the model has given up. If the source or the recorder throws, or the model is closed, it rejects.
 */
export async function answerScreenshots(
  backend: Backend,
  source: ScreenshotSource,
  rules: AnswerRules & SamplingSettings,
  record: Recorder,
  /** Its result stands in for `backend` on that sample. */
  answererFor: (task: Task) => Answerer = () => backend,
): Promise<void> {
  const ask = async (screenshot: QueuedScreenshot, task: Task): Promise<Outcome> => {
    const { sample } = task;
    try {
      screenshot.checkImage?.();
      const { instruction, prompt } = sample;
      const passes = await askPasses(answererFor(task), screenshot, { instruction, prompt }, rules, {
        settings: rules,
        id: sample.id,
      });
      screenshot.checkImage?.();
      return { result: judgeSample(sample, passes, rules) };
    } catch (error) {
      if (!(error instanceof GelatoError) || STOPS_RUN.includes(error.code)) throw error;
      return { failure: failSample(sample, error.message) };
    }
  };
  const underWay = new Set<Promise<void>>();
  const errors: unknown[] = [];
  const stop = (error: unknown): Promise<void> => {
    errors.push(error);
    return backend.close();
  };
  try {
    for (let wanted = await backend.room(); !backend.ending; wanted = await backend.room()) {
      const screenshot = await source(wanted);
      if (!screenshot) break;
      for (const [index, task] of screenshot.tasks.entries()) {
        if (index > 0 && index % MOST_TOGETHER === 0) await backend.room();
        const work: Promise<void> = ask(screenshot, task)
          .then((outcome) => void (errors.length === 0 && record(task.benchmark, outcome)))
          .catch(stop)
          .finally(() => underWay.delete(work));
        underWay.add(work);
      }
    }
  } catch (error) {
    await stop(error);
  }
  await Promise.all(underWay);
  if (errors.length > 0) throw errors[0];
  if (backend.ending && STOPS_RUN.includes(backend.ending.code)) throw backend.ending;
}
