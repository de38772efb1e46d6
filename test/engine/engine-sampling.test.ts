import { range } from "d3-array";
import { CASES, fitOf, MOST_MISFIT, pathsOf, requestOf, toyEngine } from "../../scripts/sampling-checks.js";
import { ARCHITECTURES } from "../helpers/files";
import { rewritten } from "../helpers/layouts";
import { referenceAnswers } from "../helpers/runs";
import { loadedToy, tokensOf, withLimits } from "../helpers/toy-engine";

const ANSWERS = 12;
const casesOf = (name) => CASES.paths.filter(({ model }) => model === name);
const withSampling = (one, sampling) => ({ ...one, sampling: { topP: 1, ...sampling } });

describe("over many draws", () => {
  let engine: Awaited<ReturnType<typeof toyEngine>>;
  beforeAll(async () => {
    engine = await toyEngine(CASES.distributions[0].model, { device: "cpu" });
    await engine.load();
  });
  afterAll(() => engine.close());

  const titled = CASES.distributions.map((one) => [JSON.stringify(one.sampling), one]);
  test.each(titled)("the first two tokens fit transformers' probabilities with %s", async (_, one) => {
    const { misfits, strays } = await fitOf(engine, one);
    expect(Object.entries(misfits).filter(([, misfit]) => !(misfit < MOST_MISFIT))).toEqual([]);
    expect(strays).toBe(0);
  });

  test("the fit fails at a temperature that is a tenth too low", async () => {
    const [one] = CASES.distributions;
    const { misfits } = await fitOf(engine, withSampling(one, { temperature: 0.9 * one.sampling.temperature }));
    expect(Math.min(...Object.values(misfits))).toBeGreaterThan(MOST_MISFIT);
  });

  test("a top-k that is one too large is noticed", async () => {
    const one = CASES.distributions.find(({ sampling }) => sampling.topK && sampling.topP === 1);
    const { strays } = await fitOf(engine, withSampling(one, { ...one.sampling, topK: one.sampling.topK + 1 }));
    expect(strays).toBeGreaterThan(0);
  });
});

describe.each(ARCHITECTURES)("%s", (name) => {
  let expected: Awaited<ReturnType<typeof pathsOf>>;

  test("forked answers have transformers' log-probabilities, and run their prompt once", async () => {
    const { engine, steps } = await loadedToy(name);
    expected = await pathsOf(engine, name, ANSWERS);
    expect(expected.gap).toBeLessThan(0.001);
    for (const answers of expected.tokens) expect(new Set(answers).size).toBeGreaterThan(ANSWERS / 3);

    steps.length = 0;
    const responses = await engine.answer({ ...requestOf(casesOf(name)[0], ANSWERS), maxNewTokens: 5 });
    const further = range(1, 5).map((position) => responses.filter(({ tokens }) => tokens.length > position).length);
    expect(steps).toEqual([referenceAnswers(name)[0].prompt_tokens, ...further]);
  });

  // The rehearsal has the host's side of CUDA graphs.
  const layouts = [
    ["a budget of 5 tokens", { maxBatchTokens: 5 }],
    ["replayed steps", { ops: "rehearsal" }],
    ["two ranks", { tensorParallel: 2 }],
    ["two replicas", { dataParallel: 2 }],
  ];
  test.each(layouts.slice(0, name.endsWith("moe") ? undefined : 1))(
    "a seed gives the same answers with %s",
    async (_, options) => {
      const { engine } = await loadedToy(name, options);
      const { tokens, gap } = await pathsOf(engine, name, ANSWERS);
      expect(tokens).toEqual(expected.tokens);
      expect(gap).toBeLessThan(0.001);
    },
  );
});

