// @quick
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { binary, columnFromArray, tableFromColumns, tableToIPC, utf8 } from "@uwdata/flechette";
import { parquetWriteBuffer } from "hyparquet-writer";
import { openRows } from "../../src/formats/open.js";
import { encode } from "../../src/formats/write/encode.js";
import { encodeParquet } from "../../src/formats/write/to-parquet.js";
import { sha256 } from "../../src/support/disk/files.js";
import { scratchFile } from "../helpers/files";

/** make_dataset_files.py and make_columnar_files.py, in scripts/reference/fixtures, wrote these. */
const fixture = (name, folder = "datasets") => resolve("test/fixtures", folder, name);

async function readValues(path) {
  const rows = [];
  for await (const batch of (await openRows(path)).batches()) rows.push(...batch);
  expect(rows.every(({ number }, index) => number === index + 1)).toBe(true);
  return rows.map(({ value }) => value);
}

async function save(name, chunks) {
  const copies = [];
  for await (const chunk of chunks) copies.push(Buffer.from(chunk));
  return scratchFile(name, Buffer.concat(copies));
}

const copy = async (path, kind) =>
  save(`copy.${kind}`, encode([{ source: await openRows(path), isKept: () => true, last: Infinity }], kind));

const ENCODED = readdirSync("test/fixtures/columnar", { recursive: true }).filter((name) => name.includes("/rows-"));
test.each(ENCODED)("%s gives its rows, and so does a copy of it", async (name) => {
  const expected = Array.from({ length: 60 }, (_, row) => ({
    text: row % 9 ? `Open the item that is numbered ${(row * row) % 37}` : null,
    box: row % 7 ? [row, 7, row * 1000, -(2 ** 40)].slice(0, row % 5).map(BigInt) : null,
    image: { bytes: Uint8Array.from(Buffer.alloc(3 * (row % 6), Buffer.of(row % 4, 255, 0))), path: `${row % 4}.png` },
    ...{ share: row / 4, flag: row % 3 === 0, count: row * row - 99, code: Uint8Array.of(row, 1) },
  }));
  expect(await readValues(fixture(name, "columnar"))).toEqual(expected);
  expect(await readValues(await copy(fixture(name, "columnar"), "parquet"))).toEqual(expected);
});

test("a ClassLabel is read as its name, also in a list or a struct, and in a copy", async () => {
  const expected = [
    { kind: "icon", kinds: ["text", "icon"], about: { kind: "text", count: 1 }, n: 1 },
    { kind: null, kinds: [], about: null, n: 1 },
    { kind: null, kinds: null, about: null, n: 1 },
  ];
  expect(await readValues(fixture("class-labels.parquet"))).toEqual(expected);
  expect(await readValues(await copy(fixture("class-labels.parquet"), "parquet"))).toEqual(expected);
  const saved = await readValues(fixture("saved/train/data-00000-of-00001.arrow"));
  expect(saved.map(({ ui_type }) => ui_type)).toEqual(["text", "icon"]);
});

test("a file with a thousand values to a byte is not taken for a damaged one", async () => {
  const values = await readValues(fixture("parquet/dense.parquet", "columnar"));
  const same = "a long text that is the same in every row";
  expect(values).toHaveLength(100_000);
  expect(values.at(-1)).toEqual({ same, nothing: null, number: 99_999, mask: Array(20).fill(1) });
});

test("nor is one with Arrow's rarer types", async () => {
  expect(await readValues(fixture("arrow/rare-types.arrow", "columnar"))).toEqual([
    { sparse: 1, dense: 3, runs: "x", interval: Float64Array.of(1, 2, 3), nulls: Array(5000).fill(null), long: [true] },
    { sparse: "b", dense: "a", runs: "x", interval: null, nulls: [], long: [] },
    { sparse: 3, dense: 2, runs: "y", interval: null, nulls: null, long: null },
  ]);
});

test("the lists of older writers, and a map's keys, are copied as they are", async () => {
  const int = (name, repetition_type = "REQUIRED") => ({ name, type: "INT32", repetition_type });
  const group = (name, repetition_type, children, converted_type?) => [
    { name, repetition_type, num_children: children.length, converted_type },
    ...children.flat(),
  ];
  const schema = group("schema", "REQUIRED", [
    int("bare", "REPEATED"),
    group("short", "OPTIONAL", [int("array", "REPEATED")], "LIST"),
    group("points", "OPTIONAL", [group("array", "REPEATED", [int("x"), int("y", "OPTIONAL")])], "LIST"),
    group("map", "OPTIONAL", [group("entries", "REPEATED", [int("keys"), int("values", "OPTIONAL")])], "MAP"),
  ]);
  const entries = [9, 1].map((keys) => ({ keys, values: keys > 1 ? null : 5 }));
  const rows = [
    { bare: [1, 2], short: { array: [3] }, points: { array: [{ x: 4, y: null }] }, map: { entries } },
    { bare: [], short: null, points: { array: [] }, map: { entries: [] } },
  ];
  const path = await save("old.parquet", encodeParquet({ schema, metadata: [], batches: () => [rows] }));
  expect(readFileSync(await copy(await copy(path, "parquet"), "jsonl"), "utf8").split("\n")).toEqual([
    '{"bare":[1,2],"short":[3],"points":[{"x":4,"y":null}],"map":{"9":null,"1":5}}',
    '{"bare":[],"short":null,"points":[],"map":{}}',
    "",
  ]);
});

