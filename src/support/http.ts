import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { causeOf, systemCode } from "./errors.js";
import { collectBytes } from "./files.js";
import { LIMITS } from "./limits.js";
import { VERSION } from "./package.js";
import { printable } from "./text.js";

export type Reply = Dispatcher.ResponseData;

export interface Call {
  headers?: Record<string, string>;
  /** Makes it a POST. */
  json?: unknown;
  /** Sent to its own origin only, wherever a redirect or a link leads. */
  bearer?: { token: string; origin: string };
  /** The longest silence. */
  timeoutMs: number;
  signal?: AbortSignal;
}

export class HttpError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly retryAfterMs?: number,
  ) {
    super(`HTTP ${status}${detail && ` (${detail})`}`);
  }
}

/** A fault of the transfer that another try may not have. */
export class TransientError extends Error {}

const MOST_REDIRECTS = 10;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 300_000;
const NO_SERVER = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const BROKEN_OFF =
  /^(ECONNRESET|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH))$/;

let dispatcher: Dispatcher | undefined;

/**
 * Follows redirects, and throws an `HttpError` for a status of 400 or more. undici's interceptor would turn a POST into
 * a GET at a 301 or 302, which is how a proxy sends an endpoint's clients on to HTTPS.
 */
export async function send(address: string | URL, call: Call): Promise<Reply> {
  // Node's own fetch ignores HTTPS_PROXY, which clusters depend on.
  const { EnvHttpProxyAgent, request } = await import("undici");
  dispatcher ??= new EnvHttpProxyAgent();
  const { bearer, json, signal, timeoutMs } = call;
  let url = new URL(address);
  for (let hop = 0; hop <= MOST_REDIRECTS; hop += 1) {
    const reply = await request(url, {
      dispatcher,
      signal,
      method: json === undefined ? "GET" : "POST",
      body: JSON.stringify(json),
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
      headers: {
        "user-agent": `gelato-eval/${VERSION}`,
        ...(json !== undefined && { "content-type": "application/json" }),
        ...(bearer?.origin === url.origin && { authorization: `Bearer ${bearer.token}` }),
        ...call.headers,
      },
    });
    if (reply.statusCode < 300) return reply;
    const { location } = reply.headers;
    if (reply.statusCode >= 400 || typeof location !== "string") throw await refusalOf(reply, bearer?.token);
    await reply.body.dump();
    url = new URL(location, url);
  }
  throw new Error("too many redirects");
}

/** The start of a server's words, for a message. Some quote the key that they refuse. */
export function excerpt(text: string, token: string | undefined): string {
  return printable((token ? text.replaceAll(token, "***") : text).slice(0, 300));
}

async function refusalOf({ statusCode, headers, body }: Reply, token: string | undefined): Promise<HttpError> {
  const text = String(await collectBytes(body, LIMITS.replyBytes).catch(() => "")).trim();
  const wait = String(headers["retry-after"] ?? "");
  const waitMs = /^[\d.]+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now();
  const detail = text.startsWith("<") ? "" : excerpt(text, token);
  return new HttpError(statusCode, detail, waitMs > 0 ? waitMs : undefined);
}

export async function jsonOf({ body }: Reply): Promise<unknown> {
  const text = String(await collectBytes(body, LIMITS.replyBytes));
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("the reply is not JSON");
  }
}

export function isUnreachable(error: unknown): boolean {
  return NO_SERVER.test(systemCode(error) ?? "");
}

function isTransient(error: unknown): boolean {
  if (error instanceof HttpError) return [408, 429].includes(error.status) || error.status >= 500;
  return error instanceof TransientError || isUnreachable(error) || BROKEN_OFF.test(systemCode(error) ?? "");
}

export interface RetryPolicy {
  retries: number;
  signal?: AbortSignal;
  onRetry?(cause: string, pauseMs: number): void;
  /** Whether the failed try got further than any before, in which case the count starts again. */
  advanced?(): boolean;
}

/**
 * Tries again after a transient failure, pausing as long as the server asks, or else twice as long each time. Unlike
 * undici's interceptor, it repeats the whole of `work`, which may read and check a body.
 */
export async function withRetries<T>(work: () => Promise<T>, policy: RetryPolicy): Promise<T> {
  const { retries, signal, onRetry, advanced } = policy;
  for (let failures = 0; ; failures += 1) {
    try {
      return await work();
    } catch (error) {
      signal?.throwIfAborted();
      if (advanced?.()) failures = 0;
      if (failures >= retries || !isTransient(error)) throw error;
      const asked = error instanceof HttpError ? error.retryAfterMs : undefined;
      if (asked && asked > LONGEST_PAUSE_MS) throw error;
      const pauseMs = asked ?? Math.min(FIRST_PAUSE_MS * 2 ** failures, 30_000) * (1 + Math.random() / 4);
      onRetry?.(causeOf(error), pauseMs);
      await sleep(pauseMs, undefined, { signal });
    }
  }
}
