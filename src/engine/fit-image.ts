import type { Region, Size } from "../geometry/shapes.js";
import { decodeImage, type ImageSource } from "../images/decode.js";
import type { ImageAddon } from "./addons.js";

export interface Preparation {
  decodeMs: number;
  resizeMs: number;
}

export interface FittedImage extends Preparation {
  rgb: Buffer;
}

/** The RGB bytes that the model sees. */
export async function fitImage(addon: ImageAddon, image: ImageSource, to: Size, crop?: Region): Promise<FittedImage> {
  const started = performance.now();
  const { pixels, mode, size } = await decodeImage(image, crop);
  const decodeMs = performance.now() - started;
  const rgb = Buffer.allocUnsafeSlow(to.width * to.height * 3); // never a slice of the shared pool
  return { rgb, decodeMs, resizeMs: await addon.fit({ pixels, mode, from: size, to, rgb }) };
}
