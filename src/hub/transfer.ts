import { setMaxListeners } from "node:events";
import { createWriteStream, statSync } from "node:fs";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import { hashFile } from "../support/disk/files.js";
import { withLock } from "../support/disk/lock.js";
import { systemCode } from "../support/errors.js";
import { type Call, type RetryPolicy, send, TransientError, withRetries } from "../support/http.js";
import { counted, formatBytes, sum } from "../support/units.js";
import type { Watcher } from "../support/watcher.js";
import { downloadError, waitNotices } from "./failures.js";
import { adoptPart, findParts, newPart } from "./parts.js";

export interface Transfer {
  name: string;
  url: string;
  path: string;
  lockPath: string;
  /** The hash is a SHA-256 of the bytes, or git's SHA-1 of the blob. */
  expected?: { size: number; hash: string };
}

export interface FileServer {
  credentials?: Call["credentials"];
  /** Follows what is said of its rate limit. */
  limitAdvice: string;
}

export const RETRIES = 5;
export const SILENCE_MS = 60_000;
const AT_ONCE = 8;

function measureFile(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

function isDone({ path, expected }: Transfer): boolean {
  const size = measureFile(path);
  return size !== undefined && size === (expected?.size ?? size);
}

/** Fetches the files that are not there yet. Each appears whole and verified, or not at all. */
export async function transferAll(
  name: string,
  transfers: readonly Transfer[],
  { credentials, limitAdvice }: FileServer,
  watcher: Watcher,
): Promise<void> {
  const missing = transfers.filter((transfer) => !isDone(transfer));
  if (missing.length === 0) return;
  const totalBytes = sum(missing.map(({ expected }) => expected?.size ?? Number.NaN)) || null;
  watcher.notify(
    `Downloading ${name}: ${counted(missing.length, "file")}${totalBytes ? `, ${formatBytes(totalBytes)}` : ""}`,
  );
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, ...(watcher.signal ? [watcher.signal] : [])]);
  setMaxListeners(0, signal);
  const call = { credentials, signal, timeoutMs: SILENCE_MS };
  const onRetry = waitNotices(watcher.notify, limitAdvice);
  const parts = findParts(missing.map(({ path }) => path));
  let doneBytes = 0;
  const fetchOne = async (transfer: Transfer): Promise<void> => {
    let counted = 0;
    const reached = (bytes: number): void => {
      doneBytes += bytes - counted;
      counted = bytes;
      watcher.onDownload?.({ name, doneBytes, totalBytes });
    };
    if (signal.aborted) return;
    await fetchFile(transfer, parts.get(transfer.path) ?? [], call, { reached, onRetry }).catch((error) =>
      failed.abort(downloadError(`${transfer.name} of ${name}`, error, limitAdvice)),
    );
  };
  const limit = pLimit(AT_ONCE);
  await Promise.all(missing.map((transfer) => limit(fetchOne, transfer)));
  signal.throwIfAborted();
}

async function fetchFile(
  transfer: Transfer,
  earlierParts: readonly string[],
  call: Call,
  { reached, onRetry }: { reached(bytes: number): void; onRetry: RetryPolicy["onRetry"] },
): Promise<void> {
  const { path, lockPath } = transfer;
  const { signal } = call;
  for (const file of [path, lockPath]) await mkdir(dirname(file), { recursive: true });
  const part = newPart(path);
  let furthest = 0;
  const advanced = (): boolean => {
    const before = furthest;
    furthest = Math.max(furthest, measureFile(part) ?? 0);
    return furthest > before;
  };
  const attempt = async (): Promise<void> => {
    if (isDone(transfer)) return reached(measureFile(path) ?? 0); // another process was quicker
    try {
      await receive(transfer, part, call, reached);
      await verify(transfer, part);
      await rename(part, path);
    } catch (error) {
      throw systemCode(error) === "ENOENT" ? new TransientError("another process took over its download") : error;
    }
  };
  const work = async (): Promise<void> => {
    await adoptPart(earlierParts, part, signal);
    await withRetries(attempt, { retries: RETRIES, signal, advanced, onRetry });
    await rm(part, { force: true });
  };
  await withLock(lockPath, work, signal);
}

/** Completes the part. Without a hash to catch a bad join, it starts afresh. */
async function receive(transfer: Transfer, part: string, call: Call, reached: (bytes: number) => void): Promise<void> {
  const { url, expected } = transfer;
  const had = (expected && measureFile(part)) || 0;
  if (had > 0 && expected && had >= expected.size) return reached(expected.size);
  const reply = await send(url, { ...call, headers: had > 0 ? { range: `bytes=${had}-` } : {} });
  let length = reply.statusCode === 206 ? had : 0;
  // It does not append, so that if the part's first writer was only stalled, both put the same bytes in one place.
  const file = createWriteStream(part, { flags: length > 0 ? "r+" : "w", start: length });
  let cut: unknown;
  // The cut is kept out of the pipeline, which would drop what it has not yet written.
  async function* chunks(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of reply) {
        length += chunk.length;
        yield chunk;
        if (expected && length > expected.size) return;
        reached(length);
      }
    } catch (error) {
      cut = error;
    }
  }
  await pipeline(chunks, file);
  if (cut) throw cut;
}

async function verify({ expected }: Transfer, part: string): Promise<void> {
  if (!expected) {
    if (/^\s*(<|$)/.test((await readFile(part)).toString("latin1", 0, 100)))
      throw new Error("a web page came in its place");
    return;
  }
  const size = measureFile(part) ?? 0;
  if (size < expected.size) throw new TransientError(`it ended after ${size} of ${expected.size} bytes`);
  const hash = await (expected.hash.length === 64 ? hashFile(part) : hashFile(part, "sha1", `blob ${size}\0`));
  if (hash === expected.hash) return;
  await rm(part);
  throw new TransientError("its hash is not the one that the Hub lists");
}
