// A node reads each byte of the weights once, and takes the fingerprint from those very bytes.
import { rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { join, resolve } from "node:path";
import { jest } from "@jest/globals";
import { toyEngine } from "../../scripts/sampling-checks.js";
import { ROUND_SIZES } from "../../src/engine/checkpoint/rounds.js";
import { byteLength, listTensorFiles } from "../../src/engine/checkpoint/stored-tensor.js";
import { sum } from "../../src/support/units.js";
import { readLines, scratch, scratchCopy, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { opened, storedFormatTests } from "../helpers/layouts";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { countedSweep } from "../helpers/sweeps";
import { loadedToy, tokensOf, wrapAddon } from "../helpers/toy-engine";
import { writeToyStep } from "../programs/shards.js";

// Slabs then end within a packed panel, and an expert is cut into rows.
beforeAll(() => Object.assign(ROUND_SIZES, { slabBytes: 7000, slabsPerThread: 20 }));
afterEach(() => jest.restoreAllMocks());

const REQUEST = {
  image: join(TOY_BENCHMARK.imagesDir, "screen-00.png"),
  imageKey: "one",
  resized: { width: 192, height: 128 },
  instruction: "Close it",
};
const tensorsOf = async (model) => (await opened(model)).files.tensors;

/** Gives the lengths of this process's reads from then on. */
async function watchReads() {
  const handle = await open("package.json");
  const spy = jest.spyOn(Object.getPrototypeOf(handle), "read");
  await handle.close();
  return () => spy.mock.calls.map(([, , length]) => length);
}

test.each([{}, { tensorParallel: 2 }, { dataParallel: 2 }])(
  "a first load with %j reads each byte once",
  async (layout) => {
    const [model, reads] = [scratchCopy(toyModel()), scratchFile("reads.jsonl", "")];
    const logReads = `loadRound(round) {
    const bytes = round.reads.map(({ bytes }) => JSON.stringify([process.pid, bytes]) + "\\n");
    require("fs").appendFileSync(${JSON.stringify(reads)}, bytes.join(""));
    return engine.loadRound(round);
  }`;
    const engine = await toyEngine("qwen3-moe", { model, device: "cpu", ...layout }, (host) =>
      wrapAddon(host, logReads),
    );
    const ownReads = await watchReads();
    await engine.load().finally(() => engine.close());
    const { fingerprint, files } = await opened(model);
    expect(sum(ownReads())).toBeLessThan(100_000); // the headers
    expect(sum(readLines(reads).map(([, bytes]) => bytes))).toBe(sum(files.tensors.map(byteLength)));
    expect(new Set(readLines(reads).map(([pid]) => pid)).size).toBe(Object.keys(layout).length + 1);
    // This copy's is from a reading of its own.
    expect(fingerprint).toBe((await opened(scratchCopy(toyModel()))).fingerprint);
  },
);

test("shards that are cut into slabs give the reference's answers, and the fingerprint of a plain reading", async () => {
  const [log] = await evaluateToy({ model: writeToyStep(scratch()), maxSamples: 6, tensorParallel: 2 });
  expectReferenceAnswers(log, referenceAnswers().slice(0, 6));
  expect(log.metadata.checkpoint_fingerprint).toBe((await opened(writeToyStep(scratch()))).fingerprint);
});

describe.each([{}, { tensorParallel: 2, ops: "plain" }])("in small slabs, with %j", (options) => {
  const testOnRanks = storedFormatTests({ processor: toyModel(), ...options });
  for (const name of ["adapters/dora", "adapters/experts", "fp8/blocks"])
    testOnRanks(name, resolve("test/fixtures", name));
});

test.each([
  ["is written", "fs.writeSync(fs.openSync(file, 'r+'), 'x', fs.statSync(file).size - 2)", /being written/],
  ["is cut off", "fs.truncateSync(file, 9000)", /is cut off/],
])("nothing is answered from a file that %s while it loads", async (_, spoil, message) => {
  const model = scratchCopy(toyModel());
  const file = listTensorFiles(await tensorsOf(toyModel()))[0].replace(toyModel(), model);
  const prelude = `const fs = require("fs"), file = ${JSON.stringify(file)}; let rounds = 0;`;
  const wrap = (host) =>
    wrapAddon(host, `loadRound(round) { if (++rounds === 1) ${spoil}; return engine.loadRound(round); }`, prelude);
  const engine = await toyEngine("qwen3-moe", { model, device: "cpu" }, wrap);
  await expect(engine.load()).rejects.toMatchObject({
    code: "INVALID_CHECKPOINT",
    message: expect.stringMatching(message),
  });
});

test("a replica that dies while it loads leaves the other's weights whole, and loads again by itself", async () => {
  const flag = JSON.stringify(scratchFile("dies", ""));
  const dying = `loadRound(round) {
    const dies = ++rounds === 3 && !require("child_process").spawnSync("rm", [${flag}]).status;
    return dies ? process.kill(process.pid, "SIGKILL") : engine.loadRound(round);
  }`;
  const model = scratchCopy(toyModel());
  const { engine } = await loadedToy("qwen3-moe", { model, dataParallel: 2 }, (host) =>
    wrapAddon(host, dying, "let rounds = 0;"),
  );
  const expected = await tokensOf((await loadedToy("qwen3-moe")).engine, REQUEST);
  const asked = Array.from({ length: 8 }, (_, key) => tokensOf(engine, { ...REQUEST, imageKey: String(key) }));
  expect(await Promise.all(asked)).toEqual(Array(8).fill(expected));
  expect(() => rmSync(JSON.parse(flag))).toThrow("ENOENT");
  expect((await opened(model)).fingerprint).toBe((await opened(toyModel())).fingerprint);
});

test("a sweep lists the next step's shards while this one runs, and not again at their turn", async () => {
  const run = scratch();
  const steps = [1, 2].map((step) => writeToyStep(join(run, `global_step_${step}`)));
  let reads = () => [];
  const onEvent = async ({ type }) => {
    if (type === "start" && reads().length === 0) reads = await watchReads();
  };
  const { logs } = await countedSweep({ model: steps, promptMode: "gelato", maxSamples: 1, onEvent });
  expect(logs).toHaveLength(2);
  // A listing reads a shard's directory a mebibyte at a time.
  expect(reads().filter((length) => length === 2 ** 20)).toEqual([]);
});
