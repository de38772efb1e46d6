import { findProgram } from "../src/engine/setup/system.js";
import { ROOT, toyModel } from "./helpers/files";
import { start } from "./helpers/runs";

const CHROMIUM = findProgram(process.env.CHROMIUM ?? "chromium", "chromium-browser", "google-chrome");
const run = (name, ...args) =>
  start(process.execPath, [`examples/${name}.js`, ...args], { cwd: ROOT, env: { CHROMIUM } }).ended;

(CHROMIUM ? test : test.skip)("the click loop presses the buttons of a real page", async () => {
  expect(await run("click-loop")).toMatchObject({
    stdout: "blue: pressed blue\nred: pressed red\npurple: not on the page\ngreen: pressed green\n",
    status: 0,
  });
});

test("the gate passes an equal checkpoint and rejects a worse one", async () => {
  expect(await run("accuracy-gate")).toMatchObject({ status: 0, stdout: expect.stringMatching(/Passed\n$/) });
  expect(await run("accuracy-gate", toyModel("qwen2.5"))).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Rejected/),
  });
});

test("a benchmark of one's own streams its samples", async () => {
  const { status, stdout } = await run("own-benchmark");
  expect([status, stdout.match(/^(hit |miss) \d+ px/gm).length]).toEqual([0, 9]);
  expect(stdout).toMatch(/^hit {2}48 px/m);
});
