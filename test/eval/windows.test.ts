import {
  appendFileSync,
  copyFileSync,
  readdirSync,
  readFileSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import sharp from "sharp";
import { evaluate } from "../../src/index.js";
import { logSchema } from "../../src/runs/log.js";
import { readJson, scratch, scratchCopy, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { journalled, journalsIn, logsIn } from "../helpers/processes";
import { cli, expectRefusal } from "../helpers/runs";

const { imagesDir } = TOY_BENCHMARK;
const ROWS = 2500;

/** Every third is missed by `model`. */
const rowAt = (index) => ({
  image_path: `screen-0${index % 7}.png`,
  instruction: `Row ${index}`,
  bbox_xyxy: index % 3 ? [10, 10, 50, 50] : [60, 60, 90, 90],
  site: index < 1500 ? "early" : "__proto__",
  GUI_types: index % 2 ? ["odd"] : [],
});
const rowsOf = (count = ROWS, change = (row, _index) => row) =>
  Array.from({ length: count }, (_, index) => change(rowAt(index), index));
const linesOf = (rows) => rows.map((row) => (typeof row === "string" ? row : JSON.stringify(row))).join("\n");
const fileOf = (rows = rowsOf()) => scratchFile("rows.jsonl", linesOf(rows));
const model = () => "(20,20)";
const COMMON = { model, modelName: "m", imagesDir, coordinates: "original", stream: true };
const run = async (options) => (await evaluate({ ...COMMON, ...options }))[0];

const TIMES = ["timing_ms", "timestamp", "seconds", "run_id", "path"];
const essence = (log) => JSON.stringify(log, (key, value) => (TIMES.includes(key) ? undefined : value));

/** Stops a run once it has answered `count` rows. */
async function stopAfter(count, options) {
  let seen = 0;
  for await (const _ of evaluate({ ...COMMON, ...options })) if (++seen === count) break;
}

test.each([
  ["nothing else", {}],
  ["groups and several answers", { groupBy: "site", answers: 3, temperature: 1 }],
  ["a method", { zoom: 0.5, filter: "image_path=screen-00.png" }],
  ["a filter whose value the first rows lack", { filter: "site=__proto__" }],
  ["the first of the rows", { maxSamples: 2000 }],
  ["as many as there are", { maxSamples: ROWS }],
])("three windows with %s give the log of one", async (_, options) => {
  const [jsonFile, outputDir] = [fileOf(), scratch()];
  const whole = await run({ ...options, jsonFile, stream: false });
  const streamed = await run({ ...options, jsonFile, outputDir });
  expect(essence(streamed)).toEqual(essence(whole));
  expect(JSON.stringify(logsIn(outputDir)[0])).toBe(JSON.stringify(streamed));
  expect(logSchema.safeParse(streamed).error).toBeUndefined();
});

test("the figures are sums over all the rows", async () => {
  const log = await run({ jsonFile: fileOf(), groupBy: "site" });
  expect(log.official).toMatchObject({ correct: 1666, total: 2500 });
  expect(Object.entries(log.results_by_group.site)).toEqual([
    ["early", { correct: 1000, total: 1500 }],
    ["__proto__", { correct: 666, total: 1000 }],
  ]);
  expect(log.results_by_category).toEqual({ odd: { correct: 833, total: 1250 } });
});

test("samplesOnDisk leaves them out of the log that it resolves to, and names the file that has them", async () => {
  const [jsonFile, outputDir] = [fileOf(), scratch()];
  const log = await run({ jsonFile, outputDir, samplesOnDisk: true });
  expect(log).toMatchObject({ total: ROWS, sample_results: [] });
  expect(essence(readJson(log.path))).toEqual(essence(await run({ jsonFile })));
  const again = await run({ jsonFile, outputDir, samplesOnDisk: true, resume: true, model: () => "never asked" });
  expect(again).toEqual(log);
  await expect(run({ jsonFile, samplesOnDisk: true })).rejects.toThrow("samplesOnDisk needs outputDir");
});

test("the first window has 10,000 rows, which are checked before anything is asked", async () => {
  const withBad = (at) => rowsOf(10_001, (row, index) => ({ ...row, ...(index === at && { bbox_xyxy: "none" }) }));
  const options = { stream: undefined, filter: "instruction=Row 7" };
  for (const source of [(rows) => ({ jsonFile: fileOf(rows) }), (samples) => ({ samples })]) {
    await expect(run({ ...options, ...source(withBad(9999)) })).rejects.toThrow("row 10000: ");
    expect(await run({ ...options, ...source(withBad(10_000)) })).toMatchObject({ total: 1, failed: [{}] });
  }
});

describe("a file that is", () => {
  const missed = linesOf(rowsOf(12_000, (row) => ({ ...row, bbox_xyxy: [60, 60, 90, 90] })));
  const hit = missed.replaceAll("[60,60,90,90]", "[10,10,50,50]");

  function runDisturbed(jsonFile, disturb, options = {}) {
    let answers = 0;
    return run({ ...options, jsonFile, onEvent: ({ type }) => type === "sample" && ++answers === 50 && disturb() });
  }

  test.each([
    ["rewritten in place", (path) => writeFileSync(path, missed)],
    ["cut short", (path) => truncateSync(path, hit.indexOf("\n", hit.length / 2))],
  ])("%s after the 50th answer invalidates the run, which then resumes on the whole file", async (_, disturb) => {
    const [jsonFile, outputDir] = [scratchFile("rows.jsonl", hit), scratch()];
    const log = await runDisturbed(jsonFile, () => disturb(jsonFile), { outputDir });
    expect(log).toMatchObject({ official: null, findings: [{ code: "annotations-changed", severity: "invalid" }] });
    writeFileSync(jsonFile, hit);
    const resumed = await run({ jsonFile, outputDir, resume: true, samplesOnDisk: true });
    expect([resumed.official, readdirSync(outputDir).length]).toMatchObject([{ correct: 12_000, total: 12_000 }, 1]);
  });

  test("only touched leaves the run valid", async () => {
    const jsonFile = fileOf();
    expect((await runDisturbed(jsonFile, () => utimesSync(jsonFile, 1, 1))).official).toMatchObject({ total: ROWS });
  });
});

test("a finished log is handed back only if its last image is the same too", async () => {
  const options = { outputDir: scratch(), imagesDir: scratchCopy(imagesDir), resume: true, samplesOnDisk: true };
  const last = (row, index) => (index === ROWS - 1 ? { ...row, image_path: "screen-09.png" } : row);
  const jsonFile = fileOf(rowsOf(ROWS, last));
  const { path } = await run({ jsonFile, ...options });
  expect((await run({ jsonFile, ...options })).path).toBe(path);
  copyFileSync(join(imagesDir, "screen-08.png"), join(options.imagesDir, "screen-09.png"));
  expect((await run({ jsonFile, ...options })).path).not.toBe(path);
});

test("a program's rows are taken as they are needed, and its iterator is closed when the run stops", async () => {
  const source = { given: 0, isClosed: false };
  async function* samples() {
    try {
      for (;;) yield rowAt(source.given++);
    } finally {
      source.isClosed = true;
    }
  }
  await stopAfter(1500, { samples: samples() });
  await new Promise((later) => setTimeout(later, 200));
  expect(source).toEqual({ given: 3001, isClosed: true });
});

test("screenshots are asked largest first within each window", async () => {
  const areas = [];
  const sized = (_image, _instruction, { width, height }) => String(areas.push(width * height));
  await run({ jsonFile: fileOf(), model: sized });
  const windows = [0, 1000, 2000].map((start) => areas.slice(start, start + 1000));
  for (const window of windows) expect(window).toEqual(window.toSorted((a, b) => b - a));
  expect(areas[1000]).toBeGreaterThan(areas[999]);
});

describe("a bad row", () => {
  const FAULTS = [
    ["{cut off", /not valid JSON/],
    [{ ...rowAt(0), instruction: undefined }, /"instruction": is missing/],
    [{ ...rowAt(0), image_path: "absent.png" }, /absent.png: no such file/],
    [{ ...rowAt(0), bbox_xyxy: [0.1, 0.1, 0.2, 0.2] }, /is in fractions, and those of the first rows are in pixels/],
    [{ ...rowAt(0), image_path: "../toy-eval.json" }, /Cannot read the image/],
  ];

  test("among the first is refused before anything is asked", async () => {
    const jsonFile = fileOf(rowsOf(ROWS, (row, index) => (index === 999 ? FAULTS[1][0] : row)));
    await expect(run({ jsonFile })).rejects.toThrow(`${jsonFile}, row 1000: "instruction": is missing`);
  });

  test("later on is named in failed, and the other rows keep their ids", async () => {
    const jsonFile = fileOf(rowsOf(ROWS, (row, index) => FAULTS[index - 1200]?.[0] ?? row));
    const log = await run({ jsonFile });
    expect(log).toMatchObject({ total: ROWS - FAULTS.length, official: null, why_not_official: "5 failed" });
    for (const [index, [, cause]] of FAULTS.entries()) {
      const failure = log.failed.find(({ id }) => id === `row-${1201 + index}`);
      expect(failure.cause).toContain(`${jsonFile}, row ${1201 + index}: `);
      expect(failure.cause).toMatch(cause);
    }
    expect(log.sample_results.at(-1)).toMatchObject({ id: `row-${ROWS}`, instruction: `Row ${ROWS - 1}` });
  });

  test("is what an inverted box is among many such, while a few are misses as in a whole file", async () => {
    const inverted = (count) =>
      fileOf(rowsOf(ROWS, (row, index) => (index >= ROWS - count ? { ...row, bbox_xyxy: [50, 50, 10, 10] } : row)));
    const few = inverted(50);
    expect(essence(await run({ jsonFile: few }))).toEqual(essence(await run({ jsonFile: few, stream: false })));
    expect((await run({ jsonFile: inverted(400) })).failed).toHaveLength(400);
  });

  test("that ends the file keeps the rows before it", async () => {
    const text = JSON.stringify(rowsOf());
    const log = await run({ jsonFile: scratchFile("rows.json", text.slice(0, text.indexOf("Row 2200"))) });
    expect(log.total).toBe(2200);
    expect(log.failed).toMatchObject([{ cause: expect.stringContaining("row 2201: this row and those after it") }]);
  });
});

test("an id that comes again in a later window is renamed, with a warning", async () => {
  const notices = [];
  const jsonFile = fileOf(rowsOf(ROWS, (row, index) => ({ ...row, id: index === 2400 ? "a#2" : index % 1100 || "a" })));
  const log = await run({ jsonFile, onEvent: ({ message }) => notices.push(message) });
  expect(new Set(log.sample_results.map(({ id }) => id)).size).toBe(ROWS);
  expect(notices).toContainEqual(expect.stringMatching(/row 1101: the id "a" is repeated.*and 1399 more like it/));
});

test("each row is asked about its own embedded image", async () => {
  const png = await sharp({ create: { width: 100, height: 100, channels: 3, background: "red" } })
    .png()
    .toBuffer();
  const rows = rowsOf(1200);
  const columnData = [
    { name: "image", type: "BYTE_ARRAY", data: rows.map((_, index) => Buffer.concat([png, Buffer.from(`${index}`)])) },
    { name: "instruction", type: "STRING", data: rows.map(({ instruction }) => instruction) },
    { name: "bbox_xyxy", type: "STRING", data: rows.map(({ bbox_xyxy }) => bbox_xyxy.map((at) => at / 100).join()) },
  ];
  const jsonFile = scratchFile("rows.parquet", Buffer.from(parquetWriteBuffer({ columnData })));
  const seen = new Set();
  const fromBytes = (image) => {
    seen.add((typeof image === "string" ? readFileSync(image) : Buffer.from(image)).subarray(png.length).toString());
    return model();
  };
  expect(await run({ jsonFile, imagesDir: undefined, model: fromBytes })).toMatchObject({ correct: 800, total: 1200 });
  expect(seen).toEqual(new Set(rows.map((_, index) => `${index}`)));
});

describe("resuming", () => {
  test.each([
    ["a file", (jsonFile) => ({ jsonFile }), false],
    ["a file, with its samples on disk", (jsonFile) => ({ jsonFile }), true],
    ["a program's rows", () => ({ samples: rowsOf().values() }), true],
  ])("%s asks only what is left, also after a damaged line", async (_, sourceOf, samplesOnDisk) => {
    const [jsonFile, outputDir] = [fileOf(), scratch()];
    await stopAfter(1700, { ...sourceOf(jsonFile), outputDir });
    const done = journalled(outputDir).length;
    const [journal] = journalsIn(outputDir);
    const [header, ...lines] = readFileSync(journal, "utf8").split(/(?<=\n)/);
    writeFileSync(journal, header);
    appendFileSync(journal, Buffer.from([0xe2, 0x82, 0xff, 0x0a]));
    appendFileSync(journal, `${lines.join("")}{"benchmark":0,"res`);

    const events = [];
    const onEvent = (event) => events.push(event);
    await run({ ...sourceOf(jsonFile), outputDir, samplesOnDisk, resume: true, onEvent });
    expect(events.find(({ type }) => type === "start").done).toBe(done);
    expect(events.filter(({ type }) => type === "sample")).toHaveLength(ROWS - done);
    expect(readdirSync(outputDir)).toHaveLength(1);
    expect(essence(logsIn(outputDir)[0])).toEqual(essence(await run(sourceOf(jsonFile))));
  });

  test("asks only the rows that were mended in the file, and refuses a file that is another", async () => {
    const [jsonFile, outputDir] = [fileOf(rowsOf(ROWS, (row, index) => (index === 1500 ? "{" : row))), scratch()];
    expect((await run({ jsonFile, outputDir })).failed).toHaveLength(1);
    const asked = [];
    const resume = (rows) => {
      writeFileSync(jsonFile, linesOf(rows));
      const onEvent = ({ result }) => result && asked.push(result.id);
      return run({ jsonFile, outputDir, resume: true, onEvent });
    };
    await expect(resume(rowsOf(ROWS, (row, id) => ({ ...row, id })))).rejects.toThrow("the annotations were");
    await expect(resume(rowsOf().slice(1))).rejects.toThrow("is not the row that was asked");
    const moved = { 3: [61, 61, 90, 90], 1800: [10, 10, 50, 50], 1803: [61, 61, 90, 90] };
    const log = await resume(rowsOf(ROWS, (row, index) => ({ ...row, bbox_xyxy: moved[index] ?? row.bbox_xyxy })));
    expect([asked, readdirSync(outputDir).length]).toEqual([["row-1501"], 1]);
    expect(essence(log)).toEqual(essence(await run({ jsonFile })));
  });

  test("refuses a later row that has changed", async () => {
    const outputDir = scratch();
    await stopAfter(2100, { samples: rowsOf(), outputDir });
    const samples = rowsOf(ROWS, (row, index) => (index === 1500 ? { ...row, instruction: "Other" } : row));
    await expect(run({ samples, outputDir, resume: true })).rejects.toThrow("samples, row 1501 is not the row");
    expect(journalled(outputDir).length).toBeGreaterThanOrEqual(2100);
  });

  test("refuses a later image that has changed", async () => {
    const options = { outputDir: scratch(), imagesDir: scratchCopy(imagesDir) };
    const jsonFile = fileOf(
      rowsOf(ROWS, (row, index) => (index === 1500 ? { ...row, image_path: "screen-09.png" } : row)),
    );
    await stopAfter(2100, { jsonFile, ...options });
    copyFileSync(join(imagesDir, "screen-08.png"), join(options.imagesDir, "screen-09.png"));
    await expect(run({ jsonFile, ...options, resume: true })).rejects.toThrow("screen-09.png is not the one");
  });

  test("judges later rows anew under another parser", async () => {
    const [jsonFile, outputDir] = [fileOf(), scratch()];
    const parserOf = (point) => () => point;
    await stopAfter(2100, { jsonFile, outputDir, parseAnswer: parserOf([20, 20]) });
    const log = await run({ jsonFile, outputDir, parseAnswer: parserOf([70, 70]), resume: true, samplesOnDisk: true });
    expect(log.correct).toBe(834);
    expect(readJson(log.path).sample_results.filter(({ is_correct }) => is_correct)).toHaveLength(834);
  });

  test("goes on in other windows than it began in", async () => {
    const [jsonFile, outputDir] = [fileOf(), scratch()];
    await stopAfter(1200, { jsonFile, outputDir, stream: false });
    const log = await run({ jsonFile, outputDir, resume: true });
    expect([essence(log), readdirSync(outputDir).length]).toEqual([essence(await run({ jsonFile })), 1]);
  });

  test("refuses a row whose own prompt has changed, though its instruction has not", async () => {
    const prompted = (system) =>
      rowsOf(9, ({ instruction, ...row }) => ({
        ...row,
        messages: [
          { role: "system", content: system },
          { role: "user", content: `<image>${instruction}` },
        ],
      }));
    const [jsonFile, outputDir] = [fileOf(prompted("Click.")), scratch()];
    await stopAfter(3, { jsonFile, outputDir, concurrency: 1 });
    writeFileSync(jsonFile, linesOf(prompted("Refuse.")));
    await expect(run({ jsonFile, outputDir, resume: true })).rejects.toThrow("is not the row that was asked");
  });
});

describe("on the command line", () => {
  const LARGE = 10_001;

  test("check reads all the rows of a large set", async () => {
    const flags = ["-i", imagesDir, "--group-by", "site", "--draw", "0", "--json"];
    const { stdout } = await cli(["check", fileOf(rowsOf(LARGE)), ...flags]);
    const [checked] = JSON.parse(stdout).benchmarks;
    expect(checked).toMatchObject({ samples: LARGE, images: 7, groups: { site: { early: 1500 } } });
    const bad = fileOf([...rowsOf(LARGE), { ...rowAt(0), image_path: "absent.png" }, "{"]);
    expectRefusal(
      await cli(["check", bad, ...flags]),
      "row 10002: Cannot read the image",
      "row 10003: it is not valid",
    );
  });

  test("score gives the accuracy by a column of the data", async () => {
    const [jsonFile, outputDir] = [fileOf(), scratch()];
    const { path } = await run({ jsonFile, outputDir, samplesOnDisk: true });
    const { stdout } = await cli(["score", path, "-j", jsonFile, "-i", imagesDir, "--group-by", "site"]);
    expect(stdout).toMatch(/site +accuracy\nearly +66.67% \(1000\/1500\)\n__proto__ +66.60% \(666\/1000\)/);
  });
});
