import { freemem } from "node:os";

/** Within the limit of a container or a Slurm job, where there is one. */
export function freeHostBytes(): number {
  return Math.min(freemem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}
