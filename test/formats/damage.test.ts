import { readFileSync, writeFileSync } from "node:fs";
import { extname, join, resolve } from "node:path";
import { columnFromArray, dictionary, tableFromColumns, tableToIPC, utf8 } from "@uwdata/flechette";
import { parquetMetadata } from "hyparquet";
import { parquetWriteBuffer } from "hyparquet-writer";
import { BOX_ROWS } from "../helpers/benchmarks";
import { scratch, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { countRows, drawDamagedFile, readOrRefuse } from "./damage.js";

const { GELATO_SEED = "6", GELATO_FUZZ_ROUNDS = "500" } = process.env;
const load = (name) => readFileSync(join("test/fixtures/columnar", extname(name).slice(1), name));

test.each([
  ["hang.parquet", /damaged/],
  ["bad-page-crc.parquet", /a page does not match its checksum/],
  ["cut-file.arrow", /its footer is missing/],
  ["flip-16-of-24.arrow", /a column does not fit its record batch/],
  ["hog.arrow", /a list in a header is longer than the header/],
])("check refuses %s", async (name, detail) => {
  const path = resolve("test/fixtures/cases/damaged-columnar", name);
  const { status, stderr } = await cliInProcess(["check", path, "-i", TOY_BENCHMARK.imagesDir, "--draw", "0"]);
  expect(status).toBe(1);
  expect(stderr).toContain(name);
  expect(stderr).toMatch(/it is cut off or damaged.*\. Download or save it again/);
  expect(stderr).toMatch(detail);
});

test("check refuses a file whose damage lies past its first window", async () => {
  const cells = { image_path: BOX_ROWS[0].image_path, instruction: "Click", bbox_xyxy: "1 2 30 40" };
  const columnData = Object.entries(cells).map(([name, cell]) => ({ name, data: Array(12_000).fill(cell) }));
  const bytes = new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: 11_500 }));
  const start = Number(parquetMetadata(bytes).row_groups[1].columns[0].meta_data.data_page_offset);
  const path = scratchFile("late.parquet", bytes.fill(255, start, start + 8));
  const { status, stdout, stderr } = await cliInProcess(["check", path, "-i", TOY_BENCHMARK.imagesDir, "--draw", "0"]);
  expect([status, stdout + stderr]).toEqual([1, expect.stringMatching(/after row 11500: it is cut off or damaged/)]);
});

test.each(["rows-stream.arrow", "rows-file.arrow"])("%s is refused wherever it is cut", async (name) => {
  const [bytes, path] = [load(name), join(scratch(), name)];
  for (let end = 8; end < bytes.length; end += 8) {
    writeFileSync(path, bytes.subarray(0, end));
    expect(await readOrRefuse(path)).toMatch(/cut off/);
  }
});

test("two Arrow streams in one file are not read as the first", async () => {
  const path = scratchFile("a.arrow", Buffer.concat([load("rows-stream.arrow"), load("rows-stream.arrow")]));
  expect(await readOrRefuse(path)).toMatch(/more follows its end marker/);
});

test.each([
  [utf8(), [0, 3, 8, 11], /a column does not fit/],
  [dictionary(utf8()), [0, 1, 0], /missing from its dictionary/],
])("an Arrow offset or index that points past its values is damage: %#", async (type, numbers, message) => {
  const bytes = Buffer.from(tableToIPC(tableFromColumns({ text: columnFromArray(["abc", "defgh", "abc"], type) }), {}));
  bytes.writeInt32LE(99, bytes.lastIndexOf(Buffer.from(Int32Array.from(numbers).buffer)) + 4);
  expect(await readOrRefuse(scratchFile("a.arrow", bytes))).toMatch(message);
});

test.each([1, 2])("a checksum covers the last byte of each column, in pages of version %d", async (version) => {
  const sound = load(`rows-checksums-${version}.parquet`);
  for (const { meta_data: chunk } of parquetMetadata(new Uint8Array(sound)).row_groups[1].columns) {
    const bytes = Buffer.from(sound);
    bytes[Number((chunk.dictionary_page_offset ?? chunk.data_page_offset) + chunk.total_compressed_size) - 1] ^= 1;
    expect(await readOrRefuse(scratchFile("a.parquet", bytes))).toMatch(/does not match its checksum/);
  }
});

test("a damaged file is refused in our own words, or gives all its rows", async () => {
  const folder = scratch();
  let refused = 0;
  for (let round = 0; round < Number(GELATO_FUZZ_ROUNDS); round += 1) {
    const { name, bytes } = drawDamagedFile(GELATO_SEED, round);
    const path = join(folder, `damaged${extname(name)}`);
    writeFileSync(path, bytes);
    const outcome = await readOrRefuse(path);
    if (typeof outcome === "string") refused += 1;
    else expect({ round, rows: outcome }).toEqual({ round, rows: await countRows(name) });
  }
  expect(refused).toBeGreaterThan(Number(GELATO_FUZZ_ROUNDS) / 2);
});
