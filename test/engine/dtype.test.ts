import { logprobGaps } from "../../scripts/logprob-gaps.js";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { cpuHasBfloat16, resolveDtype } from "../../src/engine/dtype.js";
import { sum } from "../../src/support/units.js";
import { ARCHITECTURES, scratch, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { journalled, logsIn, slowRun, until } from "../helpers/processes";
import { expectRefusal, referenceAnswers, startCli, TOY_FLAGS } from "../helpers/runs";
import { onSharedRanks } from "../helpers/sweeps";
import { loadedToy } from "../helpers/toy-engine";

const GELATO = "scripts/gpu-check/gelato-30b-shape";
const ZEN_3 = "flags\t\t: fma f16c avx2 sha_ni";
const ICE_LAKE = "flags\t\t: fma avx2 avx512f avx512bw avx512_vnni";
const ZEN_4 = "flags\t\t: fma avx2 avx512f avx512_bf16 clzero";
const SAPPHIRE_RAPIDS = "flags\t\t: fma avx2 avx512f amx_bf16 amx_tile";

test.each([
  [GELATO, ZEN_3, "float32"],
  [GELATO, ICE_LAKE, "float32"],
  [GELATO, ZEN_4, "bfloat16"],
  [GELATO, SAPPHIRE_RAPIDS, "bfloat16"],
  [toyModel(), ZEN_4, "float32"],
])("auto runs %s on a CPU with %j in %s", async (folder, cpuinfo, expected) => {
  const model = { config: await readModelConfig(folder), storedType: "bfloat16" };
  expect(resolveDtype("auto", [], model, () => cpuHasBfloat16(cpuinfo))).toBe(expected);
});

test("on GPUs, auto is bfloat16 unless one of them lacks it", async () => {
  const model = { config: await readModelConfig(toyModel()), storedType: "bfloat16" };
  const [a100, v100] = [
    { name: "A100", hasBfloat16: true },
    { name: "V100", hasBfloat16: false },
  ];
  expect([[a100], [a100, v100]].map((gpus) => resolveDtype("auto", gpus, model))).toEqual(["bfloat16", "float32"]);
  expect(() => resolveDtype("bfloat16", [v100], model)).toThrow("The V100 has no bfloat16");
});

test("under auto, a resumed run keeps its journal's dtype, and is then finished", async () => {
  const [flags, cwd] = [slowRun(2), scratch()];
  const { child, ended } = startCli([...flags, "--dtype", "bfloat16"], { cwd });
  await until(() => journalled(cwd).length >= 5);
  child.kill("SIGKILL");
  await ended;
  expectRefusal(await cliInProcess([...flags, "--resume", "--dtype", "float32"], { cwd }), "--dtype was bfloat16");
  expect((await cliInProcess([...flags, "--resume"], { cwd })).stderr).toMatch(/Resuming .* in bfloat16 on cpu/s);
  expect((await cliInProcess([...flags, "--resume"], { cwd })).stderr).toContain("This run is already finished.");
  expect(logsIn(cwd).map(({ metadata }) => metadata.dtype)).toEqual(["bfloat16"]);
});

test("under auto, a sweep does not repeat what it finished in another dtype", async () => {
  const sweep = ["sweep", ...TOY_FLAGS, "-n", "2"];
  const { cwd } = await cliInProcess([...sweep, "--dtype", "bfloat16"]);
  expect((await cliInProcess(sweep, { cwd })).stderr).toContain("It is already finished.");
  await cliInProcess([...sweep, "--dtype", "float32"], { cwd });
  expect(
    logsIn(cwd)
      .map(({ metadata }) => metadata.dtype)
      .sort(),
  ).toEqual(["bfloat16", "float32"]);
});

test("in float32, a CPU holds bfloat16 weights as they are stored, as the plan says", async () => {
  const loaded = async (ops) => (await loadedToy("qwen3-moe", { ops })).weightBytes;
  const [packed, widened] = [await loaded("fast"), await loaded("plain")];
  expect(packed / widened).toBeLessThan(0.6);
  const { vision } = await readModelConfig(toyModel());
  const patchEmbedding = vision.hiddenSize * 2 * 3 * vision.patchSize ** 2 * 2; // this is widened
  const learnedPositions = vision.learnedPositions * vision.hiddenSize * 2; // and so are these
  const planned = await cliInProcess(["plan", "-m", toyModel(), "--device", "cpu", "--json"]);
  expect(JSON.parse(planned.stdout).bytes_per_rank.weights).toBe(packed - patchEmbedding - learnedPositions);
});

const testInBfloat16 = onSharedRanks({ dtype: "bfloat16" });
for (const name of ARCHITECTURES)
  testInBfloat16(
    `${name} in bfloat16 is as close to float32 as transformers is`,
    () => toyModel(name),
    (log) => {
      const theirs = referenceAnswers(name, "gelato", "toy-eval-bfloat16");
      const gaps = referenceAnswers(name).map((exact, index) => {
        const both = [log.sample_results[index], theirs[index]].map((answer) => logprobGaps(answer, exact));
        return both.map((tokens) => sum(tokens.slice(0, Math.min(both[0].length, both[1].length))));
      });
      const [ourError, theirError] = [0, 1].map((side) => sum(gaps.map((pair) => pair[side])));
      expect(ourError / theirError).toBeLessThan(1.25);
    },
  );
