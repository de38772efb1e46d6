import { closeSync, existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { JOURNAL_NAME, Journal, type JournalHeader, parseJournal, type RunIdentity } from "../runs/journal.js";
import { FORMAT_VERSION } from "../runs/log.js";
import { readOwnLogs, type StoredLog } from "../runs/log-file.js";
import { GelatoError } from "../support/errors.js";
import { tryLock } from "../support/lock.js";
import { counted } from "../support/units.js";
import { differences, identityOfLog } from "./identity.js";

interface Unfinished {
  path: string;
  header?: JournalHeader;
  samples: number;
}

/** A journal to go on with, or the logs of a run that has nothing left to do. */
export type Beginning = { journal: Journal } | { finished: StoredLog[] };

/**
 * "never" starts afresh. "only" resumes, and refuses if the unfinished run is another. "exact" is for a sweep, whose
 * folder holds many runs: it resumes what has this identity and this model's path, and minds nothing else.
 */
export type Resumption = "never" | "only" | "exact";

function isSame(stored: RunIdentity, identity: RunIdentity, resumption: Resumption): boolean {
  return (
    differences(stored, identity).length === 0 &&
    (resumption !== "exact" || resolve(stored.model_path) === resolve(identity.model_path))
  );
}

/** Decides how a run begins, from what the output folder holds. */
export function beginRun(
  folder: string,
  identity: RunIdentity,
  resumption: Resumption,
  notify: (message: string) => void,
): Beginning {
  const unfinished = findUnfinished(folder);
  const same = unfinished.find(({ header }) => header && isSame(header.identity, identity, resumption));
  if (resumption !== "never" && same) {
    const journal = Journal.reopen(same.path);
    notify(`Resuming ${same.path}, which has ${counted(journal.earlier.length, "finished sample")}.`);
    return { journal };
  }
  if (resumption === "exact") return { journal: Journal.create(folder, identity) };
  const finished = resumption === "only" ? finishedLogs(folder, identity, resumption) : [undefined];
  if (finished.every((log) => log !== undefined)) return { finished };

  for (const run of unfinished.filter(({ path }) => !isBeingWritten(path))) {
    if (resumption === "only") throw refusal(run, identity);
    notify(
      `${run.path} is an unfinished run with ${counted(run.samples, "sample")}. It is left as it is; --resume continues it.`,
    );
  }
  return { journal: Journal.create(folder, identity) };
}

/** The dtype of the run that differs from `identity` in nothing else: its journal's, or else its latest log's. */
export function storedDtype(folder: string, identity: RunIdentity, resumption: Resumption): string | undefined {
  if (!existsSync(folder)) return undefined;
  const matching = (stored: RunIdentity | undefined, annotations = identity.annotations): boolean =>
    stored !== undefined && isSame(stored, { ...identity, annotations, dtype: stored.dtype }, resumption);
  const journal = findUnfinished(folder).find(({ header }) => matching(header?.identity));
  const stored =
    journal?.header?.identity ??
    readOwnLogs(folder)
      .map(({ log }) => identityOfLog(log.metadata))
      .findLast((logged) => identity.annotations.some((file) => matching(logged, [file])));
  return stored?.dtype ?? undefined;
}

/** The furthest first. A journal that vanishes meanwhile belonged to a run that has just ended. */
function findUnfinished(folder: string): Unfinished[] {
  const read = (path: string): Unfinished[] => {
    try {
      const { header, entries } = parseJournal(readFileSync(path));
      return [
        { path, header: header?.format_version === FORMAT_VERSION ? header : undefined, samples: entries.length },
      ];
    } catch {
      return [];
    }
  };
  return readdirSync(folder)
    .filter((name) => JOURNAL_NAME.test(name))
    .flatMap((name) => read(join(folder, name)))
    .sort((a, b) => b.samples - a.samples);
}

function isBeingWritten(path: string): boolean {
  try {
    const descriptor = openSync(path, "r+");
    const free = tryLock(descriptor);
    closeSync(descriptor);
    return !free;
  } catch {
    return true; // gone, or someone else's
  }
}

/** For each benchmark of the run, its log if that is finished. None are while the run's own journal is there. */
export function finishedLogs(folder: string, identity: RunIdentity, resumption: Resumption): (StoredLog | undefined)[] {
  const isUnfinished = (): boolean =>
    findUnfinished(folder).some(({ header }) => header && isSame(header.identity, identity, resumption));
  const complete =
    existsSync(folder) && !isUnfinished() ? readOwnLogs(folder).filter(({ log }) => log.failed.length === 0) : [];
  return identity.annotations.map((file) =>
    complete.findLast(({ log }) =>
      isSame(identityOfLog(log.metadata), { ...identity, annotations: [file] }, resumption),
    ),
  );
}

function refusal({ path, header }: Unfinished, identity: RunIdentity): GelatoError {
  const why = header
    ? differences(header.identity, identity).join("; ")
    : "its first line is damaged, or a newer gelato-eval wrote it";
  return new GelatoError(
    "CANNOT_RESUME",
    `Cannot resume ${path}: ${why}. Use the same settings, or leave out --resume to start another run.`,
  );
}
