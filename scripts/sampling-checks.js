// The engine's sampled answers against transformers' probabilities, for the tests and for gpu-check.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openCheckpoint } from "../dist/backends/checkpoint.js";
import { EngineBackend } from "../dist/backends/engine.js";
import { openHost } from "../dist/backends/host.js";
import { modelOptions } from "../dist/options/schemas.js";
import { resolveSettings } from "../dist/options/settings.js";
import { PACKAGE_ROOT } from "../dist/support/package.js";
import { sum } from "../dist/support/units.js";
import { UNWATCHED } from "../dist/support/watcher.js";

/** @typedef {Record<string, number>} Probabilities */
/** @typedef {Omit<import("../dist/grounding/sampling.js").Sampling, "seeds">} Shape */
/** @typedef {{ model: string, image: string, instruction: string, resized: [number, number], sampling: Shape }} Case */
/** @typedef {Case & { first: Probabilities, second: Probabilities, pairs: Probabilities, kept?: Record<string, string> }} Distribution */
/** @typedef {Case & { tokens: number, logprobs: Record<string, number[]> }} Paths */

/** From scripts/reference/fixtures/make_sampling_cases.py. @type {{ distributions: Distribution[], paths: Paths[] }} */
export const CASES = JSON.parse(readFileSync(join(PACKAGE_ROOT, "toy/expected/sampling-cases.json"), "utf8"));

/** A true distribution exceeds this misfit once in 10,000 tries. */
export const MOST_MISFIT = 3.72;
const DRAWS = 8000;
const LEAST_EXPECTED = 5;

/**
 * A toy in float32, not yet loaded. `change` may alter the host first.
 * @type {(name: string, options?: object, change?: (host: import("../dist/backends/host.js").Host) => void, notify?: typeof UNWATCHED.notify) => Promise<EngineBackend>}
 */
export async function toyEngine(name, options = {}, change = () => {}, notify = UNWATCHED.notify) {
  const model = join(PACKAGE_ROOT, "toy/checkpoints", name);
  const given = { model, promptMode: /** @type {const} */ ("gelato"), threads: 1, ...options };
  const settings = await resolveSettings(modelOptions, { dtype: "float32", ...given }, UNWATCHED.notify);
  const host = await openHost(settings, UNWATCHED);
  change(host);
  const inputLimits = { pixels: 400 * 256, instructionBytes: 40 };
  return new EngineBackend(await openCheckpoint(settings, UNWATCHED), settings, host, inputLimits, notify);
}

/** With consecutive seeds. @type {(one: Case, answers: number, firstSeed?: number) => import("../dist/backends/backend.js").BackendRequest} */
export function requestOf({ image, instruction, resized: [width, height], sampling }, answers, firstSeed = 0) {
  const path = join(PACKAGE_ROOT, "toy/benchmark/images", image);
  const seeds = Array.from({ length: answers }, (_, index) => firstSeed + index);
  return { image: path, imageKey: path, resized: { width, height }, instruction, sampling: { ...sampling, seeds } };
}

/**
 * Pearson's chi-square as a standard normal deviate, by Wilson and Hilferty's cube root. Rare and unlisted outcomes
 * are pooled.
 * @type {(outcomes: unknown[], probabilities: Probabilities) => number}
 */
function misfit(outcomes, probabilities) {
  const counts = new Map();
  for (const outcome of outcomes.map(String)) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  const cells = Object.entries(probabilities)
    .map(([outcome, share]) => ({ found: counts.get(outcome) ?? 0, expected: share * outcomes.length }))
    .filter(({ expected }) => expected >= LEAST_EXPECTED);
  const rest = {
    found: outcomes.length - sum(cells.map(({ found }) => found)),
    expected: outcomes.length - sum(cells.map(({ expected }) => expected)),
  };
  if (rest.expected >= LEAST_EXPECTED) cells.push(rest);
  const freedom = cells.length - 1;
  const statistic = sum(cells.map(({ found, expected }) => (found - expected) ** 2 / expected));
  const variance = 2 / (9 * freedom);
  return (Math.cbrt(statistic / freedom) - 1 + variance) / Math.sqrt(variance);
}

/**
 * Draws many answers of two tokens. `strays` counts those with a token that transformers filters out, and `neighbours`
 * is the misfit of the first tokens of seeds s and s + 1 to independence.
 * @type {(engine: EngineBackend, one: Distribution) => Promise<{ misfits: Record<string, number>, strays: number }>}
 */
export async function fitOf(engine, one) {
  const responses = await engine.answer({ ...requestOf(one, DRAWS), maxNewTokens: 2 });
  const answers = responses.map(({ tokens }) => tokens);
  const [firsts, seconds] = [0, 1].map((position) => answers.map((tokens) => tokens[position]));
  const likeliest = Object.entries(one.first)
    .sort(([, a], [, b]) => b - a)
    .slice(0, 30);
  const independent = Object.fromEntries(
    likeliest.flatMap(([a, p]) => likeliest.map(([b, q]) => [`${a},${b}`, p * q])),
  );
  const neighbours = Array.from({ length: DRAWS / 2 }, (_, index) => firsts.slice(2 * index, 2 * index + 2));
  /** @type {(tokens: number[]) => boolean} */
  const isKept = ([first, second]) =>
    first in one.first &&
    (!one.kept || second === undefined || (BigInt(one.kept[first]) >> BigInt(second)) % 2n === 1n);
  return {
    misfits: {
      first: misfit(firsts, one.first),
      second: misfit(seconds, one.second),
      pairs: misfit(answers, one.pairs),
      neighbours: misfit(neighbours, independent),
    },
    strays: answers.filter((tokens) => !isKept(tokens)).length,
  };
}

/**
 * Asks all of a toy's questions at once. `gap` is the largest from transformers' log-probabilities for the same tokens,
 * and infinite if an answer is not one that transformers could give.
 * @type {(engine: EngineBackend, name: string, answers: number) => Promise<{ tokens: string[][], gap: number }>}
 */
export async function pathsOf(engine, name, answers) {
  const cases = CASES.paths.filter(({ model }) => model === name);
  const all = await Promise.all(
    cases.map((one, index) => engine.answer({ ...requestOf(one, answers, 1000 * index), maxNewTokens: one.tokens })),
  );
  const gaps = all.flatMap((responses, index) =>
    responses.flatMap(({ tokens, logprobs }) => {
      const expected = cases[index].logprobs[tokens.join()];
      return expected?.map((value, position) => Math.abs(value - logprobs[position])) ?? Number.POSITIVE_INFINITY;
    }),
  );
  return { tokens: all.map((responses) => responses.map(({ tokens }) => tokens.join())), gap: Math.max(...gaps) };
}
