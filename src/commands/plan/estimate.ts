/** Estimates a run's time by simulating it on a benchmark's sizes. */
import type { z } from "zod";
import { imageFactor, type ModelConfig } from "../../architectures/registry.js";
import { groupByImage, measureScreenshots } from "../../datasets/images/screenshots.js";
import { openSelections } from "../../datasets/open.js";
import type { Sample } from "../../datasets/sample.js";
import type { Machine } from "../../engine/layout.js";
import { rankMemory } from "../../engine/memory.js";
import { type SimulatedScreenshot, type Simulation, simulate } from "../../engine/simulation/simulate.js";
import { refuseBadImages } from "../../eval/preflight.js";
import { fitScreenshots, largestFirst } from "../../eval/screenshots.js";
import { fitFor, fittedSize } from "../../grounding/image-size.js";
import { askedText } from "../../grounding/prompts.js";
import { refuseIdle } from "../../options/idle.js";
import type { planOptions } from "../../options/schemas.js";
import { optionError, Problems } from "../../support/errors.js";
import { counted, sum } from "../../support/units.js";
import type { Notify, Watcher } from "../../support/watcher.js";
import { TYPICAL_ANSWER_TOKENS, USUAL_PROMPT } from "../bench/inputs.js";

export type PlanSettings = z.output<typeof planOptions>;

export interface Estimate {
  /** From the command's start to its last answer. */
  estimated_seconds: number;
  estimate: {
    /** The name of the table of costs. */
    device: string;
    samples: number;
    answer_tokens: number;
    /** The largest screenshot has so many, once resized. */
    most_pixels: number;
    range_seconds: [low: number, high: number];
    start_seconds: number;
    load_seconds: number;
    evaluate_seconds: number;
    /** The average rank spends this much of the evaluation on arithmetic, on sums between ranks, and on cuDNN's plans. */
    arithmetic_seconds: number;
    link_seconds: number;
    plan_seconds: number;
    cut_prefixes: number;
  };
}

export interface Work {
  /** They are those of each benchmark's first window. */
  screenshots: SimulatedScreenshot[];
  samples: number;
  mostPixels: number;
}

/** The costs are assumed to be good to about this share. */
export const MARGIN = 0.2;
/** So many tokens follow the image besides the instruction's, which have so many characters each. */
const [TAIL_TOKENS, TOKEN_CHARACTERS] = [6, 5];

/** Opens only the images whose rows state no size. */
async function sizeScreenshots(samples: readonly Sample[]): ReturnType<typeof measureScreenshots> {
  const groups = groupByImage(samples);
  const measured = await measureScreenshots(groups.filter(({ samples: [one] }) => !one?.statedSize));
  const stated = groups.flatMap((group) => {
    const size = group.samples[0]?.statedSize;
    return size ? { ...group, size } : [];
  });
  return { ...measured, screenshots: [...stated, ...measured.screenshots] };
}

/** Gives nothing without a benchmark. */
export async function readWork(
  settings: PlanSettings,
  config: ModelConfig,
  watcher: Watcher,
): Promise<Work | undefined> {
  if (settings.jsonFile.length + settings.benchmark.length === 0) {
    refuseIdle(settings, ["answerTokens", "imagesDir", "maxSamples"], "without --json-file or --benchmark");
    return undefined;
  }
  const { answerTokens, maxNewTokens } = settings;
  if (settings.thinking && !answerTokens)
    throw optionError(
      "With --thinking, give the usual length of an answer and its thought as --answer-tokens.",
      "answer-tokens",
    );
  if (answerTokens && answerTokens > maxNewTokens)
    throw optionError(
      `A run would cut such answers off at ${maxNewTokens} tokens. Raise --max-new-tokens too.`,
      "answer-tokens",
      "max-new-tokens",
    );
  const problems = new Problems();
  // Nothing is scored, so no finding matters.
  const notify: Notify = (notice) => typeof notice === "string" && watcher.notify(notice);
  const selections = await openSelections(settings, problems, { ...watcher, notify });
  problems.throwIfAny();
  const fit = fitFor(imageFactor(config), settings);
  const sized = await sizeScreenshots(selections.flatMap(({ first }) => first.samples));
  const { fitted, badRows } = fitScreenshots(sized.screenshots, {
    resize: (size, name) => fittedSize(size, fit, name),
  });
  refuseBadImages([...sized.badRows, ...badRows]);
  let samples = 0;
  for (const selection of selections) for await (const window of selection.windows()) samples += window.samples.length;
  const screenshots = largestFirst(fitted).map(({ size, resized, samples: own }) => ({
    size,
    resized,
    questions: own.map(
      (sample) => TAIL_TOKENS + Math.ceil(Math.min(askedText(sample).length, 2000) / TOKEN_CHARACTERS),
    ),
  }));
  const { width = 0, height = 0 } = screenshots[0]?.resized ?? {};
  return { screenshots, samples, mostPixels: width * height };
}

export async function estimate(
  { screenshots, samples, mostPixels }: Work,
  { machine, ...node }: Pick<Simulation, "costs" | "workload" | "layout"> & { machine: Machine },
  settings: PlanSettings,
  watcher: Watcher,
): Promise<Estimate> {
  const { costs, workload, layout } = node;
  const card = machine.gpus.length > 0 ? Math.max(...machine.gpus.map(({ freeBytes }) => freeBytes)) : undefined;
  const answerTokens = settings.answerTokens ?? Math.min(TYPICAL_ANSWER_TOKENS, workload.newTokens);
  if (card && workload.dtype !== "bfloat16")
    throw optionError(
      "A GPU's costs are those of bfloat16, so there is no estimate for float32. Leave out --dtype.",
      "dtype",
    );
  watcher.notify(`Simulating ${counted(samples, "sample")}, with answers of ${counted(answerTokens, "token")}`);
  const freeGpuBytes = card && card - layout.memory.weights;
  const run = await simulate(
    { ...node, freeGpuBytes, screenshots, headTokens: USUAL_PROMPT.head, answerTokens },
    watcher,
  );
  // The rows after the first window are taken to be like it.
  const scale = samples / sum(screenshots.map(({ questions }) => questions.length));
  const load = rankMemory(workload, 1, card !== undefined).weights / (costs.load_gb_per_second * 1e9);
  const total = costs.start_seconds + load + scale * run.seconds;
  const round = (seconds: number): number => Number(seconds.toFixed(2));
  return {
    estimated_seconds: round(total),
    estimate: {
      device: costs.name,
      samples,
      answer_tokens: answerTokens,
      most_pixels: mostPixels,
      range_seconds: [round(total * (1 - MARGIN)), round(total * (1 + MARGIN))],
      start_seconds: round(costs.start_seconds),
      load_seconds: round(load),
      evaluate_seconds: round(scale * run.seconds),
      arithmetic_seconds: round(scale * run.arithmeticSeconds),
      link_seconds: round(scale * run.linkSeconds),
      plan_seconds: round(run.planSeconds),
      cut_prefixes: run.cutPrefixes,
    },
  };
}
