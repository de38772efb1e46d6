import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeError } from "./errors.js";
import { checkOutput, writeOutput } from "./output.js";

/** Like `writeOutput`, for a file that is read while it is rewritten: a reader gets the old one or the new, whole. */
export async function replaceOutput(path: string, content: string | Uint8Array): Promise<void> {
  // A pipe must stay a pipe, and a link a link.
  const exists = existsSync(path);
  if (exists && !(await stat(path)).isFile()) return writeOutput(path, content);
  await checkOutput(path);
  const place = exists ? await realpath(path) : path;
  const draft = join(dirname(place), `.gelato-${randomUUID()}`);
  try {
    await mkdir(dirname(place), { recursive: true });
    await writeFile(draft, content);
    await rename(draft, place);
  } catch (error) {
    await rm(draft, { force: true });
    throw writeError(path, error, "Choose another path");
  }
}
