import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { placeFromEnvironment } from "../../src/engine/cluster/launcher.js";
import { findProgram } from "../../src/engine/setup/system.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { expectSameLog, family, holdAtStep, journalled, logsIn, signal, slowRun, until } from "../helpers/processes";
import { CLI, cli, expectRefusal, start } from "../helpers/runs";

const FLAGS = slowRun(1);
const TORCHRUN = findProgram(process.env.TORCHRUN ?? "torchrun");
let alone: unknown;

beforeAll(async () => {
  [alone] = logsIn((await cli(FLAGS)).cwd);
});

function freePort() {
  return new Promise((found) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address();
      server.close(() => found(String(port)));
    });
  });
}

const LAUNCHERS = {
  srun: (node, port) => ({
    command: [process.execPath],
    env: {
      SLURM_STEP_NUM_TASKS: "2",
      SLURM_STEP_NUM_NODES: "2",
      SLURM_PROCID: String(node),
      SLURM_STEP_NODELIST: "127.0.0.[1-2]",
      MASTER_PORT: port,
    },
  }),
  torchrun: (node, port) => ({
    command: [
      TORCHRUN,
      "--nnodes=2",
      `--node-rank=${node}`,
      "--master-addr=127.0.0.1",
      `--master-port=${port}`,
      "--no-python",
      process.execPath,
    ],
  }),
};

/** Each node is held before the step that `holds` gives for it, so that neither can finish the run alone too soon. */
async function startNodes(launcher, holds, { flagsOf = (_node) => FLAGS, hurry = false } = {}) {
  const port = await freePort();
  return [0, 1].map((node) => {
    const { command, env } = LAUNCHERS[launcher](node, port);
    const { env: held, release } = holdAtStep(holds[node] ?? Number.MAX_SAFE_INTEGER, { hurry });
    const own = { ...family(), cwd: scratch(), release };
    return {
      ...own,
      ...start(command[0], [...command.slice(1), CLI, ...flagsOf(node)], {
        env: { ...env, ...held, ...own.env },
        cwd: own.cwd,
      }),
    };
  });
}

/** A node starts a rank beside its store's process only once it has reached node 0, which does not wait for it. */
const hasJoined = (node) => node.ranks().length > 1;

describe.each(["srun", "torchrun"])("two nodes under %s", (launcher) => {
  const testIfInstalled = launcher === "srun" || TORCHRUN ? test : test.skip;

  testIfInstalled("share the work and write the log of one", async () => {
    const nodes = await startNodes(launcher, [1]);
    await until(() => journalled(nodes[0].cwd).length > 0);
    nodes[0].release();
    const [first, second] = await Promise.all(nodes.map(({ ended }) => ended));
    expect([first, second]).toMatchObject([{ status: 0 }, { status: 0, stdout: "" }]);
    expect(second.stderr).toMatch(/Node 1 answered [1-9]\d* samples/);
    expect(readdirSync(second.cwd)).toEqual([]);
    expectSameLog(logsIn(first.cwd)[0], alone);
  });

  testIfInstalled("lose no finished sample with the second node", async () => {
    const [first, second] = await startNodes(launcher, [1, 60], { hurry: true });
    await until(() => journalled(first.cwd).length > 0);
    for (const pid of second.members()) signal(pid, "SIGKILL");
    const kept = journalled(first.cwd);
    first.release();
    await until(() => first.output.stdout.includes("Log: "));
    first.child.kill("SIGTERM"); // torchrun itself would wait five minutes for its lost peer
    expect((await first.ended).stderr).toContain("Node 1 has gone silent");
    await Promise.all([first.gone(), second.gone()]);
    const [log] = logsIn(first.cwd);
    expectSameLog(log, alone);
    expect(log.sample_results).toEqual(expect.arrayContaining(kept));
  });
});

