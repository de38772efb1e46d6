import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import sharp from "sharp";
import { check } from "../../src/commands/check.js";
import { pinWindow } from "../../src/datasets/images/checksums.js";
import { checkImages } from "../../src/datasets/images/screenshots.js";
import { readBenchmarks, readProgramRows } from "../../src/datasets/read-benchmark.js";
import { select } from "../../src/datasets/select.js";
import { sha256 } from "../../src/support/disk/files.js";
import { UNWATCHED } from "../../src/support/watcher.js";
import { DATA, scratch, scratchFile, TOY_BENCHMARK, testWithData } from "../helpers/files";
import { WRITERS } from "../helpers/row-files";

const ALL = { includeRefusal: true, filter: [] };
const { imagesDir } = TOY_BENCHMARK;
const windowsOf = (rows) => ({ first: { rows, bytes: Infinity }, later: { rows, bytes: Infinity } });
const asLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const plainRows = (count, boxOf = () => [10, 10, 50, 50]) =>
  Array.from({ length: count }, (_, id) => ({ id, image: "screen-00.png", instruction: "A", bbox_xyxy: boxOf(id) }));
const open = async (path, options) => (await readBenchmarks(path, { imagesDir, ...options }))[0];
const makePng = (width) =>
  sharp({ create: { width, height: 200, channels: 3, background: "grey" } })
    .png()
    .toBuffer();

async function collect(source) {
  const windows = [];
  for await (const window of source.windows()) windows.push(window);
  expect(windows.map(({ isLast }) => isLast)).toEqual(windows.map((_, index) => index === windows.length - 1));
  return windows;
}

test("the same rows give the same samples and findings in one window or twelve, in every format", async () => {
  const images = await Promise.all([300, 310, 320].map(makePng));
  const rarely = (usual, ...odd) => fc.oneof({ weight: 12, arbitrary: usual }, fc.constantFrom(...odd));
  const usualBox = fc.integer({ min: 2, max: 140 }).map((at) => `[${at}, ${at}, ${at + 150}, ${at + 50}]`);
  const row = fc.record({
    id: rarely(fc.nat(9999).map(String), "a", "a#2", ""),
    image: fc.constantFrom(...images),
    image_path: fc.constantFrom("a.png", "b/c.png", "./a.png", "../d.png", ""),
    instruction: rarely(fc.constantFrom("Open", 'Say "点击", twice'), " <image> "),
    bbox_xyxy: rarely(usualBox, "[0, 0, 0, 0]", "[1000, 900, 1100, 950]", "[1.25, 5, 1.5, 9]", "[2.5, 3, 20.5, 9]"),
    GUI_types: fc.constantFrom("", "Icon", "Icon; Button"),
    site: fc.constantFrom("web", "app"),
  });
  const summarise = async (benchmark, choice) => {
    const windows = await collect(await checkImages(select(benchmark, choice)));
    const pinned = await Promise.all(windows.map((window) => pinWindow(window)));
    const describe = ({ id, imagePath, imageKey, instruction, target, tags, labels, groups }) =>
      JSON.stringify([id, imagePath, imageKey, instruction, target, tags, labels, groups]);
    const { coverage, findings, sha256 } = windows.at(-1);
    const asked = {
      samples: pinned.flatMap(({ samples, checksums }) => samples.map((one) => describe(one) + checksums.get(one))),
      skipped: windows.flatMap(({ skipped }) => skipped.map(describe)),
      badRows: windows.flatMap(({ badRows }) => badRows),
      coverage,
    };
    return { asked, findings, sha256, imagesDir: benchmark.imagesDir, count: windows.length };
  };
  const property = fc.asyncProperty(
    fc.array(row, { minLength: 36, maxLength: 36 }),
    fc.record({ includeRefusal: fc.boolean(), filter: fc.constantFrom([], ["site=web"]) }),
    async (given, choice) => {
      // The first window tells how rows are read, so it is an ordinary one.
      const usual = { instruction: "Open", bbox_xyxy: "[5, 5, 250, 150]" };
      const rows = given.map((one, index) => ({ ...one, ...(index < 3 && usual) }));
      const options = { groupBy: ["site"] };
      const readers = Object.entries(WRITERS).map(([suffix, write]) => {
        const path = scratchFile(`a.${suffix}`, write(rows));
        return (windows) => open(path, { ...options, windows });
      });
      readers.push((windows) => readProgramRows(rows.values(), { ...options, windows }));
      const asked = [];
      for (const read of readers) {
        const one = await summarise(await read(undefined), choice);
        expect(await summarise(await read(windowsOf(3)), choice)).toEqual({ ...one, count: 12 });
        expect([one.count, one.asked.badRows]).toEqual([1, []]);
        asked.push(one.asked);
      }
      expect(asked).toEqual(readers.map(() => asked[0]));
    },
  );
  await fc.assert(property, { seed: Number(process.env.GELATO_SEED ?? 6), numRuns: 6, endOnFailure: true });
});

test.each([
  [undefined, [10_000, 1000, 1]],
  [true, [...Array(11).fill(1000), 1]],
  [false, [11_001]],
])("with stream %s, the windows have their documented sizes", async (stream, sizes) => {
  const benchmark = await open(scratchFile("a.jsonl", asLines(plainRows(11_001))), { stream });
  expect((await collect(benchmark)).map(({ samples }) => samples.length)).toEqual(sizes);
  expect(benchmark.mostRows).toBe(11_001);
});

testWithData("a published benchmark is official in several windows too", async () => {
  const path = join(DATA, "benchmarks/osworld-g-eval-refined.json");
  const [one, several] = await Promise.all(
    [undefined, windowsOf(50)].map(async (windows) =>
      (await collect(select(await open(path, { windows }), ALL))).at(-1),
    ),
  );
  expect([several.coverage, several.findings]).toEqual([{ total: 564 }, one.findings]);
});

