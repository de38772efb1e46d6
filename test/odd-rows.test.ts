import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readBenchmarks } from "../src/datasets/read.js";
import { score } from "../src/index.js";
import { select } from "../src/inputs/selection.js";
import { asShares, asSize, BOX_ROWS, readOne } from "./helpers/benchmarks";
import { scratchFile, TOY_BENCHMARK } from "./helpers/files";
import { cliInProcess } from "./helpers/in-process";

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
  readBenchmarks(scratchFile(name, content), options).then(([{ problems }]) => problems.join("\n"), String);

describe("inverted boxes", () => {
  test("one of 41 is a miss that a warning names, also when its log is scored again", async () => {
    const jsonFile = scratchFile("b.json", rowsOf([...sound(40), INVERTED]));
    // The last click is between that box's corners.
    const log = await score(responses(...Array(40).fill("(500,500)"), "(519,446)"), { jsonFile });
    expect(log.warnings.join()).toMatch(/b.json, row 41: "bbox" \[1005, 473, 987, 490\] ends before it starts, so it/);
    expect(log.warnings.join()).not.toContain("--box-format");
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
    expect(stderr).toMatch(/^\S+a.json, row 1: .* a miss \(and \d more like it: row 26(, row 51)?\)\n$/);
    expect(JSON.parse(stdout).benchmarks).toMatchObject([{ samples: rows.length, drawings: [{ id: rows[1].id }] }]);
  });

  test("one in a short file does not turn its corners into sizes", async () => {
    const rows = rowsOf([...sound(9), [1005, 473, 887, 490]]).map(({ application: _, ...row }) => row);
    expect(await problemsOf("a.json", rows)).toMatch(/could be two corners, or a corner and a size/);
    const { samples, warnings } = await readOne(scratchFile("a.json", rows), { boxFormat: "xyxy" });
    expect([samples.length, warnings]).toEqual([10, [expect.stringContaining("row 10")]]);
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
  const buttons = select(await readOne(jsonFile), { includeRefusal: true, filter: ["ui_type=button"] });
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
  ["a.csv", `${HEADER},Instruction\na.png,Save,1 2 3 4,`, "Save", /row 2: "instruction" and "Instruction" .* field$/],
  ["a.json", [{ ...ROW, Instruction: "" }], "Save", /row 1: "instruction" and "Instruction" .* field$/],
  ["a.json", [{ ...ROW, BBOX_XYXY: [1, 2, 3, 4] }], "Save", /row 1: "bbox_xyxy" and "BBOX_XYXY" .* field$/],
  ["a.json", [{ ...ROW, ui_type: "icon", UI_Type: "text" }], "Save", /row 1: .*, and "UI_Type" is taken$/],
  ["a.json", [ROW, { ...ROW, instruction: "" }], "", /a.json, row 2: "instruction" is empty, and is asked as it is$/],
  ["a.json", [ROW, { ...ROW, instruction: " " }], " ", /a.json, row 2: "instruction" is empty, and is asked/],
  ["a.csv", `${HEADER}\na.png,Save,1 2 3 4\na.png,,1 2 3 4`, "", /a.csv, row 3: "instruction" is empty, and is asked/],
  ["a.csv", "image;instruction;x1;y1;x2;y2\na.png;Save;1.200;50;1.231;70", "Save", /row 2: 1.200 is read as under ten/],
  ["a.csv", `${HEADER},description\na.png,,1 2 3 4,Blue`, "Blue", /row 2: "instruction" is empty, so "description" is/],
])("%s %#: what has only one reading is run, with a warning", async (name, content, instruction, warning) => {
  const { samples, warnings } = await readOne(scratchFile(name, content));
  expect([samples.at(-1).instruction, warnings]).toEqual([instruction, [expect.stringMatching(warning)]]);
});

test.each([
  [{ bbox_xywh: [1, 1, 5, 5] }, [expect.stringContaining('"bbox_xyxy" and "bbox_xywh" differ')]],
  [{ screenshot: "b.png" }, [expect.stringContaining('"image" and "screenshot" differ')]],
  [{ bbox_xywh: [10, 20, 20, 20], screenshot: "shots/a.png" }, []],
])("a second name for a box or an image is warned of if it differs: %j", async (more, warnings) => {
  const row = { image: "a.png", instruction: "a", bbox_xyxy: [10, 20, 30, 40], ...more };
  expect(await readBenchmarks(scratchFile("b.json", [row]))).toMatchObject([{ warnings }]);
});
