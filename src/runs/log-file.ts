import { randomUUID } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { access, link, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type GelatoError, systemCode, writeError } from "../support/errors.js";
import { nearestExisting, viaDraft } from "../support/files.js";
import { jsonChunks, jsonChunksWithList, openFile, parseWithList } from "../support/json-stream.js";
import { fileNamePart } from "../support/text.js";
import type { LazyLog, Log, SampleResult } from "./log.js";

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
  const existing = nearestExisting(folder);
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

/** A log that needs no checking. Each sample gives way to what `keep` makes of it. */
export async function readOwnLog(path: string, keep: (result: SampleResult) => unknown): Promise<Log> {
  return (await parseWithList(await openFile(path), "sample_results", (item) => keep(item as SampleResult))) as Log;
}

/** What the 255 bytes of a file's name leave for the two names in it. */
const NAME_BYTES = 255 - "grounding_eval___YYYYMMDD_HHMMSS.json".length;

export function logName(dataset: string, model: string, time = timestamp(new Date())): string {
  const first = fileNamePart(dataset, Math.max(NAME_BYTES / 2, NAME_BYTES - Buffer.byteLength(model)));
  return `grounding_eval_${first}_${fileNamePart(model, NAME_BYTES - Buffer.byteLength(first))}_${time}.json`;
}

/** A few file systems allow less than 255 bytes, and a whole path has its limit too. */
export async function checkLogName(folder: string, name: string): Promise<void> {
  await stat(join(folder, name)).catch((error) => {
    if (systemCode(error) === "ENAMETOOLONG")
      throw writeError(join(folder, name), error, "Choose a shorter --output-dir or --model-name");
  });
}

/** Writes each log whole or not at all, and then removes the `outdated` ones. Gives their paths. */
export async function writeLogs(
  folder: string,
  logs: readonly LazyLog[],
  modelName: string,
  outdated: readonly string[],
): Promise<string[]> {
  const draft = join(folder, `.${logs[0]?.metadata.run_id}.tmp`);
  try {
    const written: string[] = [];
    for (const log of logs) written.push(await writeLog(folder, draft, log, modelName));
    for (const path of outdated) await rm(path);
    return written;
  } catch (error) {
    const isFull = ["ENOSPC", "EDQUOT", "EFBIG"].includes(systemCode(error) ?? "");
    throw writeError(`the log in ${folder}`, error, `${isFull ? "Make room" : "Mend that"}, then resume`);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Replaces a log whole or not at all. */
export function rewriteLog(path: string, log: LazyLog): Promise<void> {
  const hidden = join(dirname(path), `.${randomUUID()}.tmp`);
  return viaDraft(hidden, path, (draft) => writeFile(draft, textOf(log), { flush: true }));
}

/** If the log's name is taken, its timestamp moves on. */
async function writeLog(folder: string, draft: string, log: LazyLog, model: string): Promise<string> {
  const { metadata } = log;
  for (let time = Date.now(); ; time += 1000) {
    metadata.timestamp = timestamp(new Date(time));
    const path = join(folder, logName(metadata.dataset, model, metadata.timestamp));
    if (existsSync(path)) continue;
    await rm(draft, { force: true }); // it may still be a link to a published log
    await writeFile(draft, textOf(log), { flush: true });
    if (await publish(draft, path)) return path;
  }
}

/** A line for each number of a million samples would double the file. */
function textOf(log: LazyLog): Iterable<string> {
  if (log.metadata.streamed) return jsonChunksWithList(log, "sample_results", log.sample_results);
  return jsonChunks({ ...log, sample_results: [...log.sample_results] });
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
