import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import sharp from "sharp";
import { contains } from "../../src/geometry/shapes.js";
import { report, score, table } from "../../src/index.js";
import { decide, readPasses } from "../../src/methods/passes.js";
import { clippedAround, cropAround, zoom } from "../../src/methods/zoom.js";
import { storedTarget } from "../../src/runs/stored-run.js";
import { scratch, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { logsIn } from "../helpers/processes";
import { evaluateToy, expectReferenceAnswers, referenceAnswers, TOY_FLAGS } from "../helpers/runs";

const SEEDED = { seed: 6, numRuns: 2000 };
const side = fc.integer({ min: 1, max: 8000 });
const screens = fc.record({ width: side, height: side });
const shares = fc.double({ min: 0.001, max: 0.999, noNaN: true });
const thousandths = fc.oneof(fc.constantFrom(0, 1000), fc.integer({ min: 0, max: 1000 }));
const answers = fc.tuple(thousandths, thousandths);
const AXES = [
  [0, "left", "width"],
  [1, "top", "height"],
];
const pass = (text, resized) => ({ resized, response: { text } });
const decided = (size, asked, rules) => {
  const passes = { size, method: zoom({ share: 0.5, edge: "shift", enlarge: false, steps: 1 }), passes: asked };
  return decide(passes, readPasses(passes, rules));
};
const clickOn = ({ width, height }, [x, y]) => [(x / 1000) * width, (y / 1000) * height];

test("a crop lies on the screen, holds the click, and is off-centre only at an edge", () => {
  fc.assert(
    fc.property(screens, answers, shares, (screen, answer, share) => {
      const click = clickOn(screen, answer);
      const crop = cropAround(click, screen, share);
      for (const [axis, from, length] of AXES) {
        const [start, end] = [crop[from], crop[from] + crop[length]];
        expect([start, end].every(Number.isInteger) && start >= 0 && start < end && end <= screen[length]).toBe(true);
        expect(Math.abs(crop[length] - share * screen[length])).toBeLessThan(1);
        expect(start <= click[axis] && click[axis] <= end).toBe(true);
        const offset = (start + end) / 2 - click[axis];
        expect(Math.abs(offset) <= 0.5001 || (offset > 0 ? start === 0 : end === screen[length])).toBe(true);
      }
    }),
    SEEDED,
  );
});

test("a clipped crop lies on the screen and is never empty, wherever the click is", () => {
  const anywhere = fc.integer({ min: -2000, max: 3000 });
  fc.assert(
    fc.property(screens, fc.tuple(anywhere, anywhere), shares, (screen, answer, share) => {
      const crop = clippedAround(clickOn(screen, answer), screen, share);
      for (const [, from, length] of AXES) {
        const [start, end] = [crop[from], crop[from] + crop[length]];
        expect([start, end].every(Number.isInteger) && start >= 0 && start < end && end <= screen[length]).toBe(true);
      }
    }),
    SEEDED,
  );
});

test("an answer on the crop maps to the same spot of the screenshot, in either space", () => {
  fc.assert(
    fc.property(screens, answers, answers, shares, fc.boolean(), (size, first, second, share, pixelSpaceOutput) => {
      const crop = cropAround(clickOn(size, first), size, share);
      const resized = { width: 2000, height: 3000 };
      const said = ([x, y]) => pass(pixelSpaceOutput ? `(${2 * x},${3 * y})` : `(${x},${y})`, resized);
      const { prediction } = decided(size, [said(first), { ...said(second), crop }], { pixelSpaceOutput });
      for (const [axis, from, length] of AXES)
        expect(((prediction.point[axis] - crop[from]) / crop[length]) * 1000).toBeCloseTo(second[axis], 6);
    }),
    SEEDED,
  );
});

test.each(["refusal", "I see nothing"])("after %j on the crop, the first click stands", (text) => {
  const size = { width: 1000, height: 1000 };
  const passes = [pass("(5,6)", size), { ...pass(text, size), crop: cropAround([5, 6], size, 0.5) }];
  expect(decided(size, passes, { includeRefusal: true }).prediction.point).toEqual([5, 6]);
});

test.each([
  ["qwen3-moe", false, 1],
  ["qwen2.5", true, 2],
])("on %s, --zoom equals two runs with the crops cut by hand", async (name, pixelSpaceOutput, tensorParallel) => {
  const options = { model: toyModel(name), pixelSpaceOutput, device: "cpu" };
  const [zoomed] = await evaluateToy({ ...options, tensorParallel, zoom: 0.5 });
  expectReferenceAnswers(zoomed, referenceAnswers(name));
  const [first] = await evaluateToy(options);

  const imagesDir = scratch();
  const clicked = first.sample_results.filter(({ predicted_click }) => predicted_click);
  const corners = [];
  for (const { id, img_filename, predicted_click, original_resolution } of clicked) {
    const [width, height] = original_resolution.map((length) => Math.round(length / 2));
    const [left, top] = [width, height].map((length, axis) =>
      Math.min(Math.max(Math.round(predicted_click[axis] - length / 2), 0), original_resolution[axis] - length),
    );
    await sharp(join(TOY_BENCHMARK.imagesDir, img_filename))
      .extract({ left, top, width, height })
      .toFile(join(imagesDir, `${id}.png`));
    corners.push([left, top]);
  }
  const rows = clicked.map(({ id, instruction }) => ({
    id,
    instruction,
    image_path: `${id}.png`,
    bbox_xyxy: [0, 0, 1, 1],
  }));
  const [second] = await evaluateToy({ ...options, jsonFile: scratchFile("crops.json", rows), imagesDir });

  expect(clicked.length).toBeGreaterThan(50);
  for (const [index, coarse] of clicked.entries()) {
    const fine = second.sample_results[index];
    const click = fine.predicted_click?.map((value, axis) => corners[index][axis] + value) ?? coarse.predicted_click;
    expect(zoomed.sample_results.find(({ id }) => id === coarse.id)).toMatchObject({
      predicted_click: click,
      is_correct: contains(storedTarget(coarse), click),
      passes: [{ predicted_click: coarse.predicted_click, is_correct: coarse.is_correct }, { tokens: fine.tokens }],
    });
  }
  expect(zoomed.first_pass).toEqual({
    accuracy: first.accuracy,
    correct: first.correct,
    total: 72,
    official: first.official,
  });
  expect((await table([first, zoomed])).rows.map((row) => row.name)).toEqual([name, `${name} (zoom 0.5)`]);
  expect(await score(zoomed)).toMatchObject({ sample_results: zoomed.sample_results, first_pass: zoomed.first_pass });
});

test("what shows a zoomed sample shows both its responses, and a warning says that it counts only the first", async () => {
  const { cwd, stderr } = await cliInProcess([...TOY_FLAGS, "--zoom", "0.8", "-n", "12", "-v"]);
  const [log] = logsIn(cwd);
  const [{ response, passes }] = log.sample_results;
  expect(stderr).toContain(`${response} → ${passes[1].response}`);
  const { path } = await report([log], { output: join(cwd, "report.html") });
  expect(readFileSync(path, "utf8")).toContain(`${response} → ${passes[1].response}`);
  const { warnings } = await score(log, { pixelSpaceOutput: true });
  expect(warnings).toEqual([
    expect.stringMatching(/^Under these flags, the first click moves in 12 samples/),
    expect.stringMatching(/^With only the first answers, and answers read as 0-1000, this would score 100/),
  ]);
});
