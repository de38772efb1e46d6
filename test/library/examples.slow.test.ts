import { findProgram } from "../../src/engine/setup/system.js";
import { ROOT } from "../helpers/files";
import { rewritten } from "../helpers/layouts";
import { start } from "../helpers/runs";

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
  const blind = rewritten("qwen3", (key, tensor) => [
    [key, key.includes("patch_embed") ? { ...tensor, values: tensor.values.toReversed() } : tensor],
  ]);
  expect(await run("accuracy-gate", blind)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Rejected/),
  });
});

test("a benchmark of one's own streams its samples", async () => {
  const { status, stdout } = await run("own-benchmark");
  expect([status, stdout.match(/^(hit |miss) \d+ px/gm).length]).toEqual([0, 9]);
  expect(stdout).toMatch(/^hit {2}48 px/m);
});
