import { existsSync, linkSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { jest } from "@jest/globals";
import fc from "fast-check";
import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from "hyparquet";
import { parquetWriteBuffer } from "hyparquet-writer";
import { exactText, markChunks } from "../../src/formats/write/exact-json.js";
import { curate, evaluate } from "../../src/index.js";
import { asSize, BOX_ROWS, folderWith, TOY_ROWS } from "../helpers/benchmarks";
import { logOf } from "../helpers/curating";
import { editJson, readJson, readLines, scratch, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { CLI, expectRefusal, start } from "../helpers/runs";

const ROWS = BOX_ROWS.slice(0, 12).map((row, index) => ({ ...row, data_source: index < 6 ? "web" : "mobile" }));
const SAMPLED = { answers: 8, temperature: 1 };
const asLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const withoutIds = (rows) => rows.map(({ id: _, ...row }) => row);
const dataFile = (content, name = "data.jsonl") =>
  join(folderWith({ [name]: Array.isArray(content) ? asLines(content) : content }, "images"), name);
const outputFile = (name = "kept.jsonl") => join(scratch(), name);
const idsIn = (path) => readLines(path).map(({ id }) => id);
const idsAt = (...places) => places.map((place) => ROWS[place].id);
const reasonsOf = ({ dropped }) => dropped.map(({ reason, rows }) => [reason, rows]);
const parquetOf = (rows) =>
  new Uint8Array(
    parquetWriteBuffer({
      columnData: Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) })),
    }),
  );
const embedded = ({ id, instruction, bbox_xyxy, image_path }) => ({
  ...{ id, instruction, bbox_xyxy: bbox_xyxy.join(" ") },
  image: new Uint8Array(readFileSync(join(TOY_BENCHMARK.imagesDir, image_path))),
});
/** Keeps every other row, from the first. */
async function curateHalf(jsonFile, name?, options = {}) {
  const output = outputFile(name);
  await curate({ jsonFile, solvedBy: await logOf(jsonFile, (index) => 1 - (index % 2), options), output });
  return output;
}

