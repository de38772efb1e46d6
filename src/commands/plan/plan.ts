import type { z } from "zod";
import { readModelConfig } from "../../architectures/read-config.js";
import { openHost } from "../../backends/host.js";
import { findModel } from "../../backends/model-source.js";
import { declaredStoredType } from "../../engine/checkpoint/weights.js";
import { chooseLayout, findGpu, type Machine, splittableSizes, totalBytes } from "../../engine/layout.js";
import { buildWorkload } from "../../engine/placement.js";
import { freeHostBytes } from "../../engine/resources.js";
import { hasNvidiaDriver } from "../../engine/setup/driver.js";
import { type Costs, costsSchema, GPU_COSTS } from "../../engine/simulation/costs.js";
import { GPU_NAMES } from "../../options/names.js";
import { parseOptions } from "../../options/parse.js";
import { planOptions } from "../../options/schemas.js";
import { withPreset } from "../../options/settings.js";
import { optionError } from "../../support/errors.js";
import { readJson } from "../../support/json.js";
import { GIB } from "../../support/units.js";
import type { Watcher } from "../../support/watcher.js";
import { type Estimate, estimate, type PlanSettings, readWork } from "./estimate.js";

/** It has an estimate if it was given a benchmark. */
export interface Plan extends Partial<Estimate> {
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
  const costs = await chooseCosts(settings);
  const machine = await describeMachine(settings, costs, watcher);
  const work = await readWork(settings, config, watcher);
  const largest = { pixels: work?.mostPixels ?? settings.maxPixels, textTokens: USUAL_TEXT_TOKENS };
  const workload = buildWorkload({ config, storedType, ops: "fast", ...largest }, settings, machine.gpus);
  const layout = chooseLayout(workload, machine, settings);
  const { tensorParallel, replicas, memory } = layout;
  const devices = replicas.flat();
  const free = devices.map((device) => findGpu(machine, device)?.freeBytes ?? machine.freeHostBytes / devices.length);
  return {
    tensor_parallel: tensorParallel,
    data_parallel: replicas.length,
    tensor_parallel_sizes: splittableSizes(config.text),
    dtype: workload.dtype,
    replicas,
    bytes_per_rank: { ...memory, total: totalBytes(memory), free: Math.floor(Math.min(...free)) },
    ...(work &&
      (await estimate(work, { costs: costs ?? findCosts(machine), workload, layout, machine }, settings, watcher))),
  };
}

async function chooseCosts({ gpu, costs }: PlanSettings): Promise<Costs | undefined> {
  if (gpu && costs) throw optionError("Give either --gpu or --costs.", "gpu", "costs");
  return costs ? readJson(costs, costsSchema, "INVALID_INPUT") : gpu && GPU_COSTS[gpu];
}

function findCosts({ gpus: [first] }: Machine): Costs {
  const known = Object.values(GPU_COSTS).find(({ name }) => first?.name.includes(name));
  if (known) return known;
  throw optionError(
    `An estimate needs the speed of the device. Give --gpu with one of ${GPU_NAMES.join(", ")}, or --costs with the table that gpu-check writes.`,
    "gpu",
    "costs",
  );
}

async function describeMachine(settings: PlanSettings, costs: Costs | undefined, watcher: Watcher): Promise<Machine> {
  const { gpuMemory = costs?.memory_gib, gpus = costs?.memory_gib && 1, device } = settings;
  if (gpus && gpuMemory && device !== "cpu") {
    const card = { name: "GPU", hasBfloat16: true, totalBytes: gpuMemory * GIB, freeBytes: gpuMemory * GIB };
    return { gpus: Array(gpus).fill(card), freeHostBytes: 0 };
  }
  if (gpus || gpuMemory) {
    throw optionError(
      gpus && gpuMemory
        ? "--gpus contradicts --device cpu."
        : "--gpus and --gpu-memory go together, unless --gpu names the card.",
      "gpus",
      "device",
      "gpu-memory",
    );
  }
  const mayHaveGpus = device === "cuda" || (device === "auto" && !costs && hasNvidiaDriver());
  return mayHaveGpus ? openHost(settings, watcher) : { gpus: [], freeHostBytes: freeHostBytes() };
}
