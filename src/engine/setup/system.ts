import { resolve } from "node:path";
import spawn, { type Subprocess, type SubprocessError } from "nano-spawn";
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
  return outcomeOf(program, spawn(program, args, { env, stdin: "ignore" }));
}

export function outcomeOf(program: string, child: Subprocess): Promise<Outcome> {
  return child.then(
    ({ stdout, output }) => ({ ok: true, stdout, output }),
    ({ stdout, output, cause }: SubprocessError) => ({
      ok: false,
      stdout,
      output: cause ? `${program}: ${causeOf(cause)}` : output,
    }),
  );
}

/** Compares dotted versions by their leading numbers. */
export function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}
