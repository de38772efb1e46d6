import { readFileSync } from "node:fs";
import type { ModelConfig } from "../architectures/registry.js";
import { elementCount, tensorShapes } from "../architectures/shapes.js";
import { optionError } from "../support/errors.js";
import { sum } from "../support/units.js";
import type { Dtype, Gpu } from "./addons.js";
import { BYTES_PER_VALUE, type StoredType } from "./checkpoint/stored-tensor.js";

/** Below this, a CPU is quick enough in float32, whose answers are the reference's. */
const LEAST_BYTES_FOR_BFLOAT16 = 1e9;

export function cpuHasBfloat16(cpuinfo = readFileSync("/proc/cpuinfo", "utf8")): boolean {
  return /\b(avx512_bf16|amx_bf16)\b/.test(cpuinfo);
}

export function checkDtype(choice: Dtype | "auto", gpus: readonly Gpu[]): void {
  const old = gpus.find(({ hasBfloat16 }) => !hasBfloat16);
  if (old && choice === "bfloat16") throw optionError(`The ${old.name} has no bfloat16. Use --dtype float32.`, "dtype");
}

export function resolveDtype(
  choice: Dtype | "auto",
  gpus: readonly Gpu[],
  { config, storedType }: { config: ModelConfig; storedType: StoredType },
  bfloat16Cpu = cpuHasBfloat16,
): Dtype {
  checkDtype(choice, gpus);
  if (choice !== "auto") return choice;
  if (gpus.length > 0) return gpus.every(({ hasBfloat16 }) => hasBfloat16) ? "bfloat16" : "float32";
  const bytes = sum([...tensorShapes(config).values()].map(elementCount)) * BYTES_PER_VALUE[storedType];
  return bytes > LEAST_BYTES_FOR_BFLOAT16 && bfloat16Cpu() ? "bfloat16" : "float32";
}
