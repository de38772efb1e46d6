/** Reads parts of a binary file, and says what is wrong with one that cannot be read. */
import type { FileHandle } from "node:fs/promises";

/** A decimal column that claims more is damaged. */
export const MOST_DECIMAL_DIGITS = 1000;

/** Its message is fit for the user, and follows the file's name. */
export class FormatError extends Error {}

export function damaged(detail?: string, cause?: unknown): FormatError {
  const fault = `it is cut off or damaged${detail ? ` (${detail})` : ""}`;
  return new FormatError(`${fault}. Download or save it again`, { cause });
}

export function verify(isSound: unknown, detail?: string): asserts isSound {
  if (!isSound) throw damaged(detail);
}

/** A decoder that meets damage fails in its own way, and a RangeError or a TypeError tells the user nothing. */
export function throwAsDamage(error: unknown): never {
  const { name, message, syscall } = error as NodeJS.ErrnoException;
  throw error instanceof FormatError || syscall ? error : damaged(name === "Error" ? message : undefined, error);
}

export function isCount(value: unknown, most = Number.MAX_SAFE_INTEGER): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= most;
}

/** Fills `target` from `position` on. */
export async function readInto(file: FileHandle, target: Uint8Array, position: number): Promise<Uint8Array> {
  for (let filled = 0; filled < target.length; ) {
    const length = Math.min(target.length - filled, 2 ** 30); // one read takes less than 2 GiB
    const { bytesRead } = await file.read(target, filled, length, position + filled);
    verify(bytesRead > 0);
    filled += bytesRead;
  }
  return target;
}

export function readRange(file: FileHandle, start: number, end: number): Promise<Uint8Array> {
  verify(isCount(start, end));
  return readInto(file, new Uint8Array(end - start), start);
}

export function dataView(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
