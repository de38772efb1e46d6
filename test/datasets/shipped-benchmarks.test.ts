import { readdirSync, readFileSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { readProgramRows } from "../../src/datasets/read-benchmark.js";
import { select } from "../../src/datasets/select.js";
import { evaluate, score } from "../../src/index.js";
import { summaryText } from "../../src/report/summary.js";
import { asShares, asSize, BOX_ROWS, expectBoxes, folderWith, readAll, readOne } from "../helpers/benchmarks";
import { DATA, ROOT, readJson, scratch, scratchFile, TOY_BENCHMARK, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { cli } from "../helpers/runs";
import { HUB_VARIABLES, serveHub } from "../helpers/servers";

const ALL = { includeRefusal: true, filter: [] };
const bytesOf = (name) => readFileSync(join(TOY_BENCHMARK.imagesDir, name));
const saidOf = (path, options = {}) => readAll(path, options).then(([{ problems }]) => problems.join("\n"), String);
const sizeOf = (imagePath) => BOX_ROWS.find(({ image_path }) => image_path === basename(imagePath)).image_size;

/** Scores a benchmark as if the samples for which `isHit` holds had been answered rightly, and no others. */
async function scored(jsonFile, isHit, options = {}) {
  const responses = (await readOne(jsonFile)).samples.map(({ id, imagePath, statedSize, target: { box }, labels }) => {
    if (!isHit(labels)) return { id, response: "(0,0)" };
    if (!box) return { id, response: "[-1,-1]" };
    const size = statedSize ? [statedSize.width, statedSize.height] : sizeOf(imagePath);
    return { id, response: `(${asShares([box[0] + box[2], box[1] + box[3]], size, 500).map(Math.round)})` };
  });
  return score(scratchFile("responses.json", responses), { jsonFile, answerFormat: "auto", ...options });
}

/** A toy row as MAI-UI and UI-Ins convert every benchmark. */
const converted = ({ image_path, image_size, instruction, bbox_xyxy }, more = {}) => ({
  ...{ img_filename: image_path, bbox: bbox_xyxy, instruction, instruction_cn: "", img_size: image_size },
  ...{ application: "notes", platform: "v2", ui_type: "icon", group: "Dev", ...more },
});

/** What `check` says of a benchmark that it fetches by name from a stand-in for the Hub. */
async function checkByName(name, id, files) {
  const hub = await serveHub({ [id]: files });
  const env = { ...HUB_VARIABLES, HF_ENDPOINT: hub.url, HF_HOME: scratch() };
  return (await cli(["check", "--draw", "0", "--benchmark", name], { env })).stdout;
}

describe("the reported cases", () => {
  const at = (path) => join(ROOT, "test/fixtures/cases", path);

  test.each([
    ["converted-folder", "data", "screenspot", 3],
    ["ui-vision", "element_grounding_basic.json", "ui-vision", 2],
  ])("%s", async (name, annotations, family, count) => {
    const log = await score(at(`${name}/r.jsonl`), { jsonFile: at(`${name}/${annotations}`), answerFormat: "auto" });
    expect([log.metadata.benchmark_family, log.correct, log.total]).toEqual([family, count, count]);
  });

  test("v2-platform", async () => {
    const { groups, headlines } = (await score(at("v2-platform/r.json"), { boxFormat: "xywh" })).statistics;
    const tallies = Object.entries(groups).map(
      ([platform, { text, icon }]) => `${platform} ${text.correct + icon.correct}/${text.total + icon.total}`,
    );
    expect(tallies).toEqual(["desktop 2/4", "mobile 2/4", "web 2/2"]);
    expect(headlines["macro average"]).toBeCloseTo(2 / 3, 12);
  });

  test.each([
    [{ platform: "Desktop" }, "webagent.json", "desktop"],
    [{ source_annotation_file: "screenspot_mobile_v2.json" }, "webagent.json", "mobile"],
    [{}, "screenspot_desktop_v2.json", "desktop"],
    [{ img_filename: "pc_1.png" }, "all.json", "desktop"],
    [{ data_source: "ios" }, "webagent.json", "mobile"],
    [{}, "all.json", "web"],
  ])("ScreenSpot's row with %j in %s is of the %s", async (more, name, platform) => {
    const row = { img_filename: "a.png", instruction: "a", bbox: [1, 1, 5, 5], data_type: "icon", data_source: "shop" };
    expect((await readOne(scratchFile(name, [{ ...row, ...more }]))).samples[0].labels.platform).toBe(platform);
  });

  test("ui-vision-average, in the run's summary and in score", async () => {
    const options = { jsonFile: at("ui-vision-average"), model: () => "(30,30)", coordinates: "original" };
    const outputDir = scratch();
    const [log] = await evaluate({ ...options, outputDir });
    const path = join(outputDir, readdirSync(outputDir)[0]);
    const mean = /mean of the three splits +66.67%/;
    expect(log.accuracy).toBe(0.5);
    expect(await summaryText([log])).toMatch(mean);
    expect((await cliInProcess(["score", path])).stdout).toMatch(mean);
    const two = await score(path, { filter: ["split=basic", "split=spatial"] });
    expect(two.statistics.headlines).toEqual({ basic: 1, spatial: 0 });
  });

  test("vlmevalkit", async () => {
    const { stdout } = await cliInProcess(["check", at("vlmevalkit/b.tsv"), "--box-format", "xyxy", "--json"]);
    expect(JSON.parse(stdout).benchmarks).toMatchObject([{ samples: 1, drawings: [{ instruction: "Press purple" }] }]);
  });
});

test("--benchmark venusbench-gd and ui-i2e-bench fetch their authors' datasets", async () => {
  const [{ image_path, instruction, bbox_xyxy }] = BOX_ROWS;
  const json = (value) => Buffer.from(JSON.stringify(value));
  const venus = {
    "instruction/element_grounding.json": json([{ img_filename: "web/a.png", instruction, bbox: bbox_xyxy }]),
    "instruction/refusal_grounding.json": json([{ img_filename: "web/a.png", instruction }]),
    "images/web/a.png": bytesOf(image_path),
  };
  expect(await checkByName("venusbench-gd", "inclusionAI/VenusBench-GD", venus)).toMatch(
    /VenusBench-GD's samples\n +2 samples: 1 with a box, 0 with a polygon, 1 to refuse/,
  );
  const image = "screenshot/folder_1/a.png";
  const i2e = {
    "I2E-bench-annotation.jsonl": json({ image, instruction, bounding_box: bbox_xyxy }),
    [image]: bytesOf(image_path),
  };
  expect(await checkByName("ui-i2e-bench", "vaundys/I2E-Bench", i2e)).toMatch(/UI-I2E-Bench's samples\n +1 sample/);
});

describe("VenusBench-GD", () => {
  const README_NAMES = ["element", "spatial", "visual", "reasoning", "functional"].map((task) => `${task}_grounding`);
  const HUB_NAMES = README_NAMES.map((name) => name.replace("reasoning", "reason"));

  /** Two rows for each task, one on the web and one on a phone. */
  function venusFolder(names = [...README_NAMES, "refusal_spatial"], absent = undefined) {
    const files = names.map((name, task) => [
      `instruction/${name}.json`,
      ["web", "mobile"].map((platform, at) => {
        const { image_path, instruction, bbox_xyxy } = BOX_ROWS[2 * task + at];
        return {
          ...{ img_filename: `${platform}/toy/${image_path}`, instruction, instruction_zh: `点击 ${2 * task + at}` },
          ...{ bbox: name.startsWith("refusal") ? absent : bbox_xyxy, label: "Button", data_type: "bbox" },
        };
      }),
    ]);
    const meta = { "meta.json": [{ img_filename: "a.png" }] };
    return folderWith({ ...Object.fromEntries(files), ...meta }, "images/web/toy", "images/mobile/toy");
  }

  test.each([
    ["refusal_spatial", undefined, README_NAMES],
    ["refusal_grounding", null, HUB_NAMES],
    ["refusal_grounding", [-1, -1, -1, -1], HUB_NAMES],
  ])("is one benchmark, with a table by task: %s with the box %j", async (refusals, absent, names) => {
    const folder = venusFolder([...names, refusals], absent);
    const { name, findings, samples } = await readOne(folder);
    expect([name, findings]).toEqual(["venusbench-gd", []]);
    expect(samples[0].labels).toMatchObject({
      split: "element",
      platform: "web",
      application: "toy",
      ui_type: "button",
    });
    const isHit = ({ split, platform }) => split === "refusal" || (split === "visual" && platform === "web");
    const { statistics, metadata, correct, total } = await scored(folder, isHit);
    expect([metadata.benchmark_family, correct, total, statistics.official]).toEqual(["venusbench-gd", 3, 12, null]);
    expect(Object.keys(statistics.groups).sort().join()).toBe("element,functional,reasoning,refusal,spatial,visual");
    expect(statistics.groups.visual).toEqual({ web: { correct: 1, total: 1 }, mobile: { correct: 0, total: 1 } });
    expect(statistics.headlines).toEqual({ "basic tasks": 1 / 6, "advanced tasks": 2 / 6 });
  });

  test("without its refusals, the advanced tasks get no figure", async () => {
    const { statistics, total } = await scored(venusFolder(), () => true, { includeRefusal: false });
    expect([total, statistics.headlines]).toEqual([10, { "basic tasks": 1 }]);
  });

  test("--language cn asks in Chinese, and the images are found from any level", async () => {
    const folder = venusFolder();
    for (const path of ["", "instruction", "instruction/element_grounding.json"]) {
      const { samples, imagesDir } = await readOne(join(folder, path), { language: "cn" });
      expect([samples[1].instruction, imagesDir]).toEqual(["点击 1", join(folder, "images")]);
    }
  });

  test("only a refusal task may lack a box", async () => {
    const [first, { bbox: _, ...second }] = readJson(join(venusFolder(), "instruction/visual_grounding.json"));
    expect(await saidOf(scratchFile("visual_grounding.json", [first, second]))).toMatch(/row 2: it has no target/);
  });
});

describe("UI-I2E-Bench", () => {
  const rows = BOX_ROWS.slice(0, 12).map(({ image_path, instruction, bbox_xyxy: [x1, y1, x2, y2] }, index) => ({
    ...{ image: `screenshot/folder_1/${image_path}`, instruction, source: index < 4 ? "web" : "mobile" },
    ...{ bounding_box: index === 0 ? [x2, y1, x1, y2] : [x1, y1, x2, y2], el_type: index % 2 ? "Icon" : "icon" },
    annotations: { instr_type: index < 6 ? [2, "implicit"][index % 2] : [1, "Explicit"][index % 2] },
  }));
  const copy = rows.map(({ image, source, bounding_box }, index) =>
    converted(BOX_ROWS[index], {
      ...{ img_filename: image, bbox: bounding_box, platform: source, application: source },
      group: index < 6 ? "implicit" : "explicit",
    }),
  );

  test.each([
    ["as shipped", { "I2E-bench-annotation.jsonl": rows.map((row) => JSON.stringify(row)).join("\n"), "a.json": [] }],
    ["converted", { "anything.json": copy }],
  ])("%s: its three slices, and an inverted box is a miss", async (_, files) => {
    const folder = folderWith(files, "screenshot/folder_1");
    const { metadata, statistics, warnings } = await scored(folder, ({ split }) => split === "implicit");
    expect(metadata.benchmark_family).toBe("ui-i2e-bench");
    expect(statistics.headlines).toEqual({ web: 3 / 4, mobile: 2 / 8, implicit: 5 / 6, explicit: 0 });
    expect(statistics.groups).toEqual({
      icon: { implicit: { correct: 5, total: 6 }, explicit: { correct: 0, total: 6 } },
    });
    expect(warnings.join()).toMatch(/row 1: .* ends before it starts, so it counts as a miss/);
  });
});

test("the converted ScreenSpot-v2 folder is one benchmark of corners, with ScreenSpot's table", async () => {
  const part = (from, to) => BOX_ROWS.slice(from, to).map((row) => converted(row));
  const folder = folderWith({
    "screenspot_desktop_v2_convert.json": part(0, 2),
    "screenspot_mobile_v2_convert.json": part(2, 4),
    "screenspot_web_v2_convert.json": part(4, 10),
  });
  expectBoxes(await readOne(folder), BOX_ROWS.slice(0, 10));
  const { metadata, statistics } = await scored(folder, ({ platform }) => platform === "desktop");
  expect(metadata).toMatchObject({ dataset: "screenspot-v2", benchmark_family: "screenspot" });
  expect(statistics.groups.web).toEqual({ icon: { correct: 0, total: 6 } });
  expect(statistics.headlines).toEqual({ "micro average": 0.2, "macro average": 1 / 3 });
});

describe("a benchmark is known by its content", () => {
  test.each([
    ["screenspot", { img_filename: "pc_01234567-0123-0123-0123-0123456789ab.png" }, { platform: "desktop" }],
    ["screenspot", { id: "screenspot_mobile_v2_7" }, { platform: "mobile" }],
    ["ui-vision", { id: "element_grounding_spatial_7" }, { split: "spatial" }],
    [
      "ui-vision",
      { prompt_to_evaluate: "Open", element_type: "icon", category: "Button" },
      { dataset_type: "ui-vision" },
    ],
    ["mmbench-gui", { platform: "os_ios", group: "basic" }, { platform: "os_ios", split: "basic" }],
    ["osworld-g", { img_filename: "aB3dE6gH9j.png" }, { dataset_type: "unknown" }],
  ])("%s in ScreenSpot-Pro's fields: %j", async (family, more, labels) => {
    const benchmark = await readOne(scratchFile("a.json", [converted(BOX_ROWS[0], more)]));
    expectBoxes(benchmark, BOX_ROWS.slice(0, 1));
    expect([benchmark.family, benchmark.samples[0].labels.group]).toEqual([family, undefined]);
    expect(benchmark.samples[0].labels).toMatchObject(labels);
  });

  test("a user's own rows in those fields keep their ids and their table, under no one else's name", async () => {
    const rows = BOX_ROWS.map((row) => converted(row, { application: "excel", group: "Office" }));
    const log = await scored(scratchFile("mine.json", rows), () => true);
    expect(JSON.stringify(log)).not.toMatch(/screenspot/i);
    const all = { correct: rows.length, total: rows.length };
    expect([log.sample_results[0].id, log.statistics.groups]).toEqual(["mine-1", { Office: { icon: all } }]);
    expect(log.official).toMatchObject(all);
  });

  test("rows of ScreenSpot-Pro's result file are not UI-Vision's", async () => {
    const row = { img_path: "/data/images/ppt_windows/a.png", prompt_to_evaluate: "Save ", bbox: [9, 2, 30, 40] };
    const { family, first } = await readProgramRows([row], {});
    const { samples } = first;
    expect([family, samples[0].instruction]).toEqual(["screenspot-pro", "Save"]);
    expect(samples[0].labels).toMatchObject({ application: "powerpoint", group: "Office" });
    expect((await readProgramRows([{ ...row, img_path: "/data/a.png" }], {})).family).toBeUndefined();
  });

  testWithData("UI-Vision with ScreenSpot-Pro's fields added is UI-Vision", async () => {
    const native = join(DATA, "native/ui-vision/element_grounding_basic.json");
    const rows = readJson(native).map((row) => ({
      ...{ ...row, img_filename: row.image_path, instruction: row.prompt_to_evaluate, img_size: row.image_size },
      ...{ ui_type: row.element_type, group: row.category, application: row.platform },
    }));
    const isHit = ({ application }) => application < "L";
    const [ours, theirs] = [await scored(scratchFile(basename(native), rows), isHit), await scored(native, isHit)];
    expect([ours.sample_results, ours.statistics]).toEqual([theirs.sample_results, theirs.statistics]);
    expect([ours.metadata.benchmark_family, ours.official.total]).toEqual(["ui-vision", 1772]);
  });

  testWithData.each([
    ["absolute paths", (row) => ({ ...row, img_filename: `/home/me_linux/images/${row.img_filename}` })],
    [
      "other field names, and no ids, applications or groups",
      (row) => ({
        screenshot: row.img_filename,
        query: row.instruction,
        box: row.bbox,
        image_size: row.img_size,
        data_type: row.ui_type,
      }),
    ],
  ])("ScreenSpot-Pro with %s is ScreenSpot-Pro", async (_, rewrite) => {
    const native = join(DATA, "native/screenspot-pro/annotations");
    const rows = readdirSync(native).flatMap((name) => readJson(join(native, name)));
    const isHit = ({ application }) => application < "p";
    const { statistics } = await scored(scratchFile("a.json", rows.map(rewrite)), isHit);
    expect(statistics).toMatchObject({ benchmark: "ScreenSpot-Pro", official: { total: 1581 } });
    expect(statistics.groups).toEqual((await scored(native, isHit)).statistics.groups);
  });
});

describe("VLMEvalKit's TSV", () => {
  const tableOf = (rows, quote = "", end = "\n") =>
    [Object.keys(rows[0]), ...rows.map(Object.values)]
      .map((cells) => cells.map((cell) => quote + cell + quote).join("\t") + end)
      .join("");

  /** Only the last row of each screenshot holds it, and the others give that row's index. */
  const rowsOf = (toy, boxOf = (box) => box, more = {}) =>
    toy.map(({ image_path, instruction, bbox_xyxy }, index) => {
      const holder = toy.findLastIndex((row) => row.image_path === image_path);
      const image = holder === index ? bytesOf(image_path).toString("base64") : holder + 1;
      return {
        index: index + 1,
        image,
        image_path,
        question: instruction,
        bbox: `[${boxOf(bbox_xyxy).join(", ")}]`,
        ...more,
      };
    });
  const expectImages = ({ samples }, toy = BOX_ROWS) =>
    expect(samples.map(({ image }, at) => readFileSync(image).equals(bytesOf(toy[at].image_path)))).toEqual(
      toy.map(() => true),
    );

  test.each([
    ["plain", (rows) => tableOf(rows)],
    ["quoted, with a BOM and CRLF", (rows) => `\ufeff${tableOf(rows, '"', "\r\n")}`],
    ["in UTF-16", (rows) => Buffer.from(`\ufeff${tableOf(rows)}`, "utf16le")],
    ["without images' names", (rows) => tableOf(rows.map(({ image_path: _, ...row }) => row))],
    ["with one name for all images", (rows) => tableOf(rows.map((row) => ({ ...row, image_path: "a.png" })))],
    ["with names that leave the folder", (rows) => tableOf(rows.map((row) => ({ ...row, image_path: "../a.png" })))],
    ["with indices such as 1.0", (rows) => tableOf(rows).replace(/^(\d+\t\d+)\t/gm, "$1.0\t")],
    ["with the images last", (rows) => tableOf(rows.map(({ image, ...row }) => ({ ...row, image }))).trim()],
  ])("%s: every row gets its image, in the cache", async (_, save) => {
    const benchmark = await readOne(scratchFile("b.tsv", save(rowsOf(BOX_ROWS, undefined, { description: "说明" }))));
    expectBoxes(benchmark);
    expectImages(benchmark);
    expect([benchmark.samples[2].id, benchmark.samples[2].fields.get("description")]).toEqual(["3", "说明"]);
    expect(benchmark.samples.every(({ image }) => image.startsWith(`${benchmark.imagesDir}/`))).toBe(true);
  });

  test.each([-70, -30, -1, 0, 1])("an image that starts %i bytes from a chunk's end", async (offset) => {
    const toy = [BOX_ROWS[0], BOX_ROWS.at(-1)];
    const [first, second] = rowsOf(toy, undefined, { note: "" });
    const start = tableOf([first, second]).lastIndexOf("iVBORw0KGg");
    const text = tableOf([{ ...first, note: "x".repeat(2 ** 20 + offset - start) }, second]);
    expectImages(await readOne(scratchFile("b.tsv", text), { boxFormat: "xyxy" }), toy);
  });

  // The box fits its image both ways, so only the dataset can tell.
  test.each([
    ["ScreenSpot_Pro_CAD", "screenspot-pro", [10, 20, 60, 70], { ui_type: "icon", application: "vivado" }],
    ["ScreenSpot_v2_Web", "screenspot", [10, 20, 70, 90], { data_type: "icon", data_source: "shop" }],
    ["OSWorld_G", "osworld-g", [10, 20, 70, 90], { ui_type: "icon", application: "a", group: "a" }],
    ["VenusBench", "venusbench-gd", [10, 20, 60, 70], { ui_type: "icon", category: "visual_grounding" }],
  ])("%s has its own kind of box", async (name, family, box, more) => {
    const benchmark = await readOne(
      scratchFile(`${name}.tsv`, tableOf(rowsOf(BOX_ROWS.slice(0, 2), () => [10, 20, 60, 70], more))),
    );
    expect([benchmark.family, benchmark.samples[0].target.box]).toEqual([family, box]);
  });

  test("an unknown dataset's boxes are not guessed, and check takes --box-format", async () => {
    const path = scratchFile("b.tsv", tableOf(rowsOf(BOX_ROWS.slice(0, 1), () => [10, 20, 60, 70])));
    expect(await saidOf(path)).toMatch(/could be two corners, or a corner and a size/);
    expect((await cliInProcess(["check", path, "--box-format", "xyxy"])).stdout).toMatch(
      /VLMEvalKit's format\n +1 sample/,
    );
  });

  test("OSWorld-G's polygons and refusals are kept", async () => {
    const [first, second] = rowsOf(BOX_ROWS.slice(0, 2));
    const rows = [
      { ...first, bbox: "[1, 1, 9, 1, 5, 9]" },
      { ...second, bbox: "[0, 0, 0, 0]" },
    ];
    const { samples } = await readOne(scratchFile("OSWorld_G.tsv", tableOf(rows)));
    expect(samples.map(({ target }) => target.kind)).toEqual(["polygon", "refusal"]);
  });

  test("the files of one dataset are one benchmark, each with indices of its own", async () => {
    const part = (from, to) =>
      tableOf(rowsOf(BOX_ROWS.slice(from, to), asSize, { data_type: "text", data_source: "a" }));
    const benchmark = await readOne(folderWith({ "ScreenSpot_Mobile.tsv": part(0, 7), "ScreenSpot_Web.tsv": part(7) }));
    expectBoxes(benchmark);
    expectImages(benchmark);
    expect(benchmark.samples[7]).toMatchObject({ id: "ScreenSpot_Web-1", labels: { platform: "web" } });
    expect([benchmark.name, benchmark.findings]).toEqual(["screenspot", []]);
  });

  test.each([
    ["99", /b.tsv, row 3: "image" is "99", and no row with that index has an image/],
    ["", /b.tsv, row 3: "image" is empty/],
    [
      `['${Array(2).fill(bytesOf("screen-00.png").toString("base64")).join("', '")}']`,
      /row 3: "image" holds more than/,
    ],
  ])("a cell that gives no one image is named: %#", async (image, message) => {
    const [row] = rowsOf(BOX_ROWS.slice(0, 1));
    const path = scratchFile("b.tsv", tableOf([row, { ...row, index: 2, image }]));
    expect(await saidOf(path, { boxFormat: "xyxy" })).toMatch(message);
  });

  test("a huge file that is damaged near its start is refused before it is hashed", async () => {
    const path = scratchFile("b.tsv", tableOf(rowsOf(BOX_ROWS)));
    truncateSync(path, 65 * 2 ** 30);
    expect(await saidOf(path)).toMatch(/b.tsv after row \d+: it is neither UTF-8 nor UTF-16/);
  });
});

describe("an error lists the fields of the file that it is about", () => {
  const row = { image: "a.png", instruction: "Save", bbox_xyxy: [1, 2, 3, 4] };
  const boxless = { image: "a.png", instruction: "Save", rect: [1, 2, 3, 4] };
  const base64 = bytesOf("screen-00.png").toString("base64");
  const columnData = [
    { name: "image", data: [bytesOf("screen-00.png")], type: "BYTE_ARRAY" },
    { name: "goal", data: ["Save"], type: "STRING" },
  ];

  test.each([
    [
      { "annotations/a.json": [row], "annotations/b.json": [{ image: "a.png", goal: "Save" }] },
      /no row of b.json has an "instruction" filled in. Its fields are: image, goal\./,
    ],
    [{ "a.json": [boxless, boxless] }, /no row has a target, .* Its fields are: image, instruction, rect\./],
    [{ "a.json": [row, boxless] }, /row 2: it has no target.* Its fields are: image, instruction, rect$/],
    [{ "a.csv": "My set\npicture;goal;x;y\na.png;Save;1;2" }, /Its columns seem to be: picture, goal, x, y\./],
    [{ "a.tsv": `index\timage\tquestion\n1\t${base64}\tSave` }, /Its fields are: index, image, question$/],
    [{ "a.parquet": new Uint8Array(parquetWriteBuffer({ columnData })) }, /Its fields are: image, goal\./],
    [{ "a.json": [{ ...row, image: `${base64} ${base64}` }] }, /^.{0,200}row 1: its image is in base64/],
  ])("%#", async (files, message) => expect(await saidOf(folderWith(files))).toMatch(message));

  test("so does a filter on a field that it lacks", async () => {
    const benchmark = await readOne(scratchFile("a.json", [row]));
    expect(() => select(benchmark, { ...ALL, filter: ["app=word"] })).toThrow(
      /"app". Its fields are: image, instruction, bbox_xyxy/,
    );
  });
});
