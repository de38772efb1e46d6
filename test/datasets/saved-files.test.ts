// @quick
import { renameSync } from "node:fs";
import { join } from "node:path";
import { asSize, BOX_ROWS, expectBoxes, folderWith, readAll, readOne, TOY_ROWS } from "../helpers/benchmarks";
import { scratchFile, TOY_BENCHMARK } from "../helpers/files";

const { imagesDir } = TOY_BENCHMARK;
const COLUMNS = ["id", "image_path", "image_size", "instruction", "source_file", "box_type", "bbox_xyxy", "polygon_xy"];

function csv(rows, separator = ",", columns = COLUMNS, spell = (name) => name) {
  const cell = (value = "") => (typeof value === "object" ? JSON.stringify(value) : String(value));
  const quoted = (text) => (/[",;\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = [columns.map(spell), ...rows.map((row) => columns.map((name) => cell(row[name])))];
  return `${lines.map((cells) => cells.map(quoted).join(separator)).join("\n")}\n`;
}

const renamed = (rows, spell) =>
  rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [spell(name), value])));
const WRITERS = {
  json: (rows) => JSON.stringify(rows, null, 1),
  jsonl: (rows) => `${rows.map((row) => JSON.stringify(row)).join("\n")}\n`,
  csv: (rows) => csv(rows, ",", [...new Set(rows.flatMap(Object.keys))]),
};
const asText = (value) => (Array.isArray(value) ? value.map(String) : value);
const WAYS = {
  "no change": (write) => write(TOY_ROWS),
  "a byte-order mark": (write) => `\ufeff${write(TOY_ROWS)}`,
  "UTF-16": (write) => Buffer.from(`\ufeff${write(TOY_ROWS)}`, "utf16le"),
  "big-endian UTF-16": (write) => Buffer.from(`\ufeff${write(TOY_ROWS)}`, "utf16le").swap16(),
  CRLF: (write) => write(TOY_ROWS).replaceAll("\n", "\r\n"),
  CR: (write) => write(TOY_ROWS).replaceAll("\n", "\r"),
  "blank lines": (write) => `\n${write(TOY_ROWS).replaceAll("\n", "\n\n")}`,
  "empty rows": (write) => write([TOY_ROWS[0], {}, ...TOY_ROWS.slice(1), {}]),
  capitals: (write) =>
    write(
      renamed(
        TOY_ROWS.map((row) => ({ ...row, box_type: row.box_type.toUpperCase() })),
        (name) => name.toUpperCase(),
      ),
    ),
  "spaces for underscores": (write) => write(renamed(TOY_ROWS, (name) => name.replace("_", " "))),
  "numbers as strings": (write) =>
    write(TOY_ROWS.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, asText(value)])))),
};

const essence = async (path) =>
  (await readOne(path, { imagesDir })).samples.map(
    ({ place: _place, row: _row, fields: _fields, ...sample }) => sample,
  );
const expectClean = async (name, content) =>
  expect(await essence(scratchFile(name, content))).toEqual(await essence(TOY_BENCHMARK.jsonFile));

describe.each(Object.keys(WRITERS))("%s", (kind) => {
  test.each(Object.keys(WAYS))("with %s reads like the clean file", (way) =>
    expectClean(`toy.${kind}`, WAYS[way](WRITERS[kind])),
  );

  test("backslashes, accents and letter case in paths find their files, and text stays as written", async () => {
    const instruction = ' Öffne "Datei", 保存; <|image_pad|> {width}\nzwei ';
    const rows = ["Bildschirm\\größe-é.png", "bildschirm/GRÖßE-É.PNG"].map((image_path) => ({
      ...TOY_ROWS[0],
      image_path,
      instruction,
    }));
    const folder = folderWith({ [`übung.${kind}`]: WRITERS[kind](rows) }, "Bildschirm");
    const file = join(folder, "Bildschirm", "größe-é.png".normalize("NFD"));
    renameSync(join(folder, "Bildschirm/screen-00.png"), file);
    expect((await readOne(folder)).samples).toMatchObject([
      { id: "screen-00-0", image: file, instruction },
      { id: "screen-00-0#2", image: file },
    ]);
  });
});

