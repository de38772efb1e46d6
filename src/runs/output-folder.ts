import { closeSync, existsSync, openSync, readdirSync, statSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { basename, join } from "node:path";
import { tryLock } from "../support/disk/lock.js";
import { describeError, writeError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";
import { JOURNAL_NAME } from "./journal.js";
import { FORMAT_VERSION, type Metadata } from "./log.js";
import { LOG_NAME } from "./log-file.js";
import { readRun } from "./read-run.js";
import { type JournalHeader, readHeader } from "./reading/journal-lines.js";
import { SourceFile } from "./reading/source-file.js";

export interface ListedLog {
  path: string;
  metadata: Metadata;
  /** No sample failed. */
  complete: boolean;
}

export interface ListedJournal {
  path: string;
  bytes: number;
  /** It is unset if the line is damaged, or of a later format. */
  header?: JournalHeader;
}

/** Lists the runs that a folder holds. Each file is read once while it stays the same, however many checkpoints ask. */
export class OutputFolder {
  private readonly known = new Map<string, unknown>();

  constructor(
    readonly path: string,
    private readonly notify: Notify,
  ) {}

  /** Only the logs of our own runs are listed, in the order of their names. */
  logs(): Promise<ListedLog[]> {
    return this.list(LOG_NAME, async (path) => {
      const { metadata, failed } = (await readRun(path)).summary;
      return metadata.run_id ? { path, metadata: metadata as Metadata, complete: failed.length === 0 } : undefined;
    });
  }

  /** The furthest comes first. */
  async journals(): Promise<ListedJournal[]> {
    const journals = await this.list(JOURNAL_NAME, async (path, bytes) => {
      const header = await readHeader(await SourceFile.open(path));
      return { path, bytes, header: header?.format_version === FORMAT_VERSION ? header : undefined };
    });
    return journals.sort((a, b) => b.bytes - a.bytes);
  }

  /** Moves a file to where no glob of logs finds it, and gives its new path. */
  async setAside(path: string): Promise<string> {
    let aside = join(this.path, "superseded", basename(path));
    // A name is free again once its log has moved, and a grid's logs take many names within a second.
    for (let copy = 2; existsSync(aside); copy += 1) aside = join(this.path, "superseded", `${copy}_${basename(path)}`);
    try {
      await mkdir(join(aside, ".."), { recursive: true });
      await rename(path, aside);
    } catch (error) {
      throw writeError(aside, error, `Move ${path} away yourself`);
    }
    return aside;
  }

  private async list<T>(pattern: RegExp, read: (path: string, bytes: number) => Promise<T | undefined>): Promise<T[]> {
    const names = existsSync(this.path) ? readdirSync(this.path).filter((name) => pattern.test(name)) : [];
    const listed: T[] = [];
    for (const path of names.sort().map((name) => join(this.path, name))) {
      const file = statSync(path, { throwIfNoEntry: false });
      const stamp = `${file?.size} ${file?.ctimeMs} ${path}`;
      if (!this.known.has(stamp)) {
        const found = await read(path, file?.size ?? 0).catch((error) => {
          // One that vanishes meanwhile belonged to a run that has just ended.
          if (existsSync(path))
            this.notify(`Warning: passing over ${path}: ${describeError(error).replace(`Cannot read ${path}: `, "")}.`);
        });
        this.known.set(stamp, found);
      }
      const found = this.known.get(stamp) as T | undefined;
      if (found) listed.push(found);
    }
    return listed;
  }
}

export function isBeingWritten(journal: string): boolean {
  try {
    const descriptor = openSync(journal, "r+");
    const free = tryLock(descriptor);
    closeSync(descriptor);
    return !free;
  } catch {
    return true; // gone, or someone else's
  }
}
