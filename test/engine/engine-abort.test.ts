import { getEventListeners } from "node:events";
import { range } from "d3-array";
import { CASES, pathsOf, requestOf } from "../../scripts/sampling-checks.js";
import { sum } from "../../src/support/units.js";
import { referenceAnswers } from "../helpers/runs";
import { loadedToy, tokensOf, withLimits } from "../helpers/toy-engine";

const NAME = "qwen3.5";
const BUDGET = 32;
const [first, neighbour, other] = CASES.paths.filter(({ model }) => model === NAME);
const reference = referenceAnswers(NAME);
const greedy = (one) => ({ ...requestOf(one, 1), sampling: undefined });
/** The tokens that the engine runs for the greedy answer of a row. */
const workOf = (row) => reference[row].prompt_tokens + reference[row].tokens.length - 1;
const aborted = (answer) => expect(answer).rejects.toMatchObject({ code: "ABORTED" });

/** A signal that is aborted once `steps` has so many, and while the next one runs. */
function signalAfter({ steps, watch }, count) {
  const stop = new AbortController();
  watch.onSpan = () => steps.length === count && stop.abort();
  return stop.signal;
}

test.each([1, 2])("with %i ranks, a request that is aborted at any step stops, and leaves its room", async (ranks) => {
  // One prompt fills this cache, so whatever stayed behind would stall the next.
  const limits = withLimits({ cacheTokens: reference[3].prompt_tokens + 80, stateSlots: 4 });
  const toy = await loadedToy(NAME, { maxBatchTokens: BUDGET, tensorParallel: ranks, maxNewTokens: 16 }, limits);
  const { engine, steps } = toy;
  const promptSteps = Math.ceil(reference[0].prompt_tokens / BUDGET);
  for (const count of [1, promptSteps - 2, promptSteps - 1, promptSteps, promptSteps + 3]) {
    await aborted(engine.answer({ ...requestOf(first, 64), signal: signalAfter(toy, count) }));
    expect(await tokensOf(engine, greedy(other))).toEqual([reference[3].tokens]);
    expect(sum(steps.splice(0).slice(count + 1))).toBe(workOf(3));
  }
});

test("the other questions on a view go on", async () => {
  const toy = await loadedToy(NAME, { maxBatchTokens: BUDGET });
  const { engine, steps } = toy;
  for (const count of [1, Math.ceil(reference[0].prompt_tokens / BUDGET) + 2]) {
    steps.length = 0;
    const stopped = aborted(engine.answer({ ...requestOf(first, 8), signal: signalAfter(toy, count) }));
    expect(await tokensOf(engine, greedy(neighbour))).toEqual([reference[1].tokens]);
    await stopped;
    if (count === 1) expect(sum(steps)).toBe(workOf(1));
    else expect(steps.at(-3)).toBe(1);
  }
  toy.watch.onSpan = () => {};
  expect((await pathsOf(engine, NAME, 8)).gap).toBeLessThan(0.001);
});

test("a request that is aborted before its first step never runs, and its view can be asked about again", async () => {
  const { engine, steps } = await loadedToy(NAME);
  const moments = [
    (stop) => stop.abort(), // in the pool
    (stop) => setImmediate(() => stop.abort()), // being decoded
  ];
  await aborted(engine.answer({ ...greedy(first), signal: AbortSignal.abort() }));
  for (const abort of moments) {
    const stop = new AbortController();
    const asked = range(30).map((i) => engine.answer({ ...greedy(first), imageKey: `${i}`, signal: stop.signal }));
    expect(getEventListeners(stop.signal, "abort")).toHaveLength(1);
    abort(stop);
    await Promise.all(asked.map(aborted));
    expect(await tokensOf(engine, { ...greedy(first), imageKey: "0" })).toEqual([reference[0].tokens]);
    expect(sum(steps.splice(0))).toBe(workOf(0));
  }
});

test("a screenshot that is ready and waits for its turn is dropped", async () => {
  const { engine, steps, watch } = await loadedToy(NAME, { maxBatchTokens: 1 });
  const stop = new AbortController();
  const started = new Promise((resolve) => {
    watch.onSpan = ({ name }) => name === "decoder" && resolve();
  });
  const running = tokensOf(engine, greedy(first));
  await started;
  watch.onSpan = ({ name }) => name === "resize" && stop.abort();
  await aborted(engine.answer({ ...greedy(other), signal: stop.signal }));
  expect(await running).toEqual([reference[0].tokens]);
  expect(sum(steps)).toBe(workOf(0));
});
