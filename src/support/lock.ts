import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { getSystemErrorName } from "node:util";

const LOCK_EX = 2;
const LOCK_NB = 4;

let flock: ((descriptor: number, operation: number) => number) | undefined;
let hasWarned = false;

/** Node has no flock(2), so we call the C library's. Gives its errno, or 0. */
function callFlock(descriptor: number): number {
  const koffi: typeof import("koffi") = createRequire(import.meta.url)("koffi");
  flock ??= koffi.load(null).func("int flock(int, int)");
  return flock(descriptor, LOCK_EX | LOCK_NB) === 0 ? 0 : koffi.errno();
}

/**
 * Locks an open file until it is closed or this process ends, however that happens. A file system without locks counts
 * as unlocked, with a warning, since a lone run is safe there.
 */
export function tryLock(descriptor: number): boolean {
  const errno = callFlock(descriptor);
  if (errno === constants.errno.EWOULDBLOCK) return false;
  if (errno !== 0 && !hasWarned) {
    hasWarned = true;
    process.emitWarning(
      `The file system refuses locks (${getSystemErrorName(-errno)}), so nothing keeps two runs apart. ` +
        "Let only one at a time use an output folder or set up the cache.",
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
