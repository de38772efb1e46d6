import { join } from "node:path";
import { fittedSize, mostPixels } from "../../src/grounding/image-size.js";
import { evaluate, score } from "../../src/index.js";
import { readJson, scratchFile, TOY_BENCHMARK, testWithData, testWithEngine, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations } from "../helpers/logs";
import { evaluateToy, expectRefusal } from "../helpers/runs";

const jsonl = (rows) => scratchFile("r.jsonl", rows.map((row) => JSON.stringify(row)).join("\n"));
const scored = async (...words) => JSON.parse((await cliInProcess(["score", ...words, "--json"])).stdout);
const ofCase = (name) => {
  const folder = join(process.cwd(), "test/fixtures/cases", name);
  return [join(folder, "r.jsonl"), "-j", join(folder, "b.json"), "--answer-format", "auto"];
};

test.each([
  ["original-pixels", "--coordinates original"],
  ["min-pixels", "--pixel-space-output --min-pixels 3110400 --max-pixels 12845056"],
  ["min-pixels", "--coordinates resized --min-pixels 3110400 --max-pixels 12845056"],
])("%s scores 5 of 5 with %s, and so does its log", async (name, flags) => {
  const log = await scored(...ofCase(name), ...flags.split(" "));
  expect([log.correct, log.total, log.warnings]).toEqual([5, 5, []]);
  expect((await score(log)).correct).toBe(5);
});

// 4K screenshots, which the default budget shrinks to 2660x1484.
const targets = Array.from({ length: 20 }, (_, id) => ({ id, x: 400 + 160 * id, y: 2000 - 80 * id }));
const jsonFile = scratchFile(
  "b.json",
  targets.map(({ id, x, y }) => ({
    ...{ id, image_path: "a.png", image_size: [3840, 2160], instruction: `${id}` },
    bbox_xyxy: [x - 5, y - 5, x + 5, y + 5],
  })),
);
const SIDES = {
  thousandths: [1000, 1000],
  resized: [2660, 1484],
  original: [3840, 2160],
  fraction: [1, 1],
  percent: [100, 100],
};
const answersIn = (unit) =>
  jsonl(
    targets.map(({ id, x, y }) => ({
      id,
      response: `(${((x / 3840) * SIDES[unit][0]).toFixed(4)}, ${((y / 2160) * SIDES[unit][1]).toFixed(4)})`,
    })),
  );

test.each(Object.keys(SIDES))(
  "answers in %s hit, and from any other unit the advice gives its figure",
  async (unit) => {
    const words = [answersIn(unit), "-j", jsonFile, "--answer-format", "auto"];
    expect(await scored(...words, "--coordinates", unit)).toMatchObject({ correct: 20, warnings: [] });
    for (const wrong of [
      [],
      ["--pixel-space-output"],
      ...Object.keys(SIDES).map((other) => ["--coordinates", other]),
    ]) {
      const { correct, warnings } = await scored(...words, ...wrong);
      const [, flags = ""] = /would score 100\.00%.* pass (.*)\.$/.exec(warnings[0]) ?? [];
      expect(correct === 20 ? 20 : (await scored(...words, ...wrong, ...flags.split(" "))).correct).toBe(20);
    }
  },
);

testWithData(
  "exact centres in the file's own pixels all hit, and resized pixels are not passed in silence",
  async () => {
    const file = annotations("osworld-g-eval");
    const boxes = readJson(file).filter(({ box_type }) => box_type === "bbox");
    const centre = ([left, top, right, bottom]) => `(${(left + right) / 2}, ${(top + bottom) / 2})`;
    const responses = jsonl(boxes.map(({ id, bbox_xyxy }) => ({ id, response: centre(bbox_xyxy) })));
    const options = { jsonFile: file, answerFormat: "auto" };
    expect((await score(responses, { ...options, coordinates: "original" })).correct).toBe(boxes.length);
    const { correct, warnings } = await score(responses, { ...options, pixelSpaceOutput: true });
    expect(correct).toBeLessThan(boxes.length);
    expect(warnings).toEqual([expect.stringMatching(/would score 100.00%.* --coordinates original\.$/)]);
  },
);

test("the figure that is promised for a large file is over all its samples", async () => {
  const rows = Array.from({ length: 5000 }, (_, id) => ({
    ...{ id, image_path: "a.png", image_size: [3840, 2160], instruction: `${id}` },
    bbox_xyxy: [1990, 1990, 2010, 2010],
  }));
  const responses = jsonl(rows.map(({ id }) => ({ id, response: id % 3 === 1 ? "(1,9)" : "(2000,2000)" })));
  const { warnings } = await score(responses, { jsonFile: scratchFile("b.json", rows) });
  expect(warnings).toEqual([expect.stringMatching(/would score 66.66%, not 0.00%.* --coordinates original\.$/)]);
});

