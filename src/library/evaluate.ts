import { EventEmitter, on } from "node:events";
import { type AnswerFunction, functionFactory } from "../backends/function.js";
import type { Locator } from "../commands/locate/locator.js";
import { type RunContext, type RunOptions, runEvaluation } from "../eval/evaluate.js";
import type { RunEvent, SampleEvent } from "../eval/events.js";
import { methodOptions } from "../methods/registry.js";
import { mergeSampling } from "../options/sampling.js";
import { featureOptions, modelOptions } from "../options/schemas.js";
import type { WrittenLog } from "../runs/log.js";
import { checkOptionsObject } from "../support/arguments.js";
import { GelatoError } from "../support/errors.js";
import { findLocator, type Model } from "./load-model.js";

export type EvaluateOptions = Omit<RunOptions, "model"> & {
  /** A checkpoint's folder or Hub id, a model that is loaded, or a function that answers. */
  model: string | Model | AnswerFunction;
};

/** Await it for the logs, or first iterate over it for each sample as it ends. Leaving that loop stops the run. */
export type Evaluation = Promise<WrittenLog[]> & AsyncIterable<SampleEvent>;

/**
 * Runs a model on one or more benchmarks, and resolves to a log for each. A sample that could not be run does not
 * reject: it is listed in its log's `failed`. Files are written only where `outputDir` is given.
 */
export function evaluate(options: EvaluateOptions): Evaluation {
  const { onEvent, signal, samplesOnDisk } = options ?? {};
  const left = new AbortController();
  /** A loop that begins late gets these first. */
  const earlier: SampleEvent[] = [];
  const progress = new EventEmitter().setMaxListeners(0);
  const tell = (event: RunEvent): void => {
    if (event.type === "sample" && !samplesOnDisk) earlier.push(event);
    if (event.type === "sample") progress.emit("sample", event);
    onEvent?.(event);
  };
  const start = async (): Promise<WrittenLog[]> => {
    checkOptionsObject(options);
    const { given, ...context } = separateModel(options);
    const either = signal ? AbortSignal.any([signal, left.signal]) : left.signal;
    return runEvaluation({ ...given, onEvent: tell, signal: either }, context);
  };
  const logs = start();

  async function* stream(): AsyncGenerator<SampleEvent> {
    const later = on(progress, "sample", { close: ["end"] });
    const over = Promise.allSettled([logs]).then(() => progress.emit("end"));
    try {
      yield* [...earlier];
      for await (const [event] of later) yield event;
      await logs;
    } finally {
      left.abort();
      await over;
    }
  }
  return Object.assign(logs, { [Symbol.asyncIterator]: stream });
}

/** A run's `model` is always a name. A function or a loaded model goes into the run's context. */
function separateModel({ model, ...rest }: EvaluateOptions): { given: RunOptions } & RunContext {
  const locator = findLocator(model);
  if ((locator || typeof model === "function") && rest.endpoint)
    throw new GelatoError("INVALID_OPTION", "With endpoint, model must be the name that it serves.");
  if (locator) return borrowLoaded(locator, rest);
  if (typeof model !== "function") return { given: { ...rest, model: model as string } };
  if (rest.prompt || rest.promptFile)
    throw new GelatoError("INVALID_OPTION", "A function gets the bare instruction. Put the prompt inside it.");
  return {
    loadedWith: { prompt: [], promptMode: "none" },
    drawsItself: true,
    given: { ...rest, model: rest.modelName || model.name || "function" },
    makeFactory: (settings) => functionFactory(model, settings),
  };
}

/** These say only how answers are read and judged, so a loaded model may be given them anew. */
const READING = ["pixelSpaceOutput", "coordinates", "accept"];

function borrowLoaded(locator: Locator, options: Omit<EvaluateOptions, "model">): { given: RunOptions } & RunContext {
  const fixed = Object.entries(options).filter(
    ([name, value]) =>
      value !== undefined &&
      !READING.includes(name) &&
      (name === "prompt" || name in modelOptions.shape || name in featureOptions),
  );
  const faults = fixed.map(([name]) => `The model is loaded already. Give "${name}" to loadModel.`);
  if (faults.length > 0) throw new GelatoError("INVALID_OPTION", faults);
  const { temperature, topP, topK, seed, answers, ...loaded } = locator.settings;
  // These are checked together with the call's own.
  const votes = loaded.method === "vote" && (options.method ?? options.zoom) === undefined;
  const drawing = { ...mergeSampling(locator.sampling, options), ...(votes && { method: loaded.method }) };
  // Loading has applied the model's preset already.
  return {
    given: { ...options, ...drawing, model: loaded.model, preset: "none" },
    loadedWith: {
      ...loaded,
      formatFollowsPrompt: loaded.formatFollowsPrompt && options.answerFormat === undefined,
      ...((options.method ?? options.zoom) !== undefined && {
        ...methodOptions.parse({}),
        method: undefined,
        zoom: undefined,
      }),
      ...((options.pixelSpaceOutput ?? options.coordinates) !== undefined && {
        coordinates: undefined,
        pixelSpaceOutput: false,
      }),
    },
    shared: [locator.findings],
    makeFactory: () => locator.asFactory(),
  };
}
