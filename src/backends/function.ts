import sharp from "sharp";
import type { Size } from "../geometry/shapes.js";
import { NO_TIMING } from "../grounding/pass.js";
import type { RunSettings } from "../options/settings.js";
import { causeOf } from "../support/errors.js";
import { sha256 } from "../support/files.js";
import type { BackendFactory } from "./backend.js";
import { type Call, CallBackend, failedCall } from "./calls.js";

/** Any model. `image` is the screenshot's path or bytes, not resized, and the size in `context` is its own. */
export type AnswerFunction = (
  image: string | Uint8Array,
  instruction: string,
  context: Size & { signal: AbortSignal },
) => string | Promise<string>;

export function functionFactory(
  answer: AnswerFunction,
  { concurrency, modelName }: Pick<RunSettings, "concurrency" | "modelName">,
): BackendFactory {
  const call: Call = async ({ image, crop, resized, instruction }, signal) => {
    const started = performance.now();
    try {
      const shown = crop ? await sharp(image, { ignoreIcc: true }).extract(crop).png().toBuffer() : image;
      const text = await answer(shown, instruction, { ...resized, signal });
      if (typeof text !== "string") throw new Error('it must give text, such as "(120,45)"');
      return { text, tokens: [], logprobs: [], timing: { ...NO_TIMING, total: performance.now() - started } };
    } catch (error) {
      throw failedCall(`The model function failed: ${causeOf(error)}`);
    }
  };
  return {
    facts: {
      checkpoint_fingerprint: sha256(modelName === undefined ? String(answer) : JSON.stringify({ modelName })),
      model_type: "function",
      image_factor: 1,
      model_commit: null,
      endpoint: null,
    },
    anonymous: modelName === undefined, // closures from one factory have one source text
    resize: (size) => size,
    create: async () => new CallBackend(call, concurrency),
  };
}
