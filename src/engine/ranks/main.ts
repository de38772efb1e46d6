/** Only a rank process loads libtorch. Its arguments are the paths of the two addons. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import sharp from "sharp";
import type { Size } from "../../geometry/shapes.js";
import type { DecodedImage } from "../../images/decode.js";
import { describeError, type ErrorCode, GelatoError } from "../../support/errors.js";
import { MIB } from "../../support/units.js";
import { type EngineAddon, type EngineRequest, type ImageAddon, loadAddon, type StepInput } from "../addons.js";
import { featureFileName, readFeatures, writeFeatures } from "../features/files.js";
import { decodeOnce, type FittedImage, fitImage } from "../fit-image.js";
import type { ScreenshotView } from "../job.js";
import { HEARTBEAT_MS, type RankCall, type RankCalls, type RankReply } from "./protocol.js";

/** So much may wait on the GPU besides the next screenshot. At 10 megapixels, pixels take 30 MB and features 160. */
const MOST_STAGED_BYTES = 128 * MIB;

const [enginePath = "", imagePath = ""] = process.argv.slice(2);
const prepared = new Map<number, Pick<EngineRequest, "rgb" | "features">>();
const unwritten = new Map<number, Uint8Array>();
const held = new Map<string, Promise<DecodedImage>>();
// Nothing is evicted: every checkpoint asks in the same order, so the oldest image is the next one wanted.
const kept = new Map<string, Buffer>();
const keptPixels = new WeakSet<Uint8Array>();
let keptBytes = 0;
let engine: EngineAddon;
let images: ImageAddon;

// Screenshots are decoded side by side, once each.
sharp.concurrency(1);
sharp.cache(false);

async function renderPixels(view: ScreenshotView, hold: boolean, keepBytes: number): Promise<FittedImage> {
  const { image, crop, resized } = view;
  const key = keepBytes > 0 && !crop && typeof image === "string" ? await stampFile(image, resized) : undefined;
  const known = key && kept.get(key);
  if (known) return { rgb: known, decodeMs: 0, resizeMs: 0 };
  const fitted = await fitImage(images, await decodeOnce(view, hold ? held : undefined), view);
  if (key && keptBytes + fitted.rgb.length <= keepBytes) {
    kept.set(key, fitted.rgb);
    keptPixels.add(fitted.rgb);
    keptBytes += fitted.rgb.length;
  }
  return fitted;
}

const overrides: Partial<RankCalls> = {
  async prepare({ id, view, hold, keepBytes, lookup }) {
    const { rgb, ...preparation } = await renderPixels(view, hold, keepBytes);
    if (!lookup) {
      prepared.set(id, { rgb });
      return preparation;
    }
    const name = await featureFileName(lookup.tower, rgb, view.resized);
    const features = await readFeatures(join(lookup.folder, name), lookup.bytes);
    prepared.set(id, features ? { features } : { rgb });
    if (features) free(rgb);
    return { ...preparation, featureFile: { name, found: features !== undefined } };
  },
  async keepFeatures({ id, path }) {
    const features = unwritten.get(id) as Uint8Array;
    unwritten.delete(id);
    return writeFeatures(path, features)
      .then(() => undefined, describeError)
      .finally(() => free(features));
  },
  discard: async (id) => void prepared.delete(id),
  release: async (imageKey) => void held.delete(imageKey),
  peakHostBytes: async () => process.resourceUsage().maxRSS * 1024,
  async step({ aborted, screenshots }) {
    for (const screenshot of screenshots) {
      const { id, keptBytes: length } = screenshot;
      Object.assign(screenshot, prepared.get(id));
      if (!prepared.delete(id) || !length) continue;
      screenshot.featuresCopy = Buffer.allocUnsafeSlow(length);
      unwritten.set(id, screenshot.featuresCopy);
    }
    // They are stepped in the order in which they became ready.
    const upcoming = listUpcoming();
    const result = await engine.step({ aborted, screenshots, upcoming });
    for (const { rgb, features } of screenshots) free(rgb ?? features);
    return result;
  },
};

function listUpcoming(): NonNullable<StepInput["upcoming"]> {
  let total = 0;
  return [...prepared].flatMap(([id, { rgb, features }], index) => {
    const bytes = (rgb ?? features) as Uint8Array;
    total += bytes.length;
    return index === 0 || total <= MOST_STAGED_BYTES ? { id, bytes } : [];
  });
}

/** Bytes that have waited for a step are old to V8, which lets 64 MB of them pile up. A young owner is swept soon. */
function free(bytes: Uint8Array | undefined): void {
  if (bytes && !keptPixels.has(bytes)) structuredClone(bytes.buffer, { transfer: [bytes.buffer as ArrayBuffer] });
}

async function stampFile(path: string, { width, height }: Size): Promise<string | undefined> {
  const file = await stat(path).catch(() => undefined);
  return file && `${width} ${height} ${file.ctimeMs} ${file.size} ${path}`;
}

function loadAddons(): void {
  try {
    engine ??= loadAddon(enginePath);
    images ??= loadAddon(imagePath);
  } catch (error) {
    throw new GelatoError("SETUP_FAILED", `The engine does not load: ${describeError(error)}\nRun: gelato-eval doctor`);
  }
}

function classifyError(error: unknown): ErrorCode {
  if (error instanceof GelatoError) return error.code;
  return (error as { engineCode?: ErrorCode }).engineCode ?? "ENGINE_FAILED";
}

function send(reply: RankReply): void {
  process.send?.(reply, (error: Error | null) => error && die());
}

/** `process.exit` would wait for the engine's thread. */
function die(): void {
  process.kill(process.pid, "SIGKILL");
}

process.on("disconnect", die);
process.on("message", async ({ id, method, argument }: RankCall) => {
  try {
    loadAddons();
    const handler = overrides[method] ?? engine[method as keyof EngineAddon];
    send({ id, result: await Reflect.apply(handler, engine, [argument]) });
  } catch (error) {
    send({ id, error: { code: classifyError(error), message: describeError(error) } });
  }
});
setInterval(() => send("alive"), HEARTBEAT_MS);
