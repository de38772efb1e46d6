import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { compare, report, score, table } from "../../src/index.js";
import { pairQuestions } from "../../src/runs/judging/pairing.js";
import { DATA, readJson, readLines, scratch, scratchFile, TOY_BENCHMARK, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations, madeLog, published } from "../helpers/logs";
import { expectRefusal } from "../helpers/runs";

const fixture = (name) => resolve("test/fixtures/other-results", name);
const jsonl = (rows, name = "results.jsonl") => scratchFile(name, rows.map((row) => JSON.stringify(row)).join("\n"));
const details = (rows, name = "results.json") => scratchFile(name, { details: rows, metrics: {} });

const kvGround = (kind = "") => join(DATA, `results/KV-Ground-8B-BaseGuiOwl1.5-0315${kind}-sspro-report.json`);
const MAI_UI = join(DATA, "responses/mai-ui-8b-screenspot-pro.jsonl");
const GELATO = published("screenspot-pro-gelato-30b");
const PRO = annotations("screenspot-pro-eval");

/** KV-Ground's rows as ScreenSpot-Pro's own script would have saved them: no id, no size and no crop. */
const asScreenSpotPro = (path) =>
  details(
    readJson(path).details.map((row) => ({
      img_path: `/mnt/data/ScreenSpot-Pro/images/${row.img_filename}`,
      group: row.group,
      platform: row.platform,
      application: row.application,
      lang: "en",
      prompt_to_evaluate: row.instruction,
      gt_type: "positive",
      ui_type: row.ui_type,
      task_filename: `${row.application}_${row.platform}`,
      pred: row.pred,
      raw_response: row.generated_texts[0],
      bbox: row.bbox,
      correctness: row.correctness,
    })),
  );

/** A row of MAI-UI's file, on a screenshot of 2000 by 1000 pixels. */
const made = (id, raw_response, pred, correctness, more = {}) => ({
  id,
  img_filename: `${id}.png`,
  img_size: [2000, 1000],
  instruction: `Open ${id}`,
  bbox: [900, 400, 1100, 600],
  raw_response,
  pred,
  correctness,
  ...more,
});
const hits = (count) => Array.from({ length: count }, (_, at) => made(`hit${at}`, "[500,500]", [1000, 500], "correct"));

describe.each(["details.json", "raw.jsonl", "lmms.jsonl"])("%s", (name) => {
  const [annotated, auto] = [
    ["-j", fixture("b.json")],
    ["--answer-format", "auto"],
  ];
  test.each([[[]], [annotated], [auto], [[...annotated, ...auto]]])("scores 2/2 with %j", async (flags) =>
    expect(await cliInProcess(["score", fixture(name), ...flags])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/Evaluated +100.00% \(2\/2\)/),
    }),
  );
});

