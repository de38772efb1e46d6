import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { isUint8Array } from "node:util/types";
import type { z } from "zod";
import type { BackendFactory } from "../../backends/backend.js";
import { CallBackend, type Responder } from "../../backends/calls.js";
import { openCheckpointOffThread } from "../../backends/checkpoint-thread.js";
import { EngineBackend, engineFactory } from "../../backends/engine.js";
import { openHost } from "../../backends/host.js";
import { MOST_SEQUENCES } from "../../engine/memory.js";
import type { Prediction, Region } from "../../geometry/shapes.js";
import { type Fit, mostPixels } from "../../grounding/image-size.js";
import { NO_TIMING, type Question, type Timing } from "../../grounding/pass.js";
import type { SamplingSettings } from "../../grounding/sampling.js";
import type { ImageSource } from "../../images/decode.js";
import {
  type Answerer,
  askPasses,
  decide,
  eachAnswer,
  type Passes,
  planPasses,
  type Rules,
  readPasses,
  votedPrediction,
} from "../../methods/passes.js";
import { confinedTo, regionIn } from "../../methods/region.js";
import type { loadOptions } from "../../options/schemas.js";
import { checkUnit, type Resolved } from "../../options/settings.js";
import { computeConfidence } from "../../scoring/statistics.js";
import { GelatoError } from "../../support/errors.js";
import type { Findings } from "../../support/findings.js";
import { instructionFault, LIMITS } from "../../support/limits.js";
import { orAborted, untilAborted } from "../../support/stopping.js";
import { sum } from "../../support/units.js";
import type { Watcher } from "../../support/watcher.js";
import { type CallSettings, type LocateOptions, resolveCall } from "./call-settings.js";
import { HeldImages } from "./held-images.js";

export interface LocatedAnswer {
  /** It is in the whole screenshot's own pixels, and null for a refusal or a response that names no point. */
  point: { x: number; y: number } | null;
  refusal: boolean;
  /** The model's text. With a method, that of the pass whose click counts. */
  response: string;
  /** The geometric mean of the probabilities of that text's tokens, from 0 to 1. It is not calibrated. */
  confidence: number;
  /** With a method, each is the sum over its passes. */
  timings: Timing;
}

/** The first answer. Under a vote, `point` and `refusal` are the vote's. */
export interface Location extends LocatedAnswer {
  /** Every answer, the first included. */
  answers: LocatedAnswer[];
}

export type LoadSettings = Resolved<z.output<typeof loadOptions>>;

/** A loaded engine that answers single instructions, whenever they come. */
export class Locator {
  private readonly images: HeldImages;
  private pending = 0;
  /** An evaluation's keys are paths, but ours are hashes, so the engine may keep their prefixes. */
  private readonly answerer: Answerer = {
    answer: (request) => this.engine.answer({ ...request, keyedByContent: true }),
    hold: (imageKey) => this.engine.hold(imageKey),
  };

  private constructor(
    readonly settings: LoadSettings,
    /** It holds only the options that were given. */
    readonly sampling: Partial<SamplingSettings>,
    readonly fit: Fit,
    readonly findings: Findings,
    private readonly factory: BackendFactory,
    private readonly engine: EngineBackend,
  ) {
    this.images = new HeldImages(engine);
  }

  static async load(
    settings: LoadSettings,
    sampling: Locator["sampling"],
    findings: Findings,
    watcher: Watcher,
  ): Promise<Locator> {
    const { notify, signal } = watcher;
    const checkpoint = await openCheckpointOffThread(settings, watcher);
    let engine: EngineBackend | undefined;
    try {
      checkUnit(checkpoint.files.config.family, settings);
      findings.refuseInvalid();
      const host = { ...(await openHost(settings, watcher)), onCrash: "reject" as const };
      const inputLimits = { pixels: mostPixels(checkpoint.fit), instructionBytes: LIMITS.instructionBytes };
      await nextTurn(); // Finding the addons, planning and starting the ranks each take some milliseconds.
      engine = new EngineBackend(checkpoint, settings, host, inputLimits, notify);
      await nextTurn();
      await untilAborted(signal, engine.load());
      findings.refuseInvalid(); // the weights have only now been seen
    } catch (error) {
      await (engine ?? checkpoint).close?.();
      throw error;
    }
    const factory = engineFactory(checkpoint, settings, watcher);
    return new Locator(settings, sampling, checkpoint.fit, findings, factory, engine);
  }

