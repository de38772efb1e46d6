// Seconds a sample on ScreenSpot-Pro's mix of sizes, with random weights, and transformers beside it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readModelConfig } from "../../dist/architectures/read-config.js";
import { imageFactor } from "../../dist/architectures/registry.js";
import { bench } from "../../dist/commands/bench/bench.js";
import { fittedSize } from "../../dist/grounding/image-size.js";
import { writeSyntheticScreenshot } from "../../dist/images/synthetic.js";
import { benchText } from "../../dist/report/bench-text.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";
import { onGpu, opsOf, sizeOf, workOf } from "./context.js";
import { fitCosts } from "./costs.js";
import { hasTransformers, NO_TRANSFORMERS, runReference } from "./python.js";

/** @import { Context, Section } from "./context.js" */

/** How many of ScreenSpot-Pro's samples have each size. @type {Record<string, number>} */
const SIZES = JSON.parse(readFileSync(join(PACKAGE_ROOT, "scripts/gpu-check/screenspot-pro-sizes.json"), "utf8"));
/** As a run keeps a GPU supplied: an answer has 11 tokens, and each step takes a further screenshot or two. */
const FULL = 16;

/** Sizes at even steps through the benchmark, sorted by area as a run takes them. @type {(count: number) => string[]} */
export function mixOfSizes(count) {
  /** @type {(size: string) => number} */
  const area = (size) => sizeOf(size).width * sizeOf(size).height;
  const all = Object.entries(SIZES)
    .flatMap(([size, samples]) => Array(samples).fill(size))
    .sort((a, b) => area(b) - area(a));
  return Array.from({ length: count }, (_, index) => all[Math.floor(((index + 0.5) * all.length) / count)]);
}

/** @type {(context: Context, model: string, samples: number) => Promise<Section & { result: import("../../dist/analysis/bench-result.js").BenchResult }>} */
async function benchmarkShape(context, model, samples) {
  const { maxPixels } = workOf(context);
  const sizes = mixOfSizes(onGpu(context) ? samples : 8);
  const options = { model, maxPixels, randomWeights: true, dataParallel: 1, stepTimeout: 60, ops: opsOf(context) };
  /** @type {string[]} */
  const remarks = [];
  // The first round pays for cuDNN's plans and the graphs, which a whole run spreads over 1,581 samples.
  const result = await bench(
    { ...options, synthetic: sizes.join(","), maxSamples: sizes.length, concurrency: `${FULL},${FULL},1` },
    {
      notify(notice) {
        const text = typeof notice === "string" ? notice : notice.message;
        if (!/^(Loading|Timing)/.test(text)) remarks.push(text);
      },
    },
  );
  const [cold, warm, single] = result.levels;
  const [coldSeconds, warmSeconds] = [cold, warm].map((level) => (1 / level.samples_per_second).toFixed(3));
  const text = [
    `${warmSeconds} s a sample, and ${coldSeconds} s while each size is new.`,
    benchText({ ...result, ...single }),
    ["Kernels that ran", ...Object.entries(result.kernels).map(([op, kernels]) => `  ${op}: ${kernels}`)].join("\n"),
    ...remarks,
  ];
  return { passed: remarks.length === 0, text: text.join("\n\n"), result };
}

/** @type {(context: Context) => Promise<Section>} */
export async function benchmark(context) {
  const { model } = workOf(context);
  const { result, ...section } = await benchmarkShape(context, model, 32);
  const [cold, warm, single] = result.levels;
  context.ourSample = single.samples[single.samples.length >> 1];
  if (!context.loading || result.devices.length > 1) return section;
  const coldSeconds = cold.samples.length * (1 / cold.samples_per_second - 1 / warm.samples_per_second);
  // The warm-up has met the first size.
  const planSeconds = result.kernels.attend_patches?.includes("cuDNN")
    ? Math.max(0, coldSeconds) / (Object.keys(cold.by_size).length - 1)
    : 0;
  const others = { ...context.loading, planSeconds, gpuBytes: context.host.gpus[0]?.freeBytes };
  context.costs = fitCosts(result, await readModelConfig(model), others);
  return { ...section, text: `${section.text}\n\nCosts\n${JSON.stringify(context.costs, null, 2)}` };
}

/** @type {(context: Context) => Promise<Section>} */
export function benchmarkQwen35(context) {
  const model = onGpu(context) ? "scripts/gpu-check/qwen35-35b-shape" : "toy/checkpoints/qwen3.5-moe";
  return benchmarkShape(context, join(PACKAGE_ROOT, model), 16);
}

/** @type {(context: Context) => Promise<Section>} */
export async function timeTransformers(context) {
  if (!(await hasTransformers())) return NO_TRANSFORMERS;
  const { model, maxPixels, typical } = workOf(context);
  const { ourSample } = context;
  const fit = { factor: imageFactor(await readModelConfig(model)), maxPixels };
  const size = ourSample ? fittedSize(sizeOf(ourSample.size), fit) : typical;
  const image = join(context.scratch, "screenshot.png");
  await writeSyntheticScreenshot(image, size);
  const dtype = onGpu(context) ? "bfloat16" : "float32";
  const timed = await runReference(context, "time_random.py", [model, image, "--dtype", dtype]).catch((error) => error);
  // The peer's trouble, such as a card too small for it, is no fault of ours.
  if (timed instanceof Error) return { passed: true, text: timed.message };
  const { version, seconds } = JSON.parse(timed);
  const lines = [
    `One sample of ${size.width}x${size.height}, alone`,
    `transformers ${version}: ${seconds.toFixed(3)} s`,
  ];
  const ours = ourSample && ourSample.total / 1000;
  if (ours) lines.push(`gelato-eval: ${ours.toFixed(3)} s, ${(seconds / ours).toFixed(1)} times as fast`);
  return { passed: true, text: lines.join("\n") };
}