describe("KV-Ground's published files", () => {
  testWithData.each([[{}], [{ roundClicks: true }], [{ jsonFile: PRO }]])(
    "one pass gives their clicks, and one more hit, which is named, with %j",
    async (options) => {
      const log = await score(kvGround(), options);
      expect(log).toMatchObject({ official: { correct: 1158, total: 1581 }, warnings: [] });
      expect(log.metadata).toMatchObject({ coordinates: "thousandths", round_clicks: true });
      expect(log.source.verdicts).toEqual({
        compared: 1581,
        their_correct: 1157,
        differ: 1,
        causes: [{ cause: "only_we_read", our_hits: ["inventor_windows_19"], their_hits: [] }],
      });
      const theirs = new Map(readJson(kvGround()).details.map(({ id, pred }) => [id, pred]));
      const others = log.sample_results.filter(
        ({ id, predicted_click }) => `${theirs.get(id)}` !== `${predicted_click}`,
      );
      expect(others.map(({ id }) => id)).toEqual(["inventor_windows_19"]);
    },
  );

  testWithData("a flag wins over the file", async () => {
    const { sample_results } = await score(kvGround(), { roundClicks: false });
    expect(sample_results[0].predicted_click).toEqual([0.506 * 3840, 0.702 * 2160]);
  });

  testWithData("the zoomed file is read on its crops", async () => {
    const { stdout, stderr, status } = await cliInProcess(["score", kvGround("-zoomin")]);
    expect(stdout).toMatch(/Official +80.52% \(1273\/1581\)[\s\S]*\(1157\/1581\)[\s\S]*1580 of its 1580 clicks/);
    expect(stdout).not.toMatch(/empty/);
    expect([status, stderr]).toEqual([
      0,
      expect.stringMatching(/^Note \(imported\): .*inventor_windows_19.*stays a miss.*\n$/),
    ]);
    const log = await score(kvGround("-zoomin"));
    expect([log.metadata.method, log.source.clicks, log.source.verdicts.differ]).toEqual(["zoom-in", "responses", 0]);
    expect((await score(JSON.parse(JSON.stringify(log)))).correct).toBe(1273);
  });

  testWithData("a table has the published figures, beside a log and beside rows that need annotations", async () => {
    const files = [GELATO, kvGround(), kvGround("-zoomin"), MAI_UI];
    const { benchmarks, rows } = await table(files, {
      jsonFile: [annotations("osworld-g-eval"), PRO],
      answerFormat: "auto",
    });
    expect(benchmarks).toEqual(["ScreenSpot-Pro"]);
    expect(rows.map(({ cells: [cell] }) => [cell.correct, cell.official]).sort()).toEqual(
      [1010, 1060, 1157, 1273].map((correct) => [correct, true]),
    );
    expect(rows.find(({ best }) => best).name).toMatch(/\(zoom-in\)$/);
  });

  testWithData("compare sets Gelato's log beside one in one command", async () => {
    const { stdout, status } = await cliInProcess(["compare", GELATO, kvGround()]);
    expect(stdout).toMatch(
      /^ScreenSpot-Pro, 1581 paired samples\nA: 63.88% \(1010\/1581\).*\nB: 73.18% \(1157\/1581\)/,
    );
    expect(status).toBe(0);
  });
});

describe("ScreenSpot-Pro's own file, with absolute paths and no sizes", () => {
  testWithData("is official by its own clicks, and its responses are read with the annotations", async () => {
    const file = asScreenSpotPro(kvGround());
    const log = await score(file);
    expect(log).toMatchObject({ official: { correct: 1157 }, source: { clicks: "file" }, warnings: [] });
    const cad = readJson(kvGround()).metrics.leaderboard_simple_style["group:CAD"];
    const { text, icon } = log.statistics.groups.CAD;
    expect([text.correct / text.total, icon.correct / icon.total]).toEqual([cad.text_acc, cad.icon_acc]);
    expect(await score(file, { jsonFile: PRO })).toMatchObject({ official: { correct: 1158 } });
    expect(await compare(file, GELATO)).toMatchObject({ benchmark: "ScreenSpot-Pro", paired: 1581 });
  });

  testWithData.each([[{}], [{ answerFormat: "gelato" }]])(
    "answers on crops that it does not record are never read as on the screenshot, with %j",
    async (options) =>
      expect(await score(asScreenSpotPro(kvGround("-zoomin")), { jsonFile: PRO, ...options })).toMatchObject({
        official: { correct: 1273 },
        source: { clicks: "file", reading: expect.stringContaining("may answer a crop") },
      }),
  );

  testWithData("the unit and the pixel budget are those that give its clicks", async () => {
    const rows = readJson(published("screenspot-pro-gta1-7b-2507")).sample_results.map((row) => ({
      img_path: `C:\\data\\${row.img_filename.replaceAll("/", "\\")}`,
      prompt_to_evaluate: row.instruction,
      raw_response: row.response,
      pred: row.predicted_click,
    }));
    expect(await score(details(rows), { jsonFile: PRO })).toMatchObject({
      official: { correct: 786 },
      source: { clicks: "responses", reading: expect.stringContaining("resized image (--max-pixels 8847360)") },
    });
  });
});

