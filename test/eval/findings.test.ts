// A doubt about a figure is a finding. It is printed and stored, and one that invalidates withholds the figure.
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { curate, evaluate, score, sweep, table } from "../../src/index.js";
import { FINDING_CODES } from "../../src/support/findings.js";
import {
  ARCHITECTURES,
  DATA,
  RELEASED_TOY,
  readJson,
  scratch,
  scratchFile,
  TOY_BENCHMARK,
  testWithData,
  testWithEngine,
  toyModel,
} from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations, PUBLISHED, published } from "../helpers/logs";
import { logsIn } from "../helpers/processes";
import { cli, evaluateToy, start } from "../helpers/runs";
import { serve } from "../helpers/servers";

const ROWS = readJson(TOY_BENCHMARK.jsonFile);
const BOXES = ROWS.filter(({ box_type }) => box_type !== "refusal");
const invalidCodes = ({ findings }) =>
  findings.filter(({ severity, accepted }) => severity === "invalid" && !accepted).map(({ code }) => code);
const pathsIn = (folder, ending = ".json") =>
  readdirSync(folder).flatMap((name) => (name.endsWith(ending) ? join(folder, name) : []));

/** In thousandths, and then in pixels. */
function centreOf({ bbox_xyxy: [left, top, right, bottom], image_size: [width, height] }) {
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  return [(1000 * x) / width, (1000 * y) / height, x, y].map(Math.round);
}

/** A model that knows every target, and writes it as `write` does. */
const perfect = (write) => (image, instruction) =>
  write(...centreOf(BOXES.find((row) => image.endsWith(row.image_path) && row.instruction === instruction)));
const IN_PIXELS = perfect((_x, _y, x, y) => `(${x},${y})`);
const Y_FIRST = perfect((x, y) => `[{"point": [${y}, ${x}]}]`);

