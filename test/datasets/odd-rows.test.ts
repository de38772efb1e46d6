// @quick
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { select } from "../../src/datasets/select.js";
import { score } from "../../src/index.js";
import { asShares, asSize, BOX_ROWS, folderWith, messagesOf, readAll, readOne } from "../helpers/benchmarks";
import { scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";

const { imagesDir } = TOY_BENCHMARK;
const INVERTED = [1005, 473, 987, 490];
const sound = (count) => Array.from({ length: count }, (_, index) => [100 + 5 * index, 100, 160 + 5 * index, 140]);

/** In ScreenSpot-Pro's format. */
const rowsOf = (boxes) =>
  boxes.map((bbox, index) => ({
    ...{ id: String(index), img_filename: "s.png", img_size: [1920, 1080], instruction: `Open item ${index}`, bbox },
    ...{ ui_type: "icon", application: "notes" },
  }));
const responses = (...texts) =>
  scratchFile(
    "r.json",
    texts.map((response, id) => ({ id, response })),
  );
const problemsOf = (name, content, options = {}) =>
  readAll(scratchFile(name, content), options).then(([{ problems }]) => problems.join("\n"), String);

describe("inverted boxes", () => {
  test("one of 41 is a miss that a note names, also when its log is scored again", async () => {
    const jsonFile = scratchFile("b.json", rowsOf([...sound(40), INVERTED]));
    // The last click is between that box's corners.
    const log = await score(responses(...Array(40).fill("(500,500)"), "(519,446)"), { jsonFile });
    expect(log.warnings.join()).toMatch(/b.json, row 41: "bbox" \[1005, 473, 987, 490\] ends before it starts, so it/);
    expect(log.findings.find(({ message }) => message.includes("row 41")).remedy).toBe("Put its corners in order.");
    expect(log.official).toMatchObject({ total: 41 });
    expect([log.correct, log.total, log.sample_results[40].bbox]).toEqual([0, 41, INVERTED]);
    const stored = scratchFile("log.json", log);
    expect(await score(stored)).toMatchObject({ correct: 0, total: 41 });
    const { status, cwd } = await cliInProcess(["report", stored]);
    expect([status, readFileSync(join(cwd, "report.html"), "utf8").includes("NaN")]).toEqual([0, false]);
  });

  test("check names each of a few, draws none of them, and sees nothing else in them", async () => {
    const turn = ([left, top, right, bottom]) => [right, bottom, left, top];
    const rows = BOX_ROWS.map((row, index) => (index % 25 ? row : { ...row, bbox_xyxy: turn(row.bbox_xyxy) }));
    const words = ["check", scratchFile("a.json", rows), "-i", imagesDir, "--draw", "1", "--json"];
    const { stdout, stderr } = await cliInProcess(words);
    expect(stderr).toMatch(
      /^Note \(odd-boxes\): \S+a.json, row 1: .* a miss \(and \d more like it: row 26(, row 51)?\)\. Put.*\n$/,
    );
    expect(JSON.parse(stdout).benchmarks).toMatchObject([{ samples: rows.length, drawings: [{ id: rows[1].id }] }]);
  });

  test("one in a short file does not turn its corners into sizes", async () => {
    const rows = rowsOf([...sound(9), [1005, 473, 887, 490]]).map(({ application: _, ...row }) => row);
    expect(await problemsOf("a.json", rows)).toMatch(/could be two corners, or a corner and a size/);
    const benchmark = await readOne(scratchFile("a.json", rows), { boxFormat: "xyxy" });
    expect([benchmark.samples.length, messagesOf(benchmark)]).toEqual([10, [expect.stringContaining("row 10")]]);
  });

  const toy = (field, boxOf) =>
    BOX_ROWS.map(({ image_path, instruction, ...row }) => ({ image_path, instruction, [field]: boxOf(row) }));
  test.each([
    ["sizes", toy("bbox_xyxy", (row) => asSize(row.bbox_xyxy)), /pass --box-format xywh$/],
    [
      "sizes in thousandths",
      toy("bbox_xyxy", (row) => asShares(asSize(row.bbox_xyxy), row.image_size, 1000)),
      /pass --box-format xywh-1000$/,
    ],
    [
      "sizes in fractions",
      toy("bbox_xyxy", (row) => asShares(asSize(row.bbox_xyxy), row.image_size)),
      /pass --box-format xywh-1$/,
    ],
    ["a fifth of the rows", rowsOf([...sound(32), ...Array(8).fill([300, 200, 280, 220])]), /8 of the 40 boxes do\. /],
    ["corners the wrong way round", rowsOf(Array(9).fill([1900, 900, 1800, 800])), /9 of the 9 boxes do\. Correct/],
    ["negative sizes", toy("bbox_xywh", () => [50, 50, -10, 10]), /boxes do\. Correct them$/],
  ])("many stop the file, and a flag is advised only if it fits: %s", async (_, rows, advice) => {
    expect(await problemsOf("a.json", rows, { imagesDir })).toMatch(advice);
  });

  test("sizes in a format of corners are advised only the flag that fits", async () => {
    expect(await problemsOf("a.json", rowsOf(sound(9).map(asSize)))).toMatch(/Pass --box-format xywh for a corner and/);
  });
});

test("a box of zeros is an absent target", async () => {
  const zeros = [0, 0, 0, 0];
  const jsonFile = scratchFile("b.json", rowsOf([[900, 500, 1000, 600], zeros]));
  const options = { jsonFile, answerFormat: "auto", includeRefusal: true };
  const log = await score(responses("(500,500)", "[-1,-1]"), options);
  expect([log.correct, log.total, log.sample_results[1].box_type]).toEqual([2, 2, "refusal"]);
  expect(log.warnings.join()).toMatch(/b.json, row 2: the box \[0, 0, 0, 0\] is read as an absent target/);
  expect((await score(responses("(500,500)", "(0,0)"), options)).correct).toBe(1);
  const csv = scratchFile("a.csv", "image,instruction,x,y,w,h\na.png,Save,0,0,0,0\na.png,Open,0,0,9,9");
  expect((await readOne(csv)).samples.map(({ target }) => target.kind)).toEqual(["refusal", "box"]);
});

test("a list of types makes categories, and other lists are joined", async () => {
  const [first, second] = rowsOf(Array(2).fill([900, 500, 1000, 600]));
  const jsonFile = scratchFile("b.json", [
    { ...first, ui_type: ["Icon", "Button"], application: ["notes", "mail"] },
    { ...second, ui_type: "['Icon']" },
  ]);
  const log = await score(responses("(500,500)", "(500,500)"), { jsonFile });
  expect([log.correct, log.total, log.sample_results[0].labels.application]).toEqual([2, 2, "notes, mail"]);
  expect(log.statistics.categories).toMatchObject({ Icon: { correct: 2, total: 2 }, Button: { correct: 1, total: 1 } });
  const buttons = select(await readOne(jsonFile), { includeRefusal: true, filter: ["ui_type=button"] }).first;
  expect(buttons.samples.map(({ id }) => id)).toEqual(["0"]);
});

const ROW = { image: "a.png", instruction: "Save", bbox_xyxy: [1, 2, 3, 4] };
const HEADER = "image,instruction,bbox_xyxy";

test.each([
  ["a.csv", `${HEADER},Instruction\na.png,Save,1 2 3 4,Open`, /a.csv, row 2: "instruction" and "Instruction"/],
  ["a.csv", "image,instruction,x1,y1,x2,y2,X2\na.png,Save,1,2,3,4,5", /a.csv, row 2: "x2" and "X2"/],
  ["a.json", [ROW, { ...ROW, Image: "b.png" }], /a.json, row 2: "image" and "Image"/],
  ["a.json", [{ ...ROW, bboxXyxy: [1, 2, 3, 5] }], /a.json, row 1: "bbox_xyxy" and "bboxXyxy"/],
  ["a.json", [{ ...ROW, image_size: [9, 9], IMAGE_SIZE: [8, 8] }], /row 1: "image_size" and "IMAGE_SIZE"/],
])("%s %#: two spellings of a field that decides the score may not differ", async (name, content, where) => {
  const said = await problemsOf(name, content);
  expect(said).toMatch(where);
  expect(said).toMatch(/are read as one field, but their values differ\. Remove one$/);
});

test.each([
  ["a.csv", `${HEADER},Instruction\na.png,Save,1 2 3 4,`, "Save", /row 2: "instruction" and "Instruction" .* field\.$/],
  ["a.json", [{ ...ROW, Instruction: "" }], "Save", /row 1: "instruction" and "Instruction" .* field\.$/],
  ["a.json", [{ ...ROW, BBOX_XYXY: [1, 2, 3, 4] }], "Save", /row 1: "bbox_xyxy" and "BBOX_XYXY" .* field\.$/],
  ["a.json", [{ ...ROW, notes: "a", Notes: "b" }], "Save", /row 1: .*, and "Notes" is taken\.$/],
  ["a.json", [ROW, { ...ROW, instruction: "" }], "", /a.json, row 2: "instruction" is empty, and is asked as it is\.$/],
  ["a.json", [ROW, { ...ROW, instruction: " " }], " ", /a.json, row 2: "instruction" is empty, and is asked/],
  ["a.csv", `${HEADER}\na.png,Save,1 2 3 4\na.png,,1 2 3 4`, "", /a.csv, row 3: "instruction" is empty, and is asked/],
  ["a.csv", "image;instruction;x1;y1;x2;y2\na.png;Save;1.5;50;31;70", "Save", /row 2: 1.500 is read as under ten/],
  ["a.csv", `${HEADER},description\na.png,,1 2 3 4,Blue`, "Blue", /row 2: "instruction" is empty, so "description" is/],
])("%s %#: what has only one reading is run, with a note", async (name, content, instruction, message) => {
  const { samples, findings } = await readOne(scratchFile(name, content));
  expect(samples.at(-1).instruction).toBe(instruction);
  expect(findings).toMatchObject([{ severity: "note", message: expect.stringMatching(message) }]);
});

describe("what has several readings", () => {
  const ONE = { image: "screen-00.png", instruction: "a", bbox_xyxy: [10, 20, 30, 40] };
  const many = (count, more = {}) => Array(count).fill({ ...ONE, ...more });
  async function checked(rows, ...flags) {
    const cwd = folderWith({ "b.json": rows }, "images");
    const { status, stdout } = await cliInProcess(["check", "b.json", "--draw=0", "--json", ...flags], { cwd });
    return { status, ...JSON.parse(stdout) };
  }

  test.each([
    [many(1, { bbox_xywh: [1, 1, 5, 5] }), "ambiguous-rows", /"bbox_xyxy" and "bbox_xywh" differ.* box=bbox_xywh/],
    [many(1, { bbox: [0.5, 0.5, 0.6, 0.6] }), "ambiguous-rows", /"bbox_xyxy" and "bbox" differ/],
    [[...many(150), ...many(1, { x: 1, y: 1, w: 5, h: 5 })], "ambiguous-rows", /row 151: .* box=x,y,w,h/],
    [many(1, { screenshot: "screen-01.png" }), "ambiguous-rows", /--field image=image or --field image=screenshot/],
    [many(1, { ui_type: "icon", UI_Type: "text" }), "ambiguous-rows", /"ui_type" and "UI_Type"/],
    [[ONE, ...many(3, { instruction: "" })], "ambiguous-rows", /is empty.* --field instruction=COLUMN/],
    [[...many(100), ...many(50, { instruction: "<image> a" })], "ambiguous-rows", /row 101: <image> .* as text/],
    [[ONE, ...many(3, { bbox_xyxy: [0, 0, 0, 0] })], "ambiguous-rows", /absent target.* "box_type" refusal/],
    [many(1, { bbox_xyxy: ["1.200", 50, "1.231", 70] }), "implausible-boxes", /1.200 is read as under ten/],
    [many(1, { bbox_xyxy: [900, 900, 910, 910] }), "implausible-boxes", /lies outside it.* --box-format/],
    [many(3, { polygon_xy: [900, 900, 910, 900, 910, 910] }), "implausible-boxes", /lies outside it/],
    [[ONE, ...many(3, { bbox_xyxy: [5, 5, 5, 5] })], "implausible-boxes", /under a pixel \(3 of 4 samples\)/],
  ])("%#: is refused until it is accepted", async (rows, code, text) => {
    expect(await checked(rows)).toMatchObject({
      status: 1,
      benchmarks: [{ why_not_official: `invalid: ${code}` }],
      findings: [{ code, severity: "invalid", benchmark: "b" }],
      warnings: [expect.stringMatching(text)],
    });
    expect(await checked(rows, "--accept", code)).toMatchObject({ status: 0, findings: [{ code, accepted: true }] });
  });

  test.each([
    [{ bbox_xywh: [10, 20, 20, 20] }, []],
    [{ bbox: asShares(ONE.bbox_xyxy, [320, 192]) }, []],
    [{ box: "red" }, []],
    [{ screenshot: "where/it/was.png" }, []],
    [{ bbox_xywh: [1, 1, 5, 5] }, ["--field", "box=bbox_xywh"]],
    [{ screenshot: "screen-01.png" }, ["--field", "image=screenshot"]],
  ])("%j is settled by itself, or by %j", async (more, flags) => {
    expect(await checked(many(1, more), ...flags)).toMatchObject({ status: 0, findings: [] });
  });

  test("a few boxes off their images are a note", async () => {
    const rows = [...many(9), ...many(3, { bbox_xyxy: [900, 900, 910, 910] })];
    expect(await checked(rows)).toMatchObject({ status: 0, findings: [{ code: "odd-boxes" }] });
  });

  describe("boxes that all lie within 1000", () => {
    const spread = (count, step = 60) =>
      Array.from({ length: count }, (_, at) => [70 * at, step * at, 70 * at + 30, step * at + 30]);
    async function codesOf(boxes, size, options = {}) {
      const rows = boxes.map((bbox_xyxy, id) => ({ ...ONE, id, bbox_xyxy, image_size: size }));
      const log = await score(responses(...rows.map(() => "(1,1)")), {
        jsonFile: scratchFile("b.json", rows),
        ...options,
      });
      return log.findings.map(({ code }) => code).filter((code) => code.endsWith("-boxes"));
    }

    test.each([
      ["may be thousandths", spread(12), [1920, 1080], ["implausible-boxes"]],
      ["are too few to tell", spread(11), [1920, 1080], []],
      ["are too few, however often they are asked", Array(4).fill(spread(11)).flat(), [1920, 1080], []],
      ["are likely on a small screen", spread(12), [1280, 720], []],
      ["may be a toolbar's", spread(12, 1), [1920, 1080], ["odd-boxes"]],
    ])("%s", async (_, boxes, size, codes) => expect(await codesOf(boxes, size)).toEqual(codes));

    test("are pixels if a flag says so", async () =>
      expect(await codesOf(spread(12), [1920, 1080], { boxFormat: "xyxy" })).toEqual([]));
  });
});
