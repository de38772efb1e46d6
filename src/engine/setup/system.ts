import { type ChildProcess, spawn } from "node:child_process";
import { resolve } from "node:path";
import which from "which";
import { causeOf } from "../../support/errors.js";

export interface Outcome {
  ok: boolean;
  stdout: string;
  /** With standard error. */
  output: string;
}

/** The first of `names` that is on the PATH. */
export function findProgram(...names: string[]): string | undefined {
  return findPrograms(...names)[0];
}

/** Every one of them, in the order of `names` and then of the PATH. */
export function findPrograms(...names: string[]): string[] {
  const found = names.flatMap((name) => which.sync(name, { all: true, nothrow: true }) ?? []);
  return [...new Set(found.map((path) => resolve(path)))];
}

export function runProgram(program: string, args: readonly string[], env: NodeJS.ProcessEnv = {}): Promise<Outcome> {
  return outcomeOf(spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] }));
}

export function outcomeOf(child: ChildProcess): Promise<Outcome> {
  return new Promise((settle) => {
    let stdout = "";
    let output = "";
    child.stdout?.on("data", (chunk) => {
      stdout += chunk;
      output += chunk;
    });
    child.stderr?.on("data", (chunk) => {
      output += chunk;
    });
    child.on("error", (error) => settle({ ok: false, stdout, output: `${child.spawnfile}: ${causeOf(error)}` }));
    child.on("close", (status) => settle({ ok: status === 0, stdout, output }));
  });
}

/** Compares dotted versions by their leading numbers. */
export function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}
