import type { Backend } from "../backends/backend.js";
import type { Sample } from "../datasets/sample.js";
import type { AnswerRules } from "../grounding/answers.js";
import type { SamplingSettings } from "../grounding/sampling.js";
import type { Screen, Task } from "../inputs/screens.js";
import { type Answerer, askPasses } from "../methods/passes.js";
import { type ErrorCode, GelatoError } from "../support/errors.js";
import { failureOf, type Outcome, resultOf } from "./results.js";

/** The next screen to work on, or undefined when there are no more. */
export type ScreenSource = () => Promise<Screen | undefined> | Screen | undefined;
export type Recorder = (benchmark: number, outcome: Outcome) => void;

/** No fault of the sample that meets them. */
const STOPS_RUN: readonly ErrorCode[] = ["ABORTED", "ENDPOINT_UNUSABLE"];

/** Of one screenshot's samples, so that thousands of them do not wait in memory at once. */
const MOST_TOGETHER = 256;

export function inOrder(screens: readonly Screen[]): ScreenSource {
  let next = 0;
  return () => screens[next++];
}

/**
 * Takes a screen whenever the model has room, and records each of its samples as it ends. It stops taking screens if
 * the model has given up. If the source or the recorder throws, or the model is closed, it rejects.
 */
export async function answerScreens(
  backend: Backend,
  source: ScreenSource,
  rules: AnswerRules & SamplingSettings,
  record: Recorder,
  /** What stands in for `backend` on a sample. */
  answererOf: (sample: Sample) => Answerer = () => backend,
): Promise<void> {
  const outcomeOf = async (screen: Screen, { sample }: Task): Promise<Outcome> => {
    try {
      screen.checkImage?.();
      const { instruction, prompt } = sample;
      const passes = await askPasses(answererOf(sample), screen, { instruction, prompt }, rules, {
        settings: rules,
        id: sample.id,
      });
      screen.checkImage?.();
      return { result: resultOf(sample, passes, rules) };
    } catch (error) {
      if (!(error instanceof GelatoError) || STOPS_RUN.includes(error.code)) throw error;
      return { failure: failureOf(sample, error.message) };
    }
  };
  const underWay = new Set<Promise<void>>();
  const errors: unknown[] = [];
  const stop = (error: unknown): Promise<void> => {
    errors.push(error);
    return backend.close();
  };
  try {
    for (await backend.room(); !backend.ending; await backend.room()) {
      const screen = await source();
      if (!screen) break;
      for (const [index, task] of screen.tasks.entries()) {
        if (index > 0 && index % MOST_TOGETHER === 0) await backend.room();
        const work: Promise<void> = outcomeOf(screen, task)
          .then((outcome) => void (errors.length === 0 && record(task.selection, outcome)))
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