describe("a run whose answers fit other flags far better", () => {
  test.each([
    ["other-unit", IN_PIXELS, {}, "--coordinates resized"],
    ["other-axes", Y_FIRST, {}, "--axes yx"],
    ["other-answer-format", perfect((x, y) => `[${x}, ${y}]`), { answerFormat: "gelato" }, "--answer-format auto"],
    ["other-axes", Y_FIRST, { answerFormat: "gelato" }, "--axes yx --answer-format auto"],
  ])("has the finding %s, no official figure, and a command that rescores it", async (code, model, options, flags) => {
    const [outputDir, notices] = [join(scratch(), "it's here"), []];
    const onEvent = ({ message }) => message && notices.push(message);
    const [log] = await evaluate({ ...TOY_BENCHMARK, model, outputDir, onEvent, ...options });
    expect(log).toMatchObject({ total: 66, official: null, why_not_official: `invalid: ${code}` });
    expect(logsIn(outputDir)[0].findings).toEqual(log.findings);

    const [, words] = /To rescore it, .*: gelato-eval (.*)/.exec(notices.join("\n"));
    expect(words).toMatch(new RegExp(`' ${flags}$`));
    const rescored = await start("bash", ["-c", `node ${process.cwd()}/dist/cli/main.js ${words} --json`]).ended;
    expect(JSON.parse(rescored.stdout)).toMatchObject({ official: { correct: 66, total: 72 }, findings: [] });
    expect(rescored.status).toBe(0);
    const unchanged = await cliInProcess(["score", ...pathsIn(outputDir), "--json"]);
    expect([unchanged.status, JSON.parse(unchanged.stdout).official]).toEqual([1, null]);
  });

  test("by the order of its boxes stays invalid until it is rescored with the annotations", async () => {
    const rows = BOXES.map((row, index) => {
      const [x, y] = [5 + (index % 8) * 8, 5 + ((index * 3) % 5) * 9];
      return {
        ...row,
        box_type: "bbox",
        polygon_xy: undefined,
        instruction: `${x + (x + 3) / 2},${y + (y + 3) / 2}`,
        bbox_xyxy: [x, y, x + 3, y + 3],
      };
    });
    const options = { ...TOY_BENCHMARK, jsonFile: scratchFile("b.json", rows), accept: "implausible-boxes" };
    const [log] = await evaluate({ ...options, model: (_, text) => `(${text})`, coordinates: "original" });
    expect([invalidCodes(log), invalidCodes(await score(log))]).toEqual([["other-box-format"], ["other-box-format"]]);
    const { rescore } = log.findings.find(({ code }) => code === "other-box-format");
    const { status, stdout } = await cliInProcess(["score", scratchFile("log.json", log), ...rescore]);
    expect([status, stdout]).toEqual([0, expect.stringMatching(/Official +100.00% \(66\/66\)/)]);
  });

  test("at half the scale names the images", async () => {
    const halved = (values) => values?.map((value) => value / 2);
    const rows = BOXES.map((row) => ({ ...row, bbox_xyxy: halved(row.bbox_xyxy), polygon_xy: halved(row.polygon_xy) }));
    const options = { ...TOY_BENCHMARK, jsonFile: scratchFile("b.json", rows), coordinates: "original" };
    const [log] = await evaluate({ ...options, model: IN_PIXELS });
    expect(log.findings).toMatchObject([{ code: "image-sizes", message: expect.stringMatching(/0\.5.*100\.00%/) }]);
  });

  test("at the scale of a server that cannot be probed names the server", async () => {
    const jsonFile = scratchFile(
      "b.json",
      BOXES.map((row) => ({ ...row, instruction: row.id })),
    );
    const { url } = await serve(({ body }, response) => {
      const [, , x, y] = centreOf(BOXES.find(({ id }) => body.includes(id)));
      response.json({ choices: [{ message: { content: `(${Math.round(0.8 * x)},${Math.round(0.8 * y)})` } }] });
    });
    const served = { model: "served", endpoint: url, promptMode: "gelato", pixelSpaceOutput: true };
    expect((await evaluate({ ...TOY_BENCHMARK, jsonFile, ...served })).map(invalidCodes)).toEqual([["server-resizes"]]);
  });

  test("gets no command if a program's parser read it", async () => {
    const [log] = await evaluate({
      ...TOY_BENCHMARK,
      model: perfect((_x, _y, x, y) => `[${x},${y}]`),
      parseAnswer: JSON.parse,
    });
    expect([invalidCodes(log), log.findings[0].rescore]).toEqual([["other-unit"], undefined]);
  });

  test("under a method cannot be mended by rescoring, since its crops were misplaced", async () => {
    const model = (image, instruction) => (typeof image === "string" ? IN_PIXELS(image, instruction) : "(1,1)");
    const [log] = await evaluate({ ...TOY_BENCHMARK, model, zoom: 0.5 });
    expect([log.first_pass.official, invalidCodes(log)]).toEqual([null, ["other-unit"]]);
    expect(log.findings[0].rescore).toBeUndefined();
    expect(invalidCodes(await score(log, { coordinates: "original" }))).toEqual(["stale-crops"]);
  });

  test("is official with --accept, which the log records and a finished log can be given", async () => {
    const options = { ...TOY_BENCHMARK, model: IN_PIXELS, modelName: "a", outputDir: scratch(), resume: true };
    const accepted = { official: { total: 72 }, why_not_official: null, findings: [{ accepted: true }] };
    await evaluate(options);
    expect(await evaluate(options)).toMatchObject([{ official: null }]);
    expect(await score(pathsIn(options.outputDir)[0], { accept: "other-unit" })).toMatchObject(accepted);
    expect(await evaluate({ ...options, accept: "other-axes" })).toMatchObject([{ official: null }]);
    expect(await evaluate({ ...options, accept: "other-unit" })).toMatchObject([accepted]);
    expect(logsIn(options.outputDir)).toMatchObject([accepted]);
    expect(await score(pathsIn(options.outputDir)[0])).toMatchObject(accepted);
    await expect(evaluate({ ...options, accept: "anything" })).rejects.toThrow(/--accept must be one of/);
  });

  test("is refused by curate, and so is its journal", async () => {
    const [outputDir, output] = [scratch(), join(scratch(), "kept.jsonl")];
    const model = (image, text) => (image.endsWith("-00.png") ? Promise.reject(new Error()) : IN_PIXELS(image, text));
    await evaluate({ ...TOY_BENCHMARK, model, outputDir });
    const paths = [...pathsIn(outputDir), ...pathsIn(outputDir, ".jsonl")];
    expect(paths).toHaveLength(2);
    for (const missedBy of paths)
      await expect(curate({ ...TOY_BENCHMARK, missedBy, output })).rejects.toThrow(/Invalid \(other-unit\)/);
    expect((await curate({ ...TOY_BENCHMARK, missedBy: paths[0], output, accept: "other-unit" })).output).toBe(output);
  });

  test("is found out in a log from before findings", async () => {
    const [{ findings, official_total, ...log }] = await evaluate({ ...TOY_BENCHMARK, model: IN_PIXELS });
    const official = { correct: log.correct, total: 72, accuracy: log.correct / 72 };
    const old = { ...log, official, why_not_official: null, metadata: { ...log.metadata, notes: ["It fell back"] } };
    for (const source of [old, scratchFile("old.json", old)]) {
      const { rows, notes } = await table([source]);
      expect(rows[0].cells[0].official).toBe(false);
      expect(notes.join("\n")).toMatch(/Invalid \(other-unit\)/);
      expect(notes.join("\n")).toMatch(/It fell back/);
      expect((await table([source], { accept: "other-unit" })).rows[0].cells[0].official).toBe(true);
    }
  });

  const QWEN25 = ["-m", toyModel("qwen2.5"), "-j", TOY_BENCHMARK.jsonFile, "--prompt-mode", "gelato"];

  testWithEngine.each(["run", "sweep"])("makes %s exit with 1, also when it is finished already", async (command) => {
    const words = [command, ...QWEN25, "--coordinates", "thousandths", ...(command === "run" ? ["--resume"] : [])];
    const { cwd, ...first } = await cli(words);
    for (const { status, stderr } of [first, await cli(words, { cwd })])
      expect([status, stderr]).toEqual([1, expect.stringMatching(/Invalid \(other-unit\): .* gelato-eval score /)]);
    expect(logsIn(cwd)).toMatchObject([{ total: 66, official: null }]);
  });

  testWithEngine("does not take the other cells of a grid with it", async () => {
    const options = { ...TOY_BENCHMARK, model: toyModel("qwen2.5"), promptMode: "gelato", outputDir: scratch() };
    const { logs } = await sweep({ ...options, vary: { coordinates: ["thousandths", "resized"] } });
    expect(logs.map(readJson).map(invalidCodes)).toEqual([["other-unit"], []]);
  });
});

