import { constants, existsSync, readdirSync, readFileSync } from "node:fs";
import { access, link, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { type GelatoError, systemCode, writeError } from "../support/errors.js";
import type { Log } from "./log.js";

export interface StoredLog {
  path: string;
  log: Log;
}

/** YYYYMMDD_HHMMSS in local time. */
export function timestamp(date: Date): string {
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "_");
}

/** Checks that `folder` can be made and written to, without making it. */
export async function checkOutputFolder(folder: string): Promise<void> {
  let existing = resolve(folder);
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    if (!(await stat(existing)).isDirectory()) throw new Error(`${existing} is a file`);
    await access(existing, constants.W_OK | constants.X_OK);
  } catch (error) {
    throw unusableFolder(folder, error);
  }
}

export function unusableFolder(folder: string, error: unknown): GelatoError {
  return writeError(`to ${folder}`, error, "Choose another --output-dir");
}

/** The logs in `folder` that gelato-eval wrote, by name. */
export function readOwnLogs(folder: string): StoredLog[] {
  const names = readdirSync(folder).filter((name) => /^grounding_eval_.*\.json$/.test(name));
  return names.sort().flatMap((name) => {
    try {
      const log: Log = JSON.parse(readFileSync(join(folder, name), "utf8"));
      return log.metadata.run_id && Array.isArray(log.failed) ? { path: join(folder, name), log } : [];
    } catch {
      return [];
    }
  });
}

/** Writes each log whole or not at all. They replace the logs that a `resumed` run wrote earlier. */
export async function writeLogs(
  folder: string,
  logs: readonly Log[],
  modelName: string,
  resumed: boolean,
): Promise<StoredLog[]> {
  const runId = logs[0]?.metadata.run_id;
  const outdated = resumed ? readOwnLogs(folder).filter(({ log }) => log.metadata.run_id === runId) : [];
  const draft = join(folder, `.${runId}.tmp`);
  try {
    const written: StoredLog[] = [];
    for (const log of logs) written.push({ path: await writeLog(folder, draft, log, modelName), log });
    for (const { path } of outdated) await rm(path);
    return written;
  } catch (error) {
    throw writeError(`the log in ${folder}`, error, "Make room, then resume");
  } finally {
    await rm(draft, { force: true });
  }
}

/** If the log's name is taken, its timestamp moves on. */
async function writeLog(folder: string, draft: string, log: Log, model: string): Promise<string> {
  const { metadata } = log;
  for (let time = Date.now(); ; time += 1000) {
    metadata.timestamp = timestamp(new Date(time));
    const path = join(folder, `grounding_eval_${metadata.dataset}_${model}_${metadata.timestamp}.json`);
    await rm(draft, { force: true }); // it may still be a link to a published log
    await writeFile(draft, `${JSON.stringify(log, null, 2)}\n`, { flush: true });
    if (await publish(draft, path)) return path;
  }
}

/** False if `path` exists. A hard link cannot overwrite; where there are none, a rename has to do. */
async function publish(draft: string, path: string): Promise<boolean> {
  try {
    await link(draft, path);
  } catch (error) {
    if (systemCode(error) === "EEXIST" || existsSync(path)) return false;
    await rename(draft, path);
  }
  return true;
}
