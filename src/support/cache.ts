import { existsSync, mkdirSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { causeOf, GelatoError } from "./errors.js";
import { withLock } from "./lock.js";

export function userCaches(): string {
  return process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
}

export function cacheFolder(): string {
  return resolve(process.env.GELATO_CACHE || join(userCaches(), "gelato-eval"));
}

export function makeCacheFolder(name: string): string {
  const folder = join(cacheFolder(), name);
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new GelatoError(
      "SETUP_FAILED",
      `Cannot make ${folder}: ${causeOf(error)}. Set GELATO_CACHE to another folder.`,
    );
  }
  return folder;
}

/** The cache's folder for `key`, which `fill` makes once. It appears whole or not at all. */
export async function unpackedOnce(key: string, fill: (folder: string) => Promise<void>): Promise<string> {
  const folder = join(cacheFolder(), "unpacked", key);
  if (existsSync(folder)) return folder;
  makeCacheFolder("unpacked");
  await withLock(`${folder}.lock`, async () => {
    if (existsSync(folder)) return;
    const draft = `${folder}.tmp`;
    try {
      await rm(draft, { recursive: true, force: true });
      await mkdir(draft);
      await fill(draft);
      await rename(draft, folder);
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  });
  return folder;
}