test.each(["types.parquet", "types.arrow", "types-file.arrow"])("%s gives plain values", async (name) => {
  const bytes = (text) => Uint8Array.from(Buffer.from(text));
  const columns = {
    long: [2n ** 62n + 1n, -1n, null],
    single: [0.5, Number.NaN, null],
    flag: [true, false, null],
    text: ["点击", "", null],
    bytes: [bytes("plain"), bytes(""), null],
    small: [[1, 2], [], null],
    nested: [[[1.5, null], []], [null], null],
    pair: [1, 3, 5].map((first) => [first, first + 1]),
    struct: [{ a: 1n, b: [bytes("x")] }, { a: null, b: null }, null],
    map: [{ a: [1] }, {}, null],
    category: ["web", "web", null],
    time: [new Date("2025-01-02T03:04:05Z"), new Date(0), null],
    money: [1.25, -3, null],
    json: [{ a: [1] }, 2, null],
    nothing: [null, null, null],
  };
  expect(await openRows(fixture(name))).toMatchObject({ columns: Object.keys(columns), count: 3 });
  const values = await readValues(fixture(name));
  for (const [column, cells] of Object.entries(columns)) expect(values.map((value) => value[column])).toEqual(cells);
});

test.each([1, 2])("lists may cross parquet's pages of version %d", async (version) => {
  const list = (row) => (row % 7 ? Array.from({ length: row % 23 }, (_, item) => BigInt(item)) : null);
  expect(await readValues(fixture(`pages-${version}.parquet`))).toEqual(
    Array.from({ length: 300 }, (_, row) => ({ list: list(row), text: `row ${row}` })),
  );
});

describe("pages and record batches of many images", () => {
  /** Each image by its hash. No batch is large, and no image keeps others in memory. */
  async function hashed(path, findImages) {
    const hashes = [];
    for await (const batch of (await openRows(path)).batches()) {
      const images = batch.map(({ value }) => findImages(value));
      const all = images.flat().filter(Boolean);
      expect(all.length).toBeLessThanOrEqual(6);
      expect(all.map(({ buffer }) => buffer.byteLength)).toEqual(all.map(({ length }) => length));
      hashes.push(...images.map((some) => some?.map((bytes) => sha256(bytes))));
    }
    return hashes;
  }
  // Random, then repeating, so that Snappy has both literals and copies.
  const images = Array.from({ length: 12 }, () => Buffer.alloc(1e6, randomBytes(999)).fill(randomBytes(4e5), 0, 4e5));
  const expected = images.map((bytes) => [sha256(bytes)]);

  test.each(["zstd", "gzip", "brotli"])("pyarrow's, with %s", async (codec) => {
    const keys = [0, 1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 1, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20];
    const cells = keys.map((key) => [sha256(Buffer.alloc(1_010_000, Buffer.from([key, ...Array(100).keys()])))]);
    const path = fixture(`large-pages-${codec}.parquet`);
    expect(await hashed(path, (row) => row.images?.map(({ bytes }) => bytes))).toEqual(
      cells.toSpliced(14, 0, undefined, []),
    );
  });

  test.each(["SNAPPY", "UNCOMPRESSED"])("parquet, %s", async (codec) => {
    const columnData = [
      { name: "image", type: "BYTE_ARRAY", encoding: "PLAIN", data: images.map((one) => Uint8Array.from(one)) },
    ];
    const buffer = parquetWriteBuffer({ columnData, codec, pageSize: 1e8, statistics: false });
    expect(await hashed(scratchFile("a.parquet", new Uint8Array(buffer)), ({ image }) => [image])).toEqual(expected);
  });

  test("parquet whose Snappy page is one literal, as Go's compressor makes it", async () => {
    const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);
    const SNAPPY = (page) =>
      Buffer.concat([
        Buffer.of(...varint(page.length), 63 << 2),
        Buffer.from(Uint32Array.of(page.length - 1).buffer),
        page,
      ]);
    const columnData = [
      { name: "image", type: "BYTE_ARRAY", encoding: "PLAIN", data: images.map((one) => Uint8Array.from(one)) },
    ];
    const buffer = parquetWriteBuffer({ columnData, compressors: { SNAPPY }, pageSize: 1e8, statistics: false });
    expect(await hashed(scratchFile("a.parquet", new Uint8Array(buffer)), ({ image }) => [image])).toEqual(expected);
  });

  test("Arrow", async () => {
    const texts = images.map((_, index) => `row ${index}`);
    const table = tableFromColumns({ image: columnFromArray(images, binary()), text: columnFromArray(texts, utf8()) });
    const path = scratchFile("a.arrow", tableToIPC(table, { format: "stream" }));
    expect(await hashed(path, ({ image }) => [image])).toEqual(expected);
    expect((await readValues(path)).map(({ text }) => text)).toEqual(texts);
  });
});