describe("rows that are streamed", () => {
  // Three windows, of which few rows are asked.
  const rows = readJson(TOY_BENCHMARK.jsonFile);
  const rowAt = (_, index) => ({ ...rows[index % rows.length], id: index, asked: index % 17 === 0 });
  const many = Array.from({ length: 2400 }, rowAt);
  many[17 * 70].image_path = "absent.png";
  const flags = FLAGS.with(1, scratchFile("many.json", many)).concat("--stream", "--filter", "asked=true");
  let expected: unknown;

  beforeAll(async () => {
    [expected] = logsIn((await cli(flags)).cwd);
    expect(expected).toMatchObject({ total: 141, failed: [{ id: "1190" }] });
  });

  test("are shared window by window, and a bad one is left to the first node", async () => {
    const nodes = await startNodes("srun", [1], { flagsOf: () => flags });
    await until(() => journalled(nodes[0].cwd).some(({ id }) => Number(id) > 2000));
    nodes[0].release();
    const [first, second] = await Promise.all(nodes.map(({ ended }) => ended));
    expect([first, second]).toMatchObject([{ status: 1 }, { status: 0 }]);
    expectSameLog(logsIn(first.cwd)[0], expected);
  });

  test("are resumed by two nodes", async () => {
    const lost = await startNodes("srun", [1], { flagsOf: () => flags });
    await until(() => journalled(lost[0].cwd).some(({ id }) => Number(id) > 1000));
    for (const pid of lost.flatMap((node) => node.members())) signal(pid, "SIGKILL");
    await Promise.all(lost.map((node) => node.gone()));
    const resumed = flags.concat("--resume", "-o", lost[0].cwd);
    const nodes = await startNodes("srun", [], { flagsOf: () => resumed });
    const [first] = await Promise.all(nodes.map(({ ended }) => ended));
    expect(first.stderr).toMatch(/Resuming .* which has [1-9]\d+ finished samples/);
    expectSameLog(logsIn(lost[0].cwd)[0], expected);
  });
});

test("the second node stops when the first is lost, and one node can resume", async () => {
  const [first, second] = await startNodes("srun", [60, 1]);
  await until(() => journalled(first.cwd).length > 0 && hasJoined(second));
  first.child.kill("SIGKILL");
  second.release();
  expect(await second.ended).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Check that node 0 is running"),
  });
  await Promise.all([first.gone(), second.gone()]);
  await cli([...FLAGS, "--resume"], { cwd: first.cwd });
  expectSameLog(logsIn(first.cwd)[0], alone);
});

test("a node with other settings takes no work", async () => {
  const nodes = await startNodes("srun", [1], {
    flagsOf: (node) => [...FLAGS, ...(node === 1 ? ["-mpx", "50000"] : [])],
  });
  await nodes[1].ended;
  nodes[0].release();
  const [first, second] = await Promise.all(nodes.map(({ ended }) => ended));
  expect(second).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("not node 0's: --max-pixels was 4000000"),
  });
  expectSameLog(logsIn(first.cwd)[0], alone);
});

test("a port that is taken is named as the cause", async () => {
  const holder = createServer();
  await new Promise((listening) => holder.listen(0, listening));
  const { env } = LAUNCHERS.srun(0, String(holder.address().port));
  const result = await cli(FLAGS, { env });
  holder.close();
  expectRefusal(result, /failed: The server socket .*address already in use/i, "Set MASTER_PORT to a free port");
});

test("a node that leaves the dtype open takes node 0's", async () => {
  const nodes = await startNodes("srun", [1], {
    flagsOf: (node) => [...FLAGS, ...(node === 0 ? ["--dtype", "bfloat16"] : [])],
  });
  await until(() => nodes[1].output.stderr.includes("Loading"));
  nodes[0].release();
  const [first, second] = await Promise.all(nodes.map(({ ended }) => ended));
  expect([first.status, second]).toMatchObject([0, { status: 0, stderr: expect.stringContaining("in bfloat16 on") }]);
});

test("Slurm's variables give the place of a task, but not of the batch script", () => {
  const job = {
    SLURM_JOB_ID: "7",
    SLURM_NTASKS: "3",
    SLURM_PROCID: "0",
    SLURM_JOB_NODELIST: "rack[2-3]-gpu[08,11],big",
  };
  expect(placeFromEnvironment(job)).toBeUndefined();
  const task = { ...job, SLURM_STEP_ID: "0", SLURM_PROCID: "2" };
  expect(placeFromEnvironment(task)).toMatchObject({ node: 2, nodes: 3, host: "rack2-gpu08", serve: false });
  expect(() => placeFromEnvironment({ ...task, SLURM_STEP_NUM_NODES: "1" })).toThrow("--ntasks-per-node 1");
});

test.each(["-5", "4294967291", "-6", "4294967290"])("Slurm's own step %s is a lone node", (SLURM_STEP_ID) => {
  const job = { SLURM_JOB_ID: "7", SLURM_NTASKS: "8", SLURM_PROCID: "0", SLURM_JOB_NODELIST: "gpu1", SLURM_STEP_ID };
  expect(placeFromEnvironment(job)).toBeUndefined();
  // sbatch passes on the variables of the step from which it was called.
  expect(placeFromEnvironment({ ...job, SLURM_STEP_NUM_TASKS: "2", SLURM_STEP_NUM_NODES: "2" })).toBeUndefined();
});

test("the refusal in a shell of several tasks names --alone", () => {
  const shell = { SLURM_STEP_ID: "0", SLURM_STEP_NUM_TASKS: "8", SLURM_STEP_NUM_NODES: "1", SLURM_PROCID: "0" };
  expect(() => placeFromEnvironment(shell)).toThrow("pass --alone");
});
