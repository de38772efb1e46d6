import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { getSystemErrorName } from "node:util";
import { GelatoError } from "./errors.js";

const LOCK_EX = 2;
const LOCK_NB = 4;

const HELD_ELSEWHERE = 1;

let flock: ((descriptor: number, operation: number) => number) | undefined;
let hasWarned = false;

/** Whether it was taken, or else why the system refuses locks. Undefined without the program. */
function lockByProgram(descriptor: number): boolean | string | undefined {
  const { status, stderr, error } = spawnSync("flock", ["-n", "3"], {
    stdio: ["ignore", "ignore", "pipe", descriptor],
  });
  if (error) return undefined;
  return status === 0 || (status === HELD_ELSEWHERE && stderr.length === 0 ? false : String(stderr).trim());
}

/** The same through the C library, for a slim container. koffi is not built for every processor. */
function lockByLibrary(descriptor: number): boolean | string {
  try {
    const koffi: typeof import("koffi") = createRequire(import.meta.url)("koffi");
    flock ??= koffi.load(null).func("int flock(int, int)");
    if (flock(descriptor, LOCK_EX | LOCK_NB) === 0) return true;
    const errno = koffi.errno();
    return errno === constants.errno.EWOULDBLOCK ? false : getSystemErrorName(-errno);
  } catch (error) {
    throw new GelatoError("SETUP_FAILED", "Cannot lock a file. Install the flock program, of util-linux.", {
      cause: error,
    });
  }
}

/**
 * Locks an open file until it is closed or this process ends, however that happens. A file system without locks counts
 * as unlocked, with a warning, since a lone run is safe there.
 */
export function tryLock(descriptor: number): boolean {
  const outcome = lockByProgram(descriptor) ?? lockByLibrary(descriptor); // Node has no flock(2)
  if (typeof outcome === "boolean") return outcome;
  if (!hasWarned) {
    hasWarned = true;
    process.emitWarning(
      `The file system refuses locks (${outcome}), so nothing keeps two runs apart. ` +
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
