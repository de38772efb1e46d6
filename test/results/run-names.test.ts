import fc from "fast-check";
import { runNames } from "../../src/analysis/run-names.js";
import { readResults } from "../../src/commands/read-results.js";
import { compare, table } from "../../src/index.js";
import { headings } from "../../src/report/table-text.js";
import { gridLogs, logOf, trainingLogs } from "../helpers/experiments";
import { scratchFile, testWithData } from "../helpers/files";
import { PUBLISHED, published } from "../helpers/logs";

const rowsOf = async (logs) =>
  (await table(logs)).rows.map(({ name, cells }) => [name, ...cells.map((cell) => cell?.correct ?? null)]);
const namesOf = async (logs) => (await rowsOf(logs)).map(([name]) => name);

test("a grid's cells make the same rows in any order, named by what differs", async () => {
  const logs = gridLogs("qwen3", ["a", "b"]);
  const expected = ["1000000", "4000000", "10000000"]
    .flatMap((pixels) => ["gelato", "gta1"].map((mode) => `max-pixels ${pixels}, prompt-mode ${mode}`))
    .flatMap((settings) => [`qwen3 (${settings})`, `qwen3 (${settings}, zoom 0.5)`])
    .map((name, index) => [name, 10 + index, 10 + index]);
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(logs, { minLength: logs.length }), async (shuffled) => {
      expect((await rowsOf(shuffled)).sort()).toEqual([...expected].sort());
    }),
    { numRuns: 10 },
  );
  expect(await rowsOf([...logs].reverse())).toEqual((await rowsOf(logs)).reverse());
  expect((await table(logs)).notes).toBeUndefined();
});

test("a step whose grid has only begun is named like the others", async () => {
  const at = (step, max_pixels) => logOf(`run/step-${step}`, "a", 20, { max_pixels });
  expect(await namesOf([at(2, 100), at(1, 200), at(1, 100)])).toEqual([
    "1 (max-pixels 200)",
    "1 (max-pixels 100)",
    "2 (max-pixels 100)",
  ]);
});

test("a setting that goes with a benchmark or a model is in the notes, and not in the names", async () => {
  const logs = [
    logOf("m", "a", 1, { max_pixels: 100 }),
    logOf("m", "b", 2, { max_pixels: 200 }),
    logOf("n", "a", 3, { max_pixels: 300 }),
  ];
  expect(await rowsOf(logs)).toEqual([
    ["m", 1, 2],
    ["n", 3, null],
  ]);
  expect((await table(logs)).notes).toEqual([
    "The settings differ on a: m has max-pixels 100; n has max-pixels 300.",
    "m has max-pixels 100 on a; max-pixels 200 on b.",
  ]);
});

test("a benchmark with prompts of its own joins the rows of a grid of prompts", async () => {
  const logs = ["gelato", "gta1"].flatMap((prompt_mode, index) => [
    logOf("m", "own", 5, { prompt_mode: "rows" }),
    logOf("m", "a", index, { prompt_mode }),
  ]);
  expect(await rowsOf(logs)).toEqual([
    ["m (prompt-mode gelato)", 5, 0],
    ["m (prompt-mode gta1)", 5, 1],
  ]);
});

test("two prompt files are told apart", async () => {
  const withPrompt = (content) => logOf("m", "a", 1, { prompt_mode: "custom", prompt: [{ role: "user", content }] });
  const named = expect.stringMatching(/^m \(prompt-mode custom [\da-f]{8}\)$/);
  expect(await namesOf([withPrompt("x"), withPrompt("y")])).toEqual([named, named]);
});

test("repeats are paired and named by their times, or else by their files", async () => {
  const at = (timestamp, dataset, right) => logOf("m", dataset, right, { timestamp });
  const logs = [
    at("20260102_080000", "a", 3),
    at("20260101_090500", "b", 2),
    at("20260102_080500", "b", 4),
    at("20260101_090000", "a", 1),
  ];
  expect(await rowsOf(logs)).toEqual([
    ["m (2026-01-02 08:00:00)", 3, 4],
    ["m (2026-01-01 09:00:00)", 1, 2],
  ]);
  const files = ["x.json", "y.json"].map((name) => scratchFile(name, logOf("m", "a")));
  expect((await namesOf(files)).sort()).toEqual(["m (x.json)", "m (y.json)"]);
});

test("no two runs of a benchmark share a name, whatever the models are called", async () => {
  const runs = await readResults(["m", "m", "m (log 1)", "x/n", "y/n", "n"].map((model) => logOf(model, "a")));
  expect(new Set(runNames([...runs, runs[0]])).size).toBe(7);
});

