import { join } from "node:path";
import type { z } from "zod";
import { readModelConfig } from "../../architectures/read-config.js";
import { imageFactor } from "../../architectures/registry.js";
import { tensorShapes } from "../../architectures/shapes.js";
import { type Checkpoint, openCheckpoint } from "../../backends/checkpoint.js";
import { findModel } from "../../backends/model-source.js";
import { rowPromptNotices } from "../../datasets/row-prompts.js";
import { refuseBadImages, requireInputs } from "../../eval/preflight.js";
import { fitScreenshots, largestFirst } from "../../eval/screenshots.js";
import type { Size } from "../../geometry/shapes.js";
import { fittedSize } from "../../grounding/image-size.js";
import type { Prompt } from "../../grounding/prompts.js";
import type { ImageSource } from "../../images/decode.js";
import { writeSyntheticScreenshot } from "../../images/synthetic.js";
import type { benchOptions } from "../../options/schemas.js";
import type { Resolved } from "../../options/settings.js";
import { optionError } from "../../support/errors.js";
import type { Notify, Watcher } from "../../support/watcher.js";

export type BenchSettings = Resolved<z.output<typeof benchOptions>>;

export interface BenchInput {
  id: string;
  image: ImageSource;
  size: Size;
  resized: Size;
  instruction: string;
  prompt?: Prompt;
}

const USUAL_SIZE = "1920x1080";
const USUAL_INSTRUCTION = "Open the settings of the current project.";
/** The gelato prompt has so many tokens around the image, with a typical instruction. */
export const USUAL_PROMPT = { head: 60, tail: 16 };
/** A real answer has about so many. Random weights never end one. */
export const TYPICAL_ANSWER_TOKENS = 11;

export async function benchCheckpoint(settings: BenchSettings, watcher: Watcher): Promise<Checkpoint> {
  if (!settings.randomWeights) return openCheckpoint(settings, watcher);
  const { baseFolder } = await findModel(settings, "config", watcher);
  const config = { ...(await readModelConfig(baseFolder)), endTokens: [] };
  const tensors = [...tensorShapes(config)].map(([name, shape]) => ({
    name,
    shape,
    pieces: [],
    dtype: "bfloat16" as const,
  }));
  const someTokens = (length: number): number[] =>
    Array.from({ length }, (_, index) => index % config.text.vocabularySize);
  return {
    files: { config, tensors, pixelScale: { mean: Array(3).fill(127.5), deviation: Array(3).fill(127.5) } },
    fingerprint: async () => "random",
    isIdentified: async () => true,
    fit: { factor: imageFactor(config), maxPixels: settings.maxPixels, minPixels: settings.minPixels },
    encode: () => ({ head: someTokens(USUAL_PROMPT.head), tail: someTokens(USUAL_PROMPT.tail), prefill: "" }),
    decode: () => "",
  };
}

/** Gives up to `maxSamples` of them. Synthetic screenshots are written to `folder`. */
export async function benchInputs(
  settings: BenchSettings,
  checkpoint: Checkpoint,
  folder: string,
  watcher: Watcher,
): Promise<BenchInput[]> {
  const { jsonFile, benchmark, synthetic, maxSamples } = settings;
  if (jsonFile.length + benchmark.length > 0) {
    if (synthetic) throw optionError("Give either --json-file or --synthetic.", "json-file", "synthetic");
    // Nothing is scored, so no finding matters.
    const notify: Notify = (notice) => typeof notice === "string" && watcher.notify(notice);
    const inputs = await requireInputs({ ...settings, includeRefusal: true }, { ...watcher, notify });
    if (!settings.randomWeights) rowPromptNotices(inputs, settings).forEach(watcher.notify);
    // The first window of a large set is enough.
    const { fitted, badRows } = fitScreenshots(
      inputs.flatMap(({ first }) => first.screenshots),
      { resize: (size, name) => fittedSize(size, checkpoint.fit, name) },
    );
    refuseBadImages(badRows);
    return largestFirst(fitted).flatMap(({ samples, image, size, resized }) =>
      samples.map(({ id, instruction, prompt }) => ({ image, size, resized, id, instruction, prompt })),
    );
  }
  if (settings.imagesDir?.length) throw optionError("--images-dir needs --json-file.", "images-dir", "json-file");
  const screenshots: Omit<BenchInput, "id">[] = [];
  for (const name of (synthetic ?? USUAL_SIZE).split(",")) {
    const [width = 0, height = 0] = name.split("x").map(Number);
    const [path, size] = [join(folder, `${name}.png`), { width, height }];
    screenshots.push({
      image: path,
      size,
      resized: fittedSize(size, checkpoint.fit, `--synthetic ${name}`),
      instruction: USUAL_INSTRUCTION,
    });
    if (screenshots.filter(({ image }) => image === path).length === 1) await writeSyntheticScreenshot(path, size);
  }
  return Array.from({ length: maxSamples }, (_, index) => ({
    ...(screenshots[index % screenshots.length] as Omit<BenchInput, "id">),
    id: `synthetic-${index}`,
  }));
}
