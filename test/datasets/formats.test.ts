// @quick
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import sharp from "sharp";
import { ZipFile } from "yazl";
import { select } from "../../src/datasets/select.js";
import { score } from "../../src/index.js";
import {
  asShares,
  asSize,
  BOX_ROWS,
  expectBoxes,
  folderWith,
  messagesOf,
  readAll,
  readOne,
  TOY_ROWS,
} from "../helpers/benchmarks";
import {
  DATA,
  readJson,
  scratch,
  scratchFile,
  TOY_BENCHMARK,
  testWithData,
  testWithEngine,
  toyModel,
} from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations, published } from "../helpers/logs";
import { cli, expectRefusal } from "../helpers/runs";

const NATIVE = join(DATA, "native/screenspot-pro");
const ALL = { includeRefusal: true, filter: [] };
const bytesOf = (name) => readFileSync(join(TOY_BENCHMARK.imagesDir, name));
const coverageOf = async (path, options = {}) => select(await readOne(path, options), ALL).first.coverage;

/** Scores a benchmark as if the samples for which `isHit` holds had been clicked in their middle. */
async function statisticsOf(path, isHit) {
  const { samples } = await readOne(path);
  const responses = samples.map(({ id, target: { box }, labels }, index) => {
    const [x, y] = asShares([box[0] + box[2], box[1] + box[3]], BOX_ROWS[index].image_size, 500).map(Math.round);
    return { id, response: isHit(labels) ? `(${x},${y})` : "no" };
  });
  return (await score(scratchFile("responses.json", responses), { jsonFile: path })).statistics;
}

describe("the published files", () => {
  testWithData("ScreenSpot-Pro's own give the samples and scores of the unified one", async () => {
    const unified = annotations("screenspot-pro-eval");
    const samplesOf = async (path) =>
      Object.fromEntries(
        (await readOne(path)).samples.map(({ place: _place, row: _row, fields: _fields, ...sample }) => [
          sample.id,
          sample,
        ]),
      );
    expect(await samplesOf(NATIVE)).toEqual(await samplesOf(unified));
    const [ours, theirs] = await Promise.all(
      [NATIVE, unified].map((jsonFile) => score(published("screenspot-pro-gelato-30b"), { jsonFile })),
    );
    expect(ours.official).toEqual({ correct: 1010, total: 1581, accuracy: 1010 / 1581 });
    expect(ours.statistics.groups).toEqual(theirs.statistics.groups);
    expect(ours.statistics.groups.CAD.icon).toEqual({ correct: 17, total: 64 });
  });

  testWithData("--language cn and --filter", async () => {
    const chinese = await readOne(NATIVE, { language: "cn" });
    const blender = readJson(join(NATIVE, "annotations/blender_windows.json"));
    const slice = select(chinese, { ...ALL, filter: ["Application=Blender"] }).first;
    expect(slice.samples.map(({ instruction }) => instruction)).toEqual(
      blender.map((row) => row.instruction_cn.trim()),
    );
    expect([slice.coverage, select(chinese, ALL).first.coverage]).toEqual([{ whyNot: "filtered" }, { total: 1581 }]);
    const unified = await readOne(annotations("screenspot-pro-eval"));
    expect(
      select(unified, { ...ALL, filter: ["group=CAD", "group=Office", "ui_type=icon"] }).first.samples,
    ).toHaveLength(64 + 53);
  });

  testWithData("UI-Vision's 1,772 rows load", async () => {
    expect(await coverageOf(join(DATA, "native/ui-vision"))).toEqual({ total: 1772 });
  });

  testWithData("OSWorld-G is official in its own format too, but no subset or altered copy is", async () => {
    const rows = readJson(annotations("osworld-g-eval"));
    const own = rows.map(({ bbox_xyxy: _box, polygon_xy: _polygon, source_file: _file, ...row }) => row);
    expect(await coverageOf(scratchFile("a.json", own.toReversed()))).toEqual({ total: 564 });
    const [first, ...rest] = rows;
    const bare = rest.map(({ image_path, instruction, box_type, bbox_xyxy }) => ({
      image_path,
      instruction,
      box_type,
      bbox_xyxy,
    }));
    for (const copy of [
      rest,
      bare,
      bare.map((row) => ({ ...row, image_path: `images/${row.image_path}` })),
      [{ ...first, instruction: "Easier" }, ...rest],
      [{ ...first, bbox_xyxy: [0, 0, 1920, 1080] }, ...rest],
    ])
      expect(await coverageOf(scratchFile("a.json", copy))).toEqual({ whyNot: "not an official set" });
  });
});

