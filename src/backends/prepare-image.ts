import { type ImageAddon, loadAddon } from "../engine/addons.js";
import { type DecodedImages, decodeOnce, type FittedImage, fitImage } from "../engine/fit-image.js";
import type { ScreenshotView } from "../engine/job.js";
import { ensureBuilt, imageBuild } from "../engine/setup/build.js";
import type { Size } from "../geometry/shapes.js";
import { type Fit, fittedSize, leastPixels } from "../grounding/image-size.js";
import { type ImageSource, measureImage } from "../images/decode.js";
import { GelatoError } from "../support/errors.js";
import { UNWATCHED, type Watcher } from "../support/watcher.js";

export interface PreparedImage extends Size {
  /** It has three bytes a pixel, row by row. */
  rgb: Buffer;
}

let addon: ImageAddon | undefined;

export async function imageAddon(watcher: Watcher = UNWATCHED): Promise<ImageAddon> {
  addon ??= loadAddon<ImageAddon>(await ensureBuilt(imageBuild(), watcher));
  return addon;
}

export async function renderView(view: ScreenshotView, held?: DecodedImages): Promise<FittedImage> {
  return fitImage(await imageAddon(), await decodeOnce(view, held), view);
}

/** Returns a screenshot exactly as the model sees it. It needs no libtorch. */
export async function prepareImage(image: ImageSource, fit: Fit): Promise<PreparedImage> {
  if (!Number.isInteger(fit?.factor) || fit.factor < 1 || !(fit.maxPixels >= leastPixels(fit.factor))) {
    throw new GelatoError(
      "INVALID_OPTION",
      "prepareImage needs a whole factor, such as 32, and maxPixels of at least 4 × factor².",
    );
  }
  const resized = fittedSize(await measureImage(image), fit, typeof image === "string" ? image : undefined);
  return { ...resized, rgb: (await renderView({ image, imageKey: "", resized })).rgb };
}
