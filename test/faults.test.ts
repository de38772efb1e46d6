import { setTimeout as sleep } from "node:timers/promises";
import { scratch } from "./helpers/files";
import { expectSameLog, family, journalled, journalsIn, logsIn, signal, slowRun, until } from "./helpers/processes";
import { seeded } from "./helpers/random.js";
import { cli, startCli } from "./helpers/runs";

const KILLS = Number(process.env.GELATO_FAULTS ?? 6);
const SEED = Number(process.env.GELATO_FAULT_SEED ?? 1);
const LAYOUTS = [[], ["--tensor-parallel", "2"], ["--data-parallel", "2"]];
const FLAGS = slowRun(2);
let undisturbed: unknown;
let lifetime: number;

beforeAll(async () => {
  const started = performance.now();
  [undisturbed] = logsIn((await cli(FLAGS)).cwd);
  lifetime = performance.now() - started;
});

test(
  `killing the parent or a rank at ${KILLS} random moments changes nothing (seed ${SEED})`,
  async () => {
    const random = seeded(SEED);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const { env, ranks, gone } = family();
    let kills = 0;
    while (kills < KILLS) {
      const cwd = scratch();
      const kept = [];
      for (let status = null; status !== 0; ) {
        const { child, ended } = startCli([...FLAGS, "--resume", ...pick(LAYOUTS)], { env, cwd });
        while (kills < KILLS && !(await Promise.race([ended, sleep(random() * lifetime)]))) {
          const victim = random() < 0.5 ? child.pid : (pick(ranks()) ?? child.pid);
          signal(victim, "SIGKILL");
          kills += 1;
        }
        const result = await ended;
        expect(result).toMatchObject(result.signal ? { signal: "SIGKILL" } : { status: 0 });
        status = result.status;
        await gone();
        kept.push(...journalled(cwd));
      }
      const logs = logsIn(cwd);
      expect([logs.length, journalsIn(cwd).length]).toEqual([1, 0]);
      expectSameLog(logs[0], undisturbed);
      expect(logs[0].sample_results).toEqual(expect.arrayContaining(kept));
    }
  },
  120_000 + KILLS * 30_000,
);

test("a frozen rank is replaced", async () => {
  const { env, ranks, gone } = family();
  const cwd = scratch();
  const { ended } = startCli([...FLAGS, "--tensor-parallel", "2", "--step-timeout", "5"], { env, cwd });
  await until(() => journalled(cwd).length > 0);
  signal(ranks()[1], "SIGSTOP");
  expect(await ended).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/Restarting the replica .* longer than --step-timeout/),
  });
  await gone();
  expectSameLog(logsIn(cwd)[0], undisturbed);
});

test("even a frozen rank does not outlive its parent", async () => {
  const { env, ranks, gone } = family();
  const cwd = scratch();
  const { child } = startCli([...FLAGS, "--data-parallel", "2"], { env, cwd });
  await until(() => journalled(cwd).length > 0);
  expect(ranks()).toHaveLength(2);
  signal(ranks()[0], "SIGSTOP");
  child.kill("SIGKILL");
  await gone();
});
