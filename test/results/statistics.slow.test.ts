import { join } from "node:path";
import { ROOT } from "../helpers/files";
import { start } from "../helpers/runs";

async function simulated(name) {
  const { stdout, stderr } = await start(process.execPath, [join(ROOT, "test/programs/simulation.js"), name]).ended;
  expect(stderr).toBe("");
  return Object.values(JSON.parse(stdout)[name]);
}

test.each([
  ["an accuracy from 2% to 98%, on 8, 60 and 1,000 screenshots", "accuracy-covered"],
  ["an Average with a larger benchmark", "average-covered"],
  ["a difference, which always agrees with its test and verdict", "difference-covered"],
])("the interval of %s, covers at least 93% of the time", async (_, name) => {
  expect(Math.min(...(await simulated(name)))).toBeGreaterThanOrEqual(0.93);
});

describe("of 30 checkpoints that differ on a tenth of their samples", () => {
  test("some checkpoint is excluded in at most 7% of trials if all are equal", async () => {
    expect(Math.max(...(await simulated("equal-excluded")))).toBeLessThanOrEqual(0.07);
  });

  test("one that is 5 points worse on 1,581 samples is excluded in at least 80%", async () => {
    const [alone, clustered] = await simulated("worse-excluded");
    expect(Math.min(alone, clustered)).toBeGreaterThanOrEqual(0.8);
  });
});
