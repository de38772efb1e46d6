// The parts of gpu-check. Each gives the text of its section of the report, and whether it passed.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { askOnce } from "../../dist/engine/ranks/process.js";
import { findProgram, runProgram } from "../../dist/engine/setup/system.js";
import { bench } from "../../dist/eval/bench/bench.js";
import { writeSyntheticScreenshot } from "../../dist/images/synthetic.js";
import { evaluate } from "../../dist/index.js";
import { benchText } from "../../dist/report/bench-text.js";
import { textTable } from "../../dist/report/text-table.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";

/** @typedef {{ passed: boolean, text: string }} Section */
/** @typedef {{ host: import("../../dist/eval/responders/host.js").Host, scratch: string, ourSeconds?: number }} Context */
/** @typedef {import("../../dist/engine/addons.js").Dtype} Dtype */

const TOYS = { "qwen3-moe": "gelato", qwen3: "gelato", "qwen2.5": "gta1" };
/** bfloat16 changes digits, as it does under transformers, so it is held to the reference's verdicts. */
const LEAST_SAME_VERDICTS = 0.9;

/** @type {(context: Context) => boolean} */
const onGpu = ({ host }) => host.gpus.length > 0;
/** On a CPU, the CUDA path's host side is what there is to check. @type {(context: Context) => "fast" | "rehearsal"} */
const opsOf = (context) => (onGpu(context) ? "fast" : "rehearsal");

/** @type {(context: Context) => Promise<Section>} */
export async function checkOps(context) {
  const devices = onGpu(context) ? context.host.gpus.map((_, index) => `cuda:${index}`) : ["cpu"];
  const lines = [];
  let passed = true;
  for (const dtype of /** @type {Dtype[]} */ (["bfloat16", "float32"])) {
    const options = { dtype, ops: opsOf(context), threads: 2, rank: 0, ranks: 1, meetingFile: "" };
    const checks = await Promise.all(
      devices.map((device) => askOnce(context.host.installation, "open", { ...options, device })),
    );
    for (const [index, choices] of checks.entries()) {
      lines.push(`${devices[index]}, ${dtype}`);
      for (const { op, chosen, rejected } of choices) {
        lines.push(`  ${op}: ${chosen}`, ...rejected.map((reason) => `    rejected ${reason}`));
        passed &&= chosen !== "plain";
      }
    }
  }
  return { passed, text: lines.join("\n") };
}

/** @type {(context: Context, name: string, options: object) => Promise<{ log: import("../../dist/index.js").Log, notices: string[] }>} */
async function runToy(context, name, options) {
  /** @type {string[]} */
  const notices = [];
  const [log] = await evaluate({
    model: join(PACKAGE_ROOT, "toy/checkpoints", name),
    jsonFile: join(PACKAGE_ROOT, "toy/benchmark/toy-eval.json"),
    imagesDir: join(PACKAGE_ROOT, "toy/benchmark/images"),
    outputDir: context.scratch,
    includeRefusal: true,
    pixelSpaceOutput: name === "qwen2.5",
    maxBatchTokens: 256, // so that every card gets some
    ops: opsOf(context),
    onEvent: (event) => event.type === "notice" && !event.message.startsWith("Loading") && notices.push(event.message),
    ...options,
  });
  return { log, notices };
}

