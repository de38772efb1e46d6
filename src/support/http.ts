import type { ClientRequest, IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { collectBytes } from "./disk/files.js";
import { systemCode } from "./errors.js";
import { LIMITS } from "./limits.js";
import { VERSION } from "./package.js";
import { chooseRoute, load } from "./proxy.js";
import { printable } from "./text.js";

export type Reply = IncomingMessage & { statusCode: number };

export interface Credentials {
  /** The headers go here only, wherever a redirect leads. */
  origin: string;
  headers: Record<string, string>;
  /** These are kept out of messages, since some servers quote the key that they refuse. */
  secrets: readonly string[];
}

export interface Call {
  headers?: Record<string, string>;
  /** Makes it a POST. */
  json?: unknown;
  credentials?: Credentials;
  /** This limits a silence, or for `fetchJson` the whole time. */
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

/** Another try may not have this fault. */
export class TransientError extends Error {}

/** Any other parameter of an endpoint's query may be a key. */
export const HARMLESS_PARAMETER = /^((api[-_]?)?version|v|model|deployment([-_]?(id|name))?|region|location)=/i;

const MOST_REDIRECTS = 10;
const CONNECT_MS = 10_000;
const FIRST_PAUSE_MS = 250;
/** The Hub's rate limits last five minutes. */
const LONGEST_PAUSE_MS = 310_000;
const NO_SERVER = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|CONNECT_TIMEOUT)$/;
const BROKEN_OFF = /^(ECONNRESET|EPIPE|ETIMEDOUT)$/;

/** Sends one request. Node's fetch would ignore proxies, and its WebAssembly takes 10 GB of addresses. */
function request(url: URL, { credentials, json, signal, timeoutMs, ...call }: Call): Promise<Reply> {
  signal?.throwIfAborted();
  const headers = {
    "user-agent": `gelato-eval/${VERSION}`,
    ...(json !== undefined && { "content-type": "application/json" }),
    ...(credentials?.origin === url.origin && credentials.headers),
    ...call.headers,
  };
  const method = json === undefined ? "GET" : "POST";
  const options = { method, headers, ...chooseRoute(url), auth: null, timeout: timeoutMs };
  const sent: ClientRequest = load(url.protocol === "https:" ? "node:https" : "node:http").request(url, options);
  return new Promise((resolve, reject) => {
    let reply: Reply | undefined;
    const fail = (error: Error): void => {
      clearTimeout(connecting);
      reject(error);
      (reply ?? sent).destroy(error);
    };
    const abort = (): void => fail(signal?.reason);
    const unreachable = (): void => fail(Object.assign(new Error("it does not answer"), { code: "CONNECT_TIMEOUT" }));
    const connecting = setTimeout(unreachable, CONNECT_MS);
    signal?.addEventListener("abort", abort);
    sent
      .on("socket", (socket) =>
        socket.connecting ? socket.once("connect", () => clearTimeout(connecting)) : clearTimeout(connecting),
      )
      .on("proxyConnect", ({ statusCode }: Reply) => {
        // The agent would pass the proxy's refusal off as the server's reply.
        if (statusCode !== 200) fail(new Error(`the proxy refuses the connection with HTTP ${statusCode}`));
      })
      .on("response", (response) => {
        reply = response as Reply;
        resolve(reply);
      })
      .on("error", fail)
      .on("close", () => signal?.removeEventListener("abort", abort))
      .on("timeout", () => fail(new TransientError(`nothing came for ${timeoutMs / 1000} s`)))
      .end(JSON.stringify(json));
  });
}

/**
 * Follows redirects, and throws an `HttpError` for a status of 400 or more. A POST stays a POST at a 301 or 302, which
 * is how a proxy sends an endpoint's clients on to HTTPS.
 */
export async function send(address: string | URL, call: Call): Promise<Reply> {
  let url = new URL(address);
  for (let hop = 0; hop <= MOST_REDIRECTS; hop += 1) {
    const reply = await request(url, call);
    if (reply.statusCode < 300) return reply;
    const { location } = reply.headers;
    if (reply.statusCode >= 400 || location === undefined) throw await readRefusal(reply, call.credentials);
    await collectBytes(reply, LIMITS.replyBytes); // this frees the connection for the next request
    url = new URL(location, url);
  }
  throw new Error("too many redirects");
}

/** Returns the start of a server's words, for a message. */
export function excerpt(text: string, credentials: Credentials | undefined): string {
  const spellings = (credentials?.secrets ?? [])
    .flatMap((secret) => [secret, encodeURIComponent(secret), secret.replaceAll("/", "\\/")])
    .sort((a, b) => b.length - a.length);
  return printable(spellings.reduce((rest, secret) => rest.replaceAll(secret, "***"), text).slice(0, 300));
}

async function readRefusal(reply: Reply, credentials: Credentials | undefined): Promise<HttpError> {
  const text = String(await collectBytes(reply, LIMITS.replyBytes).catch(() => "")).trim();
  const waitMs = askedWaitMs(reply);
  const detail = text.startsWith("<") ? "" : excerpt(text, credentials);
  return new HttpError(reply.statusCode, detail, waitMs > 0 ? waitMs : undefined);
}

function askedWaitMs({ statusCode, headers }: Reply): number {
  // The Hub sends `RateLimit: "resolvers";r=0;t=55` with every reply, where r is how many requests remain.
  const resets = String(headers.ratelimit)
    .split(",")
    .filter((limit) => statusCode === 429 && /;\s*r=0\b/.test(limit))
    .flatMap((limit) => /;\s*t=(\d+)/.exec(limit)?.[1] ?? []);
  if (resets.length > 0) return (Math.max(...resets.map(Number)) + 1) * 1000; // t is rounded
  const wait = String(headers["retry-after"] ?? "");
  return /^[\d.]+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now();
}

/** The whole reply must come within `timeoutMs`, so that a server that drips blanks cannot hold it for ever. */
export async function fetchJson(address: URL, call: Call): Promise<{ value: unknown; headers: Reply["headers"] }> {
  const { signal, timeoutMs } = call;
  signal?.throwIfAborted();
  const stop = new AbortController();
  const passOn = (): void => stop.abort(signal?.reason);
  signal?.addEventListener("abort", passOn);
  const late = (): void => stop.abort(new TransientError(`no whole reply came in ${timeoutMs / 1000} s`));
  const timer = setTimeout(late, timeoutMs);
  try {
    const reply = await send(address, { ...call, signal: stop.signal, timeoutMs: 0 });
    return { value: parseReply(String(await collectBytes(reply, LIMITS.replyBytes)).trim()), headers: reply.headers };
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
  /** Tells whether the failed try got further than any before, in which case the count starts again. */
  advanced?(): boolean;
}

/**
 * Tries again after a transient failure, pausing as long as the server asks, or else twice as long each time. It
 * repeats the whole of `work`, which may read and check a body.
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