test("boxes in thousandths are advised the flag that keeps them so", async () => {
  const rows = targets.map(({ id }) => ({
    id,
    image_path: "a.png",
    image_size: [1200, 1200],
    instruction: `${id}`,
    bbox: [90, 90, 100, 100],
  }));
  const responses = jsonl(rows.map(({ id }) => ({ id, response: "(140,140)" })));
  const options = { jsonFile: scratchFile("b.json", rows), boxFormat: "xyxy-1000" };
  expect((await score(responses, options)).warnings).toEqual([
    expect.stringMatching(/100.00%.* --box-format xywh-1000\.$/),
  ]);
  expect((await score(responses, { ...options, boxFormat: "xywh-1000" })).correct).toBe(20);
});

test("score reads a log's annotations by the --box-format of its run", async () => {
  const rows = [{ image_path: "screen-00.png", instruction: "a", bbox_xyxy: [20, 20, 40, 40] }];
  const options = { jsonFile: scratchFile("b.json", rows), imagesDir: TOY_BENCHMARK.imagesDir };
  const [log] = await evaluate({ ...options, model: () => "(50,50)", coordinates: "original", boxFormat: "xywh" });
  expect([log.correct, (await score(log, options)).correct]).toEqual([1, 1]);
});

test("under percent, half a percent is not half a side", async () => {
  const options = { jsonFile, answerFormat: "auto", coordinates: "percent" };
  const { sample_results } = await score(jsonl([{ id: 0, response: "(0.5, 1)" }]), options);
  expect(sample_results[0].predicted_click).toEqual([19.2, 21.6]);
});

test.each([
  ["--pixel-space-output --coordinates original", /contradicts --coordinates original/],
  ["--min-pixels 5000000", /--min-pixels 5000000 is more than --max-pixels 4000000/],
])("%s is refused", async (flags, message) =>
  expectRefusal(await cliInProcess(["score", ...ofCase("min-pixels"), ...flags.split(" ")]), message),
);

test("a screenshot that grows to the floor stays within the room that is kept for it", () => {
  const fit = { factor: 28, maxPixels: 1e6, minPixels: 1e6 };
  for (let width = 10; width <= 2000; width += 7) {
    const fitted = fittedSize({ width, height: 10 }, fit);
    expect(fitted.width * fitted.height).toBeGreaterThanOrEqual(1e6);
    expect(fitted.width * fitted.height).toBeLessThanOrEqual(mostPixels(fit));
  }
});

testWithEngine("a run takes the floor, and --coordinates wins over a preset", async () => {
  const options = { model: toyModel("qwen2.5"), preset: "gta1", maxSamples: 1 };
  const [log] = await evaluateToy({ ...options, coordinates: "original", minPixels: 200_000 });
  expect(log.metadata).toMatchObject({ coordinates: "original", pixel_space_output: false, min_pixels: 200_000 });
  const [{ original_resolution, resized_resolution }] = log.sample_results;
  const grow = Math.sqrt(200_000 / (original_resolution[0] * original_resolution[1]));
  expect(resized_resolution).toEqual(original_resolution.map((side) => Math.ceil((side * grow) / 28) * 28));
});

test("a syntax that fixes its unit wins, and a number that was cut off is no click", async () => {
  const rows = [
    { id: 0, response: '<point x="50.0" y="25.0" alt="Save">Save</point>' },
    { id: 1, response: "point:400,2", finish_reason: "length" },
    { id: 2, response: "point:400,2", finish_reason: "stop" },
    { id: 3, response: "400, 20", finish_reason: "length" },
  ];
  const { sample_results } = await score(jsonl(rows), { jsonFile, answerFormat: "auto", coordinates: "original" });
  expect(sample_results.map(({ predicted_click }) => predicted_click)).toEqual([[1920, 540], null, [400, 2], null]);
});

test.each(["gelato", "auto"])("a number that was cut off is not blamed on --answer-format %s", async (answerFormat) => {
  const rows = [0, 1, 2, 3].map((id) => ({ id, response: "point:400,2", finish_reason: "length" }));
  expect((await score(jsonl(rows), { jsonFile, answerFormat })).warnings).toContain(
    "4 of 4 responses have no click in them. 4 of them were cut off: raise --max-new-tokens.",
  );
});