describe("lmms-eval's rows without a doc", () => {
  const logged = (instruction, response, correct, doc_id) => ({
    doc_id,
    target: instruction,
    filtered_resps: response,
    input: `Instruction: ${instruction}`,
    screenspot_pro_action_acc: { correct, ui_type: "text" },
  });

  testWithData("are found by their instructions, in another order of the applications", async () => {
    const rows = readJson(kvGround()).details.map(({ instruction, pred, img_size, correctness }, at) => {
      const response = pred ? `[${pred[0]}, ${pred[1]}]` : `${img_size.length} places`;
      return logged(instruction, response, correctness === "correct", at);
    });
    const log = await score(jsonl(rows.reverse()), { jsonFile: PRO });
    expect(log).toMatchObject({ official: { correct: 1157 }, source: { verdicts: { differ: 0 } } });
  });

  test("need the annotations, and a row that two samples fit alike is not guessed", async () => {
    const box = { image_size: [100, 100], bbox_xyxy: [40, 40, 60, 60] };
    const samples = ["close", "open", "save", "close"].map((instruction, id) => ({
      id,
      image_path: `${id}.png`,
      instruction,
      ...box,
    }));
    const file = jsonl(["open", "close", "save"].map((instruction, at) => logged(instruction, "[0.5, 0.5]", true, at)));
    expectRefusal(await cliInProcess(["score", file]), /holds only responses. Give their annotations/);
    const log = await score(file, { jsonFile: scratchFile("b.json", samples) });
    expect([log.correct, log.official, log.unmatched.unknown]).toEqual([2, null, ["row 2: close"]]);
  });
});

describe.each([
  "toy_ScreenSpot_Pro_OS.xlsx",
  "toy_ScreenSpot_Pro_OS.tsv",
  "toy_ScreenSpot_Pro_OS.json",
  "saved_ScreenSpot_Pro_OS.xlsx",
])("VLMEvalKit's %s", (name) => {
  test.each([[{ imagesDir: TOY_BENCHMARK.imagesDir }], [{ jsonFile: TOY_BENCHMARK.jsonFile }]])(
    "is read with %j",
    async (options) => {
      const { sample_results, metadata } = await score(fixture(name), options);
      expect(sample_results.map(({ is_correct }) => Number(is_correct))).toEqual([1, 1, 1, 1, 1, 0, 0, 0]);
      expect(metadata.model_path).toMatch(/\/(toy|saved)$/);
      const written = readJson(fixture("toy_ScreenSpot_Pro_OS.json")).map(({ prediction }) => prediction);
      const whole = (_, at) => name.startsWith("toy") || at !== 3;
      expect(sample_results.map(({ response }) => response).filter(whole)).toEqual(written.filter(whole));
    },
  );

  test("says where to get the sizes", async () =>
    expectRefusal(
      await cliInProcess(["score", fixture(name)]),
      /row \d does not give its image's size. Pass --images-dir/,
    ));
});

test("each difference from a file's verdicts has its cause, in the text and as JSON", async () => {
  const file = jsonl([
    ...hits(100),
    made("spaced", "[500, 500]", null, "wrong_format"),
    made("words", "the middle", [1000, 500], "correct"),
    made("cut", "[550.2,500]", [1100, 500], "correct"),
    made("edge", "[550,500]", [1100, 500], "incorrect"),
    made("other", "[100,100]", [1000, 500], "correct"),
    made("moved", "[500,500]", [1000, 500], "incorrect"),
    made("absent", "[-1,-1]", null, "wrong_format", { bbox: [0, 0, 0, 0] }),
  ]);
  const { verdicts } = JSON.parse((await cliInProcess(["score", file, "--json", "--no-round-clicks"])).stdout).source;
  expect(verdicts).toMatchObject({ compared: 107, their_correct: 103, differ: 7 });
  expect(verdicts.causes.map(({ cause, our_hits, their_hits }) => `${cause} +${our_hits} -${their_hits}`)).toEqual([
    "only_we_read +spaced -",
    "only_they_read + -words",
    "rounding + -cut",
    "box_edge +edge -",
    "another_click + -other",
    "another_target +moved -",
    "refusal +absent -",
  ]);
  expect((await cliInProcess(["score", file])).stdout).toMatch(/1 hit only for us \(spaced\): we read an answer/);
});

test("a table of plain rows is read whatever the case of its header", async () => {
  const file = scratchFile("r.csv", 'ID;Response ;Is correct\r\n0;"(500,500)";TRUE\r\n1;;False\r\n');
  expect((await score(file, { jsonFile: fixture("b.json") })).source.verdicts).toMatchObject({
    compared: 2,
    their_correct: 1,
    differ: 0,
  });
});

test("a plain row's is_correct is compared too", async () => {
  const rows = [true, false].map((is_correct, id) => ({ id, response: "(500,500)", is_correct }));
  expect((await cliInProcess(["score", jsonl(rows), "-j", fixture("b.json")])).stdout).toMatch(
    /give 1 of 2, and ours differ on 1\.\n1 hit only for us \(1\): the file records no click/,
  );
});

