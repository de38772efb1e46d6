import { copyFileSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RankProcess } from "../../src/engine/ranks/process.js";
import { Replica } from "../../src/engine/replica.js";
import { evaluate, loadModel } from "../../src/index.js";
import { ARCHITECTURES, readJson, scratch, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { until } from "../helpers/processes";
import { referenceAnswers } from "../helpers/runs";

const ROWS = readJson(TOY_BENCHMARK.jsonFile);
const pathOf = (row) => join(TOY_BENCHMARK.imagesDir, row.image_path);
const SCREENSHOTS = [...new Set(ROWS.map(pathOf))];
const INSTRUCTION = "Click the purple button.";

const [{ call }, { take }] = [RankProcess.prototype, Replica.prototype];
const open = [];
/** The rank of each screenshot that was prepared, and each step's result. */
let [prepared, steps] = [[], []];
let [taken, preparing] = [0, 0];
let gate = Promise.resolve();
beforeEach(() => {
  [prepared, steps, taken, preparing] = [[], [], 0, 0];
  RankProcess.prototype.call = async function (method, ...rest) {
    if (method === "step") await gate;
    if (method === "prepare") preparing += 1;
    const result = await call.call(this, method, ...rest);
    if (method === "step") steps.push(result);
    if (method === "prepare") [prepared, preparing] = [[...prepared, this], preparing - 1];
    return result;
  };
  Replica.prototype.take = function (...given) {
    take.apply(this, given);
    taken += 1;
  };
});
afterEach(() => {
  Object.assign(RankProcess.prototype, { call });
  Object.assign(Replica.prototype, { take });
  return Promise.all(open.splice(0).map((model) => model.close()));
});

function pauseSteps() {
  let resume = () => {};
  gate = new Promise((resolve) => {
    resume = resolve;
  });
  return resume;
}

async function loaded(name, options = {}) {
  const common = {
    promptMode: "gelato",
    pixelSpaceOutput: name === "qwen2.5",
    device: "cpu",
    dtype: "float32",
    threads: 1,
  };
  open.push(await loadModel({ model: toyModel(name), ...common, ...options }));
  return open.at(-1);
}

function expectReference(answers, name, rows = ROWS) {
  const expected = new Map(referenceAnswers(name).map((answer) => [answer.id, answer]));
  rows.forEach(({ id }, index) => {
    const { response, logprobs } = expected.get(id);
    expect([id, answers[index].response]).toEqual([id, response]);
    const mean = logprobs.reduce((total, logprob) => total + logprob) / logprobs.length;
    expect(Math.log(answers[index].confidence)).toBeCloseTo(mean, 3);
  });
}

test.each([
  ...ARCHITECTURES.map((name) => [name, {}, ROWS.length]),
  ["qwen3-moe", { tensorParallel: 2 }, 12],
  ["qwen3.5", { dataParallel: 2, maxBatchTokens: 50 }, 24],
])("%s %j encodes a screenshot once for questions in turn, with transformers' answers", async (name, layout, count) => {
  const model = await loaded(name, layout);
  const rows = ROWS.slice(0, count);
  const screenshots = new Set(rows.map(pathOf)).size;
  const answers = [];
  for (const row of rows) answers.push(await model.locate(pathOf(row), row.instruction));
  expectReference(answers, name, rows);
  expect(prepared).toHaveLength(screenshots);
  expect(answers.filter(({ timings }) => timings.vision > 0)).toHaveLength(screenshots);
});

test("the least recently used prefix is evicted", async () => {
  const model = await loaded("qwen3", { prefixCache: 2 });
  const encodes = async (screenshot) => (await model.locate(SCREENSHOTS[screenshot], INSTRUCTION)).timings.vision > 0;
  const found = [];
  for (const screenshot of [0, 1, 0, 2, 0, 1, 2]) found.push(await encodes(screenshot));
  expect(found).toEqual([true, true, false, true, false, true, true]);
});

test("prefixCache: 0 keeps nothing, and a prefix serves no other pixel budget or region", async () => {
  const none = await loaded("qwen3", { prefixCache: 0 });
  for (const _ of [1, 2]) await none.locate(SCREENSHOTS[0], INSTRUCTION);
  expect(prepared).toHaveLength(2);

  const model = await loaded("qwen3");
  const region = { x: 0, y: 0, width: 200, height: 128 };
  for (const options of [{}, { maxPixels: 20_000 }, { region }, { region: { ...region, x: 64 } }]) {
    const fresh = await none.locate(SCREENSHOTS[0], INSTRUCTION, options);
    const both = [
      await model.locate(SCREENSHOTS[0], INSTRUCTION, options),
      await model.locate(SCREENSHOTS[0], INSTRUCTION, options),
    ];
    expect(both.map(({ response, timings }) => [response, timings.vision > 0])).toEqual([
      [fresh.response, true],
      [fresh.response, false],
    ]);
  }
});

test("a question goes to the replica that has its prefix", async () => {
  const model = await loaded("qwen3", { dataParallel: 2, maxBatchTokens: 64 });
  const some = SCREENSHOTS.slice(0, 6);
  await Promise.all(some.map((screenshot) => model.locate(screenshot, INSTRUCTION)));
  expect([prepared.length, new Set(prepared).size]).toEqual([6, 2]);
  for (const screenshot of some) await model.locate(readFileSync(screenshot), "Click the red button.");
  expect(prepared).toHaveLength(6);
});

test.each(["qwen3-moe", "qwen3.5"])(
  "%s asks again where a prefix is evicted while its question waits",
  async (name) => {
    const model = await loaded(name, { prefixCache: 1, maxBatchTokens: 8 });
    const ask = (row) => model.locate(pathOf(row), row.instruction);
    const [early, late] = SCREENSHOTS.map((screenshot) => ROWS.filter((row) => pathOf(row) === screenshot));
    await ask(early[0]);
    // The first of these ends and takes the one place, while the second's long question holds up the third.
    const resume = pauseSteps();
    const calls = [];
    for (const row of [late[0], { ...ROWS.at(-1), instruction: "Click the purple button. ".repeat(30) }, early[1]]) {
      calls.push(ask(row));
      await until(() => taken === calls.length + 1 && preparing === 0);
    }
    resume();
    const { response, timings } = (await Promise.all(calls))[2];
    expect([response, timings.vision > 0]).toEqual([referenceAnswers(name)[1].response, true]);
    expect(steps.flatMap(({ missed }) => missed)).toHaveLength(1);
  },
);

test.each(["qwen3-moe", "qwen3.5"])("%s gives transformers' answers to agents that share screenshots", async (name) => {
  const model = await loaded(name, { prefixCache: 1, maxBatchTokens: 40 });
  const answers = [];
  const rows = ROWS.entries();
  const agent = async () => {
    for (const [index, row] of rows) answers[index] = await model.locate(pathOf(row), row.instruction);
  };
  await Promise.all(Array.from({ length: 5 }, agent));
  expectReference(answers, name);
});

test("a file that is rewritten with the same size and date is not answered from the cache", async () => {
  const [model, fresh] = [await loaded("qwen3"), await loaded("qwen3", { prefixCache: 0 })];
  const folder = scratch();
  const path = join(folder, "screen.png");
  const length = Math.max(...SCREENSHOTS.map((screenshot) => statSync(screenshot).size));
  const responses = new Set();
  for (const screenshot of SCREENSHOTS) {
    writeFileSync(path, Buffer.concat([readFileSync(screenshot)], length));
    utimesSync(path, 1, 1);
    const { response } = await model.locate(path, INSTRUCTION);
    expect(response).toBe((await fresh.locate(screenshot, INSTRUCTION)).response);
    responses.add(response);
  }
  expect(responses.size).toBeGreaterThan(3);

  // An evaluation knows its screenshots by path.
  const samples = [{ image_path: "screen.png", instruction: INSTRUCTION, bbox_xyxy: [1, 1, 9, 9] }];
  for (const screenshot of SCREENSHOTS) {
    copyFileSync(screenshot, path);
    const [log] = await evaluate({ model, samples, imagesDir: folder });
    expect(log.sample_results[0].response).toBe((await fresh.locate(screenshot, INSTRUCTION)).response);
  }
});

test("a call that is aborted during its prefix leaves nothing half done for the next", async () => {
  const model = await loaded("qwen3.5", { maxBatchTokens: 4 });
  const stop = new AbortController();
  const resume = pauseSteps();
  const first = model.locate(pathOf(ROWS[0]), ROWS[0].instruction, { signal: stop.signal }).catch(({ code }) => code);
  await until(() => prepared.length === 1);
  const second = model.locate(pathOf(ROWS[0]), ROWS[0].instruction);
  await until(() => taken === 2);
  stop.abort();
  await first;
  resume();
  expect([await first, (await second).response]).toEqual(["ABORTED", referenceAnswers("qwen3.5")[0].response]);
  expect(prepared).toHaveLength(2);
});
