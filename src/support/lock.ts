import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const HELD_ELSEWHERE = 1;

/**
 * Locks an open file until it is closed or this process ends, however that happens. Node has no flock, so the
 * program of that name takes it on our descriptor. A file system without locks counts as unlocked.
 */
export function tryLock(descriptor: number): boolean {
  const { status, stderr } = spawnSync("flock", ["-n", "3"], { stdio: ["ignore", "ignore", "pipe", descriptor] });
  return status !== HELD_ELSEWHERE || stderr.length > 0;
}

/** Runs `work` once no other process holds the lock at `path`. */
export async function withLock<T>(path: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const descriptor = openSync(path, "a");
  try {
    while (!tryLock(descriptor)) await sleep(500, undefined, { signal });
    return await work();
  } finally {
    closeSync(descriptor);
  }
}
