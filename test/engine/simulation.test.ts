// The real pool and scheduler on a virtual clock.
import { join } from "node:path";
import { fitRates } from "../../scripts/gpu-check/costs.js";
import { loadAddon } from "../../src/engine/addons.js";
import { ensureBuilt, imageBuild } from "../../src/engine/setup/build.js";
import { GPU_COSTS } from "../../src/engine/simulation/costs.js";
import { SizeGroups } from "../../src/engine/size-groups.js";
import { UNWATCHED } from "../../src/support/watcher.js";
import { DATA, scratchFile, TOY_BENCHMARK, testWithData, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";

const GELATO = ["-m", join(DATA, "configs/Qwen3-VL-30B-A3B-Instruct"), "-mpx", "10000000"];
const PRO = ["-j", join(DATA, "benchmarks/screenspot-pro-eval.json")];
const planned = async (...flags) => JSON.parse((await cliInProcess(["plan", ...flags, "--json"])).stdout);

testWithData.each([
  ["8", "h100"],
  ["4", "a100"],
])("ScreenSpot-Pro on %s of %s takes little more than its arithmetic, and cuts no prefix", async (gpus, gpu) => {
  const { estimate, estimated_seconds } = await planned(...GELATO, ...PRO, "--gpus", gpus, "--gpu", gpu);
  const { arithmetic_seconds, link_seconds, evaluate_seconds, range_seconds } = estimate;
  expect(estimate).toMatchObject({ samples: 1581, cut_prefixes: 0 });
  expect(evaluate_seconds).toBeGreaterThan(arithmetic_seconds + link_seconds);
  expect(evaluate_seconds).toBeLessThan(1.1 * (arithmetic_seconds + link_seconds));
  expect(range_seconds.map((bound) => Math.sign(bound - estimated_seconds))).toEqual([-1, 1]);
});

testWithData("at one rate, its arithmetic is the 132 TFLOP a sample that its sizes call for", async () => {
  const rates = Object.keys(GPU_COSTS.h100).flatMap((key) => (key.endsWith("_tflops") ? [[key, 100]] : []));
  const costs = scratchFile("costs.json", { ...GPU_COSTS.h100, ...Object.fromEntries(rates) });
  const { estimate } = await planned(...GELATO, ...PRO, "--costs", costs);
  expect((100 * estimate.arithmetic_seconds) / 1581 / 132).toBeCloseTo(1, 1);
});

testWithData("a batch below the largest prefix cuts some", async () => {
  const { estimate } = await planned(...GELATO, ...PRO, "--gpus", "8", "--gpu", "h100", "--max-batch-tokens", "8192");
  expect(estimate.cut_prefixes).toBeGreaterThan(0);
});

test("rows that state no size are measured, and the text says that it is an estimate", async () => {
  const rows = [{ image_path: "none.png", instruction: "Close it", bbox_xyxy: [1, 1, 9, 9] }];
  const flags = ["plan", "-m", toyModel(), "--gpus", "2", "--gpu", "a100", "-j"];
  const { stdout } = await cliInProcess([...flags, TOY_BENCHMARK.jsonFile, "-i", TOY_BENCHMARK.imagesDir]);
  expect(stdout).toMatch(/^Estimate for \d+ samples, by simulation \(A100\): [\d.]+ s to [\d.]+ s$/m);
  expect(stdout).toMatch(/largest screenshot at \d+ pixels, and the device's costs as good to 20%/);
  expectRefusal(await cliInProcess([...flags, scratchFile("rows.json", rows)]), /rows\.json.*--images-dir/);
});

test("an estimate needs the costs of the device", async () => {
  const flags = ["plan", "-m", toyModel(), "-j", TOY_BENCHMARK.jsonFile, "-i", TOY_BENCHMARK.imagesDir];
  expectRefusal(await cliInProcess([...flags, "--device", "cpu"]), /Give --gpu with one of h100.* or --costs/);
  expectRefusal(await cliInProcess([...flags, "--costs", scratchFile("costs.json", { name: "x" })]), /costs\.json/);
});

test.each([
  ["--thinking", /give the usual length .* --answer-tokens/],
  ["--answer-tokens 500", /cut such answers off at 32 tokens/],
  ["--dtype float32", /no estimate for float32/],
])("an estimate with %s would mislead, and is refused", async (flags, message) => {
  const work = ["plan", "-m", toyModel(), "-j", TOY_BENCHMARK.jsonFile, "-i", TOY_BENCHMARK.imagesDir, "--gpu", "h100"];
  expectRefusal(await cliInProcess([...work, ...flags.split(" ")]), message);
});

test.each([
  [true, [[100, 100], [100]]],
  [false, [[100, 100, 20], [80]]],
])("with wholePrefixes %s, three prefixes in batches of 250 run as %j", async (wholePrefixes, imageRows) => {
  const { DryScheduler } = loadAddon(await ensureBuilt(imageBuild(), UNWATCHED));
  const limits = { cacheTokens: 1000, stateSlots: 0, keptPrefixes: 0, imageToken: 1, endTokens: [] };
  const scheduler = new DryScheduler({ ...limits, batchTokens: 250, wholePrefixes });
  const screenshots = [0, 1, 2].map((id) => {
    const questions = [{ id, tokens: Array(9).fill(0), newTokens: 2, repetitionPenalty: 1 }];
    return { id, rows: 10, columns: 10, prefixes: [{ head: [0, 0, 0, 0], questions }] };
  });
  expect([screenshots, []].map((some) => scheduler.step({ screenshots: some }).imageRows)).toEqual(imageRows);
});

test.each([
  ["a CPU copies what is alike", {}, 1],
  ["whole prefixes copy nothing", { wholePrefixes: true }, 4],
  ["recurrent states copy nothing", { stateSlots: 8 }, 4],
])("of a head that begins like an earlier one, %s", async (_, options, headTokens) => {
  const { DryScheduler } = loadAddon(await ensureBuilt(imageBuild(), UNWATCHED));
  const limits = { cacheTokens: 1000, stateSlots: 0, keptPrefixes: 0, imageToken: 1, endTokens: [], batchTokens: 250 };
  const scheduler = new DryScheduler({ ...limits, wholePrefixes: false, ...options });
  const [, second] = [0, 1].map((id) => {
    const questions = [{ id, tokens: Array(9).fill(0), newTokens: 2, repetitionPenalty: 1 }];
    return scheduler.step({
      screenshots: [{ id, rows: 10, columns: 10, prefixes: [{ head: [5, 6, 7, id], questions }] }],
    });
  });
  // The first answer's next token runs beside it.
  expect(second.tokens).toBe(headTokens + 100 + 9 + 1);
});

test("nodes that share their counters take every screenshot once, and replicas keep to their sizes", async () => {
  const items = [900, 400, 100].flatMap((pixels) => Array.from({ length: 12 }, () => ({ pixels })));
  const counters = [0, 0, 0];
  const nodes = [0, 1].map(() => new SizeGroups(items, ({ pixels }) => pixels));
  const replicas = [0, 0, 0, 1, 1, 1].map((node) => ({ sizes: nodes[node], taken: [] }));
  for (let turn = 0; turn < items.length; turn += 1)
    for (const { sizes, taken } of replicas)
      taken.push(...[(await sizes.take(taken.at(-1)?.pixels ?? 0, (group) => ++counters[group])) ?? []].flat());
  const all = replicas.flatMap(({ taken }) => taken);
  expect([all.length, new Set(all).size]).toEqual([items.length, items.length]);
  const plans = replicas.flatMap(({ taken }) => [...new Set(taken.map(({ pixels }) => pixels))]);
  expect(plans.length).toBeLessThan(3 * replicas.length);
});

test("two rates are found from the times of several sizes", () => {
  const timed = [1, 2, 4].map((size) => ({
    linear: size * 1e12,
    attention: size ** 2 * 1e12,
    ms: 2 * size + 4 * size ** 2,
  }));
  expect(fitRates(timed)).toEqual({ linear: expect.closeTo(500), attention: expect.closeTo(250) });
});
