import { imageFactor } from "../architectures/registry.js";
import { GelatoError, optionError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";
import type { Dtype, Gpu } from "./addons.js";
import { resolveDtype } from "./dtype.js";
import { GPU_BATCH_TOKENS, MOST_SEQUENCES, type Workload } from "./memory.js";
import { askOnce } from "./ranks/process.js";
import { usableCores } from "./resources.js";
import type { Installation } from "./setup/build.js";
import { hasNvidiaDriver } from "./setup/driver.js";

/** Where the instructions are not known beforehand, `textTokens` is their limit, which is far more. */
const MOST_HEAD_TOKENS = 1024;

export type DeviceChoice = "auto" | "cpu" | "cuda";

/** Returns the GPUs in CUDA's order, of which at least one can be opened. None means the CPU. */
export async function findGpus(installation: Installation, device: DeviceChoice, notify: Notify): Promise<Gpu[]> {
  if (device === "cpu") return [];
  const { hasCuda, root } = installation.libtorch;
  // This throws where the driver is too old, since nobody with a GPU wants days on the CPU instead.
  const gpus = hasCuda ? await askOnce(installation, "gpus", undefined) : [];
  const faults = gpus.flatMap(({ name, fault }, index) => (fault ? `GPU ${index} (${name}): ${fault}` : []));
  if (gpus.length > faults.length) {
    for (const fault of faults) notify(`Passing over ${fault}`);
    return gpus;
  }
  if (gpus.length > 0) {
    const remedy = "See in nvidia-smi what holds them, or use --device cpu.";
    throw new GelatoError("OUT_OF_MEMORY", ["Every GPU is full or busy.", ...faults, remedy].join("\n"));
  }
  const why = !hasNvidiaDriver()
    ? "there is no NVIDIA driver"
    : !hasCuda
      ? `the libtorch in ${root} has no CUDA`
      : "CUDA sees no GPU (check CUDA_VISIBLE_DEVICES)";
  if (device === "cuda") {
    throw optionError(`--device cuda cannot work: ${why}. Use --device cpu, or run: gelato-eval doctor`, "device");
  }
  if (hasNvidiaDriver()) notify(`Running on the CPU, because ${why}.`);
  return [];
}

/** Beside a GPU, a rank's threads only load weights, and the cores are wanted for decoding images. */
export function defaultThreads(ranks: number, onGpu: boolean): number {
  const share = Math.max(1, Math.floor(usableCores() / ranks));
  return onGpu ? Math.min(share, 16) : share;
}

/** Returns what a model must have room for, given the largest prompt and the user's settings. */
export function buildWorkload(
  { pixels, ...given }: Pick<Workload, "config" | "storedType" | "widened" | "ops" | "textTokens"> & { pixels: number },
  settings: {
    dtype: Dtype | "auto";
    maxBatchTokens?: number;
    maxNewTokens: number;
    answers?: number;
    prefixCache?: number;
  },
  gpus: readonly Gpu[],
): Workload {
  const imageTokens = Math.ceil(pixels / imageFactor(given.config) ** 2);
  // A GPU takes each prefix whole, beside a token of every answer. On a CPU large batches only spill out of the caches.
  const wholePrefix = imageTokens + Math.min(given.textTokens, MOST_HEAD_TOKENS) + MOST_SEQUENCES;
  return {
    ...given,
    dtype: resolveDtype(settings.dtype, gpus, given),
    imageTokens,
    batchTokens: settings.maxBatchTokens ?? (gpus.length > 0 ? Math.max(GPU_BATCH_TOKENS, wholePrefix) : 2048),
    newTokens: settings.maxNewTokens,
    answers: settings.answers,
    keptPrefixes: settings.prefixCache,
  };
}