describe("the rules", () => {
  test("Gelato's filter counts each row once, in all and by source", async () => {
    const jsonFile = dataFile(ROWS);
    const weak = await logOf(jsonFile, (index) => Number(index < 4));
    const strong = await logOf(jsonFile, (index) => Number(index % 3 !== 0));
    const output = outputFile();
    const flags = ["curate", "-j", jsonFile, "--missed-by", weak, "--solved-by", dirname(strong), "-o", output];
    const { status, stdout } = await cliInProcess(flags);
    expect(status).toBe(0);
    expect(idsIn(output)).toEqual(idsAt(4, 5, 7, 8, 10, 11));
    expect(stdout).toMatch(/^Solved by \S+ +4 +33\.33%\nMissed by \S+ +2 +16\.67%\nKept +6 +50\.00%$/m);
    expect(stdout).toMatch(/^data_source +Rows +Solved +Missed +Kept\nmobile +6 +0 +2 +4\nweb +6 +4 +0 +2$/m);
    expect(stdout).toContain(`start from ${join(dirname(jsonFile), "images")}`);
    const printed = JSON.parse((await cliInProcess([...flags, "--json"])).stdout);
    expect(printed).toEqual(await curate({ jsonFile, missedBy: weak, solvedBy: dirname(strong), output }));
  });

  test("a box that no click can hit does not pass for a hard row", async () => {
    const boxes = [
      [50, 50, 10, 10],
      [9000, 10, 9100, 50],
      [-90, 10, -10, 50],
      [20, 20, 20, 20],
    ];
    const jsonFile = dataFile(ROWS.map((row, index) => ({ ...row, bbox_xyxy: boxes[index] ?? row.bbox_xyxy })));
    const curation = await curate({ jsonFile, missedBy: await logOf(jsonFile, () => 0), output: outputFile() });
    expect(reasonsOf(curation)).toEqual([
      ["bad_target", 4],
      ["solved", 0],
    ]);
    expect(idsIn(curation.output)).toEqual(idsAt(4, 5, 6, 7, 8, 9, 10, 11));
  });

  test("misses that were cut off before any click draw a warning", async () => {
    const jsonFile = dataFile(ROWS);
    const missedBy = await logOf(jsonFile, () => 0);
    editJson(
      missedBy,
      (log) => void Object.assign(log.sample_results[3], { error_msg: "None", finish_reason: "length" }),
    );
    const { warnings } = await curate({ jsonFile, missedBy, output: outputFile() });
    expect(warnings).toEqual([expect.stringContaining("1 of 12 rows have an answer with no click, 1 of them cut off")]);
  });

  test("a --field that comes from a log of other data is put down to that log", async () => {
    const other = dataFile(ROWS.map(({ instruction, ...row }) => ({ ...row, task: instruction })));
    const solvedBy = await logOf(other, () => 1, { field: "instruction=task" });
    const curated = curate({ jsonFile: dataFile(ROWS), solvedBy, output: outputFile() });
    await expect(curated).rejects.toThrow(`as ${solvedBy} read ${other}, with --field instruction=task`);
  });

  test("JSON lines have null for a float that JSON lacks", async () => {
    const rows = ROWS.map((row, index) => ({ ...embedded(row), score: [Number.NaN, 0.5, Infinity][index % 3] }));
    const kept = readLines(await curateHalf(dataFile(parquetOf(rows), "data.parquet")));
    expect(kept.map(({ score }) => score)).toEqual([null, null, 0.5, null, null, 0.5]);
  });

  test("a rule may be repeated, and one hit among several answers solves a row", async () => {
    const jsonFile = dataFile(ROWS);
    const missedBy = [await logOf(jsonFile, (n) => Number(n < 3), SAMPLED), await logOf(jsonFile, (n) => n % 2)];
    editJson(missedBy[0], (log) => void Object.assign(log.sample_results[0], { is_correct: false }));
    const output = outputFile();
    expect(reasonsOf(await curate({ jsonFile, missedBy, output }))).toEqual([
      ["solved", 3],
      ["solved", 5],
    ]);
    expect(idsIn(output)).toEqual(idsAt(4, 6, 8, 10));
  });

  test("a vote solves a row or not, whatever its answers' hits", async () => {
    const [jsonFile, output] = [dataFile(ROWS.slice(0, 3)), outputFile()];
    const log = await logOf(jsonFile, (index) => index + 1, { ...SAMPLED, method: "vote" });
    editJson(log, ({ sample_results }) => void Object.assign(sample_results[1], { is_correct: false }));
    await curate({ jsonFile, solvedBy: log, log, hits: "2..", output });
    expect(idsIn(output)).toEqual(idsAt(2));
  });

  test("--hits takes a range or a number, within the log's answers", async () => {
    const jsonFile = dataFile(ROWS.slice(0, 9));
    const [log, output] = [await logOf(jsonFile, (index) => index, SAMPLED), outputFile()];
    const ranges = [
      ["1..7", 1, 7],
      ["3", 3, 3],
      [0, 0, 0],
      ["6..", 6, 8],
      ["..2", 0, 2],
    ];
    for (const [hits, least, most] of ranges) {
      await curate({ jsonFile, log, hits, output });
      expect(idsIn(output)).toEqual(ROWS.slice(least, most + 1).map(({ id }) => id));
    }
    for (const hits of ["1..9", "9..", 9])
      await expect(curate({ jsonFile, log, hits, output })).rejects.toThrow(/goes up to 9, but .* has 8 answers/);
  });

  test.each([
    [[], /Give a rule/],
    [["--log", "a.json"], /--log needs --hits/],
    [["--hits", "1"], /--hits needs the --log/],
    [["--log", "a.json", "--log", "b.json", "--hits", "1"], /--log once/],
    [["--log", "a.json", "--hits", "1-7"], /--hits must be like 1\.\.7/],
    [["--log", "a.json", "--hits", "7..1"], /smaller number first/],
    [["--missed-by", "a.json", "-o", "kept.csv"], /\.parquet or \.jsonl/],
    [["--missed-by", "a.json", "-j", "b.json"], /one --json-file/],
    [["--missed-by", "a.json"], /Cannot read a\.json: no such file/],
    [["--missed-by", TOY_BENCHMARK.imagesDir], /holds no log/],
    [["--missed-by", TOY_BENCHMARK.jsonFile], /not an evaluation log/],
  ])("%j is refused", async (flags, message) => {
    expectRefusal(await cliInProcess(["curate", "-j", "data.jsonl", "-o", "kept.jsonl", ...flags]), message);
  });

  test("keeping no rows says so, and writes nothing", async () => {
    const [jsonFile, output] = [dataFile(ROWS), outputFile()];
    const log = await logOf(jsonFile, () => 1);
    const { status, stderr } = await cliInProcess(["curate", "-j", jsonFile, "--missed-by", log, "-o", output]);
    expect([status, readdirSync(dirname(output))]).toEqual([1, []]);
    expect(stderr).toMatch(/No row was kept/);
  });
});

