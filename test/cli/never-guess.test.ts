// What the inputs do not tell is refused before loading, with the flag that settles it.
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { compare, evaluate, loadModel, report, score, sweep } from "../../src/index.js";
import { runOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK, testWithEngine, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { cli, expectRefusal } from "../helpers/runs";
import { serve } from "../helpers/servers";

const BENCHMARK = ["-j", TOY_BENCHMARK.jsonFile];
const LOG = join(process.cwd(), "test/fixtures/format-1/log.json");
const ROWS = join(process.cwd(), "test/fixtures/cases/easyr1");

describe("the prompt", () => {
  test.each(["run", "sweep"])("is not guessed by %s, which lists the choices and writes nothing", async (command) => {
    const ended = await cliInProcess([command, "-m", toyModel(), ...BENCHMARK]);
    expectRefusal(ended, /--prompt-mode \(gta1, gelato, /, /--prompt-file/, /--preset \(gelato-30b, /);
    expect([ended.status, readdirSync(ended.cwd)]).toEqual([2, []]);
  });

  test("is not guessed by the library, nor for an endpoint", async () => {
    const { url, requests } = await serve((_, response) => response.json({}));
    for (const call of [
      () => loadModel({ model: toyModel() }),
      () => evaluate({ ...TOY_BENCHMARK, model: "served", endpoint: url }),
      () => sweep({ ...TOY_BENCHMARK, model: join(scratch(), "step_*"), watch: true, outputDir: scratch() }),
    ])
      await expect(call()).rejects.toMatchObject({
        code: "INVALID_OPTION",
        message: expect.stringMatching(/Nothing says which prompt/),
      });
    expect(requests).toEqual([]);
  });

  test.each([
    ["GTA1-7B", [], /--preset gta1, and Salesforce's --preset salesforce-gta1/],
    ["Gelato-30B-A3B", ["--model-type", "qwen3"], /that is --preset gelato-30b/],
  ])("of %s with %j is refused with the likely preset", async (name, flags, hint) => {
    const model = join(scratch(), name);
    symlinkSync(toyModel(), model);
    expectRefusal(await cliInProcess(["-m", model, ...BENCHMARK, ...flags]), hint);
  });

  test("may come from the rows alone, whose answers are then read in any format", async () => {
    const { url } = await serve((_, response) => response.json({ choices: [{ message: { content: "[5, 5]" } }] }));
    const options = { model: "served", endpoint: url, jsonFile: join(ROWS, readdirSync(ROWS).find(isRows)) };
    for (const promptMode of [undefined, "gelato"]) {
      const [log] = await evaluate({ ...options, promptMode });
      expect([log.errors, log.metadata.prompt_mode, log.metadata.answer_format]).toEqual([0, "rows", "auto"]);
    }
    await expect(evaluate({ ...options, instructionOnly: true })).rejects.toThrow(/Nothing says which prompt/);
  });
  const isRows = (name) => /\.(jsonl?|parquet)$/.test(name);

  testWithEngine.each([
    ["plan", "--device", "cpu"],
    ["bench", "-n", "1", "--synthetic", "64x64"],
  ])("is not needed by %s, nor is a unit", async (...words) =>
    expect((await cli([...words, "-m", toyModel("qwen2.5")])).status).toBe(0),
  );
});

describe("the unit of a Qwen2.5-VL model", () => {
  const NAMES_FLAGS = /--pixel-space-output .* --coordinates thousandths/;

  test("is not guessed", async () => {
    const options = { model: toyModel("qwen2.5"), promptMode: "gelato" };
    expectRefusal(await cliInProcess(["-m", options.model, "--prompt-mode", "gelato", ...BENCHMARK]), NAMES_FLAGS);
    await expect(loadModel(options)).rejects.toThrow(NAMES_FLAGS);
    const served = { ...TOY_BENCHMARK, ...options, model: "my-Qwen2.5-VL-sft", endpoint: "http://127.0.0.1:9" };
    await expect(evaluate(served)).rejects.toThrow(NAMES_FLAGS);
  });

  testWithEngine("is not guessed by a sweep", async () => {
    const options = { ...TOY_BENCHMARK, model: toyModel("qwen2.5"), promptMode: "gelato", outputDir: scratch() };
    expect(await sweep(options)).toMatchObject({ logs: [], failures: [{ cause: expect.stringMatching(NAMES_FLAGS) }] });
  });
});

test.each([
  [{ promptMode: "gta1" }, "gelato"],
  [{ promptMode: "gelato" }, "gelato"],
  [{ promptMode: "gelato-refusal" }, "gelato"],
  [{ preset: "gelato-30b" }, "gelato"],
  [{ promptMode: "ui-tars" }, "auto"],
  [{ promptFile: scratchFile("p.txt", "Find {instruction}") }, "auto"],
  [{ preset: "gelato-30b", promptMode: "mai-ui" }, "auto"],
  [{ promptMode: "ui-tars", answerFormat: "gelato" }, "gelato"],
])("with %j, the answer format is %s", async (options, format) =>
  expect((await resolveSettings(runOptions, { model: "m", ...options }, () => {})).answerFormat).toBe(format),
);

test("rows of responses are read in any format, with four corners as their centre", async () => {
  const folder = "test/fixtures/cases/four-corners";
  expect(await score(`${folder}/r.jsonl`, { jsonFile: `${folder}/b.json` })).toMatchObject({ correct: 2, total: 2 });
});

describe("a flag that has no effect", () => {
  const run = [...BENCHMARK, "--prompt-mode", "gelato"];
  const served = [...run, "-m", "served", "--endpoint", "http://127.0.0.1:9"];
  const responses = readJson(TOY_BENCHMARK.jsonFile).map(({ id }) => ({ id, response: "(1,1)" }));

  test.each([
    [["table", LOG], "--group-by", "application"],
    [["table", scratchFile("r.json", responses), ...BENCHMARK], "--group-by", "application"],
    [["table", LOG], "--coordinates", "percent"],
    [["table", LOG], "--images-dir", "."],
    [["compare", LOG, LOG], "--json-file", "/nonexistent"],
    [["audit", LOG, LOG], "--include-refusal"],
    [["report", LOG], "--box-format", "xywh"],
    [["score", LOG], "--model-type", "qwen3"],
    [["score", LOG], "--images-dir", "."],
    [["score", LOG], "--split", "train"],
    [[...run, "-m", toyModel()], "--concurrency", "4"],
    [[...run, "-m", toyModel()], "--split", "train"],
    [[...run, "-m", toyModel()], "--revision", "v2"],
    [[...run, "-m", toyModel()], "--feature-cache", "10"],
    [served, "--dtype", "float32"],
    [served, "--base-model", "base"],
    [["sweep", ...run, "-m", toyModel()], "--watch-interval", "1"],
  ])("is refused: %#", async (command, flag, ...value) => {
    const ended = await cliInProcess([...command, flag, ...value]);
    expectRefusal(ended, `${flag} has no effect`);
    expect(ended.status).toBe(2);
  });

  test("is refused by the library too, but a report takes a log's images", async () => {
    await expect(compare(LOG, LOG, { jsonFile: "/nonexistent" })).rejects.toMatchObject({ code: "INVALID_OPTION" });
    const options = { imagesDir: TOY_BENCHMARK.imagesDir, output: join(scratch(), "r.html") };
    expect(await report([LOG], options)).toMatchObject({ logs: 1 });
  });
});