testWithData("MAI-UI's own verdicts are ours", async () =>
  expect((await score(MAI_UI, { jsonFile: PRO, answerFormat: "auto" })).source.verdicts).toMatchObject({
    their_correct: readLines(MAI_UI).filter(({ is_correct }) => is_correct).length,
    differ: 0,
  }),
);

test("a crop without its first click is judged by the file's own click, and refused without one", async () => {
  const cropped = made("a", "[100,100]", [1000, 500], "correct", { crop_bbox: [900, 450, 1900, 950] });
  expect(await score(jsonl([cropped]))).toMatchObject({ correct: 1, metadata: { method: "zoom-in" } });
  const file = jsonl([{ ...cropped, pred: undefined }]);
  expectRefusal(await cliInProcess(["score", file]), /row 1: it has a "crop_bbox", but neither/);
});

test("clicks that were saved as fractions are placed on the screenshot", async () => {
  const rows = [made("a", "[500,500]", [0.5, 0.5], "correct"), made("b", "[100,100]", [0.1, 0.1], "wrong")];
  expect((await table([jsonl(rows)])).rows[0].cells[0]).toMatchObject({ correct: 1, total: 2, official: false });
});

test("a refusal that the tool accepted stands beside its clicks", async () => {
  const absent = made("a", "It is not there.", null, "correct", { gt_type: "negative", bbox: undefined });
  expect((await table([details([...hits(1), absent])])).rows[0].cells[0]).toMatchObject({ correct: 2, total: 2 });
  const { statistics: _, ...log } = await score(details([...hits(1), absent].map(({ img_size: _, ...row }) => row)));
  expect([log.correct, (await score(log)).correct]).toEqual([2, 2]);
});

test("a negative click is a refusal only where the response is one", async () => {
  const rows = [made("a", "[-1,-1]", [-1, -1], "wrong"), made("b", "No idea.", [-2, -1], "wrong")];
  const { statistics } = await score(details(rows.map(({ img_size: _, ...row }) => row)));
  expect(statistics.refusal).toMatchObject({ refused: 1, both: 0 });
});

test.each([
  ["ScreenSpot_v2_Web", "[900, 400, 200, 200]", "x=1050, y=550"],
  ["OSWorld_G", "[900, 400, 200, 200]", "x=525, y=550"],
  ["VenusBench-GD", "[900, 400, 1100, 600]", "x=1050, y=550"],
])("VLMEvalKit's %s has its own boxes and unit", async (dataset, bbox, click) => {
  const row = { index: 1, image_path: "a.png", image_size: [2000, 1000], question: "Open", bbox };
  const log = await score(scratchFile(`m_${dataset}.json`, [{ ...row, prediction: `pyautogui.click(${click})` }]));
  expect(log.sample_results).toMatchObject([{ bbox: [900, 400, 1100, 600], predicted_click: [1050, 550] }]);
});

test("repeated rows and missing samples are told, by score and in a table", async () => {
  const [first] = readJson(fixture("details.json")).details;
  const [file, jsonFile] = [details([first, first]), fixture("b.json")];
  expect(await score(file, { jsonFile })).toMatchObject({
    official: null,
    unmatched: { repeated: ["0"], unknown: [] },
  });
  expect((await table([file], { jsonFile })).notes.join()).toMatch(/no response.*: 1\..*Repeated ids/);
});

test("files of one benchmark share a column, and another benchmark's annotations leave them alone", async () => {
  const files = ["details.json", "raw.jsonl", "lmms.jsonl"].map(fixture);
  const { benchmarks, rows } = await table([...files, madeLog([1, 0])], { jsonFile: TOY_BENCHMARK.jsonFile });
  expect([benchmarks, rows.map(({ name }) => name)]).toEqual([
    ["details", "made"],
    ["details", "raw", "lmms", "model"],
  ]);
});

test("a report keeps the sizes that each file has", async () => {
  const output = join(scratch(), "report.html");
  await report([fixture("details.json"), fixture("raw.jsonl")], { output });
  const { galleries, questions } = JSON.parse(/id="data"[^>]*>(.*?)<\/script>/s.exec(readFileSync(output, "utf8"))[1]);
  expect(galleries[0].logs.map(({ answers }) => questions[answers[0][0]].size.join())).toEqual(["0,0", "1920,1080"]);
});

