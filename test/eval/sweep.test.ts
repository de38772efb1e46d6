import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { listCheckpoints, stampCheckpoint } from "../../src/commands/sweep/checkpoints.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { disturbed, expectSameLog, family, journalled, journalsIn, logsIn, until } from "../helpers/processes";
import { cli, expectRefusal, startCli } from "../helpers/runs";
import { shardName, writeToyStep } from "../programs/shards.js";

const STEPS = { 9: "qwen3", 84: "qwen3-moe", 100: "qwen2.5" };
const BENCHMARKS = [TOY_BENCHMARK.jsonFile, scratchFile("second.json", readJson(TOY_BENCHMARK.jsonFile).slice(30))];
const COMMON = [
  "-i",
  TOY_BENCHMARK.imagesDir,
  ..."--prompt-mode gelato --device cpu --threads 1 --max-batch-tokens 100".split(" "),
  // One of the steps answers in pixels, and a sweep has one unit.
  ..."--coordinates thousandths --accept other-unit".split(" "),
];
const folderOf = (run, step) => join(run, `global_step_${step}/actor/huggingface`);

function addCheckpoint(run, step) {
  cpSync(toyModel(STEPS[step]), folderOf(run, step), { recursive: true });
}

const run = scratch();
for (const step of Object.keys(STEPS)) addCheckpoint(run, step);
const sweepOf = (folder) => [
  "sweep",
  "-m",
  join(folder, "global_step_*"),
  ...BENCHMARKS.flatMap((file) => ["-j", file]),
  ...COMMON,
];
const separate = [];

beforeAll(async () => {
  for (const step of Object.keys(STEPS)) {
    for (const file of BENCHMARKS)
      separate.push(...logsIn((await cli(["-m", folderOf(run, step), "-j", file, ...COMMON])).cwd));
  }
});

function expectSixSeparateRuns(folder) {
  const logs = logsIn(folder);
  expect([logs.length, journalsIn(folder).length]).toEqual([6, 0]);
  for (const alone of separate) {
    const { model_path, dataset } = alone.metadata;
    expectSameLog(
      logs.find(({ metadata }) => metadata.model_path === model_path && metadata.dataset === dataset),
      alone,
    );
  }
}

test("a sweep equals six separate runs, in one rank process, and is skipped when run again", async () => {
  const { env, ranks, gone } = family();
  const seen = new Set();
  const watch = setInterval(() => ranks().map((pid) => seen.add(pid)), 100);
  const { status, stdout, cwd } = await cli(sweepOf(run), { env });
  clearInterval(watch);
  await gone();
  expect([status, seen.size]).toEqual([0, 1]);
  expectSixSeparateRuns(cwd);
  expect(readdirSync(cwd)).toContainEqual(
    expect.stringMatching(/^grounding_eval_second_global_step_84_\d{8}_\d{6}\.json$/),
  );
  expect(stdout).toMatch(/^\| Step \| toy-eval \| second \| Average \|\n.*\n\| \**9\b.*\n\| \**84\b.*\n\| \**100\b/);
  // The second checkpoint resizes as the first did.
  const reused = logsIn(cwd).filter(({ sample_results }) =>
    sample_results.every(({ timing_ms }) => timing_ms.decode === 0),
  );
  expect(reused.map(({ metadata }) => metadata.model_path)).toEqual(Array(2).fill(folderOf(run, 84)));

  const again = await cli(sweepOf(run), { cwd });
  expect([again.stdout, again.stderr.includes("Loading")]).toEqual([stdout, false]);
});

test("a sweep on two ranks survives a kill", async () => {
  const { env, gone } = family();
  const cwd = scratch();
  const args = [...sweepOf(run), "--tensor-parallel", "2"];
  // The first checkpoint's journal has a header and 66 + 38 samples, so this is early in the second's.
  const { signal } = await cli(args, { env: { ...env, ...disturbed({ on: "append", at: 120, kill: "parent" }) }, cwd });
  expect([signal, logsIn(cwd).length, journalled(cwd).length]).toEqual(["SIGKILL", 2, 13]);
  await gone();
  expect(await cli(args, { cwd })).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/already finished[\s\S]*Resuming/),
  });
  expectSixSeparateRuns(cwd);
});

test("a benchmark that is added later runs alone", async () => {
  const { cwd } = await cli(["sweep", join(run, "global_step_*"), "-j", BENCHMARKS[1], ...COMMON]);
  expect((await cli(sweepOf(run), { cwd })).stderr.match(/^66\/66/gm)).toHaveLength(3);
  expectSixSeparateRuns(cwd);
});

