import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { jest } from "@jest/globals";
import { EngineBackend } from "../../src/backends/engine.js";
import { GelatoError } from "../../src/support/errors.js";
import { editJson, readJson, scratch, scratchCopy, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { expectSameLog, journalled, journalsIn, logsIn } from "../helpers/processes";
import { countedSweep, separateRun } from "../helpers/sweeps";

const saidIn = ({ sample_results }) =>
  JSON.stringify(sample_results.map((one) => (one.passes ?? [one]).map(({ response }) => response)));

/** `expectSameLog` allows for the times and last bits of a sample's first pass only, so the others' are taken out. */
function apart(log) {
  const logprobs = [];
  const takeOut = (key, value) => (key === "logprobs" ? logprobs.push(...value) : key === "timing_ms" ? 0 : value);
  const sample_results = log.sample_results.map((result) => ({
    ...JSON.parse(JSON.stringify(result, takeOut)),
    logprobs: logprobs.splice(0),
  }));
  return { ...log, sample_results };
}

async function expectSeparateRuns(paths, runs) {
  expect(paths).toHaveLength(runs.length);
  for (const [index, options] of runs.entries())
    expectSameLog(apart(readJson(paths[index])), apart(await separateRun(options)));
}

test("three budgets, two prompts and zoom on and off give the twelve separate runs, with one load", async () => {
  const vary = { promptMode: ["gelato", "gta1"], maxPixels: [30_000, 50_000, 4_000_000], zoom: [null, 0.5] };
  const { logs, loads, asked, cells, notices, outputDir, table } = await countedSweep({ vary });
  const runs = vary.promptMode.flatMap((promptMode) =>
    vary.maxPixels.flatMap((maxPixels) => [undefined, 0.5].map((zoom) => ({ promptMode, maxPixels, zoom }))),
  );
  expect([loads, table.rows.length, readdirSync(outputDir).length]).toEqual([1, 12, 12]);
  await expectSeparateRuns(logs, runs);
  expect(new Set(logs.map(readJson).map(saidIn)).size).toBe(12);
  // A first pass is asked once for a cell and its twin with zoom.
  const zoomed = logs
    .map(readJson)
    .flatMap(({ sample_results }) => sample_results.flatMap(({ passes }) => passes ?? []));
  expect(asked).toBeLessThanOrEqual(zoomed.length);
  expect(cells.map(({ path }) => path)).toEqual(logs);
  expect(cells[1].varied).toEqual({ "prompt-mode": "gelato", "max-pixels": "30000", zoom: "0.5" });
  const budgets = notices.flatMap((notice) => /^Cell \d+ of 12: .*max-pixels=(\d+)/.exec(notice)?.[1] ?? []);
  expect(budgets.map(Number)).toEqual(vary.maxPixels.flatMap((budget) => Array(4).fill(budget)));

  expect(await countedSweep({ vary, outputDir })).toMatchObject({ logs, loads: 0, table });
  expect(readdirSync(outputDir)).toHaveLength(12);
});

test("the one load has room for the longest answers, and each cell keeps its own limit and wording", async () => {
  const common = { model: toyModel("qwen3.5"), promptMode: "gelato", maxSamples: 2 };
  const { logs, loads } = await countedSweep({ ...common, vary: ["max-new-tokens=3,200", "thinking=off,on"] });
  const runs = [3, 200].flatMap((maxNewTokens) => [false, true].map((thinking) => ({ maxNewTokens, thinking })));
  await expectSeparateRuns(
    logs,
    runs.map((run) => ({ ...common, ...run })),
  );
  expect([loads, new Set(logs.map(readJson).map(saidIn)).size]).toEqual([1, 4]);
});

test("a preset applies in each cell as it would alone", async () => {
  const vary = { preset: ["gelato-30b", "mai-ui"], maxPixels: ["default", 30_000] };
  const { logs, loads } = await countedSweep({ vary, maxSamples: 1 });
  const recorded = logs.map(readJson).map(({ metadata: one }) => [one.prompt_mode, one.max_pixels, one.max_new_tokens]);
  expect([loads, ...recorded]).toEqual([
    1,
    ["gelato", 10_000_000, 32],
    ["gelato", 30_000, 32],
    ["mai-ui", 6_553_600, 256],
    ["mai-ui", 30_000, 256],
  ]);
});

test("an interrupted cell resumes, and the cells before it are not run again", async () => {
  const [stop, outputDir, vary] = [new AbortController(), scratch(), { promptMode: ["gelato", "gta1"] }];
  let samples = 0;
  const onEvent = ({ type }) => type === "sample" && ++samples === 8 && stop.abort();
  await expect(countedSweep({ vary, outputDir, onEvent, signal: stop.signal })).rejects.toMatchObject({
    code: "ABORTED",
  });
  const kept = journalled(outputDir).length;
  expect([logsIn(outputDir).length, kept >= 2 && kept < 6]).toEqual([1, true]);
  const { logs, asked } = await countedSweep({ vary, outputDir });
  expect([asked, journalsIn(outputDir)]).toEqual([6 - kept, []]);
  await expectSeparateRuns(logs, [{ promptMode: "gelato" }, { promptMode: "gta1" }]);
});

test("a cell in which the engine gives up is named, and the next cell loads it anew", async () => {
  const ending = new GelatoError("OUT_OF_MEMORY", "Gave up.");
  jest.spyOn(EngineBackend.prototype, "answer").mockImplementationOnce(function () {
    Object.defineProperty(this, "ending", { value: ending });
    return Promise.reject(ending);
  });
  const { logs, loads, failures } = await countedSweep({
    vary: { maxPixels: [50_000, 30_000] },
    maxSamples: 1,
    promptMode: "gelato",
  });
  expect([loads, ...logs.map((path) => readJson(path).failed.length)]).toEqual([2, 1, 0]);
  expect(failures[0].cause).toMatch(/^Some samples could not be run in the cell max-pixels=50000\. .*Gave up/);
});

test("cells that come to one run share its log, and other seeds are drawn anew", async () => {
  const vary = { temperature: [0, 1.5], seed: [1, 2] };
  const { logs, cells, asked, table } = await countedSweep({ vary, promptMode: "gelato" });
  expect(cells.map(({ path }) => logs.indexOf(path))).toEqual([0, 0, 1, 2]);
  expect([asked, table.rows.length, new Set(logs.map(readJson).map(saidIn)).size]).toEqual([18, 3, 3]);
});

describe("settings that change only the scoring", () => {
  const promptMode = "gelato";

  test("ask nothing more, and load nothing where an earlier sweep has the responses", async () => {
    const first = await countedSweep({ promptMode, vary: { roundClicks: [false, true] } });
    expect([first.loads, first.asked]).toEqual([1, 6]);
    const vary = ["coordinates=thousandths,original", "answer-format=auto"];
    const later = await countedSweep({ promptMode, vary, outputDir: first.outputDir });
    expect([later.loads, later.asked]).toEqual([0, 0]);
    const logs = [...first.logs, ...later.logs];
    await expectSeparateRuns(logs, [
      { promptMode, roundClicks: false },
      { promptMode, roundClicks: true },
      { promptMode, answerFormat: "auto", coordinates: "thousandths" },
      { promptMode, answerFormat: "auto", coordinates: "original" },
    ]);
    const [plain, rounded, , original] = logs.map(readJson);
    expect(original.correct).toBeLessThan(plain.correct);
    expect(rounded.sample_results[0].predicted_click).not.toEqual(plain.sample_results[0].predicted_click);
  });

  test("ask again where a sampled zoom's crop follows from the reading", async () => {
    const common = { promptMode, zoom: 0.5, temperature: 1, answers: 2, maxSamples: 3 };
    const { logs, asked } = await countedSweep({ ...common, vary: { coordinates: ["thousandths", "original"] } });
    const cropsIn = (path) => readJson(path).sample_results.map(({ passes }) => passes[1]?.crop);
    expect(cropsIn(logs[0])).not.toEqual(cropsIn(logs[1]));
    expect(asked).toBeGreaterThan(3 * 3);
    await expectSeparateRuns(logs, [
      { ...common, coordinates: "thousandths" },
      { ...common, coordinates: "original" },
    ]);
  });

  test("ask only the refusal samples that the other cell left out", async () => {
    const rows = readJson(TOY_BENCHMARK.jsonFile);
    const absent = rows.filter(({ box_type }) => box_type === "refusal").slice(0, 2);
    const common = { promptMode, jsonFile: scratchFile("some.json", [...absent, ...rows.slice(0, 3)]) };
    const { logs, asked } = await countedSweep({ ...common, vary: { includeRefusal: [false, true] } });
    expect([asked, ...logs.map((path) => readJson(path).total)]).toEqual([5, 3, 5]);
    await expectSeparateRuns(logs.slice(1), [{ ...common, includeRefusal: true }]);
  });

  test("never take the responses of other images or other weights", async () => {
    const [imagesDir, model] = [scratchCopy(TOY_BENCHMARK.imagesDir), scratchCopy(toyModel())];
    const common = { promptMode, imagesDir, model, maxSamples: 2, outputDir: scratch(), accept: "image-sizes" };
    await countedSweep(common);
    const rows = readJson(TOY_BENCHMARK.jsonFile);
    copyFileSync(join(imagesDir, rows[3].image_path), join(imagesDir, rows[0].image_path));
    expect((await countedSweep({ ...common, roundClicks: true })).asked).toBe(2);
    editJson(join(model, "config.json"), ({ text_config }) => {
      text_config.rms_norm_eps = 0.5;
    });
    expect((await countedSweep({ ...common, answerFormat: "auto" })).asked).toBe(2);
  });
});
