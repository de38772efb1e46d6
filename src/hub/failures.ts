import { describeError, GelatoError } from "../support/errors.js";
import { HttpError, type RetryPolicy } from "../support/http.js";
import type { Notify } from "../support/watcher.js";

const NOTICEABLE_MS = 5000;

function isRateLimit(error: unknown): boolean {
  return error instanceof HttpError && error.status === 429;
}

/** Announces a long pause or a rate limit, once for all the transfers that meet it together. */
export function waitNotices(notify: Notify, limitAdvice: string): RetryPolicy["onRetry"] {
  let quietUntil = 0;
  return (error, pauseMs) => {
    if ((pauseMs < NOTICEABLE_MS && !isRateLimit(error)) || Date.now() < quietUntil) return;
    quietUntil = Date.now() + Math.max(pauseMs, NOTICEABLE_MS);
    const wait = `Waiting ${Math.ceil(pauseMs / 1000)} s`;
    notify(isRateLimit(error) ? `${wait} for the rate limit.${limitAdvice}` : `${wait} after ${describeError(error)}`);
  };
}

export function downloadError(what: string, error: unknown, limitAdvice: string): GelatoError {
  const status = error instanceof HttpError ? error.status : 0;
  const denied = "Check the name. If it is private or gated, set HF_TOKEN to a token that may read it.";
  const remedies: Record<number, string> = {
    401: denied,
    403: denied,
    404: "Check the name and the revision.",
    429: `Run the command again in five minutes to go on from there.${limitAdvice}`,
  };
  const remedy = remedies[status] ?? "Run the command again to go on from there.";
  return new GelatoError("DOWNLOAD_FAILED", `Cannot download ${what}: ${describeError(error)}. ${remedy}`);
}
