import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, open, realpath, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { writeError } from "./errors.js";
import { nearestExisting, viaDraft } from "./files.js";

async function orUnwritable(path: string, inputs: readonly string[], write: () => Promise<void>): Promise<void> {
  try {
    // A glob right after the flag would hand it the first log.
    if (inputs.some((input) => resolve(input) === resolve(path)) || /grounding_eval_[^/]*\.json$/.test(path))
      throw new Error("it is a log");
    await write();
  } catch (error) {
    throw writeError(path, error, "Choose another path");
  }
}

async function writeWithFolders(path: string, content: string | Uint8Array): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
}

/** Writes a file that the user asked for, unless it is one of the `inputs`, or named like a log. */
export function writeOutput(path: string, content: string | Uint8Array, inputs: readonly string[] = []): Promise<void> {
  return orUnwritable(path, inputs, () => writeWithFolders(path, content));
}

/** Like `writeOutput`, for a file that is read while it is rewritten: a reader gets the old one or the new, whole. */
export async function replaceOutput(path: string, content: string | Uint8Array): Promise<void> {
  // A pipe must stay a pipe, and a link a link.
  const exists = existsSync(path);
  if (exists && !(await stat(path)).isFile()) return writeOutput(path, content);
  return orUnwritable(path, [], async () => {
    await tryWriting(path);
    const place = exists ? await realpath(path) : path;
    const hidden = join(dirname(place), `.gelato-${randomUUID()}`);
    await viaDraft(hidden, place, (draft) => writeWithFolders(draft, content));
  });
}

/** Throws as `writeOutput` would, but changes nothing. For a file that is written after long work. */
export function checkOutput(path: string, inputs: readonly string[] = []): Promise<void> {
  return orUnwritable(path, inputs, () => tryWriting(path));
}

/** Only the file system knows which names it takes, so a new file is rehearsed in a folder beside its place. */
export async function tryWriting(path: string): Promise<void> {
  if (existsSync(path)) {
    // Closing a pipe would end its reader.
    if (!(await stat(path)).isFIFO()) await (await open(path, "a")).close();
    return;
  }
  const existing = nearestExisting(path);
  const rehearsal = await mkdtemp(join(existing, ".gelato-"));
  try {
    await writeWithFolders(join(rehearsal, relative(existing, path), path.endsWith("/") ? "/" : ""), "");
  } finally {
    await rm(rehearsal, { recursive: true });
  }
}
