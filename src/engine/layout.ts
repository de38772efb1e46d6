import { greatest, range } from "d3-array";
import type { TextConfig } from "../architectures/architecture.js";
import { imageFactor } from "../architectures/registry.js";
import { GelatoError, optionError } from "../support/errors.js";
import { counted, formatBytes, GIB } from "../support/units.js";
import type { Gpu } from "./addons.js";
import { GPU_BATCH_TOKENS, type RankMemory, rankMemory, type Workload } from "./memory.js";

export interface LayoutRequest {
  distributedMode: "auto" | "sharded" | "dp";
  numGpus?: number;
  tensorParallel?: number;
  dataParallel?: number;
  maxBatchTokens?: number;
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

/** An empty card has about this much less free than in all. */
const CONTEXT_BYTES = GIB / 2;
const IMAGE_TOKEN_STEP = 512;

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
  const layout = findLayout(workload, machine, request);
  if (layout) return layout;
  const { gpus, freeHostBytes } = machine;
  const onGpu = gpus.length > 0;
  const split = onGpu ? (listSizes(workload, gpus, request).at(-1) as number) : (request.tensorParallel ?? 1);
  const [ranks, needs] = [split * (request.dataParallel ?? 1), itemised(rankMemory(workload, split, onGpu))];
  const fault = onGpu
    ? `The model does not fit. On ${counted(split, "card")} it needs ${needs} a card, and the free memory is ${describeFree(gpus)}.`
    : `The model does not fit in memory. ${ranks > 1 ? `Each of ${ranks} ranks` : "It"} needs ${needs}, and ${formatBytes(freeHostBytes)} is free.`;
  throw new GelatoError("OUT_OF_MEMORY", [fault, ...listRemedies(workload, machine, request)].join(" "));
}

function findLayout(workload: Workload, machine: Machine, request: LayoutRequest): Layout | undefined {
  if (machine.gpus.length > 0) return onGpus(workload, machine.gpus, request);
  const { tensorParallel = 1, dataParallel = 1 } = request;
  const memory = rankMemory(workload, tensorParallel, false);
  if (tensorParallel * dataParallel * totalBytes(memory) > machine.freeHostBytes) return undefined;
  return { tensorParallel, replicas: Array(dataParallel).fill(Array(tensorParallel).fill("cpu")), memory };
}

/** Lists the tensor-parallel sizes that the request and the cards allow, and throws if there is none. */
function listSizes(workload: Workload, gpus: readonly Gpu[], request: LayoutRequest): number[] {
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
  return sizes;
}

function onGpus(workload: Workload, gpus: readonly Gpu[], request: LayoutRequest): Layout | undefined {
  const { distributedMode, dataParallel, numGpus } = request;
  for (const tensorParallel of listSizes(workload, gpus, request)) {
    const memory = rankMemory(workload, tensorParallel, true);
    const roomy = gpus
      .flatMap((gpu, index) => (gpu.freeBytes >= totalBytes(memory) ? `cuda:${index}` : []))
      .slice(0, numGpus);
    const possible = Math.floor(roomy.length / tensorParallel);
    if (possible < (dataParallel ?? 1)) continue;
    const length = dataParallel ?? (distributedMode === "sharded" ? 1 : possible);
    const replicas = Array.from({ length }, (_, index) =>
      roomy.slice(index * tensorParallel, (index + 1) * tensorParallel),
    );
    return { tensorParallel, replicas, memory };
  }
  return undefined;
}

function listLayoutFlags({ distributedMode, numGpus, tensorParallel, dataParallel }: LayoutRequest): string[] {
  const given = {
    "-dm": distributedMode !== "auto",
    "--num-gpus": numGpus,
    "--tensor-parallel": tensorParallel,
    "--data-parallel": dataParallel,
  };
  return Object.entries(given).flatMap(([flag, value]) => (value ? flag : []));
}

/** Each of these has been tried on the figures, and fits. */
function listRemedies(workload: Workload, machine: Machine, request: LayoutRequest): string[] {
  const { gpus } = machine;
  const unasked: LayoutRequest = { distributedMode: "auto", maxBatchTokens: request.maxBatchTokens };
  const flags = listLayoutFlags(request).join(" and ");
  const own = findLayout(workload, machine, unasked);
  const fits = (change: Partial<Workload>, on = machine): boolean =>
    !!findLayout({ ...workload, ...change }, on, request);
  const emptied = gpus.map((gpu) => (gpu.fault ? gpu : { ...gpu, freeBytes: gpu.totalBytes - CONTEXT_BYTES }));
  const roomiest = greatest(gpus, ({ freeBytes }) => freeBytes);
  const many =
    roomiest && findLayout(workload, { ...machine, gpus: Array(workload.config.text.heads).fill(roomiest) }, unasked);
  const batchTokens = [8192, 4096, 2048, 1024, 512].find(
    (fewer) => fewer < workload.batchTokens && fits({ batchTokens: fewer }),
  );
  // A batch that was sized for the largest screenshot shrinks with it.
  const fitsImage = (imageTokens: number): boolean => {
    const shrunk = Math.max(GPU_BATCH_TOKENS, workload.batchTokens - workload.imageTokens + imageTokens);
    return fits({ imageTokens, batchTokens: request.maxBatchTokens ?? Math.min(workload.batchTokens, shrunk) });
  };
  const imageTokens = range(IMAGE_TOKEN_STEP, workload.imageTokens, IMAGE_TOKEN_STEP).findLast(fitsImage);
  const canNarrow = workload.dtype === "float32" && gpus.every(({ hasBfloat16 }) => hasBfloat16);
  const remedies = [
    own &&
      `It fits if you leave out ${flags}${own.tensorParallel > 1 ? `, and then takes --tensor-parallel ${own.tensorParallel}` : ""}.`,
    gpus.length > 0 &&
      fits({}, { ...machine, gpus: emptied }) &&
      "It would fit if nothing else held the cards' memory.",
    batchTokens && `It fits with --max-batch-tokens ${batchTokens}.`,
    canNarrow && fits({ dtype: "bfloat16" }) && "It fits with --dtype bfloat16.",
    imageTokens &&
      `It fits with --max-pixels ${imageTokens * imageFactor(workload.config) ** 2}, which changes the score.`,
    !own && many && `It would fit on ${many.tensorParallel} such cards.`,
    !own &&
      roomiest &&
      findLayout(workload, { ...machine, gpus: [] }, unasked) &&
      "It fits with --device cpu, which is far slower.",
  ].filter((remedy) => typeof remedy === "string");
  if (remedies.length > 0) return remedies;
  if (flags) return [`First leave out ${flags}.`, ...listRemedies(workload, machine, unasked)];
  return ["Run it on a machine with more memory, or serve it there and use --endpoint."];
}

function describeFree(gpus: readonly Gpu[]): string {
  const free = gpus.map(({ freeBytes }) => formatBytes(freeBytes));
  return gpus.length > 1 && new Set(free).size === 1 ? `${free[0]} on each of ${gpus.length}` : free.join(", ");
}

function itemised(memory: RankMemory): string {
  const [weights, cache, working] = [memory.weights, memory.cache, memory.working].map(formatBytes);
  return `${formatBytes(totalBytes(memory))} (weights ${weights}, cache ${cache}, working memory ${working})`;
}

export function findGpu({ gpus }: Machine, device: string): Gpu | undefined {
  return gpus.find((_, index) => device === `cuda:${index}`);
}