test("images pair under one prefix for each side, so namesakes in other folders do not", () => {
  const asked = (...paths) => paths.map((img_filename) => ({ img_filename, instruction: "Close" }));
  const pairs = pairQuestions(
    asked("/a/web/1.png", "/a/web/2.png", "/a/web/3.png"),
    asked("b\\web\\2.png", "b/phone/3.png", "b/web/1.png"),
  );
  expect(pairs.map((pair) => pair.map(({ img_filename }) => img_filename).join(" "))).toEqual([
    "/a/web/1.png b/web/1.png",
    "/a/web/2.png b\\web\\2.png",
  ]);
});

test.each([
  [() => jsonl([{ key: 1, text: "(1,2)" }, { key: 2 }]), /rows hold no responses. Their fields are: key, text\./],
  [() => scratchFile("r.tsv", "index\tquestion\n1\tOpen\n"), /Their fields are: index, question\./],
  [() => fixture("stray-cell.xlsx"), /spans 1048576 rows and 16384 columns/],
  [() => details([]), /holds no responses/],
  [() => details([...hits(1), made("a", "", [1], "wrong")]), /row 2: "pred": expected \[x, y\] or null/],
  [() => details([...hits(1), made("a", "", null, "perhaps")]), /row 2: "correctness"/],
  [() => details([...hits(1), made("a", "", null, "wrong", { bbox: undefined })]), /row 2: it has no target/],
  [
    () => scratchFile("cut.xlsx", readFileSync(fixture("toy_ScreenSpot_Pro_OS.xlsx")).subarray(0, 900)),
    /no sound \.xlsx/,
  ],
])("a bad result file gets one message: %#", async (file, message) => {
  for (const command of ["score", "table"]) expectRefusal(await cliInProcess([command, file()]), message);
});

test("a file in two languages is scored in one, even where a sample reads the same in both", async () => {
  const [hit, miss] = [made("a", "[500,500]", [1000, 500], "correct"), made("a", "[1,1]", [2, 1], "wrong")];
  const file = details([
    { ...hit, lang: "en" },
    { ...miss, lang: "cn" },
  ]);
  const jsonFile = scratchFile("b.json", [{ ...hit, bbox_xyxy: hit.bbox, instruction_cn: hit.instruction }]);
  for (const [language, correct] of [
    [undefined, 1],
    ["cn", 0],
  ]) {
    for (const given of [{ language }, { language, jsonFile }]) {
      const log = await score(file, given);
      expect(log).toMatchObject({ correct, total: 1, unmatched: { repeated: [], unknown: [] } });
      expect(log.warnings[0]).toMatch(/in two languages/);
      expect((await table([file], given)).rows[0].cells[0]).toMatchObject({ correct, total: 1 });
    }
  }
});

test("rows that pandas saved column by column are read", async () => {
  const rows = [made("a", "[500,500]", [1000, 500], "correct"), made("b", "[1,1]", [2, 1], "wrong")];
  const columns = Object.keys(rows[0]).map((name) => [name, { ...rows.map((row) => row[name]) }]);
  expect(await score(scratchFile("p.json", Object.fromEntries(columns)))).toMatchObject({ correct: 1, total: 2 });
});

test("a tool's summary is refused with its fields, and with where its samples are", async () => {
  const file = scratchFile("x_results.json", { results: { task: {} }, configs: {} });
  expectRefusal(await cliInProcess(["table", file]), /Its fields are: results, configs.*file of samples beside it/);
});

test("what was done with a file's clicks and units is said", async () => {
  const readingOf = async (file, options) => (await score(file, options)).source.reading;
  expect(await readingOf(fixture("lmms.jsonl"))).toMatch(/The 2 with numbers between 0 and 1 are read as fractions/);
  const clicksOnly = details([made("a", null, [1000, 500], "correct")]);
  expect(await readingOf(clicksOnly)).toBe("Its own clicks are judged, since it has no response that can be read.");
  await expect(readingOf(clicksOnly, { coordinates: "fraction" })).rejects.toThrow(
    /--coordinates has no effect on .* Its own clicks are judged/,
  );
});
