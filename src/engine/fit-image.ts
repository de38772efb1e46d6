import type { View } from "../grounding/pass.js";
import { cropImage, type DecodedImage, decodeImage, type ImageSource } from "../images/decode.js";
import type { ImageAddon } from "./addons.js";

export interface ImageTiming {
  decodeMs: number;
  resizeMs: number;
}

export interface FittedImage extends ImageTiming {
  rgb: Buffer;
}

/** The passes on one screenshot find its pixels here, by its key. */
export interface DecodedImages {
  get(imageKey: string): Promise<DecodedImage> | undefined;
  set(imageKey: string, decoded: Promise<DecodedImage>): void;
}

/** Only the call that does the work has a `decodeMs`. */
export async function decodeOnce(
  { image, imageKey }: { image: ImageSource; imageKey: string },
  held?: DecodedImages,
): Promise<DecodedImage & Pick<ImageTiming, "decodeMs">> {
  const known = held?.get(imageKey);
  if (known) return { ...(await known), decodeMs: 0 };
  const started = performance.now();
  const decoding = decodeImage(image);
  held?.set(imageKey, decoding);
  return { ...(await decoding), decodeMs: performance.now() - started };
}

export async function fitImage(
  addon: ImageAddon,
  { decodeMs, ...whole }: Awaited<ReturnType<typeof decodeOnce>>,
  { crop, enlarged, resized: to }: View,
): Promise<FittedImage> {
  const { pixels, mode, size: from } = crop ? cropImage(whole, crop) : whole;
  const rgb = Buffer.allocUnsafeSlow(to.width * to.height * 3); // never a slice of the shared pool
  return { rgb, decodeMs, resizeMs: await addon.fit({ pixels, mode, from, enlarged: enlarged ?? from, to, rgb }) };
}
