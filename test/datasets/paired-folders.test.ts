import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { resumeAdvice } from "../../src/cli/resume-command.js";
import { evaluate, table } from "../../src/index.js";
import { BOX_ROWS, folderWith } from "../helpers/benchmarks";
import { ROOT, scratch, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { cli, expectRefusal } from "../helpers/runs";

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
  ["-j a.json -i A -i B", "2 --images-dir for 1 --json-file. Give only one"],
  ["-j a.json -j b.json -j c.json -i A -i B", "2 --images-dir for 3 --json-file. Give one for all, or one for each"],
  ["-j a.json --benchmark osworld-g -i A -i B", "a --benchmark brings its own images"],
  ["--benchmark osworld-g -i A", "Leave out --images-dir"],
])("%s is refused", async (words, fault) => {
  expectRefusal(await cliInProcess(["check", ...words.split(" ")], { cwd: world() }), fault);
});

test.each([
  [["-m", toyModel(), "--prompt-mode", "gelato"]],
  [["sweep", "-m", toyModel(), "--prompt-mode", "gelato"]],
  [["bench", "-m", toyModel()]],
  [["score", "r.jsonl"]],
  [["curate", "--missed-by", "log.json", "-o", "kept.jsonl"]],
])("%j refuses two folders for one file", async (words) => {
  const cwd = world();
  writeFileSync(join(cwd, "r.jsonl"), JSON.stringify({ id: ROWS[0].id, response: "(1,1)" }));
  const [log] = await evaluate({ jsonFile: join(cwd, "a.json"), imagesDir: join(cwd, "A"), model: () => "(1,1)" });
  writeFileSync(join(cwd, "log.json"), JSON.stringify(log));
  const refused = await cliInProcess([...words, "-j", "a.json", "-i", "A", "-i", "B"], { cwd });
  expectRefusal(refused, "2 --images-dir for 1 --json-file");
});

test.each([
  ["no folder", (cwd) => rmSync(join(cwd, "A"), { recursive: true }), "--images-dir A is not a folder"],
  ["a missing image", (cwd) => rmSync(join(cwd, "A", FIRST)), `A/${FIRST}`],
  ["another size", (cwd) => shrink(join(cwd, "A", FIRST)), "(image-sizes): a.json, row 1: the image is 280x180"],
])("a pair that does not fit is refused, though the last folder would: %s", async (_, spoil, fault) => {
  const cwd = world();
  await spoil(cwd);
  expect(await checked(cwd, "-j a.json -j b.json -i A -i B")).toEqual({ stderr: expect.stringContaining(fault) });
});

describe("one folder for benchmarks whose images have the same names", () => {
  const cwd = join(ROOT, "test/fixtures/cases/one-images-dir");
  const WEB = "-j web/web.json -i web/images";

  test("is refused if one has other images beside it, and a folder for each gives each its own", async () => {
    const flags = `${WEB} -j mobile/mobile.json`.split(" ");
    const run = ["-m", toyModel("qwen3"), "--prompt-mode", "gelato", "--threads", "1", "-o", scratch(), ...flags];
    expectRefusal(
      await cli(run, { cwd }),
      /^gelato-eval: mobile\/mobile.json and web\/web.json both name 0.png.* mobile\/images has another/m,
    );
    const { stdout } = await cli([...run, "-i", "mobile/images"], { cwd });
    expect(stdout).toMatch(/^mobile +100.00% \(6\/6\)/m);
  });

  test("is refused too if each is given the other's", async () => {
    const { stderr } = await checked(cwd, "-j web/web.json -j mobile/mobile.json -i mobile/images -i web/images");
    expect(stderr.match(/Invalid \(shared-images\)/g)).toHaveLength(2);
  });

  test("may be accepted", async () => {
    expect(await checked(cwd, `${WEB} -j mobile/mobile.json --accept shared-images`)).toEqual({
      folders: "web/images web/images",
      stderr: expect.stringMatching(/^Accepted \(shared-images\): mobile.*\n$/),
    });
  });

  test.each(["web/images", "mobile/images"])("serves two versions of one benchmark: %s", async (folder) => {
    const folders = `${folder} ${folder}`;
    expect(await checked(cwd, `-j web/web.json -j web/web2.json -i ${folder}`)).toEqual({ folders, stderr: "" });
  });

  test("serves files that have copies of its images beside them", async () => {
    const cwd = folderWith({ "a/a.json": ROWS, "b/b.json": ROWS }, "a/images", "b/images");
    expect(await checked(cwd, "-j a/a.json -j b/b.json -i a/images")).toMatchObject({ stderr: "" });
  });
});

test("of two folders beside a file, neither is guessed if their images differ", async () => {
  const cwd = folderWith({ "a.json": ROWS }, "images", "screenshots");
  expect(await checked(cwd, "a.json")).toEqual({ folders: "images", stderr: "" });
  copyFileSync(join(cwd, "images", SECOND), join(cwd, "screenshots", FIRST));
  expectRefusal(await cliInProcess(["check", "a.json"], { cwd }), /images and screenshots are both .* --images-dir/);
  expect(await checked(cwd, "a.json -i images")).toEqual({ folders: "images", stderr: "" });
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

  // Folders that do not pair up may be meant for logs, so it is their files that tell.
  const alone = (imagesDir) => table([file], { jsonFile: a, imagesDir });
  for (const folders of [
    [A, cwd],
    [cwd, A],
  ])
    expect((await alone(folders)).rows[0].cells[0].correct).toBe(1);
  await expect(alone([B, A])).rejects.toThrow(/both have images such as .* in different sizes/);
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
  const args = ["sweep", "-m", toyModel(), "--prompt-mode", "gelato", "--threads", "1", "--json", ...words.split(" ")];
  args.push("--accept", "image-sizes");
  const [first, again] = [await cli(args, { cwd }), await cli(args, { cwd })];
  expect(JSON.parse(first.stdout).table).toMatchObject({ benchmarks, rows: [{ name: "qwen3-moe" }] });
  expect(JSON.parse(again.stdout).logs).toEqual(JSON.parse(first.stdout).logs);
  expect(again.stderr).toContain("It is already finished.");
});
