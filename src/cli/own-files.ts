import { existsSync, statSync } from "node:fs";
import { checkOutput } from "../support/disk/output.js";

const INPUTS = ["jsonFile", "promptFile", "config", "model", "baseModel", "processor", "logs", "events"] as const;
export type Inputs = { [Name in (typeof INPUTS)[number]]?: string | readonly string[] };

const READ_IN_FOLDERS = /\.(json|jsonl|csv|tsv|parquet|arrow|txt|jinja|safetensors|pt)$/i;

/** Refuses a file that would harm an input. It may lie in a checkpoint's folder, unless it replaces a file of that. */
export function checkOwnFile(flag: "events" | "table" | "plot", path: string, given: Inputs): Promise<void> {
  // Events are only ever added to events.
  const mayBeRead = flag !== "events" && existsSync(path) && READ_IN_FOLDERS.test(path);
  const inputs = INPUTS.flatMap((name) => (name === flag ? [] : (given[name] ?? [])))
    .map(String)
    .filter((input) => existsSync(input) && (mayBeRead || statSync(input).isFile()));
  return checkOutput(path, inputs, `Choose another path for --${flag}`);
}