describe("a row without an answer is no miss", () => {
  test("one that failed, has no target, or lies past -n", async () => {
    const [jsonFile, output] = [dataFile(TOY_ROWS.slice(0, 16)), outputFile()];
    const log = await logOf(jsonFile, () => 0, { maxSamples: 12 });
    editJson(log, ({ failed, sample_results }) => void failed.push({ ...sample_results.shift(), cause: "It broke." }));
    const curation = await curate({ jsonFile, missedBy: log, output });
    expect(reasonsOf(curation)).toEqual([
      ["refusal", 2],
      ["failed", 1],
      ["not_asked", 2],
      ["solved", 0],
    ]);
    expect(idsIn(output)).toEqual(readJson(log).sample_results.map(({ id }) => id));
    const { stderr } = await cliInProcess(["curate", "-j", jsonFile, "--missed-by", log, "-o", output]);
    expect(stderr.match(/^Warning: \d rows? dropped unjudged/gm)).toHaveLength(3);
  });

  test("one that a filter left out, or an unfinished journal lacks", async () => {
    const [jsonFile, output, outputDir] = [dataFile(ROWS), outputFile(), scratch()];
    const filtered = await logOf(jsonFile, () => 0, { filter: "data_source=web" });
    expect(await curate({ jsonFile, missedBy: filtered, output })).toMatchObject({ kept: 6 });

    const stop = new AbortController();
    const onEvent = ({ type }) => type === "sample" && stop.abort();
    const run = { jsonFile, outputDir, model: () => "(0,0)", concurrency: 1, signal: stop.signal, onEvent };
    await expect(evaluate(run)).rejects.toMatchObject({ code: "ABORTED" });
    await expect(curate({ jsonFile, missedBy: outputDir, output })).rejects.toThrow(/unfinished/);
    const journal = join(outputDir, readdirSync(outputDir)[0]);
    const answered = readLines(journal).flatMap(({ result }) => result?.id ?? []);
    const curation = await curate({ jsonFile, missedBy: journal, output });
    expect(reasonsOf(curation)).toEqual([
      ["not_asked", ROWS.length - answered.length],
      ["solved", 0],
    ]);
    expect(idsIn(output).sort()).toEqual(answered.sort());
  });

  test.each(["kept.jsonl", "kept.parquet"])("a damaged row, far into a file that goes to %s", async (name) => {
    const rows = Array.from({ length: 1500 }, (_, index) => ({ ...ROWS[index % 12], id: `r${index}` }));
    const jsonFile = dataFile(rows);
    const log = await logOf(jsonFile, () => 0);
    editJson(log, ({ failed, sample_results }) => {
      failed.push({ ...sample_results.splice(1200, 1)[0], id: "row-1201", cause: "It is not valid JSON." });
    });
    writeFileSync(jsonFile, readFileSync(jsonFile, "utf8").replace('"r1200"', '"r1200'));
    const curation = await curate({ jsonFile, missedBy: log, output: outputFile(name) });
    expect(curation).toMatchObject({ rows: 1500, kept: 1499, warnings: [expect.stringContaining("row 1201")] });
    const [again] = await evaluate({ jsonFile: curation.output, ...curation.read_with, model: () => "(0,0)" });
    expect(again.sample_results.map(({ id }) => id)).toEqual(rows.toSpliced(1200, 1).map(({ id }) => id));
  });
});