test("check notices boxes that lie off their images, however late they come", async () => {
  const rows = plainRows(15_100, (id) => (id < 10_000 ? [10, 10, 50, 50] : [5000, 5000, 5050, 5050]));
  const { findings } = await check({ jsonFile: scratchFile("a.jsonl", asLines(rows)), imagesDir, draw: 0 }, UNWATCHED);
  expect(findings).toMatchObject([
    { code: "implausible-boxes", message: expect.stringMatching(/row 10001: .* lies outside it \(5100 of 15100 /) },
  ]);
});

test("check lists the bad rows and images of every window", async () => {
  const rows = plainRows(10_003);
  for (const index of [0, 10_001]) rows[index].bbox_xyxy = [1];
  for (const index of [1, 10_002]) rows[index].image = `lost-${index}.png`;
  const checked = check({ jsonFile: scratchFile("a.jsonl", asLines(rows)), imagesDir, draw: 0 }, UNWATCHED);
  const { problems } = await checked.catch((error) => error);
  expect(problems.map((text) => Number(/row (\d+)/.exec(text)[1]))).toEqual([1, 2, 10_002, 10_003]);
});

describe("a file that is altered between two windows", () => {
  const text = asLines(plainRows(3000));
  const other = text.replaceAll('"A"', '"B"');
  async function readAltering(alter, after) {
    const path = scratchFile("a.jsonl", text);
    const benchmark = await open(path, { windows: windowsOf(500) });
    const windows = [];
    for await (const window of benchmark.windows()) if (windows.push(window) === after) alter(path);
    expect(new Set([benchmark, ...windows].map((one) => one.sha256))).toEqual(new Set([sha256(text)]));
    return { benchmark, samples: windows.flatMap(({ samples }) => samples), last: windows.at(-1) };
  }
  const replace = (content) => (path) => renameSync(scratchFile("b", content), path);

  test.each([
    ["rewritten in place", (path) => writeFileSync(path, other, { flag: "r+" })],
    ["cut short", (path) => truncateSync(path, 1000)],
    ["emptied", (path) => truncateSync(path)],
    ["added to", (path) => writeFileSync(path, other, { flag: "a" })],
    ["replaced", replace(other)],
    ["removed", (path) => rmSync(path)],
  ])("%s, ends with a finding and none of the new rows", async (_, alter) => {
    for (const after of [1, 5]) {
      const { benchmark, samples, last } = await readAltering(alter, after);
      expect(samples.map(({ instruction }) => instruction).join("")).toBe("A".repeat(500 * after));
      expect(last).toMatchObject({
        isLast: true,
        findings: [{ code: "annotations-changed", severity: "invalid" }],
        badRows: [{ id: "(unread rows)" }],
      });
      await expect(benchmark.checkUnchanged()).rejects.toThrow(/a.jsonl changed while it was being read/);
    }
  });

  test.each([
    ["touched", (path) => utimesSync(path, 5, 5)],
    ["replaced by a copy", replace(text)],
  ])("%s, is read to its end", async (_, alter) => {
    const { samples, last } = await readAltering(alter, 2);
    expect([samples.length, last.findings, last.badRows]).toEqual([3000, [], []]);
  });
});

test("a pipe and an array can be passed over twice, and an iterator's later windows once", async () => {
  const [rows, pipe] = [plainRows(5), join(scratch(), "pipe")];
  spawnSync("mkfifo", [pipe]);
  spawn("cp", [scratchFile("a.jsonl", asLines(rows)), pipe]);
  const options = { imagesDir, windows: windowsOf(2) };
  const [piped, listed] = [await open(pipe, options), await readProgramRows(rows, options)];
  const once = await readProgramRows(rows.values(), options);
  const readIds = async (benchmark) => (await collect(benchmark)).map(({ samples }) => samples.map(({ id }) => id));
  for (const benchmark of [piped, piped, listed, listed, once])
    expect(await readIds(benchmark)).toEqual([["0", "1"], ["2", "3"], ["4"]]);
  expect([piped, listed, once].map(({ isRepeatable }) => isRepeatable)).toEqual([true, true, false]);
  expect(piped.sha256).toBe(sha256(asLines(rows)));
  await expect(readIds(once)).rejects.toThrow(/can be read only once/);
});

test("a program's rows have the hash that stored journals have, which covers the last row too", async () => {
  const image = await makePng(300);
  const rows = [...plainRows(2), { ...plainRows(3)[2], image, image_path: "a.png" }];
  const target = { kind: "box", box: [10, 10, 50, 50] };
  const names = ["screen-00.png", "screen-00.png", `${sha256(image).slice(0, 16)}/a.png`];
  const windows = await collect(await readProgramRows(rows, { windows: windowsOf(2) }));
  expect(windows.at(-1).sha256).toBe(sha256(JSON.stringify(names.map((name, id) => [`${id}`, name, "A", target]))));
});

test("unpacking is only a policy, and mends the cache", async () => {
  const image = await makePng(333);
  const path = scratchFile("a.jsonl", asLines([{ ...plainRows(1)[0], image: image.toString("base64") }]));
  const name = `${sha256(image).slice(0, 16)}.png`;
  const kept = await open(path, { unpack: false });
  expect([kept.imagesDir, kept.first.samples[0].imagePath]).toEqual([undefined, name]);
  expect(image.equals(kept.first.samples[0].image)).toBe(true);
  const file = join((await open(path)).imagesDir, name);
  expect(existsSync(file)).toBe(true);
  writeFileSync(file, "damaged");
  expect((await open(path)).first.samples).toMatchObject([{ imagePath: name, image: file }]);
  expect(readFileSync(file).equals(image)).toBe(true);
});
