import { rollup } from "d3-array";
import { type BenchLevel, type BenchSample, STAGES, type Stages } from "../../analysis/bench-result.js";
import { decoderFlops, sequenceWork, totalFlops, visionFlops } from "../../architectures/flops.js";
import { imageFactor, type ModelConfig } from "../../architectures/registry.js";
import type { EngineResponse } from "../../backends/engine.js";
import { percentiles } from "../../scoring/percentiles.js";
import { sum } from "../../support/units.js";
import type { BenchInput } from "./inputs.js";

export interface Measured {
  concurrency: number;
  seconds: number;
  samples: BenchSample[];
}

export function describeSample(
  { id, size, resized }: BenchInput,
  response: EngineResponse,
  config: ModelConfig,
): BenchSample {
  const imageTokens = (resized.width * resized.height) / imageFactor(config) ** 2;
  const promptTokens = imageTokens + response.textTokens;
  const inDecoder = (tokens: number, past: number): number =>
    totalFlops(decoderFlops(config, sequenceWork(tokens, past)));
  const { generate: _, ...times } = response.timing;
  return {
    id,
    size: `${size.width}x${size.height}`,
    image_tokens: imageTokens,
    prompt_tokens: promptTokens,
    ...times,
    per_token: response.furtherTokenMs,
    flops: {
      vision: totalFlops(visionFlops(config, imageTokens)),
      prefill: inDecoder(promptTokens, 0),
      generate: sum(response.furtherTokenMs.map((_, index) => inDecoder(1, promptTokens + index))),
    },
  };
}

function summariseStages(samples: readonly BenchSample[]): Stages {
  return Object.fromEntries(
    STAGES.map((stage) => [stage, percentiles(samples.flatMap((sample) => sample[stage]))]),
  ) as Stages;
}

/** `matmulRate` is one rank's. */
export function summariseLevel({ concurrency, seconds, samples }: Measured, matmulRate: number): BenchLevel {
  const rate = (stage: "vision" | "prefill"): number =>
    sum(samples.map(({ flops }) => flops[stage])) / (sum(samples.map((sample) => sample[stage])) / 1000);
  const ofSize = (group: BenchSample[]) => ({ samples: group.length, stages: summariseStages(group) });
  return {
    concurrency,
    samples_per_second: samples.length / seconds,
    stages: summariseStages(samples),
    by_size: Object.fromEntries(rollup(samples, ofSize, ({ size }) => size)),
    flops_per_second: {
      overall: sum(samples.flatMap(({ flops }) => Object.values(flops))) / seconds,
      vision: rate("vision"),
      prefill: concurrency === 1 ? rate("prefill") : null,
      matrix_product: matmulRate,
    },
    samples,
  };
}