/** @type {(context: Context) => Promise<Section>} */
export async function checkToys(context) {
  const splits = !onGpu(context) || context.host.gpus.length > 1 ? [1, 2] : [1];
  const rows = [
    ["Checkpoint", "layout", "float32 tokens", "largest logprob gap", "bfloat16 verdicts", "bfloat16 tokens"],
  ];
  const remarks = [];
  let passed = true;
  for (const [name, promptMode] of Object.entries(TOYS)) {
    /** @type {{ tokens: number[], logprobs: number[] }[]} */
    const expected = readFileSync(join(PACKAGE_ROOT, `toy/expected/${name}.${promptMode}.toy-eval.jsonl`), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    for (const tensorParallel of splits) {
      const exact = await runToy(context, name, { promptMode, tensorParallel, dtype: "float32" });
      const fast = await runToy(context, name, { promptMode, tensorParallel, dtype: "bfloat16" });
      const [exactResults, fastResults] = [exact.log.sample_results, fast.log.sample_results];
      const [same, sameFast] = [exactResults, fastResults].map(
        (results) => expected.filter(({ tokens }, i) => isDeepStrictEqual(tokens, results[i]?.tokens)).length,
      );
      const gap = Math.max(
        ...expected.flatMap(({ logprobs }, i) =>
          logprobs.map((value, t) => Math.abs(value - exactResults[i]?.logprobs[t])),
        ),
      );
      const verdicts = exactResults.filter(({ is_correct }, i) => is_correct === fastResults[i]?.is_correct).length;
      const total = expected.length;
      rows.push([
        name,
        `${tensorParallel} × ${exact.log.metadata.layout?.data_parallel}`,
        `${same}/${total}`,
        gap.toExponential(1),
        `${verdicts}/${total}`,
        `${sameFast}/${total}`,
      ]);
      remarks.push(...exact.notices, ...fast.notices);
      passed &&= same === total && gap < 0.001 && verdicts >= LEAST_SAME_VERDICTS * total;
    }
  }
  return { passed: passed && remarks.length === 0, text: [textTable(rows), ...new Set(remarks)].join("\n") };
}

/** On a GPU, Gelato-30B-A3B and ScreenSpot-Pro's mean of 5,457 image tokens. @type {(context: Context) => { model: string, width: number, height: number }} */
const workOf = (context) =>
  onGpu(context)
    ? { model: join(PACKAGE_ROOT, "scripts/gpu-check/gelato-30b-shape"), width: 3136, height: 1792 }
    : { model: join(PACKAGE_ROOT, "toy/checkpoints/qwen3-moe"), width: 640, height: 384 };

/** @type {(context: Context) => Promise<Section>} */
export async function benchmark(context) {
  const { model, width, height } = workOf(context);
  const options = { randomWeights: true, maxPixels: 10_000_000, maxSamples: 24, concurrency: "1,12", dataParallel: 1 };
  /** @type {string[]} */
  const notices = [];
  const result = await bench(
    { ...options, model, synthetic: `${width}x${height}` },
    { notify: (notice) => notices.push(notice) },
  );
  context.ourSeconds = 1 / Math.max(...result.levels.map((level) => level.samples_per_second));
  const remarks = notices.filter((notice) => !/^(Loading|Timing)/.test(notice));
  return { passed: remarks.length === 0, text: [benchText(result), ...remarks].join("\n") };
}

/** @type {(context: Context) => Promise<Section>} */
export async function timeTransformers(context) {
  const python = findProgram("python3", "python") ?? "python3";
  if (!(await runProgram(python, ["-c", "import PIL, torchvision, transformers"])).ok) {
    return { passed: true, text: "Not run: this Python lacks transformers, torchvision or Pillow." };
  }
  const { model, ...size } = workOf(context);
  const image = join(context.scratch, "screenshot.png");
  await writeSyntheticScreenshot(image, size);
  const where = onGpu(context) ? [] : ["--device", "cpu", "--dtype", "float32"];
  const script = join(PACKAGE_ROOT, "scripts/reference/time_random.py");
  const { ok, stdout, output } = await runProgram("timeout", ["150", python, "-B", script, model, image, ...where]);
  // The peer's trouble, such as a card too small for it, is no fault of ours.
  if (!ok) return { passed: true, text: `Did not finish:\n${output.trim().split("\n").slice(-3).join("\n")}` };
  const { version, seconds } = JSON.parse(stdout.trim().split("\n").at(-1) ?? "");
  const ours = context.ourSeconds ?? Number.NaN;
  const text = `transformers ${version}: ${seconds.toFixed(3)} s a sample. gelato-eval: ${ours.toFixed(3)} s, ${(seconds / ours).toFixed(1)} times as fast.`;
  return { passed: true, text };
}
