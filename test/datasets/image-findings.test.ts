import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import sharp from "sharp";
import { Plausibility } from "../../src/datasets/plausibility.js";
import { evaluate } from "../../src/index.js";
import { BOX_ROWS, folderWith, readOne } from "../helpers/benchmarks";
import { DATA, ROOT, scratch, scratchFile, TOY_BENCHMARK, testWithData, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { cli, expectRefusal } from "../helpers/runs";

const { jsonFile, imagesDir } = TOY_BENCHMARK;
const TOY = ["-m", toyModel("qwen3"), "--prompt-mode", "gelato", "--threads", "1"];
const [ROW] = BOX_ROWS;
const QUESTION = { instruction: ROW.instruction, bbox_xyxy: ROW.bbox_xyxy };
const model = () => "(623,661)"; // in ROW's box
const codesOf = ({ findings }) => findings.map(({ code }) => code);

/** The toy screenshots, the first `count` of them scaled. */
async function scaled(factor, count = Infinity) {
  const folder = folderWith({}, ".");
  for (const name of readdirSync(imagesDir).slice(0, count)) {
    const image = sharp(join(imagesDir, name));
    await image.resize(factor * (await image.metadata()).width).toFile(join(folder, name));
  }
  return folder;
}

describe("images of other sizes than are annotated", () => {
  test("the toy benchmark enlarged twice is refused, by its sizes and not by its boxes", async () => {
    const refused = await cli([...TOY, "-j", jsonFile, "-i", await scaled(2)]);
    expectRefusal(refused, /the image is 640x384, but the annotation says 320x192/);
    expect(refused.stderr).not.toMatch(/--box-format|Loading/);
  });

  test("are accepted in their own benchmark's log, and in no other", async () => {
    const folders = { jsonFile: [jsonFile, jsonFile], imagesDir: [await scaled(4), imagesDir] };
    const logs = await evaluate({ ...folders, model, maxSamples: 1, accept: "image-sizes" });
    expect(logs.map(({ findings }) => findings)).toMatchObject([[{ code: "image-sizes", accepted: true }], []]);
  });

  test("one among many is a note", async () => {
    const { status, stdout } = await cliInProcess(["check", jsonFile, "-i", await scaled(2, 1), "--json", "--draw=0"]);
    expect([status, codesOf(JSON.parse(stdout))]).toEqual([0, ["odd-images"]]);
  });
});

describe("an EXIF rotation", () => {
  const saved = (format, orientation) =>
    sharp(join(imagesDir, ROW.image_path)).withMetadata({ orientation }).toFormat(format).toBuffer();

  test("is refused, where the upright image is a hit", async () => {
    const [cwd, run] = [join(ROOT, "test/fixtures/cases/exif"), [...TOY, "-o", scratch(), "-j"]];
    expectRefusal(await cli([...run, "b.csv"], { cwd }), /b.csv, row 2: .* s.jpg has an EXIF rotation .* by 180°/);
    expect((await cli([...run, "upright.csv"], { cwd })).stdout).toContain("100.00% (1/1)");
  });

  test.each(["jpeg", "png", "webp", "tiff"])("is found in %s bytes, and orientation 1 is none", async (format) => {
    const run = async (orientation) =>
      evaluate({ model, samples: [{ ...QUESTION, image: await saved(format, orientation) }] });
    for (const orientation of [2, 6, 8]) await expect(run(orientation)).rejects.toThrow(`orientation ${orientation}`);
    expect(await run(1)).toMatchObject([{ official: { correct: 1 }, findings: [] }]);
  });

  const base64 = (bytes) => bytes.toString("base64");
  const parquetOf = (row) =>
    Buffer.from(
      parquetWriteBuffer({ columnData: Object.entries(row).map(([name, cell]) => ({ name, data: [cell] })) }),
    );
  test.each([
    ["a.jsonl", (bytes) => JSON.stringify({ ...QUESTION, image: base64(bytes) })],
    ["a.tsv", (bytes) => `image\tinstruction\tbbox_xyxy\n${base64(bytes)}\ta\t1 1 9 9\n`],
    ["a.parquet", (bytes) => parquetOf({ image: new Uint8Array(bytes), instruction: "a", bbox_xyxy: "1 1 9 9" })],
  ])("is found inside %s, whole or streamed, and by check", async (name, write) => {
    const jsonFile = scratchFile(name, write(await saved("jpeg", 6)));
    for (const stream of [false, true])
      await expect(evaluate({ model, jsonFile, stream })).rejects.toThrow("rotated by 90°");
    const { status, stdout } = await cliInProcess(["check", jsonFile, "--json"]);
    expect([status, codesOf(JSON.parse(stdout))]).toEqual([1, ["exif-rotation"]]);
  });

  async function setOf(count, rowAt) {
    const lines = Array.from({ length: count }, (_, at) =>
      JSON.stringify({ ...QUESTION, image: ROW.image_path, ...rowAt(at + 1) }),
    );
    return join(folderWith({ "a.jsonl": lines.join("\n"), "turned.jpg": await saved("jpeg", 3) }, "."), "a.jsonl");
  }

  test("in a later row of a stream withholds the figure, also once the run is resumed", async () => {
    const jsonFile = await setOf(1100, (row) => ({ 1050: { image: "turned.jpg" }, 1060: { image: "lost.png" } })[row]);
    const options = { model, modelName: "m", jsonFile, stream: true, outputDir: scratch(), resume: true };
    expect(await evaluate(options)).toMatchObject([{ total: 1099 }]);
    writeFileSync(join(jsonFile, "../lost.png"), readFileSync(join(imagesDir, ROW.image_path)));
    const [log] = await evaluate(options);
    expect([log.total, log.official]).toEqual([1100, null]);
    expect(log.findings).toContainEqual(
      expect.objectContaining({ code: "exif-rotation", message: expect.stringContaining("row 1050") }),
    );
  });

  test("in a later row of a large set fails check", async () => {
    const jsonFile = await setOf(10_050, (row) => row === 10_040 && { image: "turned.jpg" });
    const { status, stderr } = await cliInProcess(["check", jsonFile, "--draw=0"]);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/Invalid \(exif-rotation\): .*row 10040/)]);
  });

  test("a stream stores each finding once, and a note counts all its rows", async () => {
    const odd = { 1: { image: "turned.jpg" }, 2: { instruction: "" } };
    const jsonFile = await setOf(2100, (row) => odd[row % 1000]);
    const [log] = await evaluate({ model, jsonFile, stream: true, accept: "exif-rotation" });
    expect(log.findings).toMatchObject([
      { code: "odd-rows", message: expect.stringContaining("(and 2 more like it: row 1002, row 2002)") },
      { code: "exif-rotation", accepted: true, message: expect.stringContaining("(3 of 2100 samples)") },
    ]);
    expect(log.official).toMatchObject({ total: 2100 });
  });
});

