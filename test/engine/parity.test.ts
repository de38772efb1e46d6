import { pairs } from "d3-array";
import { ARCHITECTURES, readJson, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { pairwise } from "../programs/pairs.js";
import { shuffled } from "../programs/random.js";
import { testRealScreenshots } from "./large-screenshots";

const SETTINGS = {
  name: ARCHITECTURES,
  maxBatchTokens: [undefined, 5, 61, 400],
  promptMode: ["gta1", "gelato", "gelato-refusal"],
};
const RUNS = pairwise(SETTINGS);

test("the runs below have every pair of settings", () => {
  for (const [a, b] of pairs([...Object.keys(SETTINGS), "name"])) {
    const met = new Set(RUNS.map((run) => `${run[a]} ${run[b]}`));
    expect(met.size).toBe(SETTINGS[a].length * SETTINGS[b].length);
  }
});

// A run with a budget of its own also has the rows in another order.
test.each(RUNS)(
  "$name gives the reference's answers with the $promptMode prompt and a budget of $maxBatchTokens",
  async ({ name, ...options }) => {
    const inOrder = readJson(TOY_BENCHMARK.jsonFile);
    const rows = options.maxBatchTokens ? shuffled(inOrder, options.maxBatchTokens) : inOrder;
    const jsonFile = scratchFile("rows.json", rows);
    const [log] = await evaluateToy({
      model: toyModel(name),
      pixelSpaceOutput: name === "qwen2.5",
      jsonFile,
      ...options,
    });
    expectReferenceAnswers(log, referenceAnswers(name, options.promptMode));
    expect(log.sample_results.map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
  },
);

testRealScreenshots([0]);

test("a budget of one token still finishes", async () => {
  const [log] = await evaluateToy({ maxBatchTokens: 1, maxSamples: 6 });
  expectReferenceAnswers(log, referenceAnswers().slice(0, 6));
});

test("more questions on one screenshot than may run at once", async () => {
  const [row] = readJson(TOY_BENCHMARK.jsonFile);
  const ids = Array.from({ length: 300 }, (_, index) => `copy-${index}`);
  const [log] = await evaluateToy({
    jsonFile: scratchFile(
      "many.json",
      ids.map((id) => ({ ...row, id })),
    ),
  });
  expectReferenceAnswers(
    log,
    ids.map((id) => ({ ...referenceAnswers()[0], id })),
  );
});

test("bfloat16 clicks the buttons too", async () => {
  const [log] = await evaluateToy({ dtype: "bfloat16", includeRefusal: false, maxSamples: 12 });
  expect(log.metadata.dtype).toBe("bfloat16");
  expect(log.correct).toBe(12);
});
