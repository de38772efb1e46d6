import { join, relative } from "node:path";
import { PACKAGE_ROOT } from "../../support/package.js";
import { runAndShow } from "./run.js";

const toy = (path: string): string => relative(".", join(PACKAGE_ROOT, "toy", path));

export function run(): Promise<number> {
  return runAndShow({
    model: toy("checkpoints/qwen3-moe"),
    jsonFile: toy("benchmark/toy-eval.json"),
    imagesDir: toy("benchmark/images"),
    promptMode: "gelato-refusal",
    includeRefusal: true,
    outputDir: "results",
  });
}
