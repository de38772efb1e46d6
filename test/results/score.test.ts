// @quick
import { join } from "node:path";
import { score } from "../../src/index.js";
import { recordedOptions } from "../../src/runs/run-spec.js";
import { DATA, readJson, scratchFile, TOY_BENCHMARK, testWithData, testWithEngine, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations, PUBLISHED, published } from "../helpers/logs";
import { cli, evaluateToy, expectRefusal, referenceAnswers, TOY_FLAGS } from "../helpers/runs";

const jsonl = (rows) =>
  scratchFile("responses.jsonl", `${rows.map((row) => JSON.stringify(row)).join("\r\n")}\r\n\r\n`);
const toyResponses = referenceAnswers("qwen3-moe", "gelato-refusal").map(({ id, response }) => ({ id, response }));
const jsonFile = TOY_BENCHMARK.jsonFile;

testWithData.each(PUBLISHED)(
  "%s scores as published, with and without annotations",
  async (name, file, correct, official) => {
    for (const options of [{}, { jsonFile: annotations(file) }]) {
      const log = await score(published(name), options);
      expect([log.correct, (100 * log.official.accuracy).toFixed(2)]).toEqual([correct, official]);
      expect([log.warnings, log.failed, log.unmatched]).toEqual([[], [], { repeated: [], unknown: [] }]);
    }
  },
);

testWithData.each([[[]], [["-j", annotations("screenspot-pro-eval")]]])(
  "ScreenSpot-Pro gets its table with %j",
  async (flags) => {
    const { stdout, status } = await cliInProcess(["score", published("screenspot-pro-gelato-30b"), ...flags]);
    expect(stdout).toMatch(/^Group +text +icon +all\nCAD +62.44% \(123\/197\) +26.56% \(17\/64\)/m);
    expect(stdout).toMatch(/^Office +90.40% \(160\/177\) +58.49% \(31\/53\)/m);
    expect(status).toBe(0);
  },
);

testWithData("MAI-UI's responses score as published, and the wrong format is named", async () => {
  const [file, jsonFile] = [join(DATA, "responses/mai-ui-8b-screenspot-pro.jsonl"), annotations("screenspot-pro-eval")];
  expect(await score(file, { jsonFile, answerFormat: "auto" })).toMatchObject({
    official: { correct: 1060, total: 1581 },
    warnings: [],
  });
  const { warnings } = await score(file, { jsonFile, answerFormat: "gelato" });
  expect(warnings).toEqual([expect.stringContaining("pass --answer-format auto")]);
  // Its own verdicts tell that the default format is not its.
  expect((await score(file, { jsonFile })).correct).toBe(1060);
});

testWithData("the wrong coordinate space draws a warning, and the score stands", async () => {
  for (const name of ["screenspot-pro-gta1-7b-2507", "osworld-g-gta1-7b-2507"]) {
    const log = await score(published(name), { pixelSpaceOutput: false });
    expect(log.warnings).toEqual([expect.stringMatching(/would score (49.72|61.96)%.*pass --pixel-space-output\.$/)]);
    expect(log.accuracy).toBeLessThan(0.1);
  }
  const { warnings } = await score(published("osworld-g-gelato-30b"), { pixelSpaceOutput: true });
  expect(warnings).toEqual([expect.stringContaining("pass --no-pixel-space-output")]);
});

testWithData("pixel answers in a JSONL need the budget that the model ran at", async () => {
  const jsonFile = annotations("screenspot-pro-eval");
  const ids = readJson(jsonFile).map(({ id }) => id);
  const file = jsonl(
    readJson(published("screenspot-pro-gta1-7b-2507")).sample_results.map(({ response }, i) => ({
      id: ids[i],
      response,
    })),
  );
  expect((await score(file, { jsonFile })).warnings).toEqual([expect.stringContaining("--pixel-space-output")]);
  expect((await score(file, { jsonFile, pixelSpaceOutput: true })).warnings).toEqual([
    expect.stringContaining("--max-pixels"),
  ]);
  expect(await score(file, { jsonFile, pixelSpaceOutput: true, maxPixels: 8_847_360 })).toMatchObject({
    correct: 786,
    warnings: [],
  });
});