test.each([
  [2e6, 1876, 1036],
  [5e6, 2968, 1652],
])("responses in the pixels of a budget of %i are invalid under the default one", async (budget, width, height) => {
  const rows = Array.from({ length: 40 }, (_, id) => {
    const [x, y] = [400 + 83 * id, 300 + ((id * 17) % 40) * 44];
    const response = `(${Math.round((x * width) / 3840)},${Math.round((y * height) / 2160)})`;
    const sample = { image_path: `${id}.png`, image_size: [3840, 2160], bbox_xyxy: [x - 9, y - 9, x + 9, y + 9] };
    return { id, instruction: "Click", response, ...sample };
  });
  const log = await score(scratchFile("r.json", rows), { pixelSpaceOutput: true });
  expect(log).toMatchObject({ official: null, findings: [{ code: "other-unit" }] });
  expect(log.findings[0].remedy).toContain(`--max-pixels ${budget}`);
  const mended = await score(scratchFile("r.json", rows), { pixelSpaceOutput: true, maxPixels: budget });
  expect(mended).toMatchObject({ correct: 40, findings: [] });
});

test("a Gemini's point has y first", async () => {
  const responses = BOXES.map((row) => ({ id: row.id, response: Y_FIRST(row.image_path, row.instruction) }));
  const right = { official: { correct: 66, total: 72 }, metadata: { axes: "point-yx" } };
  expect(await score(scratchFile("gemini-pro.json", responses), { jsonFile: TOY_BENCHMARK.jsonFile })).toMatchObject(
    right,
  );
  expect(await evaluate({ ...TOY_BENCHMARK, model: Y_FIRST, modelName: "Gemini 3" })).toMatchObject([right]);

  // The server cannot tell the screenshots apart, so each instruction is its row's id.
  const jsonFile = scratchFile(
    "b.json",
    ROWS.map((row) => ({ ...row, instruction: row.id })),
  );
  const { url } = await serve(({ body }, response) => {
    const content = responses.find(({ id }) => body.includes(id))?.response ?? "";
    response.json({ choices: [{ message: { content } }] });
  });
  const served = { ...TOY_BENCHMARK, jsonFile, endpoint: url, prompt: "Point to {instruction}" };
  expect(await evaluate({ ...served, model: "gemini-2.5-pro" })).toMatchObject([right]);
  expect((await evaluate({ ...served, model: "other" })).map(invalidCodes)).toEqual([["other-axes"]]);
});

