// The scripts of scripts/reference, under the Python at hand.
import { join } from "node:path";
import { findProgram, runProgram } from "../../dist/engine/setup/system.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";
import { onGpu } from "./context.js";

const PYTHON = findProgram("python3", "python") ?? "python3";
const MOST_SECONDS = 150;

export const NO_TRANSFORMERS = {
  passed: true,
  text: "Not run: this Python lacks transformers, torchvision or Pillow.",
};

/** @type {(modelType?: string) => Promise<boolean>} */
export async function hasTransformers(modelType = "qwen3_vl") {
  const modules = JSON.stringify(["PIL", "torchvision", `transformers.models.${modelType}`]);
  const script = `import importlib.util as u; assert all(map(u.find_spec, ${modules}))`;
  return (await runProgram(PYTHON, ["-c", script])).ok;
}

/** Resolves to the last line that the script prints. @type {(context: import("./context.js").Context, name: string, args: string[]) => Promise<string>} */
export async function runReference(context, name, args) {
  const command = [PYTHON, "-B", join(PACKAGE_ROOT, "scripts/reference", name), ...args];
  const device = ["--device", onGpu(context) ? "cuda" : "cpu"];
  const { ok, stdout, output } = await runProgram("timeout", [String(MOST_SECONDS), ...command, ...device]);
  if (!ok) throw new Error(`${name} did not finish:\n${output.trim().split("\n").slice(-3).join("\n")}`);
  return stdout.trim().split("\n").at(-1) ?? "";
}
