// The toy checkpoints, on every card, against the reference's answers.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { evaluate } from "../../dist/index.js";
import { textTable } from "../../dist/report/text-table.js";
import { describeError } from "../../dist/support/errors.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";
import { expectedAnswers, onGpu, opsOf } from "./context.js";

/** @import { Context, Section } from "./context.js" */

const TOYS = {
  "qwen3-moe": "gelato",
  qwen3: "gelato",
  "qwen2.5": "gta1",
  "qwen3.5": "gelato",
  "qwen3.5-moe": "gelato",
};
/** bfloat16 changes digits, as it does under transformers, so it is held to the reference's verdicts. */
const LEAST_SAME_VERDICTS = 0.9;

/** @type {(context: Context, name: string, options: object, remarks: Set<string>) => Promise<import("../../dist/index.js").Log>} */
async function runToy(context, name, options, remarks) {
  const [log] = await evaluate({
    model: join(PACKAGE_ROOT, "toy/checkpoints", name),
    jsonFile: join(PACKAGE_ROOT, "toy/benchmark/toy-eval.json"),
    imagesDir: join(PACKAGE_ROOT, "toy/benchmark/images"),
    outputDir: context.scratch,
    includeRefusal: true,
    pixelSpaceOutput: name === "qwen2.5",
    maxBatchTokens: 256, // so that every card gets some
    stepTimeout: 60,
    ops: opsOf(context),
    onEvent: (event) =>
      event.type === "notice" &&
      !/^(Prompt|Loading|Note \(no-way-to-refuse)/.test(event.message) &&
      remarks.add(event.message),
    ...options,
  });
  return log;
}

/** @type {(context: Context, name: string, options: { promptMode: string, tensorParallel: number }, remarks: Set<string>) => Promise<{ passed: boolean, cells: string[] }>} */
async function checkToy(context, name, options, remarks) {
  const expected = expectedAnswers(name, options.promptMode);
  const { sample_results: exact, metadata } = await runToy(context, name, { ...options, dtype: "float32" }, remarks);
  const { sample_results: fast } = await runToy(context, name, { ...options, dtype: "bfloat16" }, remarks);
  const [same, sameFast] = [exact, fast].map(
    (results) => expected.filter(({ tokens }, i) => isDeepStrictEqual(tokens, results[i]?.tokens)).length,
  );
  const gap = Math.max(
    ...expected.flatMap(({ logprobs }, i) => logprobs.map((value, t) => Math.abs(value - exact[i]?.logprobs[t]))),
  );
  const verdicts = exact.filter(({ is_correct }, i) => is_correct === fast[i]?.is_correct).length;
  const total = expected.length;
  return {
    passed: same === total && gap < 0.001 && verdicts >= LEAST_SAME_VERDICTS * total,
    cells: [
      `${options.tensorParallel} × ${metadata.layout?.data_parallel}`,
      `${same}/${total}`,
      gap.toExponential(1),
      `${verdicts}/${total}`,
      `${sameFast}/${total}`,
    ],
  };
}

/** @type {(context: Context) => Promise<Section>} */
export async function checkToys(context) {
  const splits = !onGpu(context) || context.host.gpus.length > 1 ? [1, 2] : [1];
  /** @type {Set<string>} */
  const remarks = new Set();
  /** @type {(toy: [string, string]) => Promise<{ passed: boolean, cells: string[] }[]>} */
  const check = async ([name, promptMode]) => {
    const results = [];
    for (const tensorParallel of splits) {
      const { passed, cells } = await checkToy(context, name, { promptMode, tensorParallel }, remarks).catch(
        (error) => {
          remarks.add(`${name}: ${describeError(error)}`);
          return { passed: false, cells: [String(tensorParallel), "FAILED"] };
        },
      );
      results.push({ passed, cells: [name, ...cells] });
    }
    return results;
  };
  // Side by side, since most of a toy's time is the start of its ranks.
  const results = (await Promise.all(Object.entries(TOYS).map(check))).flat();
  const heading = [
    "Checkpoint",
    "layout",
    "float32 tokens",
    "largest logprob gap",
    "bfloat16 verdicts",
    "bfloat16 tokens",
  ];
  return {
    passed: results.every(({ passed }) => passed) && remarks.size === 0,
    text: [textTable([heading, ...results.map(({ cells }) => cells)]), ...remarks].join("\n"),
  };
}
