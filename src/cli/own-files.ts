import { existsSync, realpathSync } from "node:fs";
import { resolve, sep } from "node:path";
import { optionError } from "../support/errors.js";
import { lastOf } from "./flags.js";

const INPUT_FLAGS = ["json-file", "prompt-file", "config", "model", "checkpoints", "base-model", "processor"];
const OUTPUT_FLAGS = ["events", "table", "plot"];

/** Of the files in a folder of annotations or of a checkpoint, those that may be read. */
const READ_IN_FOLDERS = /\.(json|jsonl|csv|tsv|parquet|arrow|txt|jinja|safetensors|pt)$/i;

const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));

/** Refuses a flag that would write into one of the command's inputs, or into another flag's file. */
export function checkOwnFiles(argv: Record<string, unknown>): void {
  const pathsOf = (flag: string, value = argv[flag]): [string, string][] =>
    [value ?? []].flat().map((path) => [flag, realPath(String(path))]);
  const taken = INPUT_FLAGS.flatMap((flag) => pathsOf(flag));
  for (const [flag, path] of OUTPUT_FLAGS.flatMap((one) => pathsOf(one, lastOf(argv[one]) ?? []))) {
    // Events are only ever added to events.
    const mayBeRead = flag !== "events" && existsSync(path) && READ_IN_FOLDERS.test(path);
    const [owner] = taken.find(([, other]) => other === path || (mayBeRead && path.startsWith(other + sep))) ?? [];
    const whose = owner === "checkpoints" ? "a checkpoint" : `--${owner}`;
    if (owner) throw optionError(`--${flag} ${lastOf(argv[flag])} is a file of ${whose}. Choose another path.`, flag);
    taken.push([flag, path]);
  }
}
