import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { systemCode } from "./errors.js";
import { collectBytes } from "./files.js";
import { LIMITS } from "./limits.js";
import { VERSION } from "./package.js";
import { printable } from "./text.js";

export type Reply = Dispatcher.ResponseData;

export interface Credentials {
  /** The headers go here only, wherever a redirect leads. */
  origin: string;
  headers: Record<string, string>;
  /** Kept out of messages, since some servers quote the key that they refuse. */
  secrets: readonly string[];
}

export interface Call {
  headers?: Record<string, string>;
  /** Makes it a POST. */
  json?: unknown;
  credentials?: Credentials;
  /** The longest silence, or for `fetchJson` the longest time in all. */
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

/** Any other parameter of an endpoint's query may be a key. */
export const HARMLESS_PARAMETER = /^((api[-_]?)?version|v|model|deployment([-_]?(id|name))?|region|location)=/i;

const MOST_REDIRECTS = 10;
const FIRST_PAUSE_MS = 250;
/** The Hub's rate limits last five minutes. */
const LONGEST_PAUSE_MS = 310_000;
const NO_SERVER = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const BROKEN_OFF =
  /^(ECONNRESET|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH))$/;

let dispatcher: Dispatcher | undefined;

/**
 * Node's own fetch ignores HTTPS_PROXY, which clusters depend on. undici's main file would load that fetch as well,
 * whose WebAssembly takes another 10 GB of addresses and crashes under `ulimit -v`. So we put its client together
 * as that file does, and package.json pins the version.
 */
function proxyAwareDispatcher(): Dispatcher {
  const require = createRequire(import.meta.url);
  Object.assign(require("undici/lib/dispatcher/dispatcher.js").prototype, require("undici/lib/api/index.js"));
  const EnvHttpProxyAgent = require("undici/lib/dispatcher/env-http-proxy-agent.js");
  return new EnvHttpProxyAgent();
}

/**
 * Follows redirects, and throws an `HttpError` for a status of 400 or more. undici's interceptor would turn a POST into
 * a GET at a 301 or 302, which is how a proxy sends an endpoint's clients on to HTTPS.
 */
export async function send(address: string | URL, call: Call): Promise<Reply> {
  dispatcher ??= proxyAwareDispatcher();
  const { credentials, json, signal, timeoutMs } = call;
  let url = new URL(address);
  for (let hop = 0; hop <= MOST_REDIRECTS; hop += 1) {
    const reply = await dispatcher.request({
      origin: url.origin,
      path: url.pathname + url.search,
      signal,
      method: json === undefined ? "GET" : "POST",
      body: JSON.stringify(json),
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
      headers: {
        "user-agent": `gelato-eval/${VERSION}`,
        ...(json !== undefined && { "content-type": "application/json" }),
        ...(credentials?.origin === url.origin && credentials.headers),
        ...call.headers,
      },
    });
    if (reply.statusCode < 300) return reply;
    const { location } = reply.headers;
    if (reply.statusCode >= 400 || typeof location !== "string") throw await refusalOf(reply, credentials);
    await reply.body.dump();
    url = new URL(location, url);
  }
  throw new Error("too many redirects");
}

/** The start of a server's words, for a message. */
export function excerpt(text: string, credentials: Credentials | undefined): string {
  const spellings = (credentials?.secrets ?? [])
    .flatMap((secret) => [secret, encodeURIComponent(secret), secret.replaceAll("/", "\\/")])
    .sort((a, b) => b.length - a.length);
  return printable(spellings.reduce((rest, secret) => rest.replaceAll(secret, "***"), text).slice(0, 300));
}

async function refusalOf(reply: Reply, credentials: Credentials | undefined): Promise<HttpError> {
  const text = String(await collectBytes(reply.body, LIMITS.replyBytes).catch(() => "")).trim();
  const waitMs = askedWaitMs(reply);
  const detail = text.startsWith("<") ? "" : excerpt(text, credentials);
  return new HttpError(reply.statusCode, detail, waitMs > 0 ? waitMs : undefined);
}

function askedWaitMs({ statusCode, headers }: Reply): number {
  // As in `RateLimit: "resolvers";r=0;t=55`. The Hub sends it with every reply, and r is how many requests remain.
  const resets = String(headers.ratelimit)
    .split(",")
    .filter((limit) => statusCode === 429 && /;\s*r=0\b/.test(limit))
    .flatMap((limit) => /;\s*t=(\d+)/.exec(limit)?.[1] ?? []);
  if (resets.length > 0) return (Math.max(...resets.map(Number)) + 1) * 1000; // t is rounded
  const wait = String(headers["retry-after"] ?? "");
  return /^[\d.]+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now();
}

/** A whole reply within `timeoutMs`, so that a server that drips blanks cannot hold it for ever. */
export async function fetchJson(address: URL, call: Call): Promise<{ value: unknown; headers: Reply["headers"] }> {
  const { signal, timeoutMs } = call;
  signal?.throwIfAborted();
  const stop = new AbortController();
  const passOn = (): void => stop.abort(signal?.reason);
  signal?.addEventListener("abort", passOn);
  const late = (): void => stop.abort(new TransientError(`no whole reply came in ${timeoutMs / 1000} s`));
  const timer = setTimeout(late, timeoutMs);
  try {
    const { body, headers } = await send(address, { ...call, signal: stop.signal, timeoutMs: 0 });
    return { value: parseReply(String(await collectBytes(body, LIMITS.replyBytes)).trim()), headers };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", passOn);
  }
}

function parseReply(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // A proxy that loses its server may still end the reply in good order.
    if (/^([[{]|$)/.test(text)) throw new TransientError(`the reply is ${text ? "cut short" : "empty"}`);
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
  /** It gives up rather than wait longer for a server that asks it to. */
  longestPauseMs?: number;
  onRetry?(error: unknown, pauseMs: number): void;
  /** Whether the failed try got further than any before, in which case the count starts again. */
  advanced?(): boolean;
}

/**
 * Tries again after a transient failure, pausing as long as the server asks, or else twice as long each time. Unlike
 * undici's interceptor, it repeats the whole of `work`, which may read and check a body.
 */
export async function withRetries<T>(work: () => Promise<T>, policy: RetryPolicy): Promise<T> {
  const { retries, signal, longestPauseMs = LONGEST_PAUSE_MS, onRetry, advanced } = policy;
  for (let failures = 0; ; failures += 1) {
    try {
      return await work();
    } catch (error) {
      signal?.throwIfAborted();
      if (advanced?.()) failures = 0;
      if (failures >= retries || !isTransient(error)) throw error;
      const asked = error instanceof HttpError ? error.retryAfterMs : undefined;
      if (asked && asked > longestPauseMs) throw error;
      const pauseMs = asked ?? Math.min(FIRST_PAUSE_MS * 2 ** failures, 30_000) * (1 + Math.random() / 4);
      onRetry?.(error, pauseMs);
      await sleep(pauseMs, undefined, { signal });
    }
  }
}
