/** Where lines go the moment they are made: a file, a named pipe, or one of the process's own streams. */
import { appendFileSync, closeSync, constants, fstatSync, mkdirSync, openSync, readSync, statSync } from "node:fs";
import { Socket } from "node:net";
import { dirname, resolve } from "node:path";
import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { systemCode } from "../support/errors.js";

export interface LineFile {
  write(line: string): void;
  close(): Promise<void>;
}

export interface Opening {
  /** What every line starts with. A file that holds anything else is refused. */
  start: string;
  onWait(): void;
  /** Told of a write that failed. */
  onError(error: unknown): void;
  signal: AbortSignal;
}

const READER_POLL_MS = 100;

/** Under a parent program these are often sockets, which cannot be opened by name. */
export function ownStreamAt(path: string): Writable | undefined {
  const [, name] = /^\/(?:dev|dev\/fd|proc\/self\/fd)\/(stdout|stderr|1|2)$/.exec(resolve(path)) ?? [];
  if (name === undefined) return undefined;
  return name === "stdout" || name === "1" ? process.stdout : process.stderr;
}

function intoStream(stream: Writable, { onError }: Opening, release: () => void = () => {}): LineFile {
  let written: Promise<unknown> = Promise.resolve();
  stream.on("error", onError);
  return {
    write(line) {
      written = new Promise((settle) => stream.write(line, settle));
    },
    close: () => written.then(release),
  };
}

/** Without blocking, so that neither an absent reader nor a slow one keeps signals and ranks from being heard. */
async function intoPipe(path: string, opening: Opening): Promise<LineFile> {
  for (let tries = 0; ; tries += 1) {
    try {
      const pipe = new Socket({ fd: openSync(path, constants.O_WRONLY | constants.O_NONBLOCK), readable: false });
      return intoStream(pipe, opening, () => pipe.destroy());
    } catch (error) {
      if (systemCode(error) !== "ENXIO") throw error;
    }
    if (tries === 0) opening.onWait();
    await sleep(READER_POLL_MS, undefined, { signal: opening.signal });
  }
}

function textAt(descriptor: number, position: number, length: number): string {
  const bytes = Buffer.alloc(length);
  return bytes.toString("utf8", 0, readSync(descriptor, bytes, 0, length, position));
}

function intoFile(path: string, { start, onError }: Opening): LineFile {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(path, "a+");
  const { size } = fstatSync(descriptor);
  if (size > 0 && !start.startsWith(textAt(descriptor, 0, start.length))) {
    closeSync(descriptor);
    throw new Error("it holds something other than events");
  }
  // A full disk may have cut the last line short.
  if (size > 0 && textAt(descriptor, size - 1, 1) !== "\n") appendFileSync(descriptor, "\n");
  return {
    write(line) {
      try {
        appendFileSync(descriptor, line);
      } catch (error) {
        onError(error);
      }
    },
    close: async () => closeSync(descriptor),
  };
}

/** A file is appended to. For a named pipe, it waits until there is a reader. */
export async function openLineFile(path: string, opening: Opening): Promise<LineFile> {
  const own = ownStreamAt(path);
  if (own) return intoStream(own, opening);
  return statSync(path, { throwIfNoEntry: false })?.isFIFO() ? intoPipe(path, opening) : intoFile(path, opening);
}
