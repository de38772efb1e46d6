/** Wherever logs are asked for, a folder stands for the logs in it. */
import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { GelatoError } from "../support/errors.js";
import type { Notify } from "../support/findings.js";
import { listSome, naturalOrder, printable } from "../support/text.js";
import { JOURNAL_NAME } from "./journal.js";
import { LOG_NAME } from "./log-file.js";
import { startsLikeOwnLog } from "./reading/json-list.js";
import { unreadable } from "./reading/source-file.js";

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false; // its reader says why
  }
}

/** A log that `score --json` printed may have any name. */
function startsLikeLog(path: string): boolean {
  if (!path.endsWith(".json") || !statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  const [descriptor, head] = [openSync(path, "r"), Buffer.alloc(64)];
  readSync(descriptor, head);
  closeSync(descriptor);
  return startsLikeOwnLog(head);
}

function listLogs(folder: string, notify?: Notify): string[] {
  let names: string[];
  let logs: string[];
  try {
    names = readdirSync(folder).sort(naturalOrder);
    logs = names.filter((name) => LOG_NAME.test(name) || startsLikeLog(join(folder, name)));
  } catch (error) {
    throw unreadable(folder, error);
  }
  const others = names.filter((name) => /\.(jsonl?|xlsx)$/i.test(name) && !logs.includes(name));
  if (logs.length > 0 && others.length > 0)
    notify?.(
      `Taking only the logs in ${printable(folder)}. If any of these is a result, name it: ${listSome(others, 4)}`,
    );
  if (logs.length > 0) return logs.map((name) => join(folder, name));
  const journal = names.find((name) => JOURNAL_NAME.test(name));
  const remedy = journal
    ? `Its run is unfinished: resume it, or name ${join(folder, journal)}`
    : "Name a run's own -o, since subfolders are not searched. Name other tools' files themselves";
  throw new GelatoError("INVALID_INPUT", `${folder} holds no log. ${remedy}.`);
}

export function expandLogs<Source>(sources: readonly (Source | string)[], notify?: Notify): (Source | string)[] {
  return sources.flatMap((source): (Source | string)[] =>
    typeof source === "string" && isFolder(source) ? listLogs(source, notify) : [source],
  );
}

export function expandOneLog<Source>(source: Source | string): Source | string {
  const [log = source, ...others] = expandLogs([source]);
  if (others.length === 0) return log;
  const names = [log, ...others].map((path) => String(path).replace(/.*\//s, ""));
  throw new GelatoError("INVALID_INPUT", `${source} holds several logs (${listSome(names, 4)}). Name one.`);
}