describe("files in each benchmark's shape", () => {
  testWithEngine("OSWorld-G: both files, sizes, polygons, refusals and categories", async () => {
    const rows = TOY_ROWS.map(({ bbox_xyxy, polygon_xy, source_file: _, ...row }) => ({
      ...row,
      box_coordinates: row.box_type === "bbox" ? asSize(bbox_xyxy) : (polygon_xy ?? [0, 0, 0, 0]),
    }));
    const classified = { first: [{ id: rows[0].id }], both: [{ id: rows[0].id }, { id: rows[1].id }] };
    const files = {
      "OSWorld-G.json": rows,
      "OSWorld-G_refined.json": rows,
      "classification_result.json": { classified },
    };
    const folder = folderWith(
      Object.fromEntries(Object.entries(files).map(([name, content]) => [`benchmark/${name}`, content])),
      "benchmark/images",
    );
    const both = await readAll(folder);
    const targets = ({ samples }) => samples.map(({ target }) => target);
    expect(both.map(({ name }) => name)).toEqual(["OSWorld-G", "OSWorld-G_refined"]);
    expect(targets(both[1])).toEqual(targets(await readOne(TOY_BENCHMARK.jsonFile)));

    const { stdout, stderr } = await cli(["-j", folder, "-m", toyModel(), "--prompt-mode", "gelato", "-n", "2"]);
    expect(stdout).toMatch(/^both +100.00% \(2\/2\)\nfirst +100.00% \(1\/1\)/m);
    expect(stderr).toMatch(/looks like osworld-g, but its 72 samples are not a set that is known to be official/);
  });

  test.each(["", "_v2"])("ScreenSpot%s: three files, zipped images, micro and macro average", async (version) => {
    const rows = BOX_ROWS.slice(0, 10).map(({ image_path, instruction, bbox_xyxy }, index) => ({
      ...{ img_filename: image_path, instruction, bbox: asSize(bbox_xyxy) },
      ...{ data_type: index === 0 ? "icon" : "text", data_source: "any" },
    }));
    const zip = new ZipFile();
    for (const name of new Set(rows.map((row) => row.img_filename)))
      zip.addBuffer(bytesOf(name), `screenspotv2_image/${name}`);
    zip.end();
    const folder = folderWith({
      [`screenspot_desktop${version}.json`]: rows.slice(0, 2),
      [`screenspot_mobile${version}.json`]: rows.slice(2, 4),
      [`screenspot_web${version}.json`]: rows.slice(4),
      "screenspotv2_image.zip": Buffer.concat(await zip.outputStream.toArray()),
    });
    expectBoxes(await readOne(folder), BOX_ROWS.slice(0, 10));
    const { groups, headlines, official } = await statisticsOf(folder, ({ platform }) => platform === "desktop");
    expect(groups).toMatchObject({
      desktop: { icon: { correct: 1, total: 1 } },
      web: { text: { correct: 0, total: 6 } },
    });
    expect([headlines, official]).toEqual([{ "micro average": 0.2, "macro average": 0.5 }, null]);
  });

  test("UI-Vision: a figure per split, and inverted corners", async () => {
    const rows = BOX_ROWS.map(({ image_path, image_size, instruction, bbox_xyxy: [x1, y1, x2, y2] }) => ({
      ...{ image_path, image_size, prompt_to_evaluate: instruction, bbox: [x2, y1, x1, y2] },
      ...{ platform: "Toy", category: "Button", element_type: "icon" },
    }));
    const at = (split) => `annotations/element_grounding/element_grounding_${split}.json`;
    const folder = folderWith({ [at("basic")]: rows.slice(0, 5), [at("spatial")]: rows.slice(5) }, "images");
    const benchmark = await readOne(folder);
    expectBoxes(benchmark);
    expect([benchmark.imagesDir, benchmark.boxFormat]).toEqual([join(folder, "images"), undefined]);
    expect((await statisticsOf(folder, ({ split }) => split === "basic")).headlines).toEqual({ basic: 1, spatial: 0 });
  });

  test.each([true, false])(
    "MMBench-GUI, in fractions %s: images by platform, and the mean of two kinds",
    async (inFractions) => {
      const rows = BOX_ROWS.map(({ image_path, image_size, instruction, bbox_xyxy }, index) => ({
        ...{ index, image_path, instruction, bbox: inFractions ? asShares(bbox_xyxy, image_size) : bbox_xyxy },
        ...{
          data_type: "icon",
          platform: index % 2 ? "os_ios" : "os_web",
          grounding_type: index < 4 ? "basic" : "advanced",
        },
      }));
      const folder = folderWith(
        { "L2_annotations.json": rows, "L1_annotations.json": [] },
        "offline_images/os_ios",
        "offline_images/os_web",
      );
      expectBoxes(await readOne(folder));
      const { groups, headlines } = await statisticsOf(folder, ({ split }) => split === "basic");
      expect(groups.os_ios.basic).toEqual({ correct: 2, total: 2 });
      expect(headlines).toEqual({ basic: 1, advanced: 0, "mean of basic and advanced": 0.5 });
    },
  );

  function parquet(rows) {
    const leaf = (name, type, converted_type) => ({ name, type, converted_type, repetition_type: "OPTIONAL" });
    const elementsOf = (name, value) => {
      if (typeof value === "string") return [leaf(name, "BYTE_ARRAY", "UTF8")];
      if (!Array.isArray(value))
        return [
          { name, repetition_type: "OPTIONAL", num_children: 2 },
          leaf("bytes", "BYTE_ARRAY"),
          leaf("path", "BYTE_ARRAY", "UTF8"),
        ];
      const list = { name: "list", repetition_type: "REPEATED", num_children: 1 };
      return [
        { name, repetition_type: "OPTIONAL", num_children: 1, converted_type: "LIST" },
        list,
        leaf("element", "DOUBLE"),
      ];
    };
    const columns = Object.entries(rows[0]);
    const schema = [
      { name: "root", num_children: columns.length },
      ...columns.flatMap(([name, value]) => elementsOf(name, value)),
    ];
    const columnData = columns.map(([name]) => ({ name, data: rows.map((row) => row[name]) }));
    return new Uint8Array(parquetWriteBuffer({ schema, columnData, rowGroupSize: 7 }));
  }

  test.each([null, "same-name.png", "../../stray.png"])("parquet shards, with images called %s", async (path) => {
    const rows = BOX_ROWS.map(({ image_path, image_size, instruction, bbox_xyxy }) => ({
      ...{ image: { bytes: bytesOf(image_path), path }, instruction, bbox: asShares(bbox_xyxy, image_size) },
      ...{ data_type: "text", data_source: "ios" },
    }));
    const benchmark = await readOne(
      folderWith({
        "data/test-00000-of-00002.parquet": parquet(rows.slice(0, 20)),
        "data/test-00001-of-00002.parquet": parquet(rows.slice(20)),
        "data/train-00000-of-00001.parquet": parquet(rows.slice(0, 1)),
      }),
    );
    expectBoxes(benchmark);
    for (const [index, { image, labels }] of benchmark.samples.entries()) {
      expect(readFileSync(image).equals(rows[index].image.bytes)).toBe(true);
      expect([image.startsWith(benchmark.imagesDir), labels.platform]).toEqual([true, "mobile"]);
    }
  });

  test("parquet columns that differ only in case, and an empty instruction, are reported", async () => {
    const rowOf = ({ image_path, instruction, bbox_xyxy }) => ({
      image: { bytes: bytesOf(image_path), path: image_path },
      instruction,
      bbox_xyxy,
    });
    const saved = (edit) => scratchFile("a.parquet", parquet(BOX_ROWS.slice(0, 2).map(rowOf).map(edit)));
    const [{ problems }] = await readAll(saved((row) => ({ ...row, Instruction: "Other" })));
    expect(problems[1]).toMatch(/a.parquet, row 2: "instruction" and "Instruction" are read as one field, but/);
    const other = { bytes: bytesOf("screen-09.png"), path: "screen-09.png" };
    expect((await readAll(saved((row) => ({ ...row, Image: other }))))[0].problems[0]).toMatch(
      /a.parquet, row 1: "image.path" and "Image.path"/,
    );
    const empty = await readOne(saved((row, index) => ({ ...row, Image_Path: "a", instruction: index ? "" : "Save" })));
    expect(messagesOf(empty)).toEqual([expect.stringMatching(/a.parquet, row 2: "instruction" is empty/)]);
  });

  test("--split chooses among parquet splits", async () => {
    const rows = BOX_ROWS.map(({ image_path, instruction, bbox_xyxy }) => ({ image_path, instruction, bbox_xyxy }));
    const folder = folderWith({
      "data/train-0.parquet": parquet(rows.slice(0, 1)),
      "data/validation-0.parquet": parquet(rows),
    });
    await expect(readOne(folder)).rejects.toThrow(/data\/train, data\/validation. Choose one with --split/);
    expectBoxes(await readOne(folder, { split: "validation" }));
  });

  test("the Hub's copy of OSWorld-G draws a note", async () => {
    const rows = BOX_ROWS.map(({ id, image_path, instruction, bbox_xyxy }, index) => ({
      ...{ id, image_path, instruction, image: { bytes: bytesOf(image_path), path: null } },
      ...(index % 2
        ? { box_type: "polygon", box_coordinates: bbox_xyxy }
        : { box_type: "bbox", box_coordinates: asSize(bbox_xyxy) }),
    }));
    const benchmark = await readOne(scratchFile("test.parquet", parquet(rows)));
    expectBoxes(benchmark);
    expect(messagesOf(select(benchmark, ALL).first).join()).toMatch(
      /dropped the refusal samples and flattened the polygons/,
    );
  });
});

