import { spawn } from "node:child_process";
import { join } from "node:path";
import { evaluate } from "../../src/index.js";
import { ROOT, readLines, scratch, TOY_BENCHMARK, toyModel } from "./files";

export const CLI = join(ROOT, "dist/cli/main.js");
/** Without -i, for a test that gives other images. */
export const TOY_ROWS_FLAGS = ["-j", TOY_BENCHMARK.jsonFile, "-m", toyModel(), "--prompt-mode", "gelato"];
export const TOY_FLAGS = ["-i", TOY_BENCHMARK.imagesDir, ...TOY_ROWS_FLAGS];

/** The toy MoE checkpoint on the toy benchmark, unless told otherwise, as the expected answers were made. */
export function evaluateToy(options = {}) {
  const onEngine = !options.endpoint && typeof options.model !== "function";
  return evaluate({
    ...TOY_BENCHMARK,
    model: toyModel(),
    promptMode: "gelato",
    includeRefusal: true,
    ...(onEngine && { dtype: "float32", threads: 1 }),
    outputDir: scratch(),
    ...options,
  });
}

export const referenceAnswers = (name = "qwen3-moe", mode = "gelato", benchmark = "toy-eval") =>
  readLines(join(ROOT, `toy/expected/${name}/${mode}.${benchmark}.jsonl`));

/** The same tokens as the reference on every sample, and log-probabilities within 0.001. */
export function expectReferenceAnswers(log, expected) {
  expect(log.failed).toEqual([]);
  const ours = new Map(log.sample_results.map((result) => [result.id, result]));
  expect([...ours.keys()].sort()).toEqual(expected.map(({ id }) => id).sort());
  for (const { id, tokens, response, resized, logprobs } of expected) {
    expect(ours.get(id)).toMatchObject({ id, tokens, response, resized_resolution: resized });
    const gaps = logprobs.map((logprob, index) => Math.abs(logprob - ours.get(id).logprobs[index]));
    expect(Math.max(...gaps)).toBeLessThan(0.001);
  }
}

/** Starts a program. `ended` resolves to its status and output; `output` grows meanwhile. */
export function start(program, args, { env = {}, cwd = scratch() } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  const ended = new Promise((settle) =>
    child.on("close", (status, signal) => settle({ status, signal, cwd, ...output })),
  );
  return { child, output, ended };
}

// A command of a second ends before V8's optimiser has paid for itself.
export const startCli = (args, options) => start(process.execPath, ["--no-opt", CLI, ...args], options);
export const cli = (args, options) => startCli(args, options).ended;

/** One clear message: a non-zero exit, nothing on stdout, and no stack trace. */
export function expectRefusal({ status, stdout, stderr }, ...phrases) {
  expect(stderr).not.toMatch(/^\s+at .*:\d+/m);
  for (const phrase of phrases) expect(stderr).toMatch(phrase);
  expect(stderr.match(/^gelato-eval: /gm)).toHaveLength(1);
  expect(stdout).toBe("");
  expect([1, 2]).toContain(status);
}
