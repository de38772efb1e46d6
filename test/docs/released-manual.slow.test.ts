// The examples in the last release's manual still run, except where the changelog gives the upgrade step.
import { readFileSync } from "node:fs";
import { findProgram } from "../../src/engine/setup/system.js";
import { checkExample, manualWorld, readExamples } from "../helpers/manual";
import { start } from "../helpers/runs";

/** Each has the words of its `step` in the changelog, the `examples` that need it, and what it makes of their text. */
const UPGRADES = [
  {
    step: "Add `--prompt-mode gta1` for the earlier behaviour",
    examples: /-m MODEL -j a\.json|--label base|--events events\.jsonl|await sweep\(/,
    upgrade: ({ command, code }) =>
      command ? { command: `${command} --prompt-mode gta1` } : { code: code.replace("({", '({ promptMode: "gta1",') },
  },
  {
    step: "Run the toy with `--prompt-mode gelato` for the earlier figures",
    examples: /^npm start$/,
    upgrade: ({ shown }) => ({
      command: "gelato-eval -m toy/checkpoints/qwen3-moe -j toy/benchmark --prompt-mode gelato",
      shown,
    }),
  },
  {
    step: "Add `--max-batch-tokens 8192` for the earlier batches",
    examples: /plan .* --gpu-memory 40 --max-pixels 10000000/,
    upgrade: ({ command, shown }) => ({ command: `${command} --max-batch-tokens 8192`, shown }),
  },
];

// The toy adapter never ends a thought, so it would spend a minute on 4,096 tokens.
const MANUAL = readFileSync("test/docs/released-manual.md", "utf8").replace("--thinking", "$& --max-new-tokens 64");
const [preamble, ...sections] = MANUAL.split(/^# (?=\S+\.(?:md|js)$)/m);
const FILES = readExamples(preamble);
const PAGES = sections.map((section) => [section.slice(0, section.indexOf("\n")), readExamples(section)]);
const needs = ({ examples }, { command, code }) => examples.test(command ?? code ?? "");

test.each(PAGES)("the examples of the release's %s run", async (_, examples) => {
  const world = await manualWorld();
  for (const example of [...FILES, ...examples]) {
    const exception = UPGRADES.find((one) => needs(one, example));
    if (exception) await expect(checkExample(example, world)).rejects.toThrow();
    await checkExample(exception?.upgrade(example) ?? example, world);
  }
});

test.each(UPGRADES)("the changelog says: $step", (exception) => {
  expect(readFileSync("CHANGELOG.md", "utf8")).toContain(exception.step);
  expect(PAGES.flatMap(([, examples]) => examples).some((example) => needs(exception, example))).toBe(true);
});

const PYTHON = findProgram("python3");

(PYTHON ? test : test.skip)("the release's training loop runs", async () => {
  const { code } = PAGES.flatMap(([, examples]) => examples).find(({ language }) => language === "python");
  const { status, stdout, stderr } = await start(PYTHON, ["-c", code], await manualWorld()).ended;
  expect(status === 0 ? "" : stderr).toBe("");
  expect(stdout).toMatch(/^1 \{'a': [\d.]+, 'b': [\d.]+\}\n2 \{'a'/);
});
