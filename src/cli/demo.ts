import { join, relative } from "node:path";
import { PACKAGE_ROOT } from "../support/package.js";
import type { Command } from "./flags.js";
import { runAndShow } from "./run.js";

function toy(path: string): string {
  return relative(".", join(PACKAGE_ROOT, "toy", path));
}

export const demo: Command = {
  usage: "demo",
  summary: "Evaluate the built-in toy checkpoint on the toy benchmark",
  run: () =>
    runAndShow({
      model: toy("checkpoints/qwen3-moe"),
      jsonFile: toy("benchmark/toy-eval.json"),
      imagesDir: toy("benchmark/images"),
      promptMode: "gelato",
      outputDir: "results",
    }),
};
