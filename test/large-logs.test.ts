import { appendFileSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { evaluate, score, table } from "../src/index.js";
import { Spill } from "../src/runs/spill.js";
import { jsonChunks, parseWithList } from "../src/support/json-stream.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK } from "./helpers/files";
import { cliInProcess } from "./helpers/in-process";
import { madeLog } from "./helpers/logs";
import { journalsIn } from "./helpers/processes";
import { cli, expectRefusal, start } from "./helpers/runs";

const LONGEST_STRING = 2 ** 29;
const STORED = "test/fixtures/format-1";

test("a run that is longer than a string can be is killed, resumed and scored in a small heap", async () => {
  const cwd = scratch();
  const env = { NODE_OPTIONS: "--max-old-space-size=200" };
  const run = (...words) =>
    start(process.execPath, [join(process.cwd(), "test/helpers/long-answers.js"), ...words], { cwd, env }).ended;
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

test("a log is written as JSON.stringify would, and read whole wherever its chunks end", async () => {
  const log = readJson(join(STORED, "log.json"));
  log.sample_results[0].response = 'a "quote", \\ ] } \u2028 😀 \ud800';
  const text = [...jsonChunks(log)].join("");
  expect(text).toBe(`${JSON.stringify(log, null, 2)}\n`);
  const read = (bytes, size) => {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const file = { head: bytes, bytes: Readable.from(chunks) };
    return parseWithList(file, "sample_results", (item) => JSON.stringify(item));
  };
  const expected = JSON.stringify({ ...log, sample_results: log.sample_results.map((one) => JSON.stringify(one)) });
  const encodings = [Buffer.from(text), Buffer.from(JSON.stringify(log)), Buffer.from(`\ufeff${text}`, "utf16le")];
  const property = fc.asyncProperty(
    fc.constantFrom(...encodings),
    fc.integer({ min: 5, max: 3000 }),
    fc.nat(),
    async (bytes, size, cut) => {
      expect(JSON.stringify(await read(bytes, size))).toBe(expected);
      await expect(read(bytes.subarray(0, cut % (bytes.length - 4)), size)).rejects.toThrow();
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("an answer that has left memory reads, copies and changes like any other", () => {
  const sample = () => ({
    id: "a",
    response: "é".repeat(900),
    tokens: Array(99).fill(7),
    zoom: { response: "z".repeat(900) },
  });
  const kept = new Spill(scratch(), 0).keep(sample());
  expect(Object.getOwnPropertyDescriptor(kept.zoom, "response").get).toBeDefined();
  expect([JSON.stringify(kept), JSON.stringify(structuredClone(kept))]).toEqual(
    Array(2).fill(JSON.stringify(sample())),
  );
  kept.response = "other";
  expect(kept.response).toBe("other");
});

test.each([
  ["nesting", `{"format_version": 1, "metadata": ${"[".repeat(5e6)}`, /nested beyond the limit/],
  [
    "a wrong sample",
    JSON.stringify(madeLog([1, 1], { sample: (at) => (at ? { bbox: 1 } : {}) })),
    /"sample_results.1.bbox"/,
  ],
  ["a log that is cut off", JSON.stringify(madeLog([1, 1])).slice(0, -1), /not valid JSON/],
])("%s gives one message", async (_, content, message) => {
  for (const command of ["score", "table"])
    expectRefusal(await cliInProcess([command, scratchFile("a.json", content)]), message);
});

describe("score takes a journal", () => {
  test("of the first release, past a torn line, and gives no official figure", async () => {
    const journal = scratchFile("a.jsonl", readFileSync(join(STORED, "journal.jsonl")));
    appendFileSync(journal, '{"benchmark":0,"res');
    const lines = readFileSync(journal, "utf8").split("\n").slice(1, -1);
    const log = await score(journal);
    expect(log).toMatchObject({
      official: null,
      why_not_official: "unfinished",
      warnings: [expect.stringContaining("1 damaged line")],
      sample_results: lines.map((line) => JSON.parse(line).result),
    });
    expect((await score(journal, { jsonFile: TOY_BENCHMARK.jsonFile })).failed).toHaveLength(7);
    expect((await table([journal])).rows[0].cells).toMatchObject([{ official: false, total: 5 }]);
  });

  test("of several benchmarks, given one of them", async () => {
    const rows = readJson(TOY_BENCHMARK.jsonFile);
    const [outputDir, jsonFile] = [scratch(), [2, 3].map((count) => scratchFile("b.json", rows.slice(0, count)))];
    const model = (_, instruction) => (instruction === rows[0].instruction ? Promise.reject(new Error("no")) : "(1,1)");
    await evaluate({ ...TOY_BENCHMARK, jsonFile, outputDir, model });
    const [journal] = journalsIn(outputDir);
    await expect(score(journal)).rejects.toThrow(/journal of several benchmarks/);
    expect(await score(journal, { jsonFile: jsonFile[1] })).toMatchObject({ total: 2, failed: [{ id: rows[0].id }] });
  });
});

test("a log that cannot be read is not passed over in silence", async () => {
  const [outputDir, notices] = [scratch(), []];
  writeFileSync(join(outputDir, "grounding_eval_a.json"), "{");
  const onEvent = ({ message }) => notices.push(message);
  await evaluate({ ...TOY_BENCHMARK, maxSamples: 1, model: () => "(1,1)", outputDir, resume: true, onEvent });
  expect(notices).toContainEqual(expect.stringMatching(/passing over \S+grounding_eval_a.json: it is not valid JSON/));
});