describe("a log of other data is refused", () => {
  const changed = (change) => ROWS.with(7, { ...ROWS[7], ...change });
  test.each([
    ["instruction", ROWS, changed({ instruction: "Other" }), /row 8 has another instruction than/],
    ["image", ROWS, changed({ image_path: "screen-20.png" }), /row 8 has another image than/],
    ["target", ROWS, changed({ bbox_xyxy: [1, 2, 30, 40] }), /row 8 has another target than/],
    ["id", ROWS, changed({ id: "other" }), /no row has the id of 1 of its 12 samples/],
    ["the uncurated file's", ROWS, ROWS.slice(3), /give all the rules in one command/],
    ["the curated file's", ROWS.slice(3), ROWS, /never met 3 rows/],
    ["numbered rows, reordered", withoutIds(ROWS), withoutIds(ROWS).reverse(), /go by their numbers/],
  ])("%s", async (_, logged, given, message) => {
    const [missedBy, output] = [await logOf(dataFile(logged), () => 0), outputFile()];
    const curation = curate({ jsonFile: dataFile(given), missedBy, output });
    await expect(curation).rejects.toThrow(/is a log of other data/);
    await expect(curation).rejects.toThrow(message);
    expect(readdirSync(dirname(output))).toEqual([]);
  });

  test("also where the hash is the same, or only an embedded image differs", async () => {
    const jsonFile = dataFile(ROWS);
    const missedBy = await logOf(jsonFile, () => 0);
    editJson(missedBy, (log) => void Object.assign(log.sample_results[11], { instruction: "Other" }));
    await expect(curate({ jsonFile, missedBy, output: outputFile() })).rejects.toThrow(/row 12 has another/);

    const files = [ROWS, changed({ image_path: "screen-20.png" })].map((rows) =>
      dataFile(parquetOf(rows.map(embedded)), "a.parquet"),
    );
    const options = { jsonFile: files[1], missedBy: await logOf(files[0], () => 0), output: outputFile() };
    await expect(curate(options)).rejects.toThrow(/row 8 has another image/);
  });

  test("but rows with ids of their own may have moved", async () => {
    const [solvedBy, output] = [await logOf(dataFile(ROWS), (index) => Number(index < 2)), outputFile()];
    await curate({ jsonFile: dataFile(ROWS.toReversed()), solvedBy, output });
    expect(idsIn(output)).toEqual(idsAt(1, 0));
  });
});

test("each log says how its rows were read, and how they are grouped", async () => {
  const rows = ROWS.map(({ id, image_path, instruction, bbox_xyxy }, index) => ({
    ...{ id, image_path, short: instruction, long: `Please: ${instruction}` },
    ...{ bbox: asSize(bbox_xyxy), app: `app ${index % 2}` },
  }));
  const [jsonFile, output] = [dataFile(rows), outputFile()];
  const reading = (column) => ({ field: `instruction=${column}`, boxFormat: "xywh" });
  const missedBy = await logOf(jsonFile, (index) => index % 2, { ...reading("short"), groupBy: "app" });
  const solvedBy = await logOf(jsonFile, (index) => Number(index > 3), reading("long"));
  const { groups, read_with } = await curate({ jsonFile, missedBy, solvedBy, output });
  expect(idsIn(output)).toEqual(idsAt(4, 6, 8, 10));
  expect(groups.app.map(({ value, kept }) => [value, kept])).toEqual([
    ["app 0", 4],
    ["app 1", 0],
  ]);
  expect(read_with).toMatchObject({ field: ["instruction=long"], boxFormat: "xywh" });
});

