import { spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../src/support/package.js";
import { scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";

const { jsonFile, imagesDir } = TOY_BENCHMARK;
const work = ["-m", toyModel(), "-j", jsonFile];
const complete = [...work, "-i", imagesDir];
const benchPeers = (args) =>
  spawnSync(process.execPath, [join(PACKAGE_ROOT, "scripts/bench/peers.js"), ...args], { encoding: "utf8" });

test.each([
  ["a missing folder of images", work, /^-i is missing/],
  ["an unknown flag", [...complete, "--thread", "1"], /^Unknown option '--thread'.*\nUsage/],
  ["no answers", [...complete, "--answers", "0"], /^--answers must be 1 or more/],
  ["a Python that is not there", [...complete, "--python", "/no/python"], /^\/no\/python cannot be run/],
  [
    "a program without a peer",
    [...complete, "--python", process.execPath],
    /has none of vLLM, OpenVINO GenAI and transformers/,
  ],
])("bench:peers refuses %s before it times anything", (_, args, message) => {
  const { status, stdout, stderr } = benchPeers(args);
  expect({ status, stdout, stderr }).toEqual({ status: 1, stdout: "", stderr: expect.stringMatching(message) });
});

test("bench:peers leaves out a Python that it cannot use, and goes on with the others", () => {
  // echo passes for a Python with a peer, though it then gives no answers.
  const { stderr } = benchPeers([...complete, "-n", "1", "--python", "/no/python", "--python", "echo"]);
  expect(stderr).toMatch(/^\/no\/python cannot be run, and is left out\.\nRun 1, gelato-eval/);
});

test("bench:peers with --answers also times us with one answer", () => {
  const { stdout } = benchPeers([...complete, "-n", "1", "--answers", "8", "--python", "echo"]);
  expect(stdout).toMatch(
    /^gelato-eval with one answer, .*\ngelato-eval, .*\n8 answers take [\d.]+ times as long as one/m,
  );
});

test("bench:peers with --library also times evaluate and locate, which must give the command line's answers", () => {
  const { stdout } = benchPeers([...complete, "-n", "2", "--dtype", "float32", "--library", "--python", "echo"]);
  expect(stdout).toMatch(/^gelato-eval's evaluate, float32 .*\ngelato-eval's locate, float32 .*\ngelato-eval, /m);
});

test.each([
  ["only text, as long as ours", { response: "", token_count: 3 }, 0, /as fast as the fastest peer .*\n\n$/],
  ["only text, which is shorter", { response: "", token_count: 2 }, 1, /wrote another number of tokens/],
  ["another first token", { tokens: [-1], logprobs: [0] }, 1, / 0\/1\n.*\n.*no log-probabilities can be compared/],
])("bench:peers checks the work of a peer that gives %s", (_, answer, status, message) => {
  const reply = JSON.stringify({ seconds: 1, ...answer });
  const script = `#!/bin/sh\nwhile [ $# -gt 0 ]; do [ "$1" = --out ] && echo '${reply}' > "$2"; shift; done\nexit 0\n`;
  const python = scratchFile("python", script);
  chmodSync(python, 0o755);
  const result = benchPeers(["-m", toyModel(), "-j", `${jsonFile}:3`, "-i", imagesDir, "-n", "1", "--python", python]);
  expect(result).toMatchObject({ status, stdout: expect.stringMatching(message) });
});