testWithData("no published annotations get an invalidating finding, whole or a file at a time", async () => {
  const files = ["benchmarks", "native"].flatMap((folder) =>
    readdirSync(join(DATA, folder), { recursive: true })
      .filter((name) => name.endsWith(".json"))
      .map((name) => join(DATA, folder, name)),
  );
  expect(files.length).toBeGreaterThan(26);
  for (const file of files) {
    const benchmark = await readOne(file);
    const plausibility = new Plausibility(benchmark);
    for (const sample of benchmark.samples) plausibility.add(sample, sample.statedSize);
    const findings = [...benchmark.findings, ...plausibility.findings];
    expect(findings.filter(({ severity }) => severity === "invalid")).toEqual([]);
  }
});

test("a CSV that `datasets` wrote with its images as Python's bytes gets a short message", async () => {
  const cell = `"{'bytes': b'\\x89PNG${"\\x00".repeat(5000)}', 'path': None}"`;
  const result = await cliInProcess([
    "check",
    scratchFile("a.csv", `image,instruction,bbox_xyxy\n${cell},A,"[1,1,9,9]"\n`),
  ]);
  expectRefusal(result, /a.csv, row 2 holds its image as the text of Python's bytes. .*to_parquet/);
  expect(result.stderr.length).toBeLessThan(500);
});
