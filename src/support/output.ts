import { mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { writeError } from "./errors.js";

/** Writes a file that the user asked for, unless it is one of the `inputs`, or named like a log. */
export async function writeOutput(
  path: string,
  content: string | Uint8Array,
  inputs: readonly string[] = [],
): Promise<void> {
  try {
    // A glob right after the flag would hand it the first log.
    if (inputs.some((input) => resolve(input) === resolve(path)) || /grounding_eval_[^/]*\.json$/.test(path))
      throw new Error("it is a log");
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
  } catch (error) {
    throw writeError(path, error, "Choose another path");
  }
}