  locate(image: ImageSource, instruction: string, { signal, ...options }: LocateOptions): Promise<Location> {
    return orAborted(signal, () => {
      checkArguments(image, instruction);
      const call = resolveCall(this, options);
      if (this.engine.ending) throw this.engine.ending;
      if (this.pending >= this.settings.maxPending)
        throw new GelatoError("QUEUE_FULL", `${this.pending} calls are pending. Await some, or raise maxPending.`);
      this.pending += 1;
      const located = this.ask(image, { instruction, maxNewTokens: call.maxNewTokens, signal }, call).finally(() => {
        this.pending -= 1;
      });
      return untilAborted(signal, located);
    });
  }

  /** Lends the engine to an evaluation, whose end leaves it loaded. */
  asFactory(): BackendFactory {
    const { engine } = this;
    const create: BackendFactory["create"] = async () => {
      if (engine.ending) throw engine.ending;
      // A run's keys are names, which may stand for other pixels in the next run.
      const run = randomUUID();
      const callee: Responder = {
        answer: (request, signal) => engine.answer({ ...request, imageKey: run + request.imageKey, signal }),
        hold: (imageKey) => engine.hold(run + imageKey),
      };
      // The log reads the placement once the run is over, when its kernels are known.
      return Object.defineProperties(new CallBackend(callee, MOST_SEQUENCES), {
        dtype: { value: engine.dtype },
        placement: { get: () => engine.placement },
      });
    };
    return { ...this.factory, create };
  }

  close(): Promise<void> {
    return this.engine.close();
  }

  private ask(image: ImageSource, question: Question, call: CallSettings): Promise<Location> {
    const rules = { ...this.settings, ...call.method, includeRefusal: true };
    return this.images.use(image, question.signal, async ({ size, ...held }) => {
      const name = typeof image === "string" ? image : "the image";
      const region = regionIn(size, call.region ?? { x: 0, y: 0, ...size }, name);
      const shown = call.region ? `The region of ${name}` : typeof image === "string" ? image : "The image";
      const plan = planPasses(call, { width: region.width, height: region.height }, call.method, shown);
      const draw = { settings: call.sampling, id: question.instruction };
      const passes = await askPasses(
        confinedTo(region, size, this.answerer),
        { ...held, ...plan },
        question,
        rules,
        draw,
      );
      const answers = eachAnswer(passes).map((answer) => locateAnswer(answer, rules, region));
      const voted = votedPrediction(passes, rules);
      return { ...(answers[0] as LocatedAnswer), ...(voted && placeInScreenshot(voted, region)), answers };
    });
  }
}

function locateAnswer(passes: Passes, rules: Rules, region: Region): LocatedAnswer {
  const { prediction, pass } = decide(passes, readPasses(passes, rules));
  const { text, logprobs } = pass.response;
  const timings = { ...NO_TIMING };
  for (const stage of Object.keys(timings) as (keyof Timing)[])
    timings[stage] = sum(passes.passes.map(({ response }) => response.timing[stage]));
  return { ...placeInScreenshot(prediction, region), response: text, confidence: computeConfidence(logprobs), timings };
}

function placeInScreenshot(prediction: Prediction, { left, top }: Region): Pick<Location, "point" | "refusal"> {
  return {
    point: prediction.kind === "click" ? { x: left + prediction.point[0], y: top + prediction.point[1] } : null,
    refusal: prediction.kind === "refusal",
  };
}

function checkArguments(image: unknown, instruction: unknown): void {
  if (!(typeof image === "string" || isUint8Array(image)) || typeof instruction !== "string")
    throw new GelatoError("INVALID_INPUT", "locate takes a path, Buffer or Uint8Array, and an instruction as text.");
  if (typeof image === "string" && /^(data:|iVBORw0KGgo|\/9j\/)/.test(image))
    throw new GelatoError("INVALID_IMAGE", 'Text is taken for a path. For base64, give Buffer.from(text, "base64").');
  const fault = instructionFault(instruction);
  if (fault) throw new GelatoError("INVALID_INPUT", `Cannot locate: ${fault}.`);
}
