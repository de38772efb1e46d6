import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../helpers/files";
import { journalsIn } from "../helpers/processes";
import { cli, start } from "../helpers/runs";

const LONGEST_STRING = 2 ** 29;

test("a run that is longer than a string can be is killed, resumed and scored in a small heap", async () => {
  const cwd = scratch();
  const env = { NODE_OPTIONS: "--max-old-space-size=200" };
  const run = (...words) =>
    start(process.execPath, [join(process.cwd(), "test/programs/long-answers.js"), ...words], { cwd, env }).ended;
  expect((await run("560", "1000000", "550")).signal).toBe("SIGKILL");
  expect(statSync(journalsIn(cwd)[0]).size).toBeGreaterThan(LONGEST_STRING);
  const { stdout, stderr } = await run("560", "1000000");
  expect(stderr).toMatch(/which has 550 finished samples/);
  const log = join(cwd, stdout.trim());
  expect(statSync(log).size).toBeGreaterThan(LONGEST_STRING);
  const scored = await cli(["score", log], { env });
  rmSync(log);
  expect(scored.stdout).toContain("(280/560)");
});
