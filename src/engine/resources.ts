/** A container or a Slurm job may limit the processors and memory that this process can use. */
import { availableParallelism, freemem } from "node:os";
import { cgroupCpuQuota, cgroupFreeBytes } from "./cgroups.js";

/** A quota is rounded down, since threads that meet at barriers all wait while one is throttled. */
export function usableCores(): number {
  return Math.max(1, Math.min(availableParallelism(), Math.floor(cgroupCpuQuota())));
}

export function freeHostBytes(): number {
  return Math.min(freemem(), cgroupFreeBytes());
}
