import type { TextConfig } from "../architectures/architecture.js";
import { GelatoError, optionError } from "../support/errors.js";
import { counted, formatBytes } from "../support/units.js";
import type { Gpu } from "./addons.js";
import { type RankMemory, rankMemory, type Workload } from "./memory.js";

export interface LayoutRequest {
  distributedMode: "auto" | "sharded" | "dp";
  numGpus?: number;
  tensorParallel?: number;
  dataParallel?: number;
}

/** With no GPUs, models run in the host's memory. */
export interface Machine {
  gpus: readonly Gpu[];
  freeHostBytes: number;
}

export interface Layout {
  tensorParallel: number;
  /** Each replica has a device for each rank. */
  replicas: string[][];
  memory: RankMemory;
}

/** Returns the numbers of ranks that the decoder can be split among. */
export function splittableSizes(text: TextConfig): number[] {
  const hasDenseLayers = text.expertLayers.length < text.layers;
  return Array.from({ length: text.heads }, (_, index) => index + 1).filter(
    (ranks) =>
      text.heads % ranks === 0 &&
      (text.keyValueHeads % ranks === 0 || ranks % text.keyValueHeads === 0) &&
      (text.expertLayers.length === 0 || text.experts % ranks === 0) &&
      (text.deltaNet?.keyHeads ?? 0) % ranks === 0 &&
      (text.sharedExpertInnerSize ?? 0) % ranks === 0 &&
      (!hasDenseLayers || text.innerSize % ranks === 0),
  );
}

/** Throws for the faults of a request that show without knowing the machine. */
export function checkLayoutRequest(text: TextConfig, request: LayoutRequest): void {
  const { distributedMode, tensorParallel = 1, dataParallel = 1, numGpus } = request;
  const sizes = splittableSizes(text);
  if (!sizes.includes(tensorParallel)) {
    throw optionError(
      `This model cannot be split among ${tensorParallel} ranks. --tensor-parallel can be ${sizes.join(", ")}.`,
      "tensor-parallel",
    );
  }
  if (distributedMode === "dp" && tensorParallel > 1)
    throw optionError("-dm dp contradicts --tensor-parallel. Leave one out.", "tensor-parallel");
  if (distributedMode === "sharded" && dataParallel > 1)
    throw optionError("-dm sharded contradicts --data-parallel. Leave one out.", "data-parallel");
  if (numGpus && tensorParallel * dataParallel > numGpus) {
    throw optionError(
      `${tensorParallel} × ${dataParallel} ranks need more GPUs than --num-gpus ${numGpus}.`,
      "num-gpus",
    );
  }
}

export function totalBytes({ weights, cache, working }: RankMemory): number {
  return weights + cache + working;
}

/** Chooses the smallest tensor-parallel size that fits, then as many replicas as the request allows. */
export function chooseLayout(workload: Workload, machine: Machine, request: LayoutRequest): Layout {
  checkLayoutRequest(workload.config.text, request);
  return machine.gpus.length > 0 ? onGpus(workload, machine.gpus, request) : onCpu(workload, machine, request);
}

function onCpu(workload: Workload, machine: Machine, { tensorParallel = 1, dataParallel = 1 }: LayoutRequest): Layout {
  const memory = rankMemory(workload, tensorParallel, false);
  const ranks = tensorParallel * dataParallel;
  if (ranks * totalBytes(memory) > machine.freeHostBytes) {
    throw new GelatoError(
      "OUT_OF_MEMORY",
      `The model does not fit in memory. ${ranks > 1 ? `Each of ${ranks} ranks` : "It"} needs ${itemised(memory)}, and ` +
        `${formatBytes(machine.freeHostBytes)} is free. Try ${ranks > 1 ? "fewer ranks, " : ""}--dtype bfloat16 or a lower --max-pixels.`,
    );
  }
  return { tensorParallel, replicas: Array(dataParallel).fill(Array(tensorParallel).fill("cpu")), memory };
}

function onGpus(workload: Workload, gpus: readonly Gpu[], request: LayoutRequest): Layout {
  const { distributedMode, dataParallel } = request;
  const usable = gpus.filter(({ fault }) => !fault).length;
  const allowed = Math.min(usable, request.numGpus ?? usable);
  const asked = request.tensorParallel ?? { sharded: allowed, dp: 1, auto: undefined }[distributedMode];
  const splittable = splittableSizes(workload.config.text);
  if (asked && !splittable.includes(asked)) {
    throw optionError(
      `-dm sharded means all GPUs, but this model cannot be split among ${asked} ranks. Leave -dm out, or give -ng one of ${splittable.join(", ")}.`,
    );
  }
  const leastReplicas = dataParallel ?? 1;
  const sizes = (asked ? [asked] : splittable).filter((size) => size * leastReplicas <= allowed);
  if (sizes.length === 0) {
    throw optionError(
      `${asked ?? 1} × ${leastReplicas} ranks need a GPU each, but CUDA ${usable < gpus.length ? "can open only" : "sees"} ${counted(allowed, "GPU")}.`,
    );
  }
  for (const tensorParallel of sizes) {
    const memory = rankMemory(workload, tensorParallel, true);
    const roomy = gpus
      .flatMap((gpu, index) => (gpu.freeBytes >= totalBytes(memory) ? `cuda:${index}` : []))
      .slice(0, allowed);
    const possible = Math.floor(roomy.length / tensorParallel);
    if (possible < leastReplicas) continue;
    const length = dataParallel ?? (distributedMode === "sharded" ? 1 : possible);
    const replicas = Array.from({ length }, (_, index) =>
      roomy.slice(index * tensorParallel, (index + 1) * tensorParallel),
    );
    return { tensorParallel, replicas, memory };
  }
  throw doesNotFit(workload, gpus, sizes.at(-1) ?? 1);
}

function doesNotFit(workload: Workload, gpus: readonly Gpu[], ranks: number): GelatoError {
  const roomiest = Math.max(...gpus.map(({ freeBytes }) => freeBytes));
  const enough = splittableSizes(workload.config.text).find(
    (size) => totalBytes(rankMemory(workload, size, true)) <= roomiest,
  );
  const remedy =
    enough && enough > ranks
      ? `It would fit on ${enough} such cards, with --tensor-parallel ${enough}.`
      : "Free some memory, or lower --max-pixels or --max-batch-tokens.";
  return new GelatoError(
    "OUT_OF_MEMORY",
    `The model does not fit. On ${counted(ranks, "card")} it needs ${itemised(rankMemory(workload, ranks, true))} a card, ` +
      `and the free memory is ${gpus.map(({ freeBytes }) => formatBytes(freeBytes)).join(", ")}. ${remedy}`,
  );
}

function itemised(memory: RankMemory): string {
  const [weights, cache, working] = [memory.weights, memory.cache, memory.working].map(formatBytes);
  return `${formatBytes(totalBytes(memory))} (weights ${weights}, cache ${cache}, working memory ${working})`;
}

export function findGpu({ gpus }: Machine, device: string): Gpu | undefined {
  return gpus.find((_, index) => device === `cuda:${index}`);
}
