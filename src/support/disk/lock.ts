import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const HELD_ELSEWHERE = 1;

let hasWarned = false;

/**
 * Locks an open file until it is closed or this process ends, however that happens. Where nothing can be locked, the
 * file counts as free, with a warning, since a lone run is safe there.
 */
export function tryLock(descriptor: number): boolean {
  // Node has no flock(2). The lock belongs to the open file, so it outlasts the program that takes it.
  const { status, stderr, error } = spawnSync("flock", ["-n", "3"], {
    stdio: ["ignore", "ignore", "pipe", descriptor],
  });
  if (status === 0) return true;
  if (status === HELD_ELSEWHERE && stderr.length === 0) return false;
  if (!hasWarned) {
    hasWarned = true;
    const fault = error
      ? `The flock program, of util-linux, does not run (${error.message})`
      : `The file system refuses locks (${String(stderr).trim()})`;
    process.emitWarning(
      `${fault}, so nothing keeps two runs apart. Let only one at a time use an output folder or set up the cache.`,
    );
  }
  return true;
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
