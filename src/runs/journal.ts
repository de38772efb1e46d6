import { randomBytes } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  constants,
  fdatasync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  rmSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { tryLock } from "../support/disk/lock.js";
import { openTempFile } from "../support/disk/temporary.js";
import { writeWhole } from "../support/disk/write.js";
import { GelatoError, writeError } from "../support/errors.js";
import { FORMAT_VERSION } from "./log.js";
import { timestamp } from "./log-file.js";
import type { JournalEntry, JournalHeader } from "./reading/journal-lines.js";
import type { RunSpec } from "./run-spec.js";

export const JOURNAL_NAME = /^grounding_eval_.*\.journal\.jsonl$/;

export function newRunId(): string {
  return `${timestamp(new Date())}_${randomBytes(4).toString("hex")}`;
}

/** Finds where the last whole line ends. */
function intactLength(descriptor: number): number {
  const block = Buffer.alloc(1 << 16);
  for (let end = fstatSync(descriptor).size; end > 0; end -= block.length) {
    const start = Math.max(0, end - block.length);
    const lineEnd = block.subarray(0, readSync(descriptor, block, 0, end - start, start)).lastIndexOf("\n");
    if (lineEnd >= 0) return start + lineEnd + 1;
  }
  return 0;
}

const BLOCK_BYTES = 1 << 14;
const unreachableReaders = new FinalizationRegistry(closeSync);

/** An unfinished run writes a line here for each finished sample. Whoever has it open holds its lock. */
export class Journal {
  private appended = 0;
  private length: number;
  /** A temporary journal gathers lines here, since nothing depends on when they reach the disk. */
  private unwritten = "";
  /** Lines are mostly read in order, so the last block that was read often has the next. */
  private block = { start: 0, bytes: Buffer.alloc(0) };
  private syncing: Promise<void> | undefined;
  /** This descriptor holds no lock, and stays open after `close`. */
  private reader: number | undefined;

  private constructor(
    readonly path: string,
    readonly runId: string,
    readonly isResumed: boolean,
    private readonly descriptor: number,
  ) {
    this.length = fstatSync(descriptor).size;
  }

  static async create(folder: string, identity: RunSpec): Promise<Journal> {
    const runId = newRunId();
    const path = join(folder, `grounding_eval_${runId}.journal.jsonl`);
    const header: JournalHeader = { format_version: FORMAT_VERSION, run_id: runId, identity };
    let descriptor = -1;
    // It gets its name only once it is locked and has its header.
    await writeWhole(path, async (temp) => {
      descriptor = openSync(temp, "ax+");
      tryLock(descriptor);
      appendFileSync(descriptor, `${JSON.stringify(header)}\n`);
    }).catch((error) => Promise.reject(writeFailure(path, error)));
    return new Journal(path, runId, false, descriptor);
  }

  /** Its file has no name, so nothing can resume it. Its `path` is the folder, for messages. */
  static temporary(): Journal {
    try {
      const descriptor = openTempFile();
      appendFileSync(descriptor, "\n"); // no entry may start at zero
      return new Journal(tmpdir(), "", false, descriptor);
    } catch (error) {
      throw temporaryFailure(error);
    }
  }

  static reopen(path: string, runId: string): Journal {
    let descriptor: number | undefined;
    try {
      descriptor = openSync(path, constants.O_RDWR | constants.O_APPEND);
      if (!tryLock(descriptor) || fstatSync(descriptor).nlink === 0) {
        throw new GelatoError("CANNOT_RESUME", `Another run is writing ${path}. Wait for it, or stop it first.`);
      }
      ftruncateSync(descriptor, intactLength(descriptor));
      return new Journal(path, runId, true, descriptor);
    } catch (error) {
      if (descriptor !== undefined) closeSync(descriptor);
      throw error instanceof GelatoError ? error : writeFailure(path, error);
    }
  }

  read(start: number): { entry: JournalEntry; bytes: number } {
    for (let size = BLOCK_BYTES; ; size *= 4) {
      const { bytes } = this.block;
      const from = start - this.block.start;
      const end = from < 0 ? -1 : bytes.indexOf(10, from);
      if (end >= 0) return { entry: JSON.parse(bytes.toString("utf8", from, end)), bytes: end - from };
      if (size > BLOCK_BYTES && bytes.length < size / 4)
        throw writeFailure(this.path, new Error("something else has cut it short"));
      this.flush();
      const block = Buffer.allocUnsafe(size);
      this.block = { start, bytes: block.subarray(0, readSync(this.reader ?? this.descriptor, block, 0, size, start)) };
    }
  }

  /** Lets `read` work after `close`, for as long as anything refers to this journal. */
  keepReadable(): void {
    if (this.reader !== undefined) return;
    this.reader = openSync(`/proc/self/fd/${this.descriptor}`, "r");
    unreachableReaders.register(this, this.reader);
  }

  /** A run's line is written before this returns, and is on the disk soon after. */
  append(entry: JournalEntry): { start: number; bytes: number } {
    const line = `${JSON.stringify(entry)}\n`;
    const [start, bytes] = [this.length, Buffer.byteLength(line)];
    this.unwritten += line;
    if (this.runId || this.unwritten.length > 4 * BLOCK_BYTES) this.flush();
    this.appended += 1;
    this.length += bytes;
    if (this.runId) this.syncing ??= this.sync();
    return { start, bytes };
  }

  /** Removes it if the run is `complete`, or if it never held a sample. */
  async close(complete = false): Promise<void> {
    await this.syncing;
    if (this.reader !== undefined) this.flush();
    if (this.runId && (complete || (!this.isResumed && this.appended === 0))) rmSync(this.path, { force: true });
    closeSync(this.descriptor);
  }

  private flush(): void {
    const text = this.unwritten;
    this.unwritten = "";
    try {
      if (text) appendFileSync(this.descriptor, text);
    } catch (error) {
      throw this.runId ? writeFailure(this.path, error) : temporaryFailure(error);
    }
  }

  private async sync(): Promise<void> {
    for (let synced = -1; synced < this.appended; ) {
      synced = this.appended;
      await new Promise((done) => fdatasync(this.descriptor, done)); // a failure shows at the next write
    }
    this.syncing = undefined;
  }
}

function temporaryFailure(error: unknown): GelatoError {
  return writeError(`a temporary file in ${tmpdir()}`, error, "Make room, or set TMPDIR to another folder");
}

function writeFailure(path: string, error: unknown): GelatoError {
  return writeError(`the journal ${path}`, error, "Make room, then resume");
}
