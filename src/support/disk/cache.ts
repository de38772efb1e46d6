import { existsSync, mkdirSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { describeError, GelatoError } from "../errors.js";
import { withLock } from "./lock.js";
import { withTempPath } from "./temporary.js";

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
      `Cannot make ${folder}: ${describeError(error)}. Set GELATO_CACHE to another folder.`,
    );
  }
  return folder;
}

/** Returns the cache's folder for `key`, which `fill` makes once. It appears whole or not at all. */
export async function unpackedOnce(key: string, fill: (folder: string) => Promise<void>): Promise<string> {
  const folder = join(cacheFolder(), "unpacked", key);
  if (existsSync(folder)) return folder;
  makeCacheFolder("unpacked");
  await withLock(`${folder}.lock`, async () => {
    if (existsSync(folder)) return;
    await withTempPath(dirname(folder), async (temp) => {
      await mkdir(temp);
      await fill(temp);
      await rename(temp, folder);
    });
  });
  return folder;
}
