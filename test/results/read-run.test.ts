// @quick
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { audit, compare, evaluate, score, table } from "../../src/index.js";
import { expandLogs, expandOneLog } from "../../src/runs/log-paths.js";
import { readRun } from "../../src/runs/read-run.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { madeLog } from "../helpers/logs";
import { journalsIn } from "../helpers/processes";
import { expectRefusal } from "../helpers/runs";

const STORED = "test/fixtures/format-1";

async function readAll(source) {
  const run = await readRun(source);
  const sample_results = [];
  for await (const samples of run.samples()) sample_results.push(...samples);
  return { ...run.summary, sample_results };
}

const LAYOUTS = [
  (log) => JSON.stringify(log, null, 2),
  (log) => JSON.stringify(log),
  (log) => `\ufeff${JSON.stringify(log, null, "\t").replaceAll("\n", "\r\n")}`,
  (log) => Buffer.from(`\ufeff${JSON.stringify(log, null, 2)}`, "utf16le"),
  ({ sample_results, ...rest }) => JSON.stringify({ first: { sample_results: [] }, ...rest, sample_results }),
];

test("a log is read whole in any layout, wherever its pieces end, and is refused wherever it is cut off", async () => {
  const stored = readJson(join(STORED, "log.json"));
  const tricks = 'a "quote", \\ ] } \u2028 😀 \ud800 },{"id": ],\n  "metadata": {';
  const lengths = fc.array(fc.oneof(fc.nat(50), fc.nat(3000)), { maxLength: 12 });
  const property = fc.asyncProperty(lengths, fc.constantFrom(...LAYOUTS), fc.nat(), async (repeats, layout, cut) => {
    const sample_results = repeats.map((count, index) => ({
      ...stored.sample_results[index],
      response: tricks.repeat(count),
      nested: [{ id: 1 }, { id: 2 }],
    }));
    const log = { ...stored, sample_results };
    const bytes = Buffer.from(layout(log));
    const { first: _, ...read } = await readAll(scratchFile("a.json", bytes));
    expect(read).toEqual(log);
    await expect(readAll(scratchFile("a.json", bytes.subarray(0, cut % (bytes.length - 2))))).rejects.toThrow(
      /a\.json/,
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a log's keys keep their order, so that it can be written back", async () => {
  const path = join(STORED, "log.json");
  expect(JSON.stringify(await readAll(path))).toBe(JSON.stringify(readJson(path)));
});

test("a log that changes between two passes is refused", async () => {
  const path = scratchFile("a.json", readFileSync(join(STORED, "log.json")));
  const run = await readRun(path);
  writeFileSync(path, "{}");
  await expect(run.samples()[Symbol.asyncIterator]().next()).rejects.toThrow(/a\.json: it changed while it was read/);
});

test("of two lines of a journal for one sample, the later holds", async () => {
  const path = scratchFile("a.jsonl", readFileSync(join(STORED, "journal.jsonl")));
  const entries = readFileSync(path, "utf8")
    .split("\n")
    .slice(1, -1)
    .map((line) => JSON.parse(line));
  const again = { ...entries[0], result: { ...entries[0].result, response: "again" } };
  appendFileSync(path, `${JSON.stringify(again)}\n`);
  expect((await readAll(path)).sample_results).toEqual([...entries.slice(1), again].map(({ result }) => result));
});

test("a folder stands for its logs", () => {
  const folder = scratch();
  const add = (name) => {
    writeFileSync(join(folder, name), "");
    return join(folder, name);
  };
  add("grounding_eval_a.journal.jsonl");
  expect(() => expandLogs([folder])).toThrow(/holds no log. Its run is unfinished/);
  const late = add("grounding_eval_step-100.json");
  expect(expandOneLog(folder)).toBe(late);
  const early = add("grounding_eval_step-20.json");
  expect(expandLogs(["other.json", folder])).toEqual(["other.json", early, late]);
  expect(() => expandOneLog(folder)).toThrow(/holds several logs \(grounding_eval_step-20.json, .*Name one/);
  const mended = join(folder, "mended.json");
  writeFileSync(mended, '{\n  "format_version": 1');
  add("their-results.json");
  const notices = [];
  expect(expandLogs([folder], (notice) => notices.push(notice))).toEqual([early, late, mended]);
  expect(notices).toEqual([expect.stringMatching(/name it: grounding_eval_a.journal.jsonl, their-results.json$/)]);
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
      sample_results: lines.map((line) => {
        const { zoom, ...result } = JSON.parse(line).result;
        if (!zoom) return result;
        const { first_click, first_is_correct, ...second } = zoom;
        return { ...result, passes: [{ predicted_click: first_click, is_correct: first_is_correct }, second] };
      }),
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

test("the commands take a folder of logs, and those for one log say when it holds more", async () => {
  const [both, one] = [["a", "b"], ["a"]].map((models) => {
    const folder = scratch();
    for (const model of models)
      writeFileSync(join(folder, `grounding_eval_${model}.json`), JSON.stringify(madeLog([1, 0], { model })));
    return folder;
  });
  expect((await table([both])).rows.map(({ name }) => name)).toEqual(["a", "b"]);
  expect((await audit([both])).benchmarks[0].runs).toHaveLength(2);
  expect([(await score(one)).correct, (await compare(one, one)).paired]).toEqual([1, 2]);
  for (const refused of [() => score(both), () => compare(one, both)])
    await expect(refused()).rejects.toThrow(/holds several logs/);
});

test("a log's repeated id is judged once", async () => {
  const log = await score(madeLog([1, 0, 0], { sample: (index) => ({ id: `s${index % 2}` }) }));
  expect(log).toMatchObject({ correct: 1, total: 2, unmatched: { repeated: ["s0"] } });
});

describe("of many samples", () => {
  const COUNT = 12_000;

  test("the responses without a click are all counted, though only some are diagnosed", async () => {
    const sample = (index) => (index < COUNT / 2 ? {} : { response: "refusal" });
    const { warnings } = await score(madeLog(Array(COUNT).fill(1), { sample }));
    expect(warnings).toEqual([
      expect.stringMatching(/^6000 of 12000 responses have no click in them. Most of them are/),
    ]);
  });

  test("a log that leaves its annotations' order late is matched whole, and is given back in their order", async () => {
    const log = madeLog(Array.from({ length: 600 }, (_, index) => index % 3 === 0));
    const rows = log.sample_results.map(({ id, img_filename, instruction, bbox }) => ({
      ...{ id, img_filename, instruction, bbox_xyxy: bbox, img_size: [1000, 1000] },
    }));
    const [early, late] = [log.sample_results.slice(0, 500), log.sample_results.slice(500, -1)];
    const sample_results = [...early, ...late.reverse(), early[0]];
    const scored = await score(
      { ...log, sample_results, metadata: { include_refusal: false } },
      { jsonFile: scratchFile("a.json", rows) },
    );
    expect(scored).toMatchObject({ correct: 200, failed: [{ id: "s599" }], unmatched: { repeated: ["s0"] } });
    expect(scored.sample_results.map(({ id }) => id)).toEqual(rows.slice(0, -1).map(({ id }) => id));
  });

  test("a tool's rows keep their own targets in every window, and the last may tell the format", async () => {
    const details = Array.from({ length: COUNT }, (_, index) => {
      const [x, y] = [index % 900, index % 700];
      const question = { img_path: `${index}.png`, prompt_to_evaluate: `item ${index}`, img_size: [1000, 1000] };
      const said = { raw_response: `(${x + 5},${y + 5})`, pred: [x + 5, y + 5], correctness: "correct" };
      return { ...question, bbox: [x, y, x + 10, y + 10], ...said };
    });
    details.at(-1).generated_texts = details.at(-1).raw_response;
    expect(await score(scratchFile("a.json", { details }))).toMatchObject({
      correct: COUNT,
      source: { format: "KV-Ground's result file", reading: expect.stringContaining("12000 of its 12000 clicks") },
    });
  });
});