test("an answer is the same alone as among others with other settings, and greedy ones are the reference's", async () => {
  const { engine } = await loadedToy("qwen2.5");
  const shapes = [...CASES.distributions.map(({ sampling }) => sampling), { temperature: 0 }];
  const requests = casesOf("qwen2.5").flatMap((one) => shapes.map((shape) => requestOf(withSampling(one, shape), 5)));
  const together = await Promise.all(requests.map((request) => tokensOf(engine, request)));
  for (const [index, request] of requests.entries()) {
    const alone = await tokensOf(engine, { ...request, sampling: { ...request.sampling, seeds: [3] } });
    expect(alone).toEqual([together[index][3]]);
  }
  expect(together[shapes.length - 1]).toEqual(Array(5).fill(referenceAnswers("qwen2.5")[0].tokens));
});

test.each([
  ["qwen3-moe", { stateSlots: 0 }],
  ["qwen3.5", { stateSlots: 3 }],
  ["qwen3.5", { stateSlots: 7, cacheTokens: 2000 }],
])("on %s, many questions of 64 answers take turns in the least cache, with %j", async (name, limits) => {
  const requests = range(9).map((i) => ({ ...requestOf(casesOf(name)[i % 3], 64, 100 * i), maxNewTokens: 3 }));
  const answersOf = ({ engine }) => Promise.all(requests.map((request) => tokensOf(engine, request)));
  const longest = Math.max(...[0, 1, 3].map((row) => referenceAnswers(name)[row].prompt_tokens));
  const small = await loadedToy(name, {}, withLimits({ cacheTokens: longest + 50, ...limits }));
  const roomy = await loadedToy(name, {}, withLimits({ cacheTokens: 20_000 }));
  expect(await answersOf(small)).toEqual(await answersOf(roomy));
  expect(small.steps.length).toBeGreaterThan(5 * roomy.steps.length);
});

test("extreme settings and limits give what they should", async () => {
  const { engine } = await loadedToy("qwen3", { maxNewTokens: 6 });
  const [one] = casesOf("qwen3");
  const greedy = referenceAnswers("qwen3")[0].tokens.slice(0, 6);
  const draw = (shape, more) => tokensOf(engine, { ...requestOf(withSampling(one, shape), 4), ...more });
  for (const shape of [{ temperature: 1e-300 }, { temperature: 1e300, topK: 1 }, { temperature: 9, topP: 1e-300 }])
    expect(await draw(shape)).toEqual(Array(4).fill(greedy));
  expect(await draw({ temperature: 9, topK: 2 ** 31 - 1 })).toEqual(await draw({ temperature: 9 }));
  expect(await draw({ temperature: 0 }, { maxNewTokens: 99 })).toEqual(Array(4).fill(greedy));
  expect(await draw({ temperature: 1e-9 }, { maxNewTokens: 1 })).toEqual(Array(4).fill(greedy.slice(0, 1)));
  await expect(draw({ temperature: 1 }, { maxNewTokens: 0 })).rejects.toMatchObject({ code: "INVALID_OPTION" });
});

const withHead = (value) =>
  rewritten("qwen3-moe", (key, tensor) => [
    [key, key === "lm_head.weight" ? { ...tensor, values: tensor.values.fill(value) } : tensor],
  ]);

test("where all 512 logits tie, top-k keeps every token, and top-p as many as transformers", async () => {
  const { engine } = await loadedToy("qwen3-moe", { model: withHead(1), maxNewTokens: 1 });
  const drawn = async (shape) => {
    const request = requestOf(withSampling(casesOf("qwen3-moe")[0], { temperature: 1, ...shape }), 8000);
    return new Set((await tokensOf(engine, request)).flat());
  };
  expect(await drawn({ topK: 3 })).toEqual(new Set(range(512)));
  expect(await drawn({ topP: 0.1 })).toEqual(new Set(range(52)));
  expect(await drawn({ topK: 3, topP: 0.25 })).toEqual(new Set(range(128)));
});

test("logits that are NaN fail their request, and not the engine", async () => {
  const { engine, steps } = await loadedToy("qwen3-moe", { model: withHead(Number.NaN), maxNewTokens: 2 });
  for (const { sampling } of CASES.distributions) {
    const request = requestOf(withSampling(casesOf("qwen3-moe")[0], sampling), 3);
    await expect(engine.answer(request)).rejects.toThrow("not finite");
  }
  expect(steps).toHaveLength(2 * CASES.distributions.length);
});
