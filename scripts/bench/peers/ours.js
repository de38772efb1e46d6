import { deepStrictEqual } from "node:assert";
import { existsSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { evaluate, loadModel } from "../../../dist/index.js";
import { PACKAGE_ROOT } from "../../../dist/support/package.js";
import { flags, passOn, SHARED_FLAGS } from "./flags.js";
import { scratch, timeProgram } from "./process.js";

/** @typedef {import("./process.js").Run} Run */
/** @typedef {import("./flags.js").Benchmark} Benchmark */
/** The command line's run. `others` has our other ways to do that work, by their names.
 * @typedef {Run & { metadata: import("../../../dist/index.js").Metadata, others: Record<string, Run> }} OurRun */

export const ONE_ANSWER = "gelato-eval with one answer";

// Only tokens are compared, so it does not matter how they are read.
const ACCEPTED = /** @type {const} */ (["other-unit", "other-axes", "other-answer-format"]);

/** @type {(...args: string[]) => Promise<number>} */
export const timeCli = (...args) => timeProgram(process.execPath, [join(PACKAGE_ROOT, "dist/cli/main.js"), ...args]);

/** The model without its end tokens, by links to its files. That is what vLLM's `ignore_eos` does. */
function endlessModel() {
  if (!existsSync(join(flags.model, "generation_config.json")))
    throw new Error("--answers needs -m to be a folder that has generation_config.json.");
  const folder = mkdtempSync(join(scratch, "model-"));
  /** @type {Record<string, object>} */
  const changes = {
    "generation_config.json": { eos_token_id: [] },
    "tokenizer_config.json": { eos_token: undefined },
    "special_tokens_map.json": { eos_token: undefined },
    "chat_template.json": {},
  };
  /** It writes no finished turn, which would tell the end token. @type {(template?: string) => string | undefined} */
  const promptsOnly = (template) => template && `{% if add_generation_prompt %}${template.trimEnd()}{% endif %}`;
  for (const name of readdirSync(flags.model)) {
    const [from, to] = [resolve(flags.model, name), join(folder, name)];
    if (name === "chat_template.jinja") writeFileSync(to, promptsOnly(readFileSync(from, "utf8")) ?? "");
    else if (changes[name]) {
      const file = JSON.parse(readFileSync(from, "utf8"));
      writeFileSync(to, JSON.stringify({ ...file, ...changes[name], chat_template: promptsOnly(file.chat_template) }));
    } else symlinkSync(from, to);
  }
  return folder;
}

/** @type {(benchmark: Benchmark) => Promise<OurRun>} */
export async function runOurs(benchmark) {
  if (flags.answers) {
    const sampling = ["--model", endlessModel(), "--accept", "no-end-token", "--temperature", "1"];
    const single = await runCli(benchmark, sampling);
    return { ...(await runCli(benchmark, [...sampling, ...passOn("answers")])), others: { [ONE_ANSWER]: single } };
  }
  const run = await runCli(benchmark, passOn("model"));
  if (!flags.library) return run;
  for (const [name, ask] of Object.entries(LIBRARY_CALLS)) run.others[name] = await runLibrary(run, ask);
  return run;
}

/** @type {(benchmark: Benchmark, modelFlags: string[]) => Promise<OurRun>} */
async function runCli({ jsonFile, maxNewTokens }, modelFlags) {
  const folder = mkdtempSync(join(scratch, "log-"));
  const whole = await timeCli(
    ...["-j", jsonFile, "-o", folder, "--include-refusal", "--num-gpus", "1", ...SHARED_FLAGS, ...modelFlags],
    `--max-new-tokens=${maxNewTokens}`,
    ...["--coordinates", "thousandths", ...ACCEPTED.map((finding) => `--accept=${finding}`)],
    ...passOn("images-dir", "max-batch-tokens", "threads", "device", "dtype"),
  );
  const { metadata, sample_results } = JSON.parse(readFileSync(join(folder, ...readdirSync(folder)), "utf8"));
  const seconds = metadata.seconds.evaluate;
  return { metadata, dtype: metadata.dtype, answers: sample_results, seconds, startUp: whole - seconds, others: {} };
}

/** @typedef {(model: Awaited<ReturnType<typeof loadModel>>, like: OurRun) => Promise<{ response?: string }[]>} Ask */
/** @type {Record<string, Ask>} */
const LIBRARY_CALLS = {
  "gelato-eval's evaluate": async (model, { metadata, answers }) => {
    const benchmark = { jsonFile: metadata.annotations_path, imagesDir: flags["images-dir"] };
    const choice = { includeRefusal: true, maxSamples: answers.length, accept: [...ACCEPTED] };
    const [log] = await evaluate({ model, ...benchmark, ...choice });
    return log.sample_results;
  },
  "gelato-eval's locate": (model, { metadata, answers }) => {
    /** @type {{ image_path: string, instruction: string }[]} */
    const rows = JSON.parse(readFileSync(metadata.annotations_path, "utf8")).slice(0, answers.length);
    return Promise.all(
      rows.map((row) => model.locate(join(String(metadata.images_dir), row.image_path), row.instruction)),
    );
  },
};

/** Loads the model anew, so that no screenshot is in its cache. @type {(like: OurRun, ask: Ask) => Promise<Run>} */
async function runLibrary(like, ask) {
  const started = performance.now();
  const model = await loadModel(
    /** @type {Parameters<typeof loadModel>[0]} */ ({
      model: flags.model,
      promptMode: flags["prompt-mode"],
      coordinates: "thousandths",
      maxPixels: Number(flags["max-pixels"]),
      maxNewTokens: like.metadata.max_new_tokens,
      maxBatchTokens: flags["max-batch-tokens"] && Number(flags["max-batch-tokens"]),
      numGpus: 1,
      threads: Number(flags.threads),
      device: flags.device,
      dtype: flags.dtype,
    }),
  );
  try {
    const loaded = performance.now();
    const replies = await ask(model, like);
    const seconds = (performance.now() - loaded) / 1000;
    // In bfloat16 another batch may part at a near tie.
    if (like.dtype === "float32")
      deepStrictEqual(
        replies.map(({ response }) => response),
        like.answers.map(({ response }) => response),
      );
    return { ...like, seconds, startUp: (loaded - started) / 1000 };
  } finally {
    await model.close();
  }
}
