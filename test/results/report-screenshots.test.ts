import { cpSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { evaluate, report } from "../../src/index.js";
import { inBrowser, useBrowser } from "../helpers/browser";
import { scratch } from "../helpers/files";
import { madeLog } from "../helpers/logs";
import { cli } from "../helpers/runs";

const COLOURS = { red: [255, 0, 0], blue: [0, 0, 255] };

/** Screenshots of one colour, under the names that `madeLog` gives them. */
async function paint(folder, background, { names = ["0.png", "1.png"], width = 1000, height = 1000 } = {}) {
  mkdirSync(folder, { recursive: true });
  for (const name of names)
    await sharp({ create: { width, height, channels: 3, background } }).toFile(join(folder, name));
  return folder;
}

function logAt(folder, metadata, options) {
  const log = madeLog([1, 0], options);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "log.json"), JSON.stringify({ ...log, metadata: { ...log.metadata, ...metadata } }));
  return join(folder, "log.json");
}

/** The colour that the browser shows in the first card, once it has loaded one. */
async function colourOf(page, tries = 20) {
  const shot = await page.locator(".whole .drawing").first().screenshot();
  const pixel = await sharp(shot).extract({ left: 200, top: 100, width: 1, height: 1 }).removeAlpha().raw().toBuffer();
  const colour = Object.keys(COLOURS).find((name) => COLOURS[name].every((value, at) => value === pixel[at]));
  return colour ?? (tries > 0 ? colourOf(page, tries - 1) : undefined);
}

inBrowser("the report's screenshots", () => {
  const { visit } = useBrowser();

  async function written(logs, imagesDir) {
    const notices = [];
    const output = join(scratch(), "some/where/report.html");
    await report(logs, { output, imagesDir, onEvent: ({ message }) => notices.push(message) });
    return { page: await visit(output), notices, output };
  }

  async function expectColour(logs, colour, imagesDir) {
    const { page, notices } = await written(logs, imagesDir);
    expect([await colourOf(page), notices, await page.locator(".notice:visible").count()]).toEqual([colour, [], 0]);
    return page;
  }

  test("are found for a run that was given relative paths, from another folder and after a move", async () => {
    const [project, outputDir] = [scratch(), scratch()];
    await paint(join(project, "data/shots"), "red");
    writeFileSync(
      join(project, "a.json"),
      JSON.stringify([{ image_path: "0.png", instruction: "a", bbox_xyxy: [1, 1, 9, 9] }]),
    );
    const before = process.cwd();
    process.chdir(project);
    const model = () => "(5, 5)";
    const [log] = await evaluate({
      model,
      promptMode: "gelato",
      jsonFile: "a.json",
      imagesDir: "data/shots",
      outputDir,
    }).finally(() => process.chdir(before));
    await expectColour([log], "red");

    const moved = join(scratch(), "moved");
    renameSync(project, moved);
    mkdirSync(join(moved, "logs/today"), { recursive: true });
    writeFileSync(join(moved, "logs/today/log.json"), JSON.stringify(log));
    await expectColour([join(moved, "logs/today/log.json")], "red");
  });

  test.each([
    ["a folder above the log", { images_dir: "data/shots" }, "data/shots"],
    ["a path that left the working folder", { images_dir: "../data/shots" }, "data/shots"],
    ["the end of another machine's path", { images_dir: "/no/such/home/data/shots" }, "data/shots"],
    ["the annotations", { annotations_path: "bench/a.json" }, "bench/images"],
  ])("are found by %s", async (_, metadata, folder) => {
    const root = scratch();
    await paint(join(root, folder), "red");
    if (metadata.annotations_path) writeFileSync(join(root, metadata.annotations_path), "[]");
    await expectColour([logAt(join(root, "out/logs"), metadata)], "red");
  });

  test("are not taken from a nearer folder whose namesakes have another size", async () => {
    const root = scratch();
    await paint(join(root, "logs/images"), "blue", { width: 500, height: 500 });
    await paint(join(root, "images"), "red");
    const page = await expectColour([logAt(join(root, "logs"), { images_dir: "images" })], "red");
    expect(await page.innerText("#folders")).toBe(`Screenshots from ${join(root, "images")}`);
  });

  test("of another shape draw a warning, if their folder was given", async () => {
    const { notices } = await written([logAt(scratch(), {})], await paint(scratch(), "blue", { height: 500 }));
    expect(notices).toEqual([expect.stringMatching(/other shapes than the log records/)]);
  });

  test.each([
    ["their names", { names: ["2.png", "3.png"] }, { clusters: [2, 3] }, {}],
    ["their sizes", { width: 500, height: 500 }, { sample: () => ({ original_resolution: [500, 500] }) }, {}],
    ["the folder's name in the log", {}, {}, { images_dir: "/gone/second/images" }],
  ])("each log takes its own of several folders, by %s", async (_, painted, made, metadata) => {
    const root = scratch();
    const folders = [
      await paint(join(root, "second/images"), "blue", painted),
      await paint(join(root, "first/images"), "red"),
    ];
    const logs = [
      logAt(scratch(), metadata.images_dir && { images_dir: "/gone/first/images" }),
      logAt(scratch(), metadata, { dataset: "second", ...made }),
    ];
    const page = await expectColour(logs, "red", folders);
    await page.selectOption("#benchmark", "second");
    expect(await colourOf(page)).toBe("blue");
  });

  test("a given folder goes before the log's own, also with smaller copies in another letter case", async () => {
    const log = logAt(scratch(), { images_dir: await paint(scratch(), "red") });
    await expectColour(
      [log],
      "blue",
      await paint(scratch(), "blue", { names: ["0.PNG", "1.PNG"], width: 100, height: 100 }),
    );
  });

  test("those that are missing are counted on the terminal and on the page, with the remedy", async () => {
    const folders = [await paint(scratch(), "red", { names: ["0.png"] }), scratch()];
    const logs = [logAt(scratch(), {}), logAt(scratch(), {}, { dataset: "other", clusters: [7, 8] })];
    const { status, stderr, cwd } = await cli([
      "report",
      ...logs,
      ...folders.flatMap((folder) => ["-i", folder]),
      "--json",
    ]);
    const lines = stderr.trim().split("\n");
    expect([status, ...lines]).toEqual([
      0,
      expect.stringMatching(/^made, 1 log: 1 of 2 screenshots was not found in .*--images-dir/),
      expect.stringMatching(/^other, 1 log: 2 of 2 screenshots were not found in .* or .*--images-dir/),
    ]);
    const page = await visit(join(cwd, "report.html"));
    expect(`made, 1 log: ${await page.innerText("#no-images")}`).toBe(lines[0]);
    expect([await colourOf(page), await page.locator("article:has-text('(not found)') h3").allTextContents()]).toEqual([
      "red",
      ["made 1"],
    ]);
  });

  test("a page that has moved still shows them, and says so when they have gone", async () => {
    const images = await paint(scratch(), "red");
    const { output } = await written([logAt(scratch(), {})], images);
    const copy = join(scratch(), "report.html");
    cpSync(output, copy);
    const page = await visit(copy);
    expect([await colourOf(page), await page.isVisible("#unloaded")]).toEqual(["red", false]);
    rmSync(images, { recursive: true });
    const later = await visit(copy);
    await later.locator("#unloaded").waitFor();
    expect(await later.innerText("#unloaded")).toMatch(/could not be loaded/);
  });
});
