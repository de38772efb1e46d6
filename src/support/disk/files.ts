import { createHash, subtle } from "node:crypto";
import { createReadStream, existsSync, readdirSync } from "node:fs";
import { type FileHandle, open, readFile, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { formatBytes } from "../units.js";

export function overLimit(limit: number): Error {
  return new Error(`it is over the limit of ${formatBytes(limit)}`);
}

export async function collectBytes(chunks: AsyncIterable<Uint8Array>, limit: number): Promise<Buffer> {
  const collected: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > limit) throw overLimit(limit);
    collected.push(chunk);
  }
  return Buffer.concat(collected);
}

/** Reads a file or a pipe of at most `limit` bytes. */
export async function readBounded(path: string, limit: number): Promise<Buffer> {
  const file = await stat(path);
  if (file.size > limit) throw overLimit(limit);
  return file.isFile() ? readFile(path) : collectBytes(createReadStream(path), limit);
}

export async function withFile<T>(path: string, use: (handle: FileHandle) => Promise<T>): Promise<T> {
  const handle = await open(path);
  return use(handle).finally(() => handle.close());
}

export function sha256(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Hashes megabytes that would hold up the event loop. */
export async function sha256OffThread(content: Uint8Array): Promise<string> {
  return Buffer.from(await subtle.digest("SHA-256", content)).toString("hex");
}

export async function hashFile(path: string, algorithm = "sha256", prefix = ""): Promise<string> {
  const hash = createHash(algorithm).update(prefix);
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest("hex");
}

/** Returns `path` itself, or the innermost folder above it that exists. */
export function nearestExisting(path: string): string {
  let existing = resolve(path);
  while (!existsSync(existing)) existing = dirname(existing);
  return existing;
}

/** Returns the names in a folder, and none if it is gone or cannot be listed. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

export function leavesFolder(name: string): boolean {
  return isAbsolute(name) || name.includes("\0") || name.split(/[/\\]/).includes("..");
}

/** Joins `folder` and a name that someone else chose, which may not leave it. */
export function inside(folder: string, name: string): string {
  if (name === "" || leavesFolder(name)) throw new Error(`the path ${JSON.stringify(name)} leaves its folder`);
  return join(folder, name);
}
