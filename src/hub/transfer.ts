import { createWriteStream, statSync } from "node:fs";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import { causeOf, GelatoError } from "../support/errors.js";
import { hashFile } from "../support/files.js";
import { type Call, HttpError, send, TransientError, withRetries } from "../support/http.js";
import { withLock } from "../support/lock.js";
import { counted, formatBytes, sum } from "../support/units.js";
import type { Watcher } from "../support/watcher.js";

export interface Transfer {
  name: string;
  url: string;
  path: string;
  lockPath: string;
  /** The hash is a SHA-256 of the bytes, or git's SHA-1 of the blob. */
  expected?: { size: number; hash: string };
}

export const RETRIES = 5;
export const SILENCE_MS = 60_000;
const AT_ONCE = 8;

function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

/** Where huggingface_hub leaves a part too, so that either can finish the other's. */
function partOf({ path }: Transfer): string {
  return `${path}.incomplete`;
}

function isDone({ path, expected }: Transfer): boolean {
  const size = sizeOf(path);
  return size !== undefined && size === (expected?.size ?? size);
}

/** Fetches the files that are not there yet. Each appears whole and verified, or not at all. */
export async function transferAll(
  name: string,
  transfers: readonly Transfer[],
  bearer: Call["bearer"],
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
  let doneBytes = 0;
  const fetchOne = async (transfer: Transfer): Promise<void> => {
    let counted = 0;
    const reached = (bytes: number): void => {
      doneBytes += bytes - counted;
      counted = bytes;
      watcher.onDownload?.({ name, doneBytes, totalBytes });
    };
    if (signal.aborted) return;
    await fetchFile(transfer, { bearer, signal, timeoutMs: SILENCE_MS }, reached).catch((error) =>
      failed.abort(failureOf(`${transfer.name} of ${name}`, error)),
    );
  };
  const limit = pLimit(AT_ONCE);
  await Promise.all(missing.map((transfer) => limit(fetchOne, transfer)));
  signal.throwIfAborted();
}

export function failureOf(what: string, error: unknown): GelatoError {
  const denied = error instanceof HttpError && [401, 403].includes(error.status);
  const remedy = denied
    ? "Check the name. If it is private or gated, set HF_TOKEN to a token that may read it."
    : error instanceof HttpError && error.status === 404
      ? "Check the name and the revision."
      : "Run the command again to go on from there.";
  return new GelatoError("DOWNLOAD_FAILED", `Cannot download ${what}: ${causeOf(error)}. ${remedy}`);
}

async function fetchFile(transfer: Transfer, call: Call, reached: (bytes: number) => void): Promise<void> {
  const { path, lockPath } = transfer;
  for (const file of [path, lockPath]) await mkdir(dirname(file), { recursive: true });
  let furthest = 0;
  const advanced = (): boolean => {
    const before = furthest;
    furthest = Math.max(furthest, sizeOf(partOf(transfer)) ?? 0);
    return furthest > before;
  };
  const attempt = async (): Promise<void> => {
    if (isDone(transfer)) return reached(sizeOf(path) ?? 0); // another process was quicker
    await receive(transfer, call, reached);
    await verify(transfer);
    await rename(partOf(transfer), path);
  };
  await withLock(
    lockPath,
    () => withRetries(attempt, { retries: RETRIES, signal: call.signal, advanced }),
    call.signal,
  );
}

/** Completes the part. Without a hash to catch a bad join, it starts afresh. */
async function receive(transfer: Transfer, call: Call, reached: (bytes: number) => void): Promise<void> {
  const { url, expected } = transfer;
  const had = (expected && sizeOf(partOf(transfer))) || 0;
  if (had > 0 && expected && had >= expected.size) return reached(expected.size);
  const reply = await send(url, { ...call, headers: had > 0 ? { range: `bytes=${had}-` } : {} });
  let length = reply.statusCode === 206 ? had : 0;
  const file = createWriteStream(partOf(transfer), { flags: length > 0 ? "a" : "w" });
  let cut: unknown;
  // The cut is kept out of the pipeline, which would drop what it has not yet written.
  async function* chunks(): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of reply.body) {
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

async function verify(transfer: Transfer): Promise<void> {
  const { expected } = transfer;
  const part = partOf(transfer);
  if (!expected) {
    if (/^\s*(<|$)/.test((await readFile(part)).toString("latin1", 0, 100)))
      throw new Error("a web page came in its place");
    return;
  }
  const size = sizeOf(part) ?? 0;
  if (size < expected.size) throw new TransientError(`it ended after ${size} of ${expected.size} bytes`);
  const hash = await (expected.hash.length === 64 ? hashFile(part) : hashFile(part, "sha1", `blob ${size}\0`));
  if (hash === expected.hash) return;
  await rm(part);
  throw new TransientError("its hash is not the one that the Hub lists");
}
