import { type DecodedImages, decodeOnce } from "../engine/fit-image.js";
import type { Region, Size } from "../geometry/shapes.js";
import { NO_TIMING } from "../grounding/pass.js";
import type { Prompt } from "../grounding/prompts.js";
import type { Sampling } from "../grounding/sampling.js";
import { cropImage, type DecodedImage, loadSharp } from "../images/decode.js";
import type { RunSettings } from "../options/settings.js";
import { sha256 } from "../support/disk/files.js";
import { describeError } from "../support/errors.js";
import { RefCountedMap } from "../support/holds.js";
import type { BackendFactory, BackendRequest } from "./backend.js";
import { CallBackend, failedCall, type Responder } from "./calls.js";
import { renderView } from "./prepare-image.js";

/**
 * A function is told this besides the image and the instruction. The size is that of the image that it is given. A run
 * always gives the sampling too. It is optional so that programs can go on calling such a function themselves.
 */
export interface AnswerContext extends Size, Partial<Omit<Sampling, "seeds">> {
  signal: AbortSignal;
  /** This counts the sample's answers from zero. */
  index?: number;
  /** Each answer has its own seed, below 2 ** 31. */
  seed?: number;
  /** A value of 1 means no penalty. */
  repetitionPenalty?: number;
  /** This is set where the sample's row holds a whole prompt. */
  prompt?: Prompt;
}

/** It is called once for each answer. `image` is the screenshot's path or bytes, or a crop as PNG. */
export type AnswerFunction = (
  image: string | Uint8Array,
  instruction: string,
  context: AnswerContext,
) => string | Promise<string>;

export function functionFactory(
  answer: AnswerFunction,
  { concurrency, modelName }: Pick<RunSettings, "concurrency" | "modelName">,
): BackendFactory {
  const held = new RefCountedMap<Promise<DecodedImage>>();
  /** The answers of one request share its `crop`. */
  const crops = new WeakMap<Region, Promise<Buffer>>();
  const cropped = (request: BackendRequest, crop: Region): Promise<Buffer> => {
    const png = crops.get(crop) ?? cropAsPng(request, crop, held);
    crops.set(crop, png);
    return png;
  };
  const call: Responder["answer"] = async (request, signal) => {
    const started = performance.now();
    const { instruction, prompt, resized, crop, firstAnswer: index = 0, repetitionPenalty = 1 } = request;
    const { temperature = 0, topP = 1, topK, seeds: [seed = 0] = [] } = request.sampling ?? {};
    const shown = crop ? await cropped(request, crop) : request.image;
    try {
      const { width, height } = resized;
      const text = await answer(shown, instruction, {
        width,
        height,
        signal,
        index,
        seed,
        temperature,
        topP,
        topK,
        repetitionPenalty,
        prompt,
      });
      if (typeof text !== "string") throw new Error('it must give text, such as "(120,45)"');
      return [{ text, tokens: [], logprobs: [], timing: { ...NO_TIMING, total: performance.now() - started } }];
    } catch (error) {
      throw failedCall(`The model function failed: ${describeError(error)}`);
    }
  };
  const responder: Responder = {
    answer: call,
    hold: (imageKey) => held.hold(imageKey),
    drawsItself: true,
    answersAtOnce: 1,
  };
  return {
    fingerprint: async () => sha256(modelName === undefined ? String(answer) : JSON.stringify({ modelName })),
    facts: {
      model_type: "function",
      image_factor: 1,
      model_commit: null,
      endpoint: null,
    },
    anonymous: modelName === undefined, // closures from one factory have one source text
    ownPenalty: 1,
    resize: (size) => size,
    create: async () => new CallBackend(responder, concurrency),
  };
}

/** Most crops that are not enlarged need no addon, and so no compiler. */
async function cropAsPng(request: BackendRequest, crop: Region, held: DecodedImages): Promise<Buffer> {
  const whole = await decodeOnce(request, held);
  const needsAddon = request.enlarged || whole.mode === "cmyk" || whole.mode === "grey16";
  const pixels = needsAddon ? (await renderView(request, held)).rgb : cropImage(whole, crop).pixels;
  const { width, height } = request.resized;
  const channels = pixels.length === width * height * 4 ? 4 : 3;
  const sharp = await loadSharp();
  return sharp(pixels, { raw: { width, height, channels } }).png({ compressionLevel: 2 }).toBuffer();
}
