import { constants } from "node:os";

/** This is long enough to end the ranks, and short enough for a scheduler's grace period. */
const GRACE_MS = 3000;

/**
 * Runs a command with SIGINT and SIGTERM as its abort signal. If that stops it, `lastWords` runs and the status is the
 * shell's for the signal. If it has not ended soon after, the process exits.
 */
export async function interruptible(
  lastWords: () => void,
  work: (signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const controller = new AbortController();
  let status: number | undefined;
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      status ??= 128 + constants.signals[name];
      controller.abort();
      setTimeout(() => {
        lastWords();
        process.exit(status);
      }, GRACE_MS).unref();
    });
  }
  try {
    return await work(controller.signal);
  } catch (error) {
    if (status === undefined) throw error;
    lastWords();
    return status;
  }
}
