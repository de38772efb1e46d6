import { closeSync, openSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { namesIn } from "../../support/files.js";
import { tryLock } from "../../support/lock.js";

const PREFIX = "gelato-eval-features-";

/**
 * Gives `work` the user's folder, or else a temporary one that is locked while it lasts. Those that killed sweeps have
 * left are removed first.
 */
export async function withFeatureFolder<T>(
  { featureDir, featureCache, runsOnce }: { featureDir?: string; featureCache: number; runsOnce: boolean },
  work: (folder: string | undefined) => Promise<T>,
): Promise<T> {
  if (featureDir !== undefined || featureCache === 0 || runsOnce) return work(featureDir);
  for (const name of namesIn(tmpdir()).filter((one) => one.startsWith(PREFIX))) {
    await removeIfAbandoned(join(tmpdir(), name)).catch(() => {}); // it may be another user's
  }
  // Without one, the sweep is only slower.
  const folder = await mkdtemp(join(tmpdir(), PREFIX)).catch(() => undefined);
  if (!folder) return work(undefined);
  const lock = openSync(folder, "r");
  try {
    tryLock(lock);
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 }).finally(() => closeSync(lock));
  }
}

async function removeIfAbandoned(path: string): Promise<void> {
  // An empty one takes no room, and its sweep may be about to lock it.
  if (namesIn(path).length === 0) return;
  const lock = openSync(path, "r");
  try {
    if (tryLock(lock)) await rm(path, { recursive: true });
  } finally {
    closeSync(lock);
  }
}