testWithData("refusals get precision and recall", async () => {
  const name = published("osworld-g-gelato-30b-refusal_included");
  const refused = readJson(name).sample_results.filter(({ response }) => response === "refusal");
  const both = refused.filter(({ is_correct }) => is_correct).length;
  expect((await score(name)).statistics.refusal).toMatchObject({ precision: both / refused.length, recall: both / 54 });
});

testWithEngine("our own log is enough to score it again", async () => {
  const [log] = await evaluateToy({ model: toyModel("qwen2.5"), pixelSpaceOutput: true });
  const { metadata: _, ...scores } = log;
  expect(await score(scratchFile("log.json", log))).toMatchObject(scores);
  expect(await score(log)).toMatchObject(scores);
});

test("missing, repeated and unknown ids are reported", async () => {
  const file = jsonl([...toyResponses.slice(1), { id: "screen-00-1", response: "(0,0)" }, { id: 7, response: "" }]);
  const { status, stdout, stderr } = await cliInProcess(["score", file, "-j", jsonFile, "--json"]);
  expect(stderr).toMatch(/no response.*: screen-00-0\. .*\n.*Repeated ids.*: screen-00-1\. .*\n.*Unknown ids.*: 7\. /);
  const log = JSON.parse(stdout);
  expect(log).toMatchObject({ total: 71, official: null, unmatched: { repeated: ["screen-00-1"], unknown: ["7"] } });
  expect([status, log.sample_results[0].response]).toEqual([1, toyResponses[1].response]);
});

test("categories may overlap, and count a sample that was left out as a miss", async () => {
  const ids = (...names) => names.map((id) => ({ id }));
  const categories = scratchFile("c.json", {
    classified: { one: ids("screen-00-0"), two: ids("screen-00-0", "screen-03-2") },
  });
  const { statistics } = await score(jsonl(toyResponses), { jsonFile, categories, includeRefusal: false });
  expect(statistics.categories).toEqual({ one: { correct: 1, total: 1 }, two: { correct: 1, total: 2 } });
  const partial = await score(jsonl(toyResponses.slice(0, 3)), { jsonFile, categories });
  expect(partial.statistics.categories.two).toEqual({ correct: 1, total: 1 }); // as it has no official figure
});

test("boxes that are x, y, width and height are noticed", async () => {
  // Small enough numbers to pass for corners.
  const rows = [0, 1, 2, 3].map((id) => ({
    id,
    image_path: "a.png",
    image_size: [1000, 1000],
    instruction: `${id}`,
    bbox_xyxy: [90, 90, 100, 100],
  }));
  const [file, jsonFile] = [
    jsonl(rows.map(({ id }) => ({ id, response: "(140,140)" }))),
    scratchFile("rows.json", rows),
  ];
  expect(await score(file, { jsonFile })).toMatchObject({
    correct: 0,
    warnings: [expect.stringContaining("pass --box-format xywh")],
  });
  expect(await score(file, { jsonFile, boxFormat: "xywh" })).toMatchObject({ correct: 4, warnings: [] });
});

testWithEngine.each([
  [
    ["--max-new-tokens", "3"],
    0,
    /toy-eval: Note \(no-click\): 66 of 66 .* cut off at 3 tokens: raise --max-new-tokens/,
  ],
  [
    ["--pixel-space-output"],
    1,
    /toy-eval: Invalid \(other-unit\): With answers read as 0-1000, .* pass --no-pixel-space-output\./,
  ],
])("a run with %j is diagnosed", async (flags, status, warning) => {
  expect(await cli([...TOY_FLAGS, ...flags])).toMatchObject({ status, stderr: expect.stringMatching(warning) });
});

test.each([
  [() => [jsonl(toyResponses)], /holds only responses. Give their annotations/],
  [
    () => [scratchFile("r.jsonl", '{"id": 1, "response": ""}\n{"id": 2}\n{"id":'), "-j", jsonFile],
    /row 2: "response": is missing[\s\S]*row 3: it is not valid JSON/,
  ],
  [() => [scratchFile("log.json", { accuracy: 1 })], /not an evaluation log/],
  [() => [scratchFile("log.json", '{\n "sample_results": [')], /not valid JSON/],
])("bad input to score gives one message: %#", async (args, message) =>
  expectRefusal(await cliInProcess(["score", ...args()]), message),
);

