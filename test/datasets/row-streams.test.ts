import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { readingRules } from "../../src/datasets/annotation-files.js";
import { readJsonLines, readJsonList } from "../../src/formats/json.js";
import { openRows } from "../../src/formats/open.js";
import { sha256 } from "../../src/support/disk/files.js";
import { scratchFile, TOY_BENCHMARK } from "../helpers/files";

const fixture = (name) => resolve("test/fixtures/datasets", name);
const open = (path) => openRows(path, readingRules({}));

async function collect(batches) {
  const rows = [];
  try {
    for await (const batch of batches) rows.push(...batch);
    return { rows };
  } catch (error) {
    return { rows, error: error.message };
  }
}
const read = async (path) => collect((await open(path)).batches());

describe("a text file gives its rows, however it is saved", () => {
  // Enough for several chunks, with characters that their ends cut in two.
  const rows = Array.from({ length: 3000 }, (_, id) => ({
    ...{ id, image_path: `${id}.png`, instruction: `点击 😀 "a, [b]" \\ {${id}}`, bbox: [1, 2, 3, 4] },
  }));
  const lines = rows.map((row) => JSON.stringify(row));
  const table = (separator) =>
    [Object.keys(rows[0]), ...rows.map(({ id, image_path }) => [id, image_path, '"点击\n""😀"""', '"[1, 2, 3, 4]"'])]
      .map((cells) => cells.join(separator))
      .join("\n");
  const numbered = (values, first = 1, step = 1) => values.map((value, at) => ({ number: first + step * at, value }));
  const cells = rows.map((row) => ({ ...row, id: `${row.id}`, instruction: '点击\n"😀"', bbox: "[1, 2, 3, 4]" }));
  const [fault, blank] = ["it is not valid JSON", { id: null, image_path: null, instruction: null, bbox: null }];
  const runs = [255, 257, 258, 200_000].map((n) => ["a", "b", "c"].map((letter) => letter.repeat(n)));
  const pair = ["a", "b"].map((name) => ({ instruction: name, image_path: `${name}.png` }));
  const texts = {
    "JSON lines": [`${lines.join("\n")}\n`, numbered(rows)],
    "JSON lines, with blank and bad ones": [
      `{"id": \n\n${lines.join("\n\n")}\n[1,\n{"a": NaN}`,
      [{ number: 1, fault }, ...numbered(rows, 3, 2), { number: 6002, fault }, { number: 6003, value: { a: null } }],
    ],
    "one sound line and a bad one": [`${lines[0]}\n{"id": `, [...numbered([rows[0]]), { number: 2, fault }]],
    "a list": [JSON.stringify(rows), numbered(rows)],
    "an indented list with NaN": [
      JSON.stringify(rows, null, 2).replaceAll(" 4\n", " NaN\n"),
      numbered(rows.map((row) => ({ ...row, bbox: [1, 2, 3, null] }))),
    ],
    "a wrapped list": [JSON.stringify({ samples: rows }, null, 2), numbered(rows)],
    "pandas' columns": [
      JSON.stringify({ instruction: { 0: "a", 1: "b" }, image_path: { 0: "a.png", 1: "b.png" } }),
      numbered(pair),
    ],
    "one line": [lines[0], numbered([rows[0]])],
    "an empty list": [" [ ]\n", []],
    "an empty file": ["", []],
    commas: [table(","), numbered(cells, 2)],
    "semicolons under a title": [`Our rows\n\n${table(";")}\n\n;;;\n`, numbered([...cells, blank, blank], 4)],
    "tabs, joined twice, with a long row": [
      `${table("\t")}\n${table("\t")}\n1\t2\t3\t4\t5`,
      [
        ...numbered(cells, 2),
        ...numbered(cells, 3003),
        {
          number: 6003,
          fault: "it has 5 cells, but the header has 4. Put quotes around a cell that holds the separator",
        },
      ],
    ],
    "long runs of letters": [
      `image_path,instruction\n${runs.map(([a, b, c]) => `${a}, "x ${b}"\n"${c}\n""",d`).join("\n")}`,
      numbered(
        runs.flatMap(([a, b, c]) => [
          { image_path: a, instruction: ` "x ${b}"` },
          { image_path: `${c}\n"`, instruction: "d" },
        ]),
        2,
      ),
    ],
    "padded bars": [table(" | "), numbered(cells, 2)],
  };
  const savings = {
    plain: (text) => text,
    "a BOM and CRLF": (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
    CR: (text) => text.replaceAll("\n", "\r"),
    "UTF-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
    "big-endian UTF-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  };
  test.each(Object.keys(texts))("%s", async (name) => {
    for (const save of Object.values(savings)) {
      const [text, expected] = texts[name];
      expect(JSON.stringify(await read(scratchFile("rows.txt", save(text))))).toBe(JSON.stringify({ rows: expected }));
    }
  });
});

test("JSON's rows do not depend on where its chunks end", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.jsonValue()), fc.integer({ min: 1, max: 9 }), async (values, size) => {
      const chunks = (text) => text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];
      const expected = JSON.stringify({ rows: values.map((value, index) => ({ number: index + 1, value })) });
      const list = readJsonList(chunks(JSON.stringify(values, null, 1)));
      const lines = readJsonLines(chunks(values.map((value) => JSON.stringify(value)).join("\r\n")));
      expect(JSON.stringify(await collect(list))).toBe(expected);
      expect(JSON.stringify(await collect(lines))).toBe(expected);
    }),
  );
});

