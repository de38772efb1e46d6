/** One ladder serves every kind of failure: each step gives up some speed for a replica that may work. */
import { OP_SETS } from "../options/names.js";
import type { GelatoError } from "../support/errors.js";
import { type Finding, finding } from "../support/findings.js";
import { KilledError } from "./ranks/process.js";
import { type ReplicaPlan, takesCudaPath } from "./replica.js";

const LEAST_BATCH_TOKENS = 128;

export interface Fallback {
  plan: ReplicaPlan;
  /** It ends the sentence that tells of the restart. */
  change: string;
  finding: Finding;
}

/** Gives the next step down, if any could help. A failure that has not been seen before may not come again. */
export function findFallback(plan: ReplicaPlan, error: GelatoError, hasRecurred: boolean): Fallback | undefined {
  if (error.code === "OUT_OF_MEMORY") return withLessMemory(plan);
  const mayBeKernel = error.code.startsWith("ENGINE_") && !(error instanceof KilledError) && takesCudaPath(plan);
  return mayBeKernel && hasRecurred ? withSaferOps(plan) : undefined;
}

/** A kernel's fault can spoil the CUDA context, which no check within the process can recover from. */
function withSaferOps(plan: ReplicaPlan): Fallback | undefined {
  const hasGraphs = plan.devices.length === 1;
  const ops = OP_SETS.slice(OP_SETS.indexOf(plan.ops) + 1).find((next) => hasGraphs || next !== "eager");
  if (!ops || ops === "rehearsal") return undefined;
  return { plan: { ...plan, ops }, change: ` with --ops ${ops}`, finding: flagFell("ops", plan.ops, ops) };
}

/** On a GPU the peak is usually the vision tower's, which no batch size changes, and the cache has taken the rest. */
function withLessMemory(plan: ReplicaPlan): Fallback | undefined {
  const { workload } = plan;
  const cacheShare = takesCudaPath(plan) ? (workload.cacheShare ?? 1) / 2 : undefined;
  if (cacheShare === 1 / 2)
    return {
      plan: { ...plan, workload: { ...workload, cacheShare } },
      change: " with half the KV cache",
      finding: finding("fallback", "Memory ran out, so the KV cache was made smaller.", "That costs speed only."),
    };
  if (workload.batchTokens <= LEAST_BATCH_TOKENS) return undefined;
  const batchTokens = Math.max(LEAST_BATCH_TOKENS, workload.batchTokens >> 1);
  return {
    plan: { ...plan, workload: { ...workload, cacheShare, batchTokens } },
    change: ` with batches of ${batchTokens} tokens`,
    finding: flagFell("max-batch-tokens", workload.batchTokens, batchTokens),
  };
}

function flagFell(flag: string, from: string | number, to: string | number): Finding {
  return finding("fallback", `--${flag} fell from ${from} to ${to}.`, `Pass --${flag} ${to} to start that way.`);
}
