import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import sharp from "sharp";
import { resumeAdvice } from "../src/cli/resume-command.js";
import { evaluate, score, table } from "../src/index.js";
import { BOX_ROWS, folderWith } from "./helpers/benchmarks";
import { toyModel } from "./helpers/files";
import { cliInProcess } from "./helpers/in-process";
import { cli } from "./helpers/runs";

const ROWS = BOX_ROWS.slice(0, 6);
const [FIRST, SECOND] = [...new Set(ROWS.map(({ image_path }) => image_path))];
const FILES = ["a.json", "b.json", "c.json"];
const world = (rows = ROWS) => folderWith(Object.fromEntries(FILES.map((name) => [name, rows])), "A", "B", "C");

async function checked(cwd, words) {
  const { stdout, stderr, status } = await cliInProcess(["check", "--draw=0", "--json", ...words.split(" ")], { cwd });
  const folders = status === 0 ? JSON.parse(stdout).benchmarks.map(({ images_dir }) => images_dir) : undefined;
  return { folders: folders?.join(" "), stderr };
}

const shrink = async (path) => writeFileSync(path, await sharp(readFileSync(path)).resize(280, 180).toBuffer());

test.each([
  ["-j a.json -i A -j b.json -i B", "A B"],
  ["-j a.json -j b.json -j c.json -i A --images-dir A -i B", "A A B"],
  ["-j a.json -j b.json -j c.json -i A -i B -i A", "A B A"],
  ["a.json b.json -i B -i A", "B A"],
  ["-j a.json -j b.json -i A", "A A"],
  ["-j a.json -i ./A/ -i A", "A"],
])("%s takes %s, without a word", async (words, folders) => {
  expect(await checked(world(), words)).toEqual({ folders, stderr: "" });
});

test("lists in --config pair up, and the command line replaces them", async () => {
  const cwd = world();
  writeFileSync(join(cwd, "flags.json"), JSON.stringify({ jsonFile: FILES, imagesDir: ["A", "A", "B"] }));
  expect(await checked(cwd, "--config flags.json")).toEqual({ folders: "A A B", stderr: "" });
  expect(await checked(cwd, "--config flags.json -i C")).toEqual({ folders: "C C C", stderr: "" });
});

test.each([
  ["-j a.json -i A -i B", "B", "2 --images-dir for 1 --json-file"],
  ["-j a.json -j b.json -j c.json -i A -i B", "B B B", "2 --images-dir for 3 --json-file"],
])("%s takes the last, and says why", async (words, folders, counts) => {
  const notice = expect.stringContaining(`${counts}, so they do not pair up. Only B counts, not A.`);
  expect(await checked(world(), words)).toEqual({ folders, stderr: notice });
});

describe("a pair that does not fit", () => {
  const THREE = "-j a.json -j b.json -j c.json -i A -i B -i C";

  test.each([
    ["no folder", (cwd) => rmSync(join(cwd, "A"), { recursive: true }), "lacks 2"],
    ["a missing image", (cwd) => rmSync(join(cwd, "A", FIRST)), "lacks 1"],
    ["another size", (cwd) => shrink(join(cwd, "A", FIRST)), "has 1 in another size"],
  ])("alone gives way to the last folder: %s", async (_, spoil, fault) => {
    const cwd = world();
    await spoil(cwd);
    const notice = new RegExp(`^Warning: a.json is paired with --images-dir A, .* ${fault}.* taken from C\\.\\n$`);
    expect(await checked(cwd, THREE)).toEqual({ folders: "C B C", stderr: expect.stringMatching(notice) });
  });

  test.each([
    ["lacks another image", (cwd) => rmSync(join(cwd, "C", SECOND))],
    ["has only their names", (cwd) => shrink(join(cwd, "C", SECOND))],
  ])("is refused where the last folder %s", async (_, spoil) => {
    const cwd = world();
    rmSync(join(cwd, "A", FIRST));
    await spoil(cwd);
    const { folders, stderr } = await checked(cwd, THREE);
    expect(folders).toBeUndefined();
    expect(stderr).toContain(join(cwd, "A", FIRST));
    expect(stderr).not.toContain("is paired");
  });

  test("a damaged image is reported, and is no reason to take another folder", async () => {
    const cwd = world();
    writeFileSync(join(cwd, "A", FIRST), "not a picture");
    expect(await checked(cwd, THREE)).toEqual({ stderr: expect.stringContaining(join(cwd, "A", FIRST)) });
  });
});

