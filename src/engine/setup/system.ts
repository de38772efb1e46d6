import { spawn } from "node:child_process";
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { causeOf, GelatoError } from "../../support/errors.js";

/** The first of `names` that is on the PATH. */
export function findProgram(...names: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function hasNvidiaDriver(): boolean {
  return existsSync("/proc/driver/nvidia/version") || findProgram("nvidia-smi") !== undefined;
}

export function runProgram(
  program: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
): Promise<{ ok: boolean; stdout: string; output: string }> {
  return new Promise((settle) => {
    const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    let stdout = "";
    let output = "";
    child.stdout.on("data", (chunk) => {
      stdout += chunk;
      output += chunk;
    });
    child.stderr.on("data", (chunk) => {
      output += chunk;
    });
    child.on("error", (error) => settle({ ok: false, stdout, output: `${program}: ${causeOf(error)}` }));
    child.on("close", (status) => settle({ ok: status === 0, stdout, output }));
  });
}

/** The error for a step of set-up that failed, with the end of what it printed. */
export function setupFailure(what: string, output: string, remedy: string): GelatoError {
  const lines = output.trim().split("\n");
  const errors = lines.filter((line) => /error[: ]/i.test(line));
  const excerpt = (errors.length > 0 ? errors.slice(0, 12) : lines.slice(-12)).map((line) => `  ${line.slice(0, 300)}`);
  return new GelatoError("SETUP_FAILED", [`${what} failed:`, ...excerpt, remedy].join("\n"));
}

/** Compares dotted versions by their leading numbers. */
export function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, "en", { numeric: true }) >= 0;
}