describe("a model that is simply bad is not invalid:", () => {
  test("one that clicks at random, or always in one place, on a benchmark of any size", async () => {
    let state = 1;
    const below = (most) => {
      state = (state * 48_271) % 2_147_483_647;
      return Math.floor((most * state) / 2_147_483_647);
    };
    const files = [4, 8, 20, 66].map((count) => scratchFile("b.json", BOXES.slice(0, count)));
    for (let trial = 0; trial < 240; trial += 1) {
      const range = [100, 300, 1000][trial % 3];
      const fixed = trial % 5 === 0 && `(${below(range)},${below(range)})`;
      const jsonFile = files[trial % 4];
      const rows = readJson(jsonFile).map(({ id }) => ({ id, response: fixed || `(${below(range)},${below(range)})` }));
      const log = await score(scratchFile("r.json", rows), { jsonFile });
      expect([trial, invalidCodes(log), log.official?.total]).toEqual([trial, [], rows.length]);
    }
  });

  test("one that narrowly misses a toolbar's buttons, which would be larger as sizes", async () => {
    const rows = Array.from({ length: 200 }, (_, id) => {
      const [x, y] = [40 + 4 * id, 60 + (id % 5) * 30];
      const response = `(${x + 10 + (((id * 7) % 11) - 5) * 6},${y + 10 + (((id * 3) % 7) - 3) * 8})`;
      const sample = { image_path: `${id}.png`, image_size: [1920, 1080], bbox_xyxy: [x, y, x + 20, y + 20] };
      return { id, instruction: "Click", response, ...sample };
    });
    const options = { jsonFile: scratchFile("b.json", rows), coordinates: "original" };
    const log = await score(scratchFile("r.json", rows), options);
    expect([invalidCodes(log), log.official.accuracy < 0.2]).toEqual([[], true]);
  });

  testWithEngine.each(ARCHITECTURES)("the toy %s on a small pixel budget", async (name) => {
    const options = { ...TOY_BENCHMARK, model: toyModel(name), promptMode: "gelato", outputDir: scratch() };
    const vary = { maxPixels: [4096, 8000, 12_000, 20_000, 30_000, 45_000] };
    const { logs, failures } = await sweep({ ...options, pixelSpaceOutput: name === "qwen2.5", vary });
    expect([failures, logs.length]).toEqual([[], 6]);
    expect(readJson(logs[0]).official.accuracy).toBeLessThan(0.5);
  });
});

