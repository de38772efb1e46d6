import { resolve } from "node:path";
import spawn, { type Subprocess, type SubprocessError } from "nano-spawn";
import which from "which";
import { describeError } from "../../support/errors.js";

export interface ProgramResult {
  ok: boolean;
  stdout: string;
  /** This includes standard error. */
  output: string;
}

/** Returns the first of `names` that is on the PATH. */
export function findProgram(...names: string[]): string | undefined {
  return findPrograms(...names)[0];
}

/** Returns every one of them, in the order of `names` and then of the PATH. */
export function findPrograms(...names: string[]): string[] {
  const found = names.flatMap((name) => which.sync(name, { all: true, nothrow: true }) ?? []);
  return [...new Set(found.map((path) => resolve(path)))];
}

export function runProgram(
  program: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
): Promise<ProgramResult> {
  return awaitProgram(program, spawn(program, args, { env, stdin: "ignore" }));
}

export function awaitProgram(program: string, child: Subprocess): Promise<ProgramResult> {
  return child.then(
    ({ stdout, output }) => ({ ok: true, stdout, output }),
    ({ stdout, output, cause }: SubprocessError) => ({
      ok: false,
      stdout,
      output: cause ? `${program}: ${describeError(cause)}` : output,
    }),
  );
}

/** Compares dotted versions by their leading numbers. */
export function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}
