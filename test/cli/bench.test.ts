import { cpSync } from "node:fs";
import { join } from "node:path";
import { decoderFlops, sequenceWork, totalFlops, visionFlops } from "../../src/architectures/flops.js";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { percentiles } from "../../src/scoring/percentiles.js";
import { DATA, readJson, scratch, testWithData, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal, referenceAnswers, TOY_FLAGS } from "../helpers/runs";

const STAGES = ["decode", "resize", "vision", "prefill", "first_token", "per_token", "total"];

test("bench --json has every stage, and a row per sample with nothing shared", async () => {
  const result = JSON.parse(
    (await cliInProcess(["bench", ...TOY_FLAGS, "-n", "6", "--dtype", "float32", "--json"])).stdout,
  );
  expect(Object.keys(result.stages)).toEqual(STAGES);
  for (const stage of STAGES.filter((name) => name !== "per_token")) {
    const [, , third, fourth, fifth, sixth] = result.samples.map((sample) => sample[stage]).sort((a, b) => a - b);
    const near = (ms) => expect.closeTo(ms, 2);
    const top = (share) => near(fifth + share * (sixth - fifth));
    expect(result.stages[stage]).toEqual({
      p50: near((third + fourth) / 2),
      p90: top(0.5),
      p99: top(0.95),
      max: top(1),
    });
  }
  expect(Object.keys(result.by_size).sort()).toEqual(["300x200", "320x192"]);
  const rows = [...result.samples].sort((a, b) => a.id.localeCompare(b.id, "en"));
  expect(rows.map(({ prompt_tokens, per_token }) => [prompt_tokens, per_token.length + 1])).toEqual(
    referenceAnswers()
      .slice(0, 6)
      .map(({ prompt_tokens, tokens }) => [prompt_tokens, tokens.length]),
  );
  expect(new Set(rows.map(({ vision }) => vision)).size).toBe(6);
  for (const row of rows) expect(row.vision + row.prefill).toBeLessThan(row.first_token);
  expect(result.memory_bytes.peak_host).toBeGreaterThan(result.memory_bytes.weights);
});

test.each(["qwen3-moe", "qwen2.5"])("%s is timed from its config.json alone, with a trace", async (name) => {
  const model = scratch();
  cpSync(join(toyModel(name), "config.json"), join(model, "config.json"));
  const flags = "--random-weights --synthetic 320x200,640x360 -n 4 --concurrency 1,4 --trace trace.json".split(" ");
  const { status, stdout, cwd } = await cliInProcess(["bench", "-m", model, ...flags]);
  expect(stdout).toMatch(
    /^Milliseconds +p50 +p90 +p99 +max$[\s\S]*^640x360 +2 [\s\S]*^At a time.*\n1 .*\n4 .*FLOP\/s$/m,
  );
  const spans = readJson(join(cwd, "trace.json")).traceEvents.filter(({ ph }) => ph === "X");
  expect(new Set(spans.map((span) => span.name.replace(/-\d+$/, "")))).toEqual(
    new Set(["decode", "resize", "vision", "decoder", "warm-up", "synthetic"]),
  );
  expect(status).toBe(0);
});

test.each([
  [["--synthetic", "4k"], /--synthetic must be like 3840x2160/],
  [["--concurrency", "0"], /--concurrency must be like 1 or 1,4,16/],
  [["-i", "."], /--images-dir needs --json-file/],
  [["--trace", "no/folder/trace.json"], /Cannot write the trace/],
])("bench %j is refused", async (flags, message) =>
  expectRefusal(await cliInProcess(["bench", "-m", toyModel(), ...flags]), message),
);

test("percentiles are NumPy's", () => {
  expect(percentiles([10, 1, 4, 2])).toEqual({ p50: 3, p90: 8.2, p99: 9.82, max: 10 });
});

test("the count of operations grows as the model's shapes say", async () => {
  const config = await readModelConfig("scripts/gpu-check/gelato-30b-shape");
  // 27 layers of attention over 4,000 patches of width 1152, against two screenshots of half as many.
  expect(totalFlops(visionFlops(config, 1000)) - 2 * totalFlops(visionFlops(config, 500))).toBe(
    (27 * 4 * 1152 * 4000 ** 2) / 2,
  );
  // A token takes about 3 billion active parameters, as the name A3B says.
  expect(totalFlops(decoderFlops(config, sequenceWork(1, 0))) / 2e9).toBeCloseTo(3.04, 2);
});

testWithData("gpu-check's 30B shape is the real one", async () => {
  const real = await readModelConfig(join(DATA, "configs/Qwen3-VL-30B-A3B-Instruct"));
  expect(await readModelConfig("scripts/gpu-check/gelato-30b-shape")).toEqual({ ...real, endTokens: [] });
});