test("a bad checkpoint does not end it", async () => {
  const broken = scratch();
  mkdirSync(join(broken, "global_step_1"));
  addCheckpoint(broken, 9);
  const { status, stdout } = await cli([...sweepOf(broken), "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({
    table: { rows: [{ step: 9 }] },
    failures: [{ model: join(broken, "global_step_1") }],
  });
  expect(status).toBe(1);
});

test("a glob that matches nothing is refused", async () =>
  expectRefusal(await cli(sweepOf(scratch())), /No folder matches/));

test("--watch takes a checkpoint only once it is whole", async () => {
  const [training, staging] = [scratch(), scratch()];
  addCheckpoint(staging, 84);
  truncateSync(join(folderOf(staging, 84), "model-00002-of-00002.safetensors"), 600_000);
  const { child, output, ended } = startCli([...sweepOf(training), "--watch", "--watch-interval", "0.3"]);
  await until(() => output.stderr.includes("Watching"));
  cpSync(staging, training, { recursive: true });
  await until(() => /Waiting for .* cut off/.test(output.stderr));
  expect(output.stderr).not.toContain("Loading");
  addCheckpoint(training, 84);
  await until(() => output.stderr.includes("| Step |"));
  child.kill("SIGINT");
  expect(await ended).toMatchObject({ status: 0, stdout: expect.stringContaining("| 84 | **") });
});

test("--watch follows a trainer that writes FSDP shards, and deletes its older steps", async () => {
  const [training, saved] = [scratch(), writeToyStep(scratch())];
  const actor = (step) => join(training, `global_step_${step}/actor`);
  const save = (step, name) => cpSync(join(saved, "actor", name), join(actor(step), name), { recursive: true });
  const flags = ["sweep", "-m", join(training, "global_step_*"), "-j", BENCHMARKS[1], ...COMMON];
  const { child, output, ended } = startCli([...flags, "--watch", "--watch-interval", "0.2"]);
  await until(() => output.stderr.includes("Watching"));

  for (const rank of [0, 2, 1]) save(3, shardName(3, rank));
  await until(() => /Waiting for .*step_3 .* no huggingface\/config.json/.test(output.stderr));
  expect(output.stderr).not.toContain("Loading");
  save(3, "huggingface");
  await until(() => output.stderr.includes("| Step |"));

  // As when a step is copied from another machine, in any order.
  for (const name of ["huggingface", shardName(3, 0), shardName(3, 2)]) save(6, name);
  await until(() => /Waiting for .*step_6.* lacks 1 of its 3/.test(output.stderr));
  writeFileSync(join(actor(6), shardName(3, 1)), readFileSync(join(actor(3), shardName(3, 1))).subarray(0, 300_000));
  await until(() => /Waiting for .*step_6.* half-written/.test(output.stderr));
  writeFileSync(join(actor(3), "../data.pt"), "");
  rmSync(actor(3), { recursive: true });
  save(6, shardName(3, 1));
  await until(() => /^\| \**6\b/m.test(output.stderr));
  child.kill("SIGINT");

  const { status, stdout, stderr, cwd } = await ended;
  expect([status, stderr.match(/^Loading/gm).length]).toEqual([0, 2]);
  expect(stdout).toMatch(/^\| \**3\b.*\n\| \**6\b/m);
  const merged = separate.find(({ metadata }) => metadata.dataset === "second" && /_84/.test(metadata.model_path));
  const responses = ({ sample_results }) => sample_results.map(({ response }) => response);
  expect(logsIn(cwd).map(responses)).toEqual([responses(merged), responses(merged)]);
  expect(await cli(flags, { cwd })).toMatchObject({ status: 0, stderr: expect.stringMatching(/already finished/) });
});

test("a step's shards and adapter are watched, and its optimizer's state is not", async () => {
  const step = writeToyStep(scratch());
  const [model] = listCheckpoints([step]);
  const changes = (path) => {
    const before = stampCheckpoint(model);
    mkdirSync(dirname(join(step, "actor", path)), { recursive: true });
    writeFileSync(join(step, "actor", path), "new");
    return stampCheckpoint(model) !== before;
  };
  const adapter = "lora_adapter/adapter_model.safetensors";
  const paths = ["optim_world_size_3_rank_0.pt", "extra_state_world_size_3_rank_0.pt", "lora_train_meta.json", adapter];
  expect(paths.map(changes)).toEqual([false, false, true, true]);
  expect(changes(shardName(3, 2))).toBe(true);
});

test("a glob takes links to checkpoints, once each", () => {
  const run = scratch();
  mkdirSync(join(run, "step_1"));
  symlinkSync(toyModel(), join(run, "step_2"));
  mkdirSync(join(run, "step_3/inner"), { recursive: true });
  const expected = ["step_1", "step_2", "step_3"].map((name) => join(run, name));
  for (const pattern of ["step_*", "step_*/"]) expect(listCheckpoints([join(run, pattern)])).toEqual(expected);
});