describe("training runs", () => {
  const stepsOf = (...prefixes) => [10, 20, 30].flatMap((step) => prefixes.map((prefix) => `${prefix}${step}`));

  test.each([
    ["a", "b", "a", "b"],
    ["/runs/expA/checkpoints", "/runs/expB/checkpoints", "expA", "expB"],
    ["x/run", "y/run", "x", "y"],
  ])("in %s and %s are two sets of rows", async (first, second, a, b) => {
    const made = await table([...trainingLogs(second, ["d"]), ...trainingLogs(first, ["d"])]);
    expect(made.rows.map(({ name }) => name)).toEqual(stepsOf(`${b}/global_step_`, `${a}/global_step_`));
    expect(made.rows.map(({ training_run }) => training_run)).toEqual([b, a, b, a, b, a]);
    expect(headings(made)[0]).toBe("Model");
  });

  test("are not merged where they have no step in common", async () => {
    const logs = [logOf("a/global_step_10", "d"), logOf("b/global_step_20", "d")];
    expect(await namesOf(logs)).toEqual(["a/global_step_10", "b/global_step_20"]);
  });

  test("are one where the same weights were given by a relative and by an absolute path", async () => {
    const at = (model, dataset, checkpoint_fingerprint) => logOf(model, dataset, 1, { checkpoint_fingerprint });
    const [first, next] = [at("../run/step-10", "a", "f10"), at("../run/step-20", "a", "f20")];
    expect(await rowsOf([first, next, at("/elsewhere/run/step-10/", "b", "f10")])).toEqual([
      ["10", 1, 1],
      ["20", 1, null],
    ]);
    expect(await rowsOf([first, at("/elsewhere/run/step-10", "b", "other")])).toHaveLength(2);
  });

  test("are named by their labels, also in one folder", async () => {
    const logs = ["grpo", "sft"].flatMap((label) => trainingLogs("run", ["d"], 10, { label }));
    expect(await namesOf(logs)).toEqual(stepsOf("grpo step ", "sft step "));
  });

  test("are one where a label joins their folders, or came later", async () => {
    const logs = [
      logOf("first/global_step_10", "d"),
      logOf("first/global_step_20", "d", 20, { label: "sft" }),
      logOf("resumed/latest", "d", 20, { label: "sft", step: 30 }),
      logOf("resumed/latest", "d", 20, { label: "sft", step: 40 }),
    ];
    expect(await namesOf(logs)).toEqual(["10", "20", "30", "40"]);
    expect(runNames(await readResults(logs))).toEqual([...stepsOf("sft step "), "sft step 40"]);
  });

  test("stay two under one label if they have a step in common", async () => {
    const logs = ["a", "b"].flatMap((folder) => trainingLogs(folder, ["d"], 10, { label: "x" }));
    expect(new Set((await table(logs)).rows.map(({ training_run }) => training_run))).toEqual(new Set(["x/a", "x/b"]));
  });
});

describe("the published logs", () => {
  const [PLAIN, REFUSING] = ["", "-refusal_included"].map((suffix) => published(`osworld-g-gelato-30b${suffix}`));

  testWithData("keep a row for each model, with notes on refusals and budgets", async () => {
    const { rows, notes } = await table(PUBLISHED.map(([name]) => published(name)));
    expect(rows.map(({ name, cells }) => [name.slice(0, 14), ...cells.map((cell) => cell?.correct)])).toEqual([
      ["GTA1-7B", 786, 316, undefined],
      ["Gelato-30B-A3B", undefined, 390, undefined],
      ["global_step_84", 1010, 379, 414],
      ["uitars-7b-grpo", undefined, 333, 384],
    ]);
    expect(notes[0]).toMatch(/^Only Gelato-30B-A3B was asked the 54 refusal samples of OSWorld-G.*count as misses/);
    expect(notes.at(-1)).toMatch(/^global_step_84 has .*; max-pixels 4000000 on OSWorld-G \(Refined\)\.$/);
  });

  testWithData("are not compared without a word on the refusal samples", async () => {
    const sentence = /^Only B was asked the 54 refusal samples of OSWorld-G, and got \d+ right\. .* leaves them out\.$/;
    expect((await compare(PLAIN, REFUSING)).notes).toEqual([expect.stringMatching(sentence)]);
    expect((await compare(PLAIN, published("osworld-g-gta1-7b-2507"))).notes[0]).toMatch(/^No run .* 54 refusal/);
  });
});