describe("boxes in a field that does not tell their convention", () => {
  const saved = (boxOf, rows = BOX_ROWS) =>
    join(
      folderWith(
        { "own.json": rows.map((row) => ({ image: row.image_path, instruction: row.instruction, bbox: boxOf(row) })) },
        "images",
      ),
      "own.json",
    );

  test.each([
    ["corners", ({ bbox_xyxy }) => bbox_xyxy],
    ["sizes", ({ bbox_xyxy }) => asSize(bbox_xyxy)],
    ["corners in fractions", ({ bbox_xyxy, image_size }) => asShares(bbox_xyxy, image_size)],
    ["sizes in fractions", ({ bbox_xyxy, image_size }) => asShares(asSize(bbox_xyxy), image_size)],
    ["an object", ({ bbox_xyxy: [left, top, right, bottom] }) => ({ left, top, right, bottom })],
  ])("%s are told from the numbers", async (_, boxOf) => expectBoxes(await readOne(saved(boxOf))));

  test.each([
    ["xyxy", ({ bbox_xyxy }) => bbox_xyxy, "auto"],
    ["xywh", ({ bbox_xyxy }) => asSize(bbox_xyxy), "auto"],
    ["xywh-1", ({ bbox_xyxy, image_size }) => asShares(asSize(bbox_xyxy), image_size), "auto"],
    ["xyxy-1000", ({ bbox_xyxy, image_size }) => asShares(bbox_xyxy, image_size, 1000), "xyxy-1000"],
  ])("the benchmark says that they were read as %s", async (name, boxOf, boxFormat) =>
    expect((await readOne(saved(boxOf), { boxFormat })).boxFormat).toBe(name),
  );

  test("a row whose field tells its order keeps it", async () => {
    const rows = BOX_ROWS.map(({ image_path, image_size, instruction, bbox_xyxy }, index) => ({
      ...{ image_path, image_size, instruction },
      ...(index % 2 ? { bbox_xyxy } : { bbox: asSize(bbox_xyxy) }),
    }));
    const benchmark = await readOne(scratchFile("a.json", rows));
    expectBoxes(benchmark);
    expect(benchmark.boxFormat).toBeUndefined();
  });

  test("two readings that both fit stop the run, until --box-format chooses", async () => {
    const path = saved(() => [10, 20, 60, 70], BOX_ROWS.slice(0, 3));
    expectRefusal(
      await cliInProcess(["check", path]),
      /\[10, 20, 60, 70\], could be two corners, or a corner and a size. Pass --box-format/,
    );
    expect((await readOne(path, { boxFormat: "xywh" })).samples[0].target.box).toEqual([10, 20, 70, 90]);
  });

  test("thousandths are never taken for pixels, on small screens or large", async () => {
    const thousandths = ({ bbox_xyxy, image_size }) => asShares(bbox_xyxy, image_size, 1000);
    await expect(readOne(saved(thousandths))).rejects.toThrow(/do not fit their images in pixels.*-1000/);
    expectBoxes(await readOne(saved(thousandths), { boxFormat: "xyxy-1000" }));
    const large = BOX_ROWS.map((row) => ({
      image: "a.png",
      instruction: "a",
      image_size: [1920, 1080],
      bbox: thousandths(row),
    }));
    await expect(readOne(scratchFile("large.json", large))).rejects.toThrow(/could be pixels or thousandths/);
  });
});

