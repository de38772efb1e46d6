/** This learns what it can of NVIDIA's driver without loading CUDA. */
import { existsSync, readFileSync } from "node:fs";
import { findProgram, runProgram } from "./system.js";

const KERNEL_MODULE = "/proc/driver/nvidia/version";
/** Each major version of CUDA needs at least this driver. */
const LEAST_DRIVER: Record<number, number> = { 12: 525, 13: 580 };

export function hasNvidiaDriver(): boolean {
  return existsSync(KERNEL_MODULE) || findProgram("nvidia-smi") !== undefined;
}

/** A cluster's login node has no driver, but builds for nodes that do. */
export function wantsCuda(): boolean {
  const { GELATO_CUDA } = process.env;
  return GELATO_CUDA === "1" || (GELATO_CUDA !== "0" && hasNvidiaDriver());
}

/** Tells why the driver cannot run this major version of CUDA. Undefined if it can, or if there is none to ask. */
export async function driverFault(cudaMajor: number): Promise<string | undefined> {
  const least = LEAST_DRIVER[cudaMajor];
  const driver = existsSync(KERNEL_MODULE) ? / (\d{3,})\.\d+/.exec(readFileSync(KERNEL_MODULE, "utf8")) : null;
  if (least && Number(driver?.[1]) >= least) return undefined;
  // nvidia-smi takes seconds on some nodes, but knows of a forward-compatibility package over an older kernel module.
  const smi = findProgram("nvidia-smi");
  const newest = smi && /CUDA (?:UMD )?Version *: (\d+\.\d+)/.exec((await runProgram(smi, [])).stdout)?.[1];
  const needs = `needs CUDA ${cudaMajor}${least ? ` (driver ${least} or later)` : ""}`;
  if (newest) return Number(newest) < cudaMajor ? `${needs}, but this driver stops at CUDA ${newest}` : undefined;
  return least && driver ? `${needs}, but this driver is ${driver[0].trim()}` : undefined;
}
