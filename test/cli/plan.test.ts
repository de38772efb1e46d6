// @quick
import { join } from "node:path";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { chooseLayout } from "../../src/engine/layout.js";
import { DATA, testWithData, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";

const GIB = 2 ** 30;
const GELATO = join(DATA, "configs/Qwen3-VL-30B-A3B-Instruct");
const plan = (flags, model = GELATO) => cliInProcess(["plan", "-m", model, ...flags.split(" ")]);

testWithData.each([
  ["--gpus 4 --gpu-memory 40", 2, 2],
  ["--gpus 4 --gpu-memory 39.4 -mpx 10000000", 2, 2],
  ["--gpus 8 --gpu-memory 80", 1, 8],
  ["--gpus 8 --gpu-memory 80 -ng 3", 1, 3],
  ["--gpus 8 --gpu-memory 80 -dm sharded", 8, 1],
  ["--gpus 8 --gpu-memory 80 --tensor-parallel 2", 2, 4],
  ["--gpus 8 --gpu-memory 24", 4, 2],
  ["--gpus 3 --gpu-memory 40", 2, 1],
])("Gelato-30B with %s takes %i ranks × %i replicas", async (flags, tensor_parallel, data_parallel) => {
  expect(JSON.parse((await plan(`${flags} --json`)).stdout)).toMatchObject({ tensor_parallel, data_parallel });
});

testWithData.each([
  [
    "--gpus 1 --gpu-memory 24",
    /does not fit. On 1 card it needs 6\d.\d GiB \(weights 57.9 GiB.* 24.0 GiB. It would fit on 4 such/,
  ],
  ["--gpus 4 --gpu-memory 40 -dm dp", /does not fit.* leave out -dm, and then takes --tensor-parallel 2/],
  ["--gpus 1 --gpu-memory 4", /GiB\. Run it on a machine with more memory, or serve it there and use --endpoint\.$/m],
  ["--gpus 8 --gpu h100 --costs a.json", /either --gpu or --costs/],
  ["--gpus 8 --gpu h100 --answer-tokens 9", /--answer-tokens has no effect without --json-file/],
  ["--gpus 6 --gpu-memory 40 -dm sharded", /cannot be split among 6 ranks.* 1, 2, 4, 8, 16, 32/],
  ["--gpus 2 --gpu-memory 80 --data-parallel 3", /need a GPU each, but CUDA sees 2 GPUs/],
  ["--gpus 4", /--gpus and --gpu-memory go together/],
])("Gelato-30B with %s is refused", async (flags, message) => expectRefusal(await plan(flags), message));

testWithData.each(["--gpus 1 --gpu-memory 62.5 -mpx 10000000", "--gpus 2 --gpu-memory 40 --dtype float32"])(
  "with %s, every flag that the refusal offers does fit",
  async (flags) => {
    const offered = [...(await plan(flags)).stderr.matchAll(/It fits with (--[\w-]+) (\w+)/g)];
    expect(offered).not.toEqual([]);
    for (const [, flag, value] of offered) {
      const others = flags.replace(new RegExp(` ${flag === "--max-pixels" ? "-mpx" : flag} \\w+`), "");
      expect(await plan(`${others} ${flag} ${value}`)).toMatchObject({ status: 0 });
    }
  },
);

testWithData("the pixels that a refusal offers are nearly the most that fit", async () => {
  const [, pixels] = /--max-pixels (\d+)/.exec((await plan("--gpus 1 --gpu-memory 64 -mpx 16000000")).stderr);
  expectRefusal(await plan(`--gpus 1 --gpu-memory 64 -mpx ${(1.06 * pixels) >> 0}`), /does not fit/);
});

testWithData("a card that is busy is passed over", async () => {
  const config = await readModelConfig(GELATO);
  const workload = { config, dtype: "bfloat16", imageTokens: 9766, textTokens: 200, batchTokens: 8192, newTokens: 32 };
  const gpus = [79, 5, 79].map((free) => ({ name: "H100", totalBytes: 80 * GIB, freeBytes: free * GIB }));
  expect(chooseLayout(workload, { gpus }, { distributedMode: "auto" }).replicas).toEqual([["cuda:0"], ["cuda:2"]]);
});

test("a plan for this machine is a table", async () => {
  const { stdout } = await plan("--device cpu --tensor-parallel 2", toyModel());
  expect(stdout).toMatch(
    /^2 ranks × 1 replica, in float32\n {2}replica 0: cpu, cpu\n\nMemory per rank\n {2}weights +[\d.]+ MiB/,
  );
});
