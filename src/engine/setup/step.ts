/** Installers and compilers run for long, and must end when set-up is stopped. */
import { spawn } from "node:child_process";
import { addAbortListener } from "node:events";
import spawnCapturing from "nano-spawn";
import { awaitProgram, type ProgramResult } from "./system.js";

// Ends a process group once its input closes: on an abort, or when we die in any way. SIGTERM comes first, so that
// Ninja passes it on to the groups of its compilers, and make deletes what is half written.
const WATCHDOG = 'read _; kill -s TERM -- "-$0" && command -p sleep 1 && kill -s KILL -- "-$0"';

/** Works as `runProgram` does. On an abort it ends the program with all that it started, and then throws. */
export async function runStep(
  program: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<ProgramResult> {
  signal?.throwIfAborted();
  const child = spawnCapturing(program, args, { env, stdin: "ignore", detached: true });
  const ended = awaitProgram(program, child);
  const pid = (await child.nodeChildProcess.catch(() => undefined))?.pid;
  if (pid === undefined) return ended;
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, String(pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const stop = (): void => void watchdog.stdin.destroy();
  watchdog.on("error", () => killGroup(pid));
  const listener = signal && addAbortListener(signal, stop); // also hears an abort that has just come
  const outcome = await ended;
  listener?.[Symbol.dispose]();
  if (signal?.aborted) killGroup(pid);
  if (watchdog.pid !== undefined && watchdog.exitCode === null) killGroup(watchdog.pid);
  signal?.throwIfAborted();
  return outcome;
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // None of it is left.
  }
}

const MACHINE_FAULTS: [RegExp, string][] = [
  [/No space left|Disk quota exceeded/i, "The disk is full. Free some space, or set GELATO_CACHE to a larger disk."],
  [
    /Killed signal|unable to execute command: Killed|virtual memory exhausted|out of memory|Cannot allocate memory/i,
    "Memory ran out. Close other programs, or ask for more memory, and run again.",
  ],
];

/** Returns a remedy if the output shows that the machine was at fault rather than the step. */
export function machineFault(output: string): string | undefined {
  return MACHINE_FAULTS.find(([sign]) => sign.test(output))?.[1];
}

export function pickErrorLines(output: string): string[] {
  const lines = output.trim().split("\n");
  const errors = lines.filter((line) => /error[: ]/i.test(line));
  return (errors.length > 0 ? errors.slice(0, 12) : lines.slice(-12)).map((line) => line.slice(0, 300));
}

export function stepFailure(what: string, output: string, remedy: string): string {
  return [`${what} failed:`, ...pickErrorLines(output).map((line) => `  ${line}`), remedy].join("\n");
}
