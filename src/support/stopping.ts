import { GelatoError } from "./errors.js";

/** Whatever `work` throws once `signal` is aborted, the caller gets ABORTED. */
export async function orAborted<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  try {
    signal?.throwIfAborted();
    return await work();
  } catch (error) {
    throw signal?.aborted ? new GelatoError("ABORTED", "It was stopped.", { cause: signal.reason }) : error;
  }
}

/** Calls `close` when `signal` is aborted, which should end `work`, and in any case after `work`. */
export async function closingOnAbort<T>(
  signal: AbortSignal | undefined,
  close: () => Promise<unknown>,
  work: () => Promise<T>,
): Promise<T> {
  signal?.addEventListener("abort", close);
  try {
    signal?.throwIfAborted();
    return await work();
  } finally {
    signal?.removeEventListener("abort", close);
    await close();
  }
}

/** Stops waiting for `work` when `signal` is aborted. The work itself goes on. */
export function untilAborted<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason);
    const waiting = ensureWaiters(signal).add(stop);
    if (signal.aborted) stop();
    work.then(resolve, reject).finally(() => waiting.delete(stop));
  });
}

/** Unlike Promise.all, it rejects only once all have ended, so that none outlasts what its caller holds for it. */
export async function allEnded<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

const waiters = new WeakMap<AbortSignal, Set<() => void>>();

/** They share one listener, since Node prints a warning at the eleventh. */
function ensureWaiters(signal: AbortSignal): Set<() => void> {
  const known = waiters.get(signal);
  if (known) return known;
  const waiting = new Set<() => void>();
  waiters.set(signal, waiting);
  signal.addEventListener("abort", () => {
    for (const stop of waiting) stop();
  });
  return waiting;
}
