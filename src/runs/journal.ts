import { randomBytes } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  constants,
  fdatasync,
  fstatSync,
  ftruncateSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
} from "node:fs";
import { join } from "node:path";
import { GelatoError, writeError } from "../support/errors.js";
import { tryLock } from "../support/lock.js";
import { FORMAT_VERSION, type Metadata, type SampleResult } from "./log.js";
import { timestamp } from "./log-file.js";

export const JOURNAL_NAME = /^grounding_eval_.*\.journal\.jsonl$/;

/** Two runs with one identity give the same logs. It also holds every option that decides answers, as the log does. */
export interface RunIdentity
  extends Pick<Metadata, "model_path" | "checkpoint_fingerprint" | "prompt_mode" | "prompt" | "dtype"> {
  annotations: Pick<Metadata, "annotations_path" | "annotations_sha256">[];
}

/** The first line. */
export interface JournalHeader {
  format_version: number;
  run_id: string;
  identity: RunIdentity;
}

/** Every further line. `benchmark` counts the annotation files from zero. */
export interface JournalEntry {
  benchmark: number;
  result: SampleResult;
}

export function newRunId(): string {
  return `${timestamp(new Date())}_${randomBytes(4).toString("hex")}`;
}

function parseLine<T>(line: string): T | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Skips a torn or damaged line, whose sample is then simply run again. `intact` ends at the last whole line. */
export function parseJournal(bytes: Buffer): { header?: JournalHeader; entries: JournalEntry[]; intact: number } {
  const intact = bytes.lastIndexOf("\n") + 1;
  const [first = "", ...rest] = bytes.toString("utf8", 0, intact).split("\n");
  const header = parseLine<JournalHeader>(first);
  const entries = rest
    .map(parseLine<JournalEntry>)
    .filter((entry): entry is JournalEntry => typeof entry?.result?.id === "string");
  return { header: Array.isArray(header?.identity?.annotations) ? header : undefined, entries, intact };
}

/** The record of an unfinished run: a line per finished sample. Whoever has it open holds its lock. */
export class Journal {
  private entryCount: number;
  private syncing: Promise<void> | undefined;

  private constructor(
    readonly path: string,
    readonly runId: string,
    /** What it held when it was opened. */
    readonly earlier: readonly JournalEntry[],
    private readonly descriptor: number,
  ) {
    this.entryCount = earlier.length;
  }

  static create(folder: string, identity: RunIdentity): Journal {
    const runId = newRunId();
    const path = join(folder, `grounding_eval_${runId}.journal.jsonl`);
    const header: JournalHeader = { format_version: FORMAT_VERSION, run_id: runId, identity };
    // Under another name until it is locked and has its header.
    const draft = `${path}.tmp`;
    try {
      const descriptor = openSync(draft, "ax");
      tryLock(descriptor);
      appendFileSync(descriptor, `${JSON.stringify(header)}\n`);
      renameSync(draft, path);
      return new Journal(path, runId, [], descriptor);
    } catch (error) {
      rmSync(draft, { force: true });
      throw writeFailure(path, error);
    }
  }

  static reopen(path: string): Journal {
    let descriptor: number | undefined;
    try {
      descriptor = openSync(path, constants.O_RDWR | constants.O_APPEND);
      if (!tryLock(descriptor) || fstatSync(descriptor).nlink === 0) {
        throw new GelatoError("CANNOT_RESUME", `Another run is writing ${path}. Wait for it, or stop it first.`);
      }
      const { header, entries, intact } = parseJournal(readFileSync(descriptor));
      ftruncateSync(descriptor, intact);
      return new Journal(path, header?.run_id ?? "", entries, descriptor);
    } catch (error) {
      if (descriptor !== undefined) closeSync(descriptor);
      throw error instanceof GelatoError ? error : writeFailure(path, error);
    }
  }

  /** Written before it returns, and on the disk soon after. */
  append(entry: JournalEntry): void {
    try {
      appendFileSync(this.descriptor, `${JSON.stringify(entry)}\n`);
    } catch (error) {
      throw writeFailure(this.path, error);
    }
    this.entryCount += 1;
    this.syncing ??= this.sync();
  }

  /** Removes it if the run is `complete`, or if it holds nothing. */
  async close(complete: boolean): Promise<void> {
    await this.syncing;
    if (complete || this.entryCount === 0) rmSync(this.path, { force: true });
    closeSync(this.descriptor);
  }

  private async sync(): Promise<void> {
    for (let synced = -1; synced < this.entryCount; ) {
      synced = this.entryCount;
      await new Promise((done) => fdatasync(this.descriptor, done)); // a failure shows at the next write
    }
    this.syncing = undefined;
  }
}

function writeFailure(path: string, error: unknown): GelatoError {
  return writeError(`the journal ${path}`, error, "Make room, then resume");
}
