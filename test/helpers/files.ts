import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

export const ROOT = resolve(".");
export const ARCHITECTURES = ["qwen3-moe", "qwen3", "qwen2.5", "qwen3.5", "qwen3.5-moe"];
export const TOY_BENCHMARK = {
  jsonFile: resolve("toy/benchmark/toy-eval.json"),
  imagesDir: resolve("toy/benchmark/images"),
};
export const toyModel = (name = "qwen3-moe") => resolve("toy/checkpoints", name);

/** The MoE toy of the first release. It has the answers of today's, but a square `down_proj`. */
export const RELEASED_TOY = resolve("test/fixtures/format-1/checkpoint");

/** Other people's files, which are read in place and never committed. */
export const DATA = resolve(process.env.GELATO_DATA ?? "../shared/data");
export const testWithData = existsSync(DATA) ? test : test.skip;

export const testWithEngine = process.env.GELATO_QUICK ? test.skip : test;

export const scratch = () => mkdtempSync(join(process.env.GELATO_TEST_SCRATCH, "t-"));
export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
export const readLines = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export function scratchFile(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, typeof content === "string" || ArrayBuffer.isView(content) ? content : JSON.stringify(content));
  return path;
}

export function scratchCopy(folder, filter = (_path) => true) {
  const copy = join(scratch(), "copy");
  cpSync(folder, copy, { recursive: true, filter });
  return copy;
}

export function editJson(path, edit) {
  const value = readJson(path);
  writeFileSync(path, JSON.stringify(edit(value) ?? value));
}