test.each([false, true])("evaluate shows each benchmark its own images (stream: %s)", async (stream) => {
  const cwd = world(ROWS.slice(0, 1).map(({ image_size: _, ...row }) => row));
  copyFileSync(join(cwd, "A", SECOND), join(cwd, "B", FIRST));
  const [jsonFile, imagesDir] = [FILES, ["A", "B", "A"]].map((names) => names.map((name) => join(cwd, name)));
  const logs = await evaluate({ jsonFile, imagesDir, stream, model: async () => "(1,1)" });
  const sizeOf = (name) => ROWS.find(({ image_path }) => image_path === name).image_size;
  expect(logs.map((log) => log.sample_results[0].original_resolution)).toEqual([FIRST, SECOND, FIRST].map(sizeOf));
  expect(logs.map(({ metadata }) => metadata.images_dir)).toEqual(imagesDir);
});

test("other tools' results are judged in their own annotations' folder", async () => {
  const [own, other] = [ROWS.slice(0, 3), ROWS.slice(3)].map((rows) => rows.map(({ image_size: _, ...row }) => row));
  const [left, top, right, bottom] = own[0].bbox_xyxy;
  const response = `(${Math.round((left + right) / 0.64)},${Math.round((top + bottom) / 0.384)})`;
  const answers = own.map(({ id }) => JSON.stringify({ id, response })).join("\n");
  const cwd = folderWith({ "a.json": own, "b.json": other, "r.jsonl": answers }, "A", "B");
  writeFileSync(
    join(cwd, "B", FIRST),
    await sharp(join(cwd, "A", FIRST))
      .resize(100, 60)
      .toBuffer(),
  );
  const [file, a, b, A, B] = ["r.jsonl", "a.json", "b.json", "A", "B"].map((name) => join(cwd, name));
  const correct = async (imagesDir) => (await table([file], { jsonFile: [a, b], imagesDir })).rows[0].cells[0].correct;
  expect([await correct([A, B]), await correct(B)]).toEqual([1, 0]);

  const notices = [];
  const log = await score(file, { jsonFile: a, imagesDir: [B, A], onEvent: ({ message }) => notices.push(message) });
  expect([log.correct, basename(log.metadata.images_dir)]).toEqual([1, "A"]);
  expect(notices).toEqual([expect.stringContaining("do not pair up")]);
});

test("the command that resumes keeps every folder in its place", () => {
  expect(resumeAdvice({ jsonFile: ["a", "b", "c"], imagesDir: ["A", "A", "B"] })).toContain(
    "--images-dir A --images-dir A --images-dir B --resume",
  );
});

test.each([
  ["two files with the same rows", "-j a.json -i A -j b.json -i A", ["a", "b"]],
  ["one file with two folders", "-j a.json -i A -j a.json -i B", ["a (A)", "a (B)"]],
  ["two files of one name", "-j A/test.json -j B/test.json", ["A/test", "B/test"]],
])("a sweep of %s has a column for each, and finds each log again", async (_, words, benchmarks) => {
  const cwd = world();
  for (const folder of ["A", "B"]) copyFileSync(join(cwd, "a.json"), join(cwd, folder, "test.json"));
  copyFileSync(join(cwd, "B", SECOND), join(cwd, "B", FIRST));
  const args = ["sweep", "-m", toyModel(), "--threads", "1", "--json", ...words.split(" ")];
  const [first, again] = [await cli(args, { cwd }), await cli(args, { cwd })];
  expect(JSON.parse(first.stdout).table).toMatchObject({ benchmarks, rows: [{ name: "qwen3-moe" }] });
  expect(JSON.parse(again.stdout).logs).toEqual(JSON.parse(first.stdout).logs);
  expect(again.stderr).toContain("It is already finished.");
});
