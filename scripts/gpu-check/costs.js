// The table of costs that `plan --costs` takes, fitted to the samples that `bench` has timed one at a time.
import { median, sum } from "d3-array";
import { decoderFlops, sequenceWork, visionFlops } from "../../dist/architectures/flops.js";
import { GPU_COSTS } from "../../dist/engine/simulation/costs.js";
import { GIB } from "../../dist/support/units.js";

/** @import { BenchResult, BenchSample } from "../../dist/analysis/bench-result.js" */
/** @import { Flops } from "../../dist/architectures/flops.js" */
/** @import { ModelConfig } from "../../dist/architectures/registry.js" */
/** @import { Costs } from "../../dist/engine/simulation/costs.js" */

/**
 * Gives the TFLOP/s of each kind of work, by least squares of the relative errors. Where the sizes cannot tell the two
 * apart, both get one rate.
 * @type {(timed: (Flops & { ms: number })[]) => Flops}
 */
export function fitRates(timed) {
  const rates = timed.map(({ linear, attention, ms }) => [linear / ms / 1e9, attention / ms / 1e9]);
  const [aa, ab, bb] = [sum(rates, ([a]) => a * a), sum(rates, ([a, b]) => a * b), sum(rates, ([, b]) => b * b)];
  const [a, b] = [sum(rates, ([one]) => one), sum(rates, ([, one]) => one)];
  const determinant = aa * bb - ab * ab;
  const [linear, attention] = [determinant / (a * bb - b * ab), determinant / (b * aa - a * ab)];
  const isPlausible = linear > 0 && attention > linear / 3 && attention < linear * 3;
  return isPlausible ? { linear, attention } : { linear: (a + b) / rates.length, attention: (a + b) / rates.length };
}

/**
 * `result` is of one rank, and has a level of concurrency 1. `planSeconds` is what each new size has cost.
 * @type {(result: BenchResult, config: ModelConfig, others: { gpuBytes?: number, planSeconds?: number, startSeconds: number, bytesPerSecond: number }) => Costs}
 */
export function fitCosts(result, config, { gpuBytes, planSeconds = 0, startSeconds, bytesPerSecond }) {
  const samples = result.levels.find(({ concurrency }) => concurrency === 1)?.samples ?? [];
  const { weight_bytes, memory_bytes_per_second: memoryRate } = result.further_token;
  const tokenMs = median(samples.flatMap(({ per_token }) => per_token)) ?? 0;
  const tokenFlops = decoderFlops(config, sequenceWork(1, 0)).linear;
  const stepMs = Math.max(
    0,
    tokenMs - 1000 * (weight_bytes / memoryRate + tokenFlops / result.flops_per_second.matrix_product),
  );
  const vision = fitRates(samples.map((one) => ({ ...visionFlops(config, one.image_tokens), ms: one.vision })));
  // The simulation adds a step's own time and its reading of the weights to its arithmetic.
  const fixedMs = stepMs + (1000 * result.memory_bytes.weights) / memoryRate;
  /** @type {(sample: BenchSample) => number} */
  const arithmeticMs = ({ prefill }) => Math.max(prefill / 2, prefill - fixedMs);
  const decoder = fitRates(
    samples.map((one) => ({ ...decoderFlops(config, sequenceWork(one.prompt_tokens, 0)), ms: arithmeticMs(one) })),
  );
  /** @type {(sample: BenchSample) => number} */
  const megapixelRate = ({ size, decode, resize }) =>
    size.split("x").reduce((all, side) => all * Number(side), 1) / (decode + resize) / 1000;
  const [name = ""] = result.devices;
  const assumed = Object.values(GPU_COSTS).find((known) => name.includes(known.name)) ?? GPU_COSTS.a100;
  const figures = {
    memory_gib: gpuBytes ? gpuBytes / GIB : null,
    vision_linear_tflops: vision.linear,
    vision_attention_tflops: vision.attention,
    decoder_linear_tflops: decoder.linear,
    decoder_attention_tflops: decoder.attention,
    memory_gb_per_second: memoryRate / 1e9,
    link_gb_per_second: assumed.link_gb_per_second, // one rank cannot measure it
    image_megapixels_per_second: median(samples, megapixelRate) ?? 0,
    load_gb_per_second: bytesPerSecond / 1e9,
    start_seconds: startSeconds,
    step_seconds: stepMs / 1000,
    plan_seconds: planSeconds,
  };
  return JSON.parse(
    JSON.stringify({ name, ...figures }, (_, value) =>
      typeof value === "number" ? Number(value.toPrecision(3)) : value,
    ),
  );
}