testWithData("the published logs and the other teams' files have no invalidating finding", async () => {
  for (const [name, benchmark, correct] of PUBLISHED) {
    for (const options of [{}, { jsonFile: annotations(benchmark) }]) {
      const log = await score(published(name), options);
      expect([name, log.official.correct, invalidCodes(log)]).toEqual([name, correct, []]);
    }
  }
  const jsonFile = annotations("screenspot-pro-eval");
  const others = [...pathsIn(join(DATA, "results")), ...pathsIn(join(DATA, "responses"), ".jsonl")];
  for (const path of others) expect(invalidCodes(await score(path, { jsonFile }))).toEqual([]);
  const { rows } = await table([...PUBLISHED.map(([name]) => published(name)), ...others], { jsonFile });
  expect(rows.flatMap(({ cells }) => cells).filter((cell) => cell?.official)).toHaveLength(11);
});

describe("a note", () => {
  testWithEngine.each([
    ["gelato", ["no-way-to-refuse"]],
    ["gelato-refusal", []],
  ])("tells whether the prompt %s offers a way to refuse", async (promptMode, codes) => {
    const [log] = await evaluateToy({ promptMode });
    expect([log.findings.map(({ code }) => code), log.official.total]).toEqual([codes, 72]);
  });

  testWithEngine("counts the answers that were cut off, in the log and in its table", async () => {
    const [log] = await evaluateToy({ includeRefusal: false, maxNewTokens: 3 });
    expect(log.findings).toContainEqual(expect.objectContaining({ code: "cut-off", severity: "note" }));
    expect((await table([log])).notes.join()).toMatch(/66 responses were cut off/);
  });

  test("that came up before a run was stopped is in the log of the resumed run", async () => {
    let isPicky = true;
    const { url } = await serve(({ body }, response) => {
      if (isPicky && "temperature" in JSON.parse(body))
        return response.json({ error: { message: "Unsupported value: 'temperature'" } }, 400);
      if (isPicky && body.includes("purple")) return response.json({}, 500);
      response.json({ choices: [{ message: { content: "(1,1)" } }] });
    });
    const options = { ...TOY_BENCHMARK, model: "served", endpoint: url, promptMode: "gelato", retries: 0 };
    const outputDir = scratch();
    await evaluate({ ...options, outputDir });
    const isOfTemperature = expect.objectContaining({ message: expect.stringContaining("temperature") });
    expect((await score(pathsIn(outputDir, ".jsonl")[0])).findings).toContainEqual(isOfTemperature);
    isPicky = false;
    const [log] = await evaluate({ ...options, outputDir, resume: true });
    expect([log.failed, log.findings]).toEqual([[], expect.arrayContaining([isOfTemperature])]);
  });
});

testWithEngine("a finished log of the first release is not handed back, and is left as it is", async () => {
  const [outputDir, notices] = [scratch(), []];
  const [stored, path] = ["test/fixtures/format-1/log.json", join(outputDir, "grounding_eval_first.json")];
  copyFileSync(stored, path);
  const options = { model: RELEASED_TOY, outputDir, resume: true, maxSamples: 12, zoom: 0.5 };
  const [log] = await evaluateToy({ ...options, onEvent: ({ message }) => notices.push(message) });
  expect(log.metadata.run_id).not.toBe(readJson(stored).metadata.run_id);
  expect(notices.join("\n")).toMatch(/is finished, but the first release wrote it/);
  expect(readFileSync(path)).toEqual(readFileSync(stored));
});

test("the manual describes every code", () => {
  const described = [...readFileSync("docs/reference/findings.md", "utf8").matchAll(/^\| `([a-z-]+)` \|/gm)];
  expect(described.map(([, code]) => code).sort()).toEqual([...FINDING_CODES].sort());
});
