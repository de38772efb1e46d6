import { constants } from "node:os";

/** Long enough to end the ranks, and short enough for a scheduler's grace period. */
const GRACE_MS = 3000;

export interface Interruption {
  signal: AbortSignal;
  /** The shell's status for the signal that came, if one did. */
  status(): number | undefined;
}

/** Turns SIGINT and SIGTERM into an abort. If the work has not ended soon after, `lastWords` runs and the process exits. */
export function watchSignals(lastWords: () => void): Interruption {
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
  return { signal: controller.signal, status: () => status };
}
