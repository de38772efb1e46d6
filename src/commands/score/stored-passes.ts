import type { z } from "zod";
import { usualImageFactor } from "../../architectures/registry.js";
import type { Sample } from "../../datasets/sample.js";
import { type Size, sizeOf } from "../../geometry/shapes.js";
import { fittedSize } from "../../grounding/image-size.js";
import { type LoggedPass, NO_TIMING, type Pass } from "../../grounding/pass.js";
import { measureImages } from "../../images/decode.js";
import type { Passes } from "../../methods/passes.js";
import { methodOf } from "../../methods/registry.js";
import type { scoreOptions } from "../../options/schemas.js";
import type { StoredSample } from "../../runs/stored-run.js";
import { GelatoError } from "../../support/errors.js";
import type { StoredResponse } from "./responses.js";

type Settings = z.output<typeof scoreOptions>;

/** The files' own sizes where --images-dir is given or the annotations have none. */
export async function imageSizes(
  samples: readonly Sample[],
  { imagesDir }: Settings,
): Promise<(sample: Sample) => Size> {
  const sizes = await measureImages(
    samples.flatMap(({ image, statedSize }) => (image && (imagesDir || !statedSize) ? [image] : [])),
  );
  return ({ image, statedSize, place }) => {
    const size = (image && sizes.get(image)) || statedSize;
    if (size instanceof GelatoError) throw size;
    if (size) return size;
    throw new GelatoError("INVALID_INPUT", `${place} does not give its image's size. Pass --images-dir.`);
  };
}

function passOf(stored: Pick<StoredSample, keyof LoggedPass>): Pass {
  const { response: text, resized_resolution, tokens = [], logprobs = [], timing_ms } = stored;
  const timing = timing_ms ? { ...NO_TIMING, ...timing_ms } : NO_TIMING;
  return { resized: sizeOf(resized_resolution), response: { text, tokens, logprobs, timing } };
}

export function passesOf(
  sample: Sample,
  { response, logged }: StoredResponse,
  sizeOfImage: (sample: Sample) => Size,
  { modelType, maxPixels }: Settings,
): Passes {
  if (logged) {
    const used = methodOf(logged);
    const further =
      used?.method.fromLog(Object(used.value)).map((pass) => ({ ...passOf(pass), crop: pass.crop })) ?? [];
    return { size: sizeOf(logged.original_resolution), first: passOf(logged), method: used?.name, further };
  }
  const size = sizeOfImage(sample);
  const { width, height } = fittedSize(size, { factor: usualImageFactor(modelType), maxPixels }, sample.place);
  return { size, first: passOf({ response, resized_resolution: [width, height] }), further: [] };
}
