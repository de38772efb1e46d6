import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import type { z } from "zod";
import type { BenchLevel, BenchResult, BenchSample } from "../../analysis/bench-result.js";
import { measureInputLimits } from "../../backends/backend.js";
import { EngineBackend } from "../../backends/engine.js";
import { openHost } from "../../backends/host.js";
import { askedText } from "../../grounding/prompts.js";
import { benchOptions } from "../../options/schemas.js";
import { resolveSettings } from "../../options/settings.js";
import { withTempFolder } from "../../support/disk/temporary.js";
import { counted } from "../../support/units.js";
import { UNWATCHED, type Watcher } from "../../support/watcher.js";
import { type BenchInput, type BenchSettings, benchCheckpoint, benchInputs, TYPICAL_ANSWER_TOKENS } from "./inputs.js";
import { describeSample, type Measured, summariseLevel } from "./level.js";
import { checkTracePath, Trace } from "./trace.js";

/** Measures latency per sample. No sample shares any work with another, even on the same screenshot. */
export async function bench(options: z.input<typeof benchOptions>, watcher: Watcher = UNWATCHED): Promise<BenchResult> {
  const settings = await resolveSettings(benchOptions, options, watcher.notify);
  if (settings.randomWeights) settings.maxNewTokens = options.maxNewTokens ?? TYPICAL_ANSWER_TOKENS;
  if (settings.trace) await checkTracePath(settings.trace);
  return withTempFolder((folder) => measure(settings, folder, watcher));
}

async function measure(settings: BenchSettings, folder: string, watcher: Watcher): Promise<BenchResult> {
  const { notify } = watcher;
  const checkpoint = await benchCheckpoint(settings, watcher);
  const inputs = await benchInputs(settings, checkpoint, folder, watcher);
  const trace = new Trace();
  const host = await openHost(settings, watcher);
  const inputLimits = measureInputLimits(
    inputs.map(({ resized }) => resized),
    inputs.map(askedText),
  );
  const model = new EngineBackend(checkpoint, settings, host, inputLimits, notify);

  const ask = async (input: BenchInput): Promise<BenchSample> => {
    const startMs = performance.now();
    const [response] = await model.answer({ ...input, imageKey: randomUUID() });
    trace.add("samples", input.id, startMs, response.timing.total);
    return describeSample(input, response, checkpoint.files.config);
  };
  try {
    const reports = await model.load((replica, span) => trace.addSpan(replica, span));
    const { devices, threads, layout } = model.placement;
    const measured: Measured[] = [];
    for (const concurrency of settings.concurrency.split(",").map(Number)) {
      notify(`Timing ${counted(inputs.length, "sample")}, ${concurrency} at a time`);
      // A GPU records a graph for each batch size that it meets.
      const warmUps = Math.max(layout.data_parallel, host.gpus.length > 0 ? concurrency : 1);
      await runAll(Array(warmUps).fill({ ...inputs[0], id: "warm-up" }), warmUps, ask);
      measured.push(await runAll(inputs, concurrency, ask));
    }
    const usage = await model.measure();
    if (settings.trace) await trace.write(settings.trace);
    const most = (values: (number | undefined)[]): number => Math.max(...values.map((value) => value ?? 0));
    const levels = measured.map((level) => summariseLevel(level, most(usage.map((rank) => rank.matmulRate))));
    return {
      model: settings.model,
      random_weights: settings.randomWeights,
      ...{ dtype: model.dtype, devices, threads },
      ops: reports[0]?.ops ?? [],
      kernels: model.placement.ops,
      memory_bytes: {
        weights: most(reports.map((rank) => rank.weightBytes)),
        peak_host: most(usage.map((rank) => rank.peakHostBytes)),
        peak_gpu: most(usage.map((rank) => rank.peakGpuBytes)) || null,
      },
      further_token: {
        weight_bytes: model.decodeWeightBytes,
        memory_bytes_per_second: most(usage.map((rank) => rank.memoryRate)),
      },
      ...(levels[0] as BenchLevel),
      levels,
    };
  } finally {
    await model.close();
  }
}

async function runAll(
  inputs: BenchInput[],
  concurrency: number,
  ask: (input: BenchInput) => Promise<BenchSample>,
): Promise<Measured> {
  const limit = pLimit(concurrency);
  const started = performance.now();
  const samples = await Promise.all(inputs.map((input) => limit(ask, input)));
  return { concurrency, seconds: (performance.now() - started) / 1000, samples };
}
