import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { ARCHITECTURES, scratch, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { family, journalled, slowRun, until } from "../helpers/processes";
import { expectReferenceAnswers, expectRefusal, referenceAnswers, startCli, TOY_FLAGS } from "../helpers/runs";
import { onSharedRanks } from "../helpers/sweeps";
import { testWideCheckpoints } from "./large-screenshots";

// Four processes wait for each other on a small machine, so they get a third of the samples.
describe.each([
  [2, 1, 72],
  [4, 1, 24],
  [1, 2, 72],
  [2, 2, 24],
])("with %i ranks × %i replicas over Gloo", (tensorParallel, dataParallel, maxSamples) => {
  const testOnRanks = onSharedRanks({ tensorParallel, dataParallel, maxSamples, maxBatchTokens: 700 });
  for (const name of ARCHITECTURES) {
    testOnRanks(
      `${name} gives the reference's answers`,
      () => toyModel(name),
      (log) => {
        expectReferenceAnswers(log, referenceAnswers(name).slice(0, maxSamples));
        expect(log.metadata.layout).toEqual({ tensor_parallel: tensorParallel, data_parallel: dataParallel, nodes: 1 });
      },
    );
  }
});

// These have biases that are not zero, and a dense layer among the experts.
testWideCheckpoints(ARCHITECTURES, { tensorParallel: 2 });

test.each([
  [["--tensor-parallel", "3"], /cannot be split among 3 ranks. --tensor-parallel can be 1, 2, 4, 8\./],
  [["--tensor-parallel", "2", "-dm", "dp"], /-dm dp contradicts --tensor-parallel/],
  [["--data-parallel", "2", "-dm", "sharded"], /-dm sharded contradicts --data-parallel/],
  [["--data-parallel", "4", "-ng", "2"], /more GPUs than --num-gpus 2/],
  [
    ["--device", "cpu", "--data-parallel", "1000", "--max-batch-tokens", "10000000"],
    /does not fit in memory. Each of 1000 ranks/,
  ],
])("%j is refused before loading", async (flags, message) => {
  const result = await cliInProcess([...TOY_FLAGS, ...flags]);
  expectRefusal(result, message);
  expect(result.stderr).not.toContain("Loading");
});

test("a one-node run listens on loopback only", async () => {
  const { env, members, gone } = family();
  const cwd = scratch();
  const { child, ended } = startCli([...slowRun(10), "--tensor-parallel", "2"], { env, cwd });
  await until(() => journalled(cwd).length > 0);
  const open = members().flatMap((pid) => readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`));
  const targets = open.flatMap((path) => {
    try {
      return readlinkSync(path);
    } catch {
      return [];
    }
  });
  const listening = readdirSync("/proc/net")
    .filter((name) => /^tcp6?$/.test(name))
    .flatMap((name) => readFileSync(`/proc/net/${name}`, "utf8").split("\n"))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === "0A" && targets.includes(`socket:[${fields[9]}]`))
    .map((fields) => fields[1].split(":")[0]);
  child.kill("SIGTERM");
  await ended;
  await gone();
  expect(listening).toEqual(["0100007F", "0100007F"]);
});
