import { constants, existsSync } from "node:fs";
import { access, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { nearestExisting } from "../support/disk/files.js";
import { writeWhole } from "../support/disk/write.js";
import { type GelatoError, systemCode, writeError } from "../support/errors.js";
import { fileNamePart } from "../support/text.js";
import type { LazyLog, Log } from "./log.js";
import { PIECE_BYTES } from "./reading/source-file.js";

export const LOG_NAME = /^grounding_eval_.*\.json$/s;

export interface StoredLog {
  path: string;
  log: Log;
}

/** Writes YYYYMMDD_HHMMSS, in local time. */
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

/** The 255 bytes of a file's name leave so many for the two names in it. */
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
  try {
    const written: string[] = [];
    for (const log of logs) written.push(await writeLog(folder, log, modelName));
    for (const path of outdated) await rm(path);
    return written;
  } catch (error) {
    const isFull = ["ENOSPC", "EDQUOT", "EFBIG"].includes(systemCode(error) ?? "");
    throw writeError(`the log in ${folder}`, error, `${isFull ? "Make room" : "Mend that"}, then resume`);
  }
}

export async function rewriteLog(path: string, log: LazyLog): Promise<void> {
  await writeWhole(path, logText(log));
}

/** If the log's name is taken, its timestamp moves on. */
async function writeLog(folder: string, log: LazyLog, model: string): Promise<string> {
  const { metadata } = log;
  for (let time = Date.now(); ; time += 1000) {
    metadata.timestamp = timestamp(new Date(time));
    const path = join(folder, logName(metadata.dataset, model, metadata.timestamp));
    if (!existsSync(path) && (await writeWhole(path, logText(log), { overwrite: false }))) return path;
  }
}

/** Gives a log as JSON in pieces. A sample has one line, since a line for each number would double the file. */
export function* logText(log: { sample_results: Iterable<unknown> }): Generator<string> {
  let text = "";
  for (const [key, value] of Object.entries(log).filter(([, one]) => one !== undefined)) {
    text += `${text ? "," : "{"}\n  ${JSON.stringify(key)}: `;
    if (key !== "sample_results") {
      text += JSON.stringify(value, null, 2).replaceAll("\n", "\n  ");
      continue;
    }
    let separator = "";
    text += "[";
    for (const item of log.sample_results) {
      if (text.length > PIECE_BYTES) {
        yield text;
        text = "";
      }
      text += `${separator}\n    ${JSON.stringify(item)}`;
      separator = ",";
    }
    text += "\n  ]";
  }
  yield `${text}\n}\n`;
}
