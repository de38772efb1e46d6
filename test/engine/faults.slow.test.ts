import { scratch } from "../helpers/files";
import {
  disturbed,
  expectSameLog,
  family,
  holdAtStep,
  journalled,
  logsIn,
  signal,
  slowRun,
  until,
} from "../helpers/processes";
import { cli, startCli, TOY_FLAGS } from "../helpers/runs";

const FLAGS = slowRun(1);

test("a frozen rank is replaced", async () => {
  const { env, gone } = family();
  const cwd = scratch();
  // The two ranks are called in turn, so both have this step pending.
  const frozen = disturbed({ on: "step", at: 60, freeze: 1, beats: 6 });
  const { ended } = startCli([...FLAGS, "--tensor-parallel", "2", "--step-timeout", "5"], {
    env: { ...env, ...frozen },
    cwd,
  });
  expect(await ended).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/Restarting the replica .* longer than --step-timeout/),
  });
  await gone();
  expectSameLog(logsIn(cwd)[0], logsIn((await cli(FLAGS)).cwd)[0]);
});

test("even a frozen rank does not outlive its parent", async () => {
  const { env, ranks, gone } = family();
  const cwd = scratch();
  const { child } = startCli([...FLAGS, "--data-parallel", "2"], { env: { ...env, ...holdAtStep(80).env }, cwd });
  await until(() => journalled(cwd).length > 0);
  expect(ranks()).toHaveLength(2);
  signal(ranks()[0], "SIGSTOP");
  child.kill("SIGKILL");
  await gone();
});

test("a method's passes survive the loss of the rank that holds their screenshot, and of the parent", async () => {
  const flags = [...TOY_FLAGS, "-n", "30", "--method", "zoom-in", "--max-batch-tokens", "64", "--resume"];
  const passesIn = (cwd) =>
    logsIn(cwd)[0].sample_results.map(({ passes }) => passes.map(({ crop, tokens }) => ({ crop, tokens })));
  const { env, gone } = family();
  const cwd = scratch();
  const plan = [
    { on: "prepare", at: 9, kill: 0 },
    { on: "release", at: 2, kill: 1 },
    { on: "append", at: 20, kill: "parent" },
  ];
  const killed = await cli([...flags, "--data-parallel", "2"], { env: { ...env, ...disturbed(...plan) }, cwd });
  expect([killed.signal, killed.stderr.match(/Restarting the replica/g).length > 0]).toEqual(["SIGKILL", true]);
  await gone();
  expect((await cli([...flags, "--tensor-parallel", "2"], { cwd })).status).toBe(0);
  expect(passesIn(cwd)).toEqual(passesIn((await cli(flags)).cwd));
});
