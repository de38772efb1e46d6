/** Where the lines of `--events` go the moment they are made: a file, a named pipe, stdout or stderr. */
import { appendFileSync, closeSync, fstatSync, mkdirSync, openSync, readSync, statSync } from "node:fs";
import { Socket } from "node:net";
import { dirname, resolve } from "node:path";
import type { Writable } from "node:stream";
import { type GelatoError, systemCode, writeError } from "../support/errors.js";
import { printable } from "../support/text.js";
import type { EventLine } from "./event-lines.js";

const LINE_START = '{"time":"';

/** Under a parent program these are often sockets, which cannot be opened by name. */
export function findOwnStream(path: string): Writable | undefined {
  const [, name] = /^\/(?:dev|dev\/fd|proc\/self\/fd)\/(stdout|stderr|1|2)$/.exec(resolve(path)) ?? [];
  if (name === undefined) return undefined;
  return name === "stdout" || name === "1" ? process.stdout : process.stderr;
}

/** A failure to write is told at once, and ends the events but not the evaluation. */
export class EventFile {
  /** A pipe whose reader has left is no failure. */
  failure: GelatoError | undefined;
  private readonly target: Writable | number;
  private isWriting = true;
  private written: Promise<unknown> = Promise.resolve();

  /** For a named pipe, this blocks until there is a reader, as a shell's redirection does. */
  constructor(
    private readonly path: string,
    private readonly notify: (message: string) => void,
  ) {
    try {
      const isPipe = (): boolean => statSync(path, { throwIfNoEntry: false })?.isFIFO() ?? false;
      this.target = findOwnStream(path) ?? (isPipe() ? this.openPipe() : openForAppending(path));
    } catch (error) {
      throw this.describe(error);
    }
    if (typeof this.target !== "number") this.target.on("error", (error) => this.giveUp(error));
  }

  write(line: EventLine): void {
    if (!this.isWriting) return;
    this.isWriting = line.type !== "end";
    const { target } = this;
    const text = `${printable(JSON.stringify({ time: new Date(), ...line }))}\n`;
    try {
      if (typeof target === "number") appendFileSync(target, text);
      else this.written = new Promise((settle) => target.write(text, settle));
    } catch (error) {
      this.giveUp(error);
    }
  }

  async close(): Promise<void> {
    await this.written;
    if (typeof this.target === "number") closeSync(this.target);
    else if (!findOwnStream(this.path)) this.target.destroy();
  }

  /** A socket writes without blocking, so a slow reader does not keep signals and ranks from being heard. */
  private openPipe(): Writable {
    this.notify(`Waiting for a program to read ${this.path}.`);
    return new Socket({ fd: openSync(this.path, "w"), readable: false });
  }

  private giveUp(error: unknown): void {
    if (!this.isWriting) return;
    this.isWriting = false;
    if (systemCode(error) !== "EPIPE") this.failure = this.describe(error);
    const why = this.failure?.message ?? `Nothing reads ${this.path} any more.`;
    this.notify(`Warning: ${why} The evaluation goes on without events.`);
  }

  private describe(error: unknown): GelatoError {
    return writeError(this.path, error, "Choose another path for --events");
  }
}

function openForAppending(path: string): number {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(path, "a+");
  const readAt = (position: number, length: number): string => {
    const bytes = Buffer.alloc(length);
    return bytes.toString("utf8", 0, readSync(descriptor, bytes, 0, length, position));
  };
  const { size } = fstatSync(descriptor);
  if (size > 0 && !LINE_START.startsWith(readAt(0, LINE_START.length))) {
    closeSync(descriptor);
    throw new Error("it holds something other than events");
  }
  // A full disk may have cut the last line short.
  if (size > 0 && readAt(size - 1, 1) !== "\n") appendFileSync(descriptor, "\n");
  return descriptor;
}