test("a folder of unrelated files, a missing shard and a filter that matches nothing are refused", async () => {
  await expect(readOne(folderWith({ "a.json": TOY_ROWS, "b.csv": "" }))).rejects.toThrow(/\(a.json, b.csv\). Name one/);
  await expect(readOne(folderWith({ "test-00000-of-00003.parquet": "" }))).rejects.toThrow(/1 of 3 shards/);
  expectRefusal(
    await cliInProcess(["check", TOY_BENCHMARK.jsonFile, "--filter", "box_type=circle"]),
    /Its values are: bbox, polygon, refusal/,
  );
});

test.each([
  [
    ({ bbox_xyxy, image_size }) => asShares(bbox_xyxy, image_size, 100),
    /^Invalid .* lies within 100, .*--box-format xyxy-100/,
  ],
  [({ bbox_xyxy: [x, y], image_size: [width, height] }) => [x, y, x + width, y + height], /^Invalid .* runs off it/],
  [
    ({ bbox_xyxy, id }) => (id === BOX_ROWS[0].id ? [5, 5, 5, 5] : bbox_xyxy),
    /^Note .*row 1: .*under a pixel \(1 of \d+ samples\)/,
  ],
  [({ bbox_xyxy }) => bbox_xyxy, /^$/],
])("implausible boxes draw a finding: %#", async (boxOf, warning) => {
  const path = scratchFile(
    "a.json",
    BOX_ROWS.map((row) => ({ ...row, bbox_xyxy: boxOf(row) })),
  );
  expect((await cliInProcess(["check", path, "-i", TOY_BENCHMARK.imagesDir, "--draw", "0"])).stderr).toMatch(warning);
});

test("a filter's operator is never dropped", async () => {
  expectRefusal(
    await cliInProcess(["check", TOY_BENCHMARK.jsonFile, "--filter", "box_type!=bbox"]),
    /--filter must be/,
  );
});

test("check finds the images, counts the samples and draws on the target, with no engine", async () => {
  const { stdout, status, cwd } = await cli(["check", TOY_BENCHMARK.jsonFile, "--json"], {
    env: { GELATO_CACHE: scratch() },
  });
  const [{ drawings, ...counts }] = JSON.parse(stdout).benchmarks;
  expect(counts).toMatchObject({ samples: 72, images: 24, targets: { box: BOX_ROWS.length, refusal: 6 } });
  const [left, top, right] = TOY_ROWS[0].bbox_xyxy;
  const edge = { left: Math.round((left + right) / 2), top, width: 1, height: 1 };
  expect([...(await sharp(join(cwd, drawings[0].path)).extract(edge).removeAlpha().raw().toBuffer())]).toEqual([
    255, 0, 255,
  ]);
  expect([status, drawings.length]).toEqual([0, 4]);
});
