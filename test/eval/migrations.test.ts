// What a release stored opens whole in every later one.
import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { compare, evaluate, report, score, table } from "../../src/index.js";
import { logSchema } from "../../src/runs/log.js";
import { SPEC_OPTIONS } from "../../src/runs/run-spec.js";
import { RELEASED_TOY, readJson, readLines, scratch } from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { STORED_RUNS } from "../programs/stored-runs.js";

const FIRST = "test/fixtures/format-1";
const LATEST = "test/fixtures/release-1ad6e32";
const LOGS = [join(FIRST, "log.json"), ...Object.keys(STORED_RUNS).map((name) => join(LATEST, `${name}.json`))];

/** All that a sample's `zoom` held is in its first two passes. */
function withPasses({ zoom, ...sample }) {
  if (!zoom) return sample;
  const { first_click, first_is_correct, ...second } = zoom;
  const first = { response: sample.response, predicted_click: first_click, is_correct: first_is_correct };
  return { ...sample, passes: [first, second].map((pass, at) => ({ ...sample.passes?.[at], ...pass })) };
}

function folderWith(path, ending) {
  const outputDir = scratch();
  copyFileSync(path, join(outputDir, `grounding_eval_stored.${ending}`));
  return outputDir;
}

test.each(LOGS)("%s opens whole in every command, and fits the published schema", async (path) => {
  const { metadata: _, ...stored } = readJson(path);
  const { correct, total } = stored;
  expect(await score(path)).toMatchObject({ ...stored, sample_results: stored.sample_results.map(withPasses) });
  expect((await table([path])).rows[0].cells[0]).toMatchObject({ correct, total });
  expect(await compare(path, path)).toMatchObject({ paired: total, both: correct });
  expect(await report([path], { output: join(scratch(), "report.html") })).toMatchObject({ samples: total });
  expect(z.fromJSONSchema(readJson("docs/log.schema.json")).safeParse(readJson(path)).error).toBeUndefined();
});

test("the first release's journal is resumed, with its samples kept as they are", async () => {
  const outputDir = folderWith(join(FIRST, "journal.jsonl"), "journal.jsonl");
  const [log] = await evaluateToy({ model: RELEASED_TOY, outputDir, resume: true, maxSamples: 12, zoom: 0.5 });
  const [header, ...entries] = readLines(join(FIRST, "journal.jsonl"));
  expect([log.metadata.run_id, entries.length]).toEqual([header.run_id, 5]);
  expect(log.sample_results).toEqual(expect.arrayContaining(entries.map(({ result }) => result)));
  expectReferenceAnswers(log, referenceAnswers().slice(0, 12));
});

describe.each(Object.keys(STORED_RUNS))("the %s run of 1ad6e32", (name) => {
  const finished = readJson(join(LATEST, `${name}.json`));
  const verdicts = ({ sample_results }) =>
    sample_results.map(({ id, response, is_correct, predicted_click, hits }) => [
      id,
      response,
      is_correct,
      predicted_click,
      hits,
    ]);

  async function resume(ending, more = {}) {
    const [outputDir, events] = [folderWith(join(LATEST, `${name}.${ending}`), ending), []];
    const [options] = STORED_RUNS[name]();
    const [log] = await evaluate({
      ...options,
      ...more,
      outputDir,
      resume: true,
      onEvent: (event) => events.push(event),
    });
    const asked = events.filter(({ type }) => type === "sample").length;
    return { log, asked, files: readdirSync(outputDir), notices: events.map(({ message }) => message).join("\n") };
  }

  test("opens as a journal, and resumes to that release's own result", async () => {
    const path = join(LATEST, `${name}.journal.jsonl`);
    const [header, ...entries] = readLines(path);
    expect(await score(path)).toMatchObject({ total: entries.length, why_not_official: "unfinished" });
    const { log, asked, files } = await resume("journal.jsonl");
    expect([log.metadata.run_id, asked, files.length]).toEqual([header.run_id, finished.total - entries.length, 1]);
    expect(verdicts(log)).toEqual(verdicts(finished));
    expect((await compare(path, join(LATEST, `${name}.json`))).settings).toEqual([]);
  });

  if (finished.metadata.streamed) {
    test("is run again beside its log, which recorded only its first images", async () => {
      const { asked, files, notices } = await resume("json", { answerFormat: "gelato" });
      expect([asked, files.length]).toEqual([finished.total, 2]);
      expect(notices).toContain("recorded only its first images");
    });
  } else {
    test("is handed back as finished", async () => {
      const { log, asked } = await resume("json");
      expect([asked, log.metadata.run_id]).toEqual([0, finished.metadata.run_id]);
      expect(log.sample_results).toEqual(finished.sample_results);
    });
  }
});

test("the published JSON Schema is the log's, and names every key of a new log", async () => {
  const published = readJson("docs/log.schema.json");
  expect(published).toEqual(z.toJSONSchema(logSchema, { io: "input" }));
  const [fresh] = await evaluateToy({ maxSamples: 12, zoom: 0.5 });
  for (const log of [readJson(LOGS[0]), JSON.parse(JSON.stringify(fresh))]) {
    expect(z.fromJSONSchema(published).safeParse(log).error).toBeUndefined();
    // An option of the run's specification needs no declaration in the log.
    const parsed = logSchema.parse(log);
    const options = Object.entries(log.metadata).filter(([key]) => SPEC_OPTIONS.some((one) => one.key === key));
    expect({ ...parsed, metadata: { ...Object.fromEntries(options), ...parsed.metadata } }).toEqual(log);
  }
});
