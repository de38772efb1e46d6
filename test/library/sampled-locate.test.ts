import { join } from "node:path";
import { jest } from "@jest/globals";
import { EngineBackend } from "../../src/backends/engine.js";
import { evaluate, loadModel } from "../../src/index.js";
import { TOY_ROWS } from "../helpers/drawing";
import { TOY_BENCHMARK, testWithEngine, toyModel } from "../helpers/files";

const [{ image_path, instruction }] = TOY_ROWS;
const image = join(TOY_BENCHMARK.imagesDir, image_path);
const usual = { model: toyModel(), promptMode: "gelato", dtype: "float32", threads: 1 };
const said = ({ answers }) => answers.map(({ response }) => response);

afterEach(() => jest.restoreAllMocks());

testWithEngine("each call has its own sampling and limit", async () => {
  const model = await loadModel(usual);
  const locate = (options) => model.locate(image, instruction, options);
  try {
    const { answers, ...greedy } = await locate({});
    expect(answers).toEqual([greedy]);
    const hot = { temperature: 3, answers: 8 };
    const eight = await locate({ ...hot, seed: 1 });
    expect([eight.response, new Set(said(eight)).size > 1]).toEqual([said(eight)[0], true]);
    expect(said(await locate({ ...hot, seed: 1, answers: 4 }))).toEqual(said(eight).slice(0, 4));
    expect(said(await locate(hot))).not.toEqual(said(await locate(hot)));
    expect((await locate({ temperature: 3, topK: 1 })).response).toBe(greedy.response);
    const short = await locate({ maxNewTokens: 2 });
    expect([short.point, greedy.response.startsWith(short.response)]).toEqual([null, true]);

    await expect(locate({ answers: 2 })).rejects.toThrow("copies");
    await expect(locate({ temperature: "1" })).rejects.toThrow("--temperature must be a number");
    await expect(locate({ maxNewTokens: 33 })).rejects.toThrow("room for 32 new tokens");
    await expect(locate({ top_p: 0.9 })).rejects.toThrow('There is no option "top_p"');

    const asked = jest.spyOn(EngineBackend.prototype, "answer");
    const { signal } = new AbortController();
    await locate({ signal });
    expect(asked.mock.calls[0][0].signal).toBe(signal);
    for await (const _ of evaluate({ ...TOY_BENCHMARK, model })) break;
    expect(asked.mock.calls.at(-1)[0].signal.aborted).toBe(true);
    expect((await locate({})).response).toBe(greedy.response);
  } finally {
    await model.close();
  }
});

testWithEngine("the sampling of loadModel applies where a call is silent", async () => {
  const model = await loadModel({ ...usual, temperature: 2, topP: 0.9, answers: 3, seed: 5 });
  const run = async (options) => (await evaluate({ ...TOY_BENCHMARK, model, maxSamples: 2, ...options }))[0];
  try {
    const [one, two] = [await model.locate(image, instruction), await model.locate(image, instruction)];
    expect([said(one), said(one).length]).toEqual([said(two), 3]);
    expect((await model.locate(image, instruction, { temperature: 0 })).answers).toHaveLength(1);
    expect((await run({ answers: 2 })).metadata).toMatchObject({ temperature: 2, top_p: 0.9, answers: 2, seed: 5 });
    expect(await run({ temperature: 0 })).not.toHaveProperty("sampling");
    const zoomed = await run({ zoom: 0.5, temperature: 0.5 });
    expect(zoomed.sample_results[0].answers.map(({ passes }) => passes.length)).toEqual([2, 2, 2]);
  } finally {
    await model.close();
  }
});

testWithEngine("a model that was loaded to vote clicks where its answers agree", async () => {
  const model = await loadModel({ ...usual, method: "vote", answers: 5, seed: 0 });
  try {
    const { point, answers } = await model.locate(image, instruction);
    const [left, top, right, bottom] = TOY_ROWS[0].bbox_xyxy;
    expect([answers.length, point.x > left && point.x < right, point.y > top && point.y < bottom]).toEqual([
      5,
      true,
      true,
    ]);
    const [log] = await evaluate({ ...TOY_BENCHMARK, model, maxSamples: 1 });
    expect(log).toMatchObject({ correct: 1, metadata: { method: "vote", answers: 5, temperature: 0.7 } });
  } finally {
    await model.close();
  }
});