test("a log's decisive options reach the rules of score, with defaults for those that it lacks", () => {
  const options = recordedOptions({ max_new_tokens: 7, zoom: 0.5, max_samples: null, run_id: "not an option" });
  expect(options).toMatchObject({ maxNewTokens: 7, zoom: 0.5, maxSamples: undefined, maxPixels: 4_000_000 });
  expect(Object.keys(options)).not.toContain("runId");
});

test("every answer that was cut off, empty, only a thought or ambiguous is counted, however few", async () => {
  const odd = [
    { response: "(100,1", finish_reason: "length" },
    { response: " " },
    { response: "", reasoning: "Where is it?" },
    { response: "<think>Where is it?</think>" },
    { response: "(1,2) or (3,4)" },
  ];
  const file = jsonl(toyResponses.map((row, index) => ({ ...row, ...odd[index] })));
  const { stdout, stderr } = await cliInProcess(["score", file, "-j", jsonFile]);
  expect(stderr).toMatch(/Note \(cut-off\): 1 response was cut off/);
  expect(stdout).toMatch(/1 response was empty\.\n2 responses came only as reasoning\.\n1 response had several/);
  const log = await score(file, { jsonFile });
  expect(log.responses).toEqual({ cut_off: 1, empty: 1, only_reasoning: 2, several_candidates: 1 });
  expect((await score(log)).sample_results.slice(0, 5)).toMatchObject(odd);
});

testWithEngine("a run's summary counts the answers that were cut off, though each holds its click", async () => {
  const expected = referenceAnswers().filter(({ id }) =>
    readJson(jsonFile).some((row) => row.id === id && row.box_type !== "refusal"),
  );
  const limit = Math.max(...expected.map(({ tokens }) => tokens.length)) - 1;
  const { stdout } = await cli([...TOY_FLAGS, "--max-new-tokens", String(limit)]);
  const count = expected.filter(({ tokens }) => tokens.length > limit).length;
  expect(stdout).toMatch(
    new RegExp(`100.00% \\(66/66\\).*\n\ntoy-eval: Note \\(cut-off\\): ${count} responses were cut off`),
  );
});

test("score gives the warnings that check gives", async () => {
  const row = { image_path: "screen-00.png", instruction: "a", bbox_xyxy: [1, 1, 9, 9] };
  const rows = [{ ...row, image_size: [50, 50] }, { ...row, bbox_xyxy: [900, 900, 910, 910] }, row];
  const file = scratchFile(
    "b.json",
    rows.map((one, id) => ({ ...one, id })),
  );
  const flags = ["-j", file, "-i", TOY_BENCHMARK.imagesDir];
  const checked = await cliInProcess(["check", ...flags]);
  expect(checked.stderr).toMatch(/annotation says 50x50[\s\S]*lies outside it/);
  const responses = jsonl(rows.map((_, id) => ({ id, response: "(1,1)" })));
  expect((await cliInProcess(["score", responses, ...flags])).stderr).toBe(checked.stderr);
});

test("responses to other instructions under the same ids draw a warning, and a whole prompt does not", async () => {
  const rows = readJson(jsonFile);
  const warningsWith = async (ask) =>
    (
      await score(jsonl(toyResponses.map((row, at) => ({ ...row, instruction: ask(rows[at].instruction) }))), {
        jsonFile,
      })
    ).warnings;
  expect(await warningsWith((instruction) => `Find this: ${instruction}`)).toEqual([]);
  expect(await warningsWith(() => "Other")).toEqual([expect.stringMatching(/^72 responses, .* another instruction/)]);
});

test("a pixel budget that a log makes pointless is refused", () =>
  expect(score("test/fixtures/format-1/log.json", { maxPixels: 1e6 })).rejects.toThrow(/--max-pixels has no effect/));