describe("the output", () => {
  test("never replaces what is read, nor joins it", async () => {
    const shards = ["data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet"];
    const bytes = [parquetOf(ROWS.slice(0, 6).map(embedded)), parquetOf(ROWS.slice(6).map(embedded))];
    const cwd = folderWith(Object.fromEntries(shards.map((name, index) => [name, bytes[index]])));
    const log = await logOf(join(cwd, "data"), () => 0);
    symlinkSync(shards[0], join(cwd, "soft.parquet"));
    linkSync(join(cwd, shards[1]), join(cwd, "hard.parquet"));
    symlinkSync("data", join(cwd, "alias"));
    symlinkSync(log, join(cwd, "log.jsonl"));
    const cases = [
      [shards[0], shards[0], /which the command reads/],
      [shards[0], "soft.parquet", /which the command reads/],
      [shards[0], shards[1], /a shard of the same data/],
      ["data", "hard.parquet", /which the command reads/],
      ["data", "log.jsonl", /which the command reads/],
      ["data", "data/kept.parquet", /a part of the data/],
      ["data", "alias/new/kept.jsonl", /a part of the data/],
    ];
    for (const [data, output, message] of cases)
      expectRefusal(await cliInProcess(["curate", "-j", data, "--missed-by", log, "-o", output], { cwd }), message);
    expect(readdirSync(join(cwd, "data")).map((name) => new Uint8Array(readFileSync(join(cwd, "data", name))))).toEqual(
      bytes,
    );
  });

  test("is not written if the data changes between the decisions and the copy", async () => {
    const [jsonFile, output] = [dataFile(ROWS), outputFile()];
    const missedBy = await logOf(jsonFile, () => 0);
    // The copy looks at the signal, and by then the output has a temporary file.
    const { signal } = new AbortController();
    const spy = jest.spyOn(AbortSignal.prototype, "throwIfAborted").mockImplementation(() => {
      if (readdirSync(dirname(output)).length > 0) writeFileSync(jsonFile, asLines(ROWS.toReversed()));
    });
    const curated = curate({ jsonFile, missedBy, output, signal }).finally(() => spy.mockRestore());
    await expect(curated).rejects.toThrow(/changed while it was being read/);
    expect(readdirSync(dirname(output))).toEqual([]);
  });

  test("stays the earlier file when the disk fills", async () => {
    const [jsonFile, output] = [dataFile(parquetOf(ROWS.map(embedded)), "a.parquet"), outputFile("kept.parquet")];
    writeFileSync(output, "earlier");
    const words = [process.execPath, CLI, "curate", "-j", jsonFile, "--missed-by", await logOf(jsonFile, () => 0)];
    const ended = await start("bash", ["-c", 'ulimit -f 4; exec "$@"', "bash", ...words, "-o", output]).ended;
    expectRefusal(ended, /Cannot write .*kept\.parquet: the file size limit/);
    expect([readdirSync(dirname(output)), readFileSync(output, "utf8")]).toEqual([["kept.parquet"], "earlier"]);
  });

  describe("of many bytes", () => {
    const rows = Array.from({ length: 40 }, (_, n) => ({
      ...ROWS[n % 12],
      id: `r${n}`,
      notes: `${n}`.padEnd(1e6, "ab"),
    }));
    let [jsonFile, missedBy] = ["", ""];
    beforeAll(async () => {
      jsonFile = dataFile(rows);
      missedBy = await logOf(jsonFile, () => 0);
    });

    test("leaves nothing behind after Ctrl-C", async () => {
      const output = outputFile("kept.parquet");
      const { child, ended } = start(process.execPath, [
        CLI,
        "curate",
        "-j",
        jsonFile,
        "--missed-by",
        missedBy,
        "-o",
        output,
      ]);
      while (child.exitCode === null && !readdirSync(dirname(output)).some((name) => name.endsWith(".tmp")))
        await sleep(5);
      child.kill("SIGINT");
      expect(await ended).toMatchObject({ status: 130, stderr: expect.stringContaining("Nothing was written") });
      expect(readdirSync(dirname(output))).toEqual([]);
    });

    test("has row groups of bounded size, from JSON and from parquet", async () => {
      const [first, second] = [outputFile("a.parquet"), outputFile("b.parquet")];
      await curate({ jsonFile, missedBy, output: first });
      await curate({ jsonFile: first, missedBy, output: second });
      for (const path of [first, second]) {
        const file = await asyncBufferFromFile(path);
        expect((await parquetMetadataAsync(file)).row_groups.map(({ num_rows }) => Number(num_rows))).toEqual([34, 6]);
        expect((await parquetReadObjects({ file })).every(({ notes }, n) => notes === rows[n].notes)).toBe(true);
      }
    });
  });

  const ODD = '"long":9007199254740993,"one":1.0,"tiny":1E-7,"gap":NaN,"text":"1.0, \\"2\\" \\u00001","nul":"\\u00005"';
  const lines = ROWS.slice(0, 4).map((row) => `${JSON.stringify(row).slice(0, -1)},${ODD}}`);
  test.each([
    ["JSON lines", `\ufeff${lines.join("\r\n\r\n")}`],
    ["a list", `[\n${lines.join(",\n")}\n]`],
    ["a wrapped list", `{"version": 1.0, "rows": [${lines}]}`],
    ["UTF-16", Buffer.from(`\ufeff[${lines}]`, "utf16le")],
  ])("keeps every value of %s exactly", async (_, content) => {
    const jsonFile = dataFile(content, "data.json");
    expect(readFileSync(await curateHalf(jsonFile), "utf8")).toBe(`${lines[0]}\n${lines[2]}\n`);
    const [row] = await parquetReadObjects({
      file: await asyncBufferFromFile(await curateHalf(jsonFile, "a.parquet")),
    });
    expect(row).toMatchObject({ long: 9007199254740993n, one: 1, tiny: 1e-7, gap: Number.NaN, nul: "\u00005" });
  });

  test("keeps JSON exact wherever its chunks end", () =>
    fc.assert(
      fc.asyncProperty(
        fc.jsonValue({ stringUnit: fc.constantFrom(...'\0"\\,1e-') }),
        fc.integer({ min: 1, max: 9 }),
        async (value, size) => {
          const text = JSON.stringify(value);
          let marked = "";
          for await (const chunk of markChunks(text.match(new RegExp(`.{1,${size}}`, "gs")))) marked += chunk;
          expect(exactText(JSON.parse(marked))).toBe(text);
        },
      ),
    ));

  test.each(["kept.jsonl", "kept.parquet"])("of a table is text, and %s can be run on", async (name) => {
    const cells = ROWS.slice(0, 4).map(({ image_path, instruction, bbox_xyxy }) => [
      image_path,
      instruction,
      ...bbox_xyxy,
      "007",
    ]);
    const table = dataFile(["image_path,instruction,x1,y1,x2,y2,code", ...cells].join("\n"), "data.csv");
    const jsonFile = await curateHalf(table, name);
    const [log] = await evaluate({ jsonFile, imagesDir: TOY_BENCHMARK.imagesDir, groupBy: "code", model: () => "" });
    expect(log.sample_results).toMatchObject([0, 2].map((n) => ({ bbox: ROWS[n].bbox_xyxy, groups: { code: "007" } })));
  });

  test.each([
    [["1", '"a"'], /row 3: "odd" is text, but a whole number in .*row 1/],
    [["[[1]]", "[{}]"], /row 3: "odd\[\]" is an object, but a list/],
    [["9007199254740993", "0.5"], /row 1: "odd" would be rounded/],
    [["1", "18446744073709551616"], /row 3: "odd" does not fit in 64 bits/],
    [["{}", "null"], /row 1: "odd" is always an empty object/],
  ])("cannot be parquet where one column holds %j", async ([first, third], message) => {
    const odd = [first, "true", third].map((value, n) => `${JSON.stringify(ROWS[n]).slice(0, -1)},"odd":${value}}\n`);
    await expect(curateHalf(dataFile(odd.join("")), "kept.parquet")).rejects.toThrow(message);
    expect(existsSync(await curateHalf(dataFile(odd.join(""))))).toBe(true);
  });

  test("can be run on and curated again, with its images in base64", async () => {
    const lines = await curateHalf(dataFile(parquetOf(ROWS.map(embedded)), "a.parquet"));
    const jsonFile = await curateHalf(await curateHalf(lines, "kept.parquet"));
    const seen = [];
    await evaluate({ jsonFile, concurrency: 1, model: (image) => `${seen.push(new Uint8Array(readFileSync(image)))}` });
    expect(seen).toHaveLength(2);
    expect(seen).toEqual(expect.arrayContaining([ROWS[0], ROWS[8]].map((row) => embedded(row).image)));
  });

  test("holds embedded images, which JSON lines have in base64", async () => {
    const rows = ROWS.slice(0, 4).map(embedded);
    const jsonFile = dataFile(parquetOf(rows), "a.parquet");
    const file = await asyncBufferFromFile(await curateHalf(jsonFile, "kept.parquet"));
    expect(await parquetReadObjects({ file, utf8: false })).toEqual([rows[0], rows[2]]);
    expect(readLines(await curateHalf(jsonFile))).toEqual(
      [rows[0], rows[2]].map((row) => ({ ...row, image: Buffer.from(row.image).toString("base64") })),
    );
  });
});
