import { compare, table } from "../../src/index.js";
import { betaCdf } from "../../src/scoring/beta.js";
import { sum } from "../../src/support/units.js";
import { readJson } from "../helpers/files";
import { madeLog } from "../helpers/logs";
import { seeded } from "../programs/random.js";
import { EQUAL, SWEEPS, subsetOf, sweepOf } from "../programs/simulation.js";

const CASES = readJson("test/fixtures/statistics-cases.json");
const closeTo = (values, digits = 10) => values.map((value) => expect.closeTo(value, digits));
const intervalOf = async (log) => (await table([log])).rows[0].cells[0].interval;

describe("against SciPy and statsmodels", () => {
  test("the beta distribution", () => {
    for (const [x, a, b, share] of CASES.beta) expect(betaCdf(x, a, b) / share).toBeCloseTo(1, 10);
  });

  test.each(CASES.exact)(
    "$correct of $total screenshots have Clopper and Pearson's interval, and McNemar's exact p",
    async ({ correct, total, interval, p }) => {
      const verdicts = Array.from({ length: total }, (_, index) => index < correct);
      expect(await intervalOf(madeLog(verdicts))).toEqual(closeTo(interval));
      const [a, b] = [verdicts, verdicts.map((verdict) => !verdict)].map((some) => madeLog([...some, 1, 1, 0]));
      expect((await compare(a, b)).p_value / p).toBeCloseTo(1, 10);
    },
  );

  test.each(CASES.clustered)("several samples on a screenshot: %#", async (row) => {
    const [a, b] = [row.a, row.b].map((verdicts) => madeLog(verdicts, row));
    const { cells, average_interval } = (await table([a])).rows[0];
    expect([cells[0].interval, average_interval]).toEqual([closeTo(row.interval_of_a), closeTo(row.interval_of_a)]);
    expect(cells[0].interval).toEqual(closeTo(row.simulated, 2));
    if (row.a.length > 1000) expect(cells[0].interval).toEqual(closeTo(row.cluster_robust, 2));
    const { interval, p_value, mcnemar_p } = await compare(a, b);
    expect([...interval, p_value / row.p, mcnemar_p / row.mcnemar_p]).toEqual(
      closeTo([...row.interval_of_difference, 1, 1]),
    );
  });

  test("samples that are all alike on each screenshot count as one, and so do those of a twin benchmark", async () => {
    const { interval } = CASES.exact.find(({ correct, total }) => correct === 0 && total === 8);
    const clusters = Array.from({ length: 80 }, (_, index) => index % 8);
    const logs = ["a", "b"].map((dataset) => madeLog(Array(80).fill(0), { clusters, dataset }));
    const [{ cells, average_interval }] = (await table(logs)).rows;
    expect([cells[0].interval, average_interval]).toEqual([closeTo(interval), closeTo(interval)]);
  });
});

describe("of 30 checkpoints that differ on a tenth of their samples", () => {
  test.each(Object.keys(SWEEPS))("the simulation has those differences, on %s", (name) => {
    const random = seeded(5);
    const runs = Array.from({ length: 40 }, () => sweepOf(random, SWEEPS[name], [0.05, 0, 0])[0].verdicts);
    const meanOf = (value) => sum(runs.flatMap((run) => run[0].map((_, at) => value(run, at)))) / (40 * 1581);
    expect(meanOf(([, a, b], at) => (a[at] === b[at] ? 0 : 1))).toBeCloseTo(0.1, 2);
    expect(meanOf(([worse, a], at) => a[at] - worse[at])).toBeCloseTo(0.05, 2);
  });

  test.each(Object.keys(SWEEPS))("`table` marks just the simulation's subset, on %s", async (name) => {
    const sweep = sweepOf(seeded(4), SWEEPS[name], [0.1, 0.05, 0.03, 0.02, ...EQUAL.slice(4)]);
    const logs = sweep.flatMap(({ clusters, verdicts }, at) =>
      verdicts.map((own, step) => madeLog(own, { clusters, model: `run/step-${step}`, dataset: `set ${at}` })),
    );
    const marked = (await table(logs)).rows.filter(({ best, tied_with_best }) => best || tied_with_best);
    expect(marked.map(({ step }) => step)).toEqual(subsetOf(sweep));
    expect(marked.length).toBeLessThan(30);
  });
});
