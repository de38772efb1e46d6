import type { z } from "zod";
import { readModelConfig } from "../architectures/read-config.js";
import { openHost } from "../backends/host.js";
import { findModel } from "../backends/model-source.js";
import { declaredStoredType } from "../engine/checkpoint/weights.js";
import { chooseLayout, findGpu, type Machine, splittableSizes, totalBytes } from "../engine/layout.js";
import { buildWorkload } from "../engine/placement.js";
import { freeHostBytes } from "../engine/resources.js";
import { hasNvidiaDriver } from "../engine/setup/driver.js";
import { parseOptions } from "../options/parse.js";
import { planOptions } from "../options/schemas.js";
import { withPreset } from "../options/settings.js";
import { optionError } from "../support/errors.js";
import { GIB } from "../support/units.js";
import type { Watcher } from "../support/watcher.js";

export interface Plan {
  tensor_parallel: number;
  data_parallel: number;
  tensor_parallel_sizes: number[];
  dtype: string;
  /** Each replica lists the devices of its ranks. */
  replicas: string[][];
  /** `cache` is the least that runs; it grows into free memory. `working` is an estimate. */
  bytes_per_rank: { weights: number; cache: number; working: number; total: number; free: number };
}

const USUAL_TEXT_TOKENS = 512;

/** Works out the layout that a run would take, from the checkpoint's `config.json` alone. */
export async function plan(options: z.input<typeof planOptions>, watcher: Watcher): Promise<Plan> {
  const settings = parseOptions(planOptions, withPreset(planOptions, options, watcher.notify));
  const { baseFolder: folder, adapter } = await findModel(settings, "config", watcher);
  const config = await readModelConfig(folder);
  const declared = await declaredStoredType(folder);
  const storedType = adapter ? "float32" : declared; // only its weights tell how many matrices it widens
  const machine = await describeMachine(settings, watcher);
  const largest = { pixels: settings.maxPixels, textTokens: USUAL_TEXT_TOKENS };
  const workload = buildWorkload({ config, storedType, ops: "fast", ...largest }, settings, machine.gpus);
  const { tensorParallel, replicas, memory } = chooseLayout(workload, machine, settings);
  const devices = replicas.flat();
  const free = devices.map((device) => findGpu(machine, device)?.freeBytes ?? machine.freeHostBytes / devices.length);
  return {
    tensor_parallel: tensorParallel,
    data_parallel: replicas.length,
    tensor_parallel_sizes: splittableSizes(config.text),
    dtype: workload.dtype,
    replicas,
    bytes_per_rank: { ...memory, total: totalBytes(memory), free: Math.floor(Math.min(...free)) },
  };
}

async function describeMachine(settings: z.output<typeof planOptions>, watcher: Watcher): Promise<Machine> {
  const { gpus, gpuMemory, device } = settings;
  if (gpus && gpuMemory && device !== "cpu") {
    const card = { name: "GPU", hasBfloat16: true, totalBytes: gpuMemory * GIB, freeBytes: gpuMemory * GIB };
    return { gpus: Array(gpus).fill(card), freeHostBytes: 0 };
  }
  if (gpus || gpuMemory) {
    throw optionError(
      gpus && gpuMemory ? "--gpus contradicts --device cpu." : "--gpus and --gpu-memory go together.",
      "gpus",
      "device",
      "gpu-memory",
    );
  }
  const mayHaveGpus = device === "cuda" || (device === "auto" && hasNvidiaDriver());
  return mayHaveGpus ? openHost(settings, watcher) : { gpus: [], freeHostBytes: freeHostBytes() };
}
