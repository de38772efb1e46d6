import { scratch } from "../helpers/files";
import { disturbed, expectSameLog, family, journalled, journalsIn, logsIn, slowRun } from "../helpers/processes";
import { cli, startCli } from "../helpers/runs";
import { seeded } from "../programs/random.js";

const KILLS = Number(process.env.GELATO_FAULTS ?? 6);
const SEED = Number(process.env.GELATO_FAULT_SEED ?? 1);
const LAYOUTS = [[], ["--tensor-parallel", "2"], ["--data-parallel", "2"]];
const FLAGS = slowRun(2);
/** Fewer than an undisturbed run makes to its ranks, and enough for it to be well under way. */
const MOST_CALLS = 200;

test(
  `killing the parent or a rank at ${KILLS} random moments changes nothing (seed ${SEED})`,
  async () => {
    const [undisturbed] = logsIn((await cli(FLAGS)).cwd);
    const random = seeded(SEED);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const { env, gone } = family();
    for (let kills = 0; kills < KILLS; ) {
      const cwd = scratch();
      const kept = [];
      for (let status = null; status !== 0; ) {
        // Ranks are killed until the parent is.
        const plan = [];
        for (let at = 0; kills < KILLS && plan.length < 3 && plan.at(-1)?.kill !== "parent"; kills += 1) {
          at += 1 + Math.floor(random() ** 2 * (MOST_CALLS / 3));
          plan.push({ on: "call", at, kill: pick(["parent", "parent", 0, 1]) });
        }
        const { ended } = startCli([...FLAGS, "--resume", ...pick(LAYOUTS)], {
          env: { ...env, ...disturbed(...plan) },
          cwd,
        });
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
