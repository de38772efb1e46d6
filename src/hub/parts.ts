/**
 * Each unfinished download has a name of its own, because on Lustre and some NFS mounts flock may succeed for every
 * node at once, and two writers would spoil one file.
 */
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { namesIn } from "../support/disk/files.js";
import { systemCode } from "../support/errors.js";

/** Ours, or the shared name of older programs. huggingface_hub's own unique parts are left to it. */
const PART = /^(.*?)(\.gelato-[0-9a-f]+)?\.incomplete$/;
const QUIET_MS = 2000;

export function newPart(path: string): string {
  return `${path}.gelato-${randomBytes(6).toString("hex")}.incomplete`;
}

/** Returns the parts that lie beside `paths`, by the path that they were to become. */
export function findParts(paths: readonly string[]): Map<string, string[]> {
  const parts = new Map<string, string[]>();
  for (const folder of new Set(paths.map((path) => dirname(path)))) {
    for (const name of namesIn(folder)) {
      const whole = PART.exec(name)?.[1];
      if (whole) parts.set(join(folder, whole), [...(parts.get(join(folder, whole)) ?? []), join(folder, name)]);
    }
  }
  return parts;
}

/** Renames the longest of the parts that nobody is writing to `own`, and removes the rest of them. */
export async function adoptPart(parts: readonly string[], own: string, signal?: AbortSignal): Promise<void> {
  const look = (path: string) => statSync(path, { throwIfNoEntry: false });
  const seen = parts.flatMap((path) => {
    const stats = look(path);
    return stats ? { path, size: stats.size, mtimeMs: stats.mtimeMs } : [];
  });
  if (seen.some(({ mtimeMs }) => Date.now() - mtimeMs < QUIET_MS)) await sleep(QUIET_MS, undefined, { signal });
  const [longest, ...others] = seen
    .filter(({ path, size }) => look(path)?.size === size)
    .sort((a, b) => b.size - a.size);
  for (const { path } of others) await rm(path, { force: true });
  if (!longest) return;
  await rename(longest.path, own).catch((error) => {
    if (systemCode(error) !== "ENOENT") throw error; // else another node took it first
  });
}