test.each([
  ["semicolons", csv(TOY_ROWS, ";")],
  ["tabs", csv(TOY_ROWS, "\t")],
  ["bars", csv(TOY_ROWS, "|")],
  ["padding", csv(TOY_ROWS, ", ")],
  ["Excel's sep= line", `sep=;\n${csv(TOY_ROWS, ";")}`],
  ["a title", `Toy "benchmark", v2,,,\nExported on Monday\n\n${csv(TOY_ROWS)}`],
  ["empty columns", csv(TOY_ROWS, ",", ["", ...COLUMNS, "", ""])],
  ["its header twice", csv(TOY_ROWS.slice(0, 9)) + csv(TOY_ROWS.slice(9))],
])("a CSV with %s reads like the clean file", (_, text) => expectClean("toy.csv", text));

test("a list inside an object, and JSON lines called .json, read like the clean file", async () => {
  await expectClean("toy.json", { version: 2, data: TOY_ROWS });
  await expectClean("toy.json", WRITERS.jsonl(TOY_ROWS));
});

test("Python's NaN, pandas' columns and rows keyed by id read like the clean file", async () => {
  await expectClean("toy.json", JSON.stringify(TOY_ROWS).replaceAll('"id"', '"note": ", NaN", "score": NaN, "id"'));
  await expectClean(
    "toy.json",
    Object.fromEntries(COLUMNS.map((name) => [name, { ...TOY_ROWS.map((row) => row[name] ?? null) }])),
  );
  await expectClean("toy.json", Object.fromEntries(TOY_ROWS.map(({ id, ...row }) => [id, row])));
});

test.each([
  ["x1 y1 x2 y2", (box) => box],
  ["X Y Width Height", asSize],
  ["xmin ymin xmax ymax", (box) => box.map((value) => `${value},0`)],
])("a box in the columns %s", async (names, cellsOf) => {
  const columns = names.split(" ");
  const rows = BOX_ROWS.map((row) => ({
    ...row,
    ...Object.fromEntries(cellsOf(row.bbox_xyxy).map((value, index) => [columns[index], value])),
  }));
  expectBoxes(await readOne(scratchFile("toy.csv", csv(rows, ";", ["image_path", "instruction", ...columns]))));
});

test.each([
  ["a.csv", "image,instruction,x1,y1,x2,y2\na.png,Save, please,1,2,3,4", /row 2: it has 7 cells.*Put quotes/],
  ["a.csv", "Title\nimage;instruction;x1;y1;x2;y2\n\na.png;Save;1;2;1,234;4", /row 4: "x2": "1,234" is not a number/],
  ["a.csv", "image,instruction,x1,y1,x2,y2\na.png,Save,1,,3,4", /row 2: it has no target/],
  ["a.csv", "image,instruction,bbox,bbox\na.png,Save,1 2 3 4,1 2 3 5", /two columns called "bbox"/],
  ["a.csv", Buffer.from("image,instruction\na.png,Öffnen", "latin1"), /save it as UTF-8/],
  ["a.csv", "a.png,Save,1,2,3,4", /no line near its top names the columns/],
  [
    "a.csv",
    'image,instruction,bbox\na.png,"Save,1 2 3 4\nb.png,5 inches",1 2 3 4',
    /row 2: a cell that starts with a quote/,
  ],
  ["a.json", [TOY_ROWS[0], { ...TOY_ROWS[0], bbox_xyxy: [0.1, 0.2, 0.3, 0.4] }], /are fractions and others pixels/],
  ["a.xlsx", "PK\x03\x04", /save it as CSV/],
  ["a.jsonl", `${JSON.stringify(TOY_ROWS[0])}\n\n{"id": `, /row 3: it is not valid JSON/],
  ["a.json", [{ ...TOY_ROWS[0], bbox_xyxy: [1, 2, null, 4] }], /"null" is not a number/],
  [
    "a.json",
    [TOY_ROWS[0], { id: 5, bbox_xyxy: [1] }],
    /"image_path": is missing; "instruction": is missing; .*four numbers/,
  ],
])("%s %#: what cannot be read is named", async (name, content, message) => {
  const said = await readAll(scratchFile(name, content)).then(([{ problems }]) => problems.join(), String);
  expect(said).toMatch(message);
});
