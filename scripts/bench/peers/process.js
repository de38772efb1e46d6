import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runProgram } from "../../../dist/engine/setup/system.js";

/** @typedef {import("../../logprob-gaps.js").Answer} Answer */
/** OpenVINO gives no tokens, only their `token_count`.
 * @typedef {Answer & { response?: string, answers?: Answer[], token_count?: number }} Reply */
/** `seconds` is for all the answers, and `startUp` the rest of the process's life.
 * @typedef {{ dtype: string, answers: Reply[], seconds: number, startUp: number }} Run */

export const scratch = mkdtempSync(join(tmpdir(), "gelato-peers-"));
process.once("exit", () => rmSync(scratch, { recursive: true }));

/** Resolves to its seconds. @type {(program: string, args: string[], env?: NodeJS.ProcessEnv) => Promise<number>} */
export async function timeProgram(program, args, env) {
  const started = performance.now();
  const { ok, output } = await runProgram(program, args, env);
  if (!ok) throw new Error(output.trim().split("\n").slice(-5).join("\n"));
  return (performance.now() - started) / 1000;
}