test.each([
  ['[{"a": 1}, {"a": 2}, {"a"', 2, /after row 2: it is not valid JSON \(it is cut off\)/],
  ['[{"a": 1}, {"a": 2}', 2, /after row 2: .*cut off/],
  ['[{"a": 1}, {"a": two}, {"a": 3}]', 1, /after row 1: it is not valid JSON \(Unexpected token/],
  ['[\n{"a": 1},\n{"a": 2,\n"b" 3}]', 1, /after row 1: it is not valid JSON \(.* on line 4\)/],
  ['[{"a": 1},]', 1, /after row 1: it is not valid JSON \(it has a stray comma on line 1\)/],
  ['[{"a": 1}]\n[{"a": 2}]', 1, /more follows its list/],
  ['image_path,instruction\na.png,one\nb.png,"two\n', 1, /after row 2: Quote Not Closed/],
])("%j ends with an error, after its sound rows", async (text, count, message) => {
  expect(await read(scratchFile("rows.txt", text))).toEqual({
    rows: Array(count).fill(expect.objectContaining({ value: expect.anything() })),
    error: expect.stringMatching(message),
  });
});

test.each([
  ["a.csv", "file,goal\n", /a.csv: no line near its top names the columns/],
  ["a.csv", "image_path,instruction,id,id\n", /two columns called "id"/],
  ["a.csv", Buffer.from("image_path,instruction\na.png,caf\xe9\n", "latin1"), /neither UTF-8 nor UTF-16/],
  ["a.csv", Buffer.from("PK\x03\x04\0\0"), /zip archive or a spreadsheet/],
  ["a.jsonl", "version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
  ["a.parquet", "version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
  ["a.arrow", "version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
  ["a.arrow", "some other kind of file", /it is not an Arrow file/],
  ["a.parquet", readFileSync(fixture("types.parquet")).subarray(0, 2000), /cut off/],
])("%s that is not what it should be is refused when opened: %#", async (name, content, message) => {
  await expect(open(scratchFile(name, content))).rejects.toThrow(message);
});

test("images in base64 become bytes, also where a cell gives another row's index", async () => {
  const images = [0, 1].map((n) => readFileSync(join(TOY_BENCHMARK.imagesDir, `screen-0${n}.png`)));
  const [first, second] = images.map((bytes) => bytes.toString("base64"));
  const cells = [first, "3", "0.0", `['${second}']`, "3", "9", "", `${first} ${second}`];
  const lines = cells.map((cell, index) => `${index}\t${cell}\tclick\tkept`);
  const { rows } = await read(scratchFile("a.tsv", ["index\timage\tquestion\town", ...lines].join("\n")));
  expect(rows.map(({ value, fault }) => fault ?? sha256(value.image))).toEqual([
    ...[0, 1, 0, 1, 1].map((n) => sha256(images[n])),
    expect.stringMatching(/^"image" is "9", and no row with that index has an image/),
    expect.stringMatching(/^"image" is empty/),
    expect.stringMatching(/^"image" holds more than an image/),
  ]);
  expect(rows[1]).toMatchObject({ number: 3, value: { index: "1", question: "click", own: "kept" } });
});

test("leaving the loop closes the file, and each call starts again", async () => {
  const many = (line) => `${line}\n`.repeat(50_000);
  const paths = [
    ...["large-pages-gzip.parquet", "types.arrow"].map(fixture),
    scratchFile("a.jsonl", many('{"a": 1}')),
    scratchFile("a.csv", `image_path,instruction\n${many("a.png,click")}`),
  ];
  const openFiles = () => readdirSync("/proc/self/fd").length;
  const before = openFiles();
  for (const path of paths) {
    const stream = await open(path);
    for (const _ of [1, 2])
      for await (const batch of stream.batches()) {
        expect(batch[0].number).toBe(stream.kind === "csv" ? 2 : 1);
        expect(batch.length).toBeLessThanOrEqual(1024);
        break;
      }
    expect(openFiles()).toBeLessThanOrEqual(before);
  }
});
