import type { FileHandle } from "node:fs/promises";
import pLimit from "p-limit";
import type { Metadata, Sharp } from "sharp";
import type { Region, Size } from "../geometry/shapes.js";
import { overLimit, readBounded, withFile } from "../support/disk/files.js";
import { describeError, GelatoError, systemCode } from "../support/errors.js";
import { LIMITS } from "../support/limits.js";

/** Pillow would hold the file in this mode; see native/image/image.h. */
export type PixelMode = "rgb" | "indexed" | "rgba" | "grey-alpha" | "cmyk" | "grey16";

export type ImageSource = string | Uint8Array;

/** The size is that of the stored pixels, before any rotation. */
export interface StoredSize extends Size {
  /** It is from 2 to 8 where EXIF tells a viewer to turn or mirror them. */
  orientation?: number;
}

export interface DecodedImage {
  pixels: Uint8Array;
  mode: PixelMode;
  size: Size;
}

const FORMATS = new Set(["png", "jpeg", "webp", "gif", "tiff"]);
const END_MARKS: Record<string, Buffer> = { png: Buffer.from("IEND"), jpeg: Buffer.from([0xff, 0xd9]) };
const PNG_RGB = 2;
const PNG_GREY = 0;

// Bounds the open files.
const measuring = pLimit(16);

let sharpLoading: Promise<typeof import("sharp")> | undefined;

/** sharp is slow to load, and most commands open no image. */
export async function loadSharp(): Promise<typeof import("sharp").default> {
  sharpLoading ??= import("sharp");
  return (await sharpLoading).default;
}

export async function openImage(source: ImageSource): Promise<Sharp> {
  if (typeof source !== "string" && source.length > LIMITS.imageBytes) throw overLimit(LIMITS.imageBytes);
  return (await loadSharp())(source, { ignoreIcc: true, failOn: "error", limitInputPixels: false });
}

export function unreadable(source: ImageSource, error: unknown): GelatoError {
  if (error instanceof GelatoError) return error;
  const name = typeof source === "string" ? source : "given as bytes";
  const remedy = systemCode(error) ? "Check its path." : "Replace it with a sound PNG, JPEG or WebP file.";
  const cause = describeError(error)
    .split("\n")[0]
    ?.replace(/[\s:.]+$/, "");
  return new GelatoError("INVALID_IMAGE", `Cannot read the image ${name}: ${cause}. ${remedy}`);
}

async function readHeader(image: Sharp): Promise<Metadata> {
  const header = await image.metadata();
  if (!FORMATS.has(header.format)) throw new Error(`the ${header.format} format is not supported`);
  if (header.width * header.height > LIMITS.imagePixels)
    throw new Error(`at ${header.width}x${header.height} it is over the limit of ${LIMITS.imagePixels} pixels`);
  return header;
}

/** Reads the header, and decodes the rest only if the file seems cut off. */
export async function measureImage(source: ImageSource): Promise<Size> {
  const { width, height } = await measuring(readSize, source);
  return { width, height };
}

/** Returns each image's size, or why it has none. */
export async function measureImages(
  sources: readonly ImageSource[],
): Promise<Map<ImageSource, StoredSize | GelatoError>> {
  const measure = async (source: ImageSource): Promise<[ImageSource, StoredSize | GelatoError]> => [
    source,
    await measuring(readSize, source).catch((error: GelatoError) => error),
  ];
  return new Map(await Promise.all([...new Set(sources)].map(measure)));
}

async function readSize(source: ImageSource): Promise<StoredSize> {
  try {
    const ending = typeof source === "string" ? await withFile(source, lastBytes) : undefined;
    const { width, height, format, orientation = 1 } = await readHeader(await openImage(source));
    const mark = END_MARKS[format];
    if (mark && ending && !ending.includes(mark)) await decodeImage(source);
    return { width, height, ...(orientation >= 2 && orientation <= 8 && { orientation }) };
  } catch (error) {
    throw unreadable(source, error);
  }
}

async function lastBytes(handle: FileHandle): Promise<Buffer> {
  const { size } = await handle.stat();
  if (size > LIMITS.imageBytes) throw overLimit(LIMITS.imageBytes);
  return (await handle.read(Buffer.alloc(16), 0, 16, Math.max(0, size - 16))).buffer;
}

/** The pixels are as Pillow has them: no colour profile, no EXIF rotation, no transparency that its mode lacks. */
export async function decodeImage(source: ImageSource): Promise<DecodedImage> {
  try {
    const bytes = typeof source === "string" ? await readBounded(source, LIMITS.imageBytes) : source;
    const image = await openImage(bytes);
    const header = await readHeader(image);
    const mode = pillowMode(header, bytes);
    const { width, height } = header;
    return { pixels: await readPixels(image, header, mode), mode, size: { width, height } };
  } catch (error) {
    throw unreadable(source, error);
  }
}

export function cropImage({ pixels, mode, size }: DecodedImage, { left, top, width, height }: Region): DecodedImage {
  // Its header was read earlier.
  if (left + width > size.width || top + height > size.height)
    throw new GelatoError("INVALID_IMAGE", "The image has changed its size since it was first read.");
  const depth = pixels.length / (size.width * size.height);
  const cropped = Buffer.allocUnsafe(width * height * depth);
  for (let row = 0; row < height; row += 1) {
    const start = ((top + row) * size.width + left) * depth;
    cropped.set(pixels.subarray(start, start + width * depth), row * width * depth);
  }
  return { pixels: cropped, mode, size: { width, height } };
}

function pillowMode(header: Metadata, bytes: Uint8Array): PixelMode {
  if (header.isPalette || header.bitsPerSample === 1) return "indexed";
  if (header.space === "cmyk") return "cmyk";
  // libvips turns a PNG's one transparent colour into an alpha channel; Pillow ignores it.
  const colourType = header.format === "png" ? bytes[25] : undefined;
  if (!header.hasAlpha || colourType === PNG_GREY || colourType === PNG_RGB) {
    return header.space === "grey16" ? "grey16" : "rgb";
  }
  return header.space === "b-w" ? "grey-alpha" : "rgba";
}

async function readPixels(image: Sharp, header: Metadata, mode: PixelMode): Promise<Uint8Array> {
  if (mode === "cmyk") return image.pipelineColourspace("cmyk").toColourspace("cmyk").raw().toBuffer();
  if (mode === "grey16") return image.toColourspace("grey16").removeAlpha().raw({ depth: "ushort" }).toBuffer();
  if (header.hasAlpha && (mode === "rgb" || mode === "indexed")) image.removeAlpha();
  if (header.depth !== "ushort") return image.raw().toBuffer();
  // Of 16-bit colour, Pillow keeps the high byte.
  const wide = await image.toColourspace("rgb16").raw({ depth: "ushort" }).toBuffer();
  const narrow = new Uint8Array(wide.length / 2);
  for (let index = 0; index < narrow.length; index += 1) narrow[index] = wide[2 * index + 1] as number;
  return narrow;
}
