import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import sharp from "sharp";
import { renderView } from "../../src/backends/prepare-image.js";
import { toSize } from "../../src/geometry/shapes.js";
import { measureImage } from "../../src/images/decode.js";
import { evaluate, loadModel, score, table } from "../../src/index.js";
import { readJson, readLines, scratch, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { logsIn } from "../helpers/processes";
import { evaluateToy, expectRefusal, TOY_FLAGS } from "../helpers/runs";
import { serve } from "../helpers/servers";

const FOLDER = resolve("test/fixtures/methods");
const BENCHMARK = { jsonFile: join(FOLDER, "benchmark.jsonl"), imagesDir: FOLDER };
const AS_REFERENCE = { maxPixels: 100_000, maxNewTokens: 12 };
const ROWS = readLines(BENCHMARK.jsonFile);
const CASES = {
  clip: { zoom: 0.7, zoomEdge: "clip" },
  enlarge: { zoom: 0.5, zoomEnlarge: true },
  steps: { zoom: 0.8, zoomEdge: "clip", zoomEnlarge: true, zoomSteps: 3, roundClicks: true },
  "zoom-in": { method: "zoom-in" },
  zoomclick: { method: "zoomclick" },
  "text-first": {
    method: "zoomclick",
    promptMode: undefined,
    answerFormat: "gelato", // the reference's
    prompt: readJson("scripts/reference/prompts.json")["text-first"],
  },
};

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const boxOf = (crop) => (crop ? [crop.left, crop.top, crop.left + crop.width, crop.top + crop.height] : null);
const referenceOf = (model, name) => readLines(join(FOLDER, `${model}.jsonl`)).filter((row) => row.case === name);
const near = (point) => point?.map((value) => expect.closeTo(value, 6)) ?? null;
const byImage = ({ sample_results }) =>
  [...new Set(ROWS.map((row) => row.image_path))].map((name) =>
    sample_results.filter(({ img_filename }) => img_filename === name),
  );

function expectReferencePasses({ sample_results }, expected) {
  const ours = sample_results.map(({ id, predicted_click, passes }) => ({
    id,
    click: predicted_click,
    passes: passes.map(({ crop, tokens }) => ({ box: boxOf(crop), tokens })),
  }));
  expect(ours).toEqual(expected.map(({ id, click, passes }) => ({ id, click: near(click), passes })));
}

test.each(readLines(join(FOLDER, "enlarged-crops.jsonl")))(
  "$box of $file, enlarged, has Pillow's bytes",
  async (row) => {
    const [image, [left, top, right, bottom]] = [join("test/fixtures", row.file), row.box];
    const framing = {
      crop: { left, top, width: right - left, height: bottom - top },
      enlarged: await measureImage(image),
    };
    for (const [index, size] of row.sizes.entries())
      expect(sha256((await renderView({ image, ...framing, resized: toSize(size) })).rgb)).toBe(row.rgb_sha256[index]);
  },
);

describe("the engine", () => {
  const LAYOUTS = { "qwen3-moe": { dataParallel: 2 }, "qwen2.5": { tensorParallel: 2, pixelSpaceOutput: true } };
  const METHODS = Object.keys(CASES).filter((name) => !CASES[name].prompt);

  async function expectReferenceRun(log, model, name) {
    expectReferencePasses(log, referenceOf(model, name));
    const { sample_results, results_by_pass, first_pass } = log;
    expect(await score(log)).toMatchObject({ sample_results, results_by_pass, first_pass });

    for (const samples of byImage(log)) {
      // One decoding and one run of the tower serve all first passes, and no later pass decodes.
      const firsts = samples.map(({ timing_ms: { decode, vision } }) => [decode, vision]);
      expect(firsts).toEqual(samples.map(() => firsts[0]));
      expect(Math.min(...firsts[0])).toBeGreaterThan(0);
      const further = samples.flatMap(({ passes }) => passes.slice(1));
      expect(further.filter(({ timing_ms }) => timing_ms.decode > 0)).toEqual([]);
    }
  }

  const optionsFor = (name) => ({
    ...AS_REFERENCE,
    ...LAYOUTS[name],
    model: toyModel(name),
    device: "cpu",
    maxBatchTokens: 256,
  });

  describe.each(Object.keys(LAYOUTS))("with %s loaded", (name) => {
    let model: Awaited<ReturnType<typeof loadModel>>;
    beforeAll(async () => {
      model = await loadModel({ ...optionsFor(name), promptMode: "gelato", dtype: "float32", threads: 1 });
    });
    afterAll(() => model.close());

    test.each(METHODS)("%s has the reference's passes and clicks", async (method) => {
      const [log] = await evaluate({ model, ...BENCHMARK, ...CASES[method], includeRefusal: true });
      await expectReferenceRun(log, name, method);
    });
  });

  test.each([...Object.keys(LAYOUTS), "qwen3.5"])(
    "text-first on %s has the reference's passes and clicks",
    async (name) => {
      const [log] = await evaluateToy({ ...optionsFor(name), ...BENCHMARK, ...CASES["text-first"] });
      await expectReferenceRun(log, name, "text-first");
    },
  );

  test("locate applies the method that it was loaded with, and an evaluation of it may take another", async () => {
    const options = { ...AS_REFERENCE, promptMode: "gelato", dtype: "float32", threads: 1 };
    const model = await loadModel({ model: toyModel(), ...options, method: "zoomclick" });
    try {
      const located = await Promise.all(
        ROWS.map((row) => model.locate(readFileSync(join(FOLDER, row.image_path)), row.instruction)),
      );
      const clicks = referenceOf("qwen3-moe", "zoomclick").map(({ click }) => click);
      expect(located.map(({ point }) => [point.x, point.y])).toEqual(clicks);
      const [log] = await evaluate({ model, ...BENCHMARK, ...CASES.clip });
      expectReferencePasses(log, referenceOf("qwen3-moe", "clip"));
    } finally {
      await model.close();
    }
  });

  test("the summary gives each pass's accuracy and cost", async () => {
    const { cwd, stdout } = await cliInProcess([...TOY_FLAGS, "--method", "zoom-in", "-n", "12"]);
    const [log] = logsIn(cwd);
    const hitsIn = (index) => log.sample_results.filter(({ passes }) => passes[index].is_correct).length;
    expect(stdout).toMatch(new RegExp(`screenshot +12 +0\\.0\\d +\\d+\\.\\d +1\\.00x +\\S+ \\(${hitsIn(0)}/12\\)`));
    expect(stdout).toMatch(new RegExp(`crop +12 +0\\.0\\d +\\d+\\.\\d +2\\.00x +\\S+ \\(${hitsIn(1)}/12\\)`));
    expect(log.metadata).toMatchObject({ method: "zoom-in", round_clicks: true, zoom: null });
    expect((await table([log])).rows[0].name).toBe("qwen3-moe (zoom-in)");
  });
});

describe("functions and endpoints", () => {
  const SOURCE = "image-cases/rgba-translucent.png";
  const pillows = readLines(join(FOLDER, "enlarged-crops.jsonl")).find(({ file }) => file === SOURCE);
  const pixelsOf = async (png) => sha256(await sharp(png).raw().toBuffer());
  const sampleOn = (image) => [{ image, instruction: "it", bbox_xyxy: [190, 110, 210, 130] }];

  test("a function is shown the enlarged crop", async () => {
    const shown = [];
    const model = (image) => shown.push(image) && "(500,500)";
    const [log] = await evaluate({ model, samples: sampleOn(join("test/fixtures", SOURCE)), method: "zoom-in" });
    expect([log.correct, await pixelsOf(shown[1])]).toEqual([1, pillows.rgb_sha256[0]]);
  });

  test("an endpoint is sent the enlarged crop, resized, without a second decoding", async () => {
    const reply = { choices: [{ message: { content: "(500,500)" } }] };
    const { url, requests } = await serve((_, response) => response.json(reply));
    const samples = sampleOn(join("test/fixtures", SOURCE));
    const [log] = await evaluate({
      model: "m",
      modelType: "qwen3",
      promptMode: "gelato",
      endpoint: url,
      samples,
      method: "zoom-in",
    });
    const png = Buffer.from(/base64,([^"]+)/.exec(requests[1].body)[1], "base64");
    expect([log.correct, await pixelsOf(png)]).toEqual([1, pillows.rgb_sha256[1]]);
    expect(log.sample_results[0].passes.map(({ timing_ms }) => timing_ms.decode > 0)).toEqual([true, false]);
  });

  test("the warning about unread answers looks at the pass that had no click", async () => {
    const model = (image) => (typeof image === "string" ? "(500,500)" : "refusal");
    const [log] = await evaluate({ model, samples: sampleOn(join("test/fixtures", SOURCE)), method: "zoom-in" });
    expect((await score(log)).warnings).toEqual([expect.stringMatching(/1 of them are refusals/)]);
  });

  test("a function's crops come from one reading of the file", async () => {
    const [original, image] = [join("test/fixtures", SOURCE), join(scratch(), "s.png")];
    copyFileSync(original, image);
    let calls = 0;
    const model = () => {
      calls += 1;
      if (calls === 2) rmSync(image);
      if (calls === 3) copyFileSync(original, image);
      return "(500,500)";
    };
    const [log] = await evaluate({ model, samples: sampleOn(image), zoom: 0.5, zoomSteps: 2 });
    expect([log.failed, log.correct, calls]).toEqual([[], 1, 3]);
  });
});

test.each([
  ["--method zoom-in --zoom 0.3", /--method zoom-in is a whole recipe, which --zoom cannot change/],
  ["--method zoomclick --zoom-edge shift", /which --zoom-edge cannot change/],
  ["--method zoom-in --no-round-clicks", /which --no-round-clicks cannot change/],
  ["--zoom-enlarge", /--zoom-enlarge needs --zoom/],
  ["--zoom 0.5 --zoom-steps 9", /--zoom-steps must be 8 or less/],
  ["--method zoom", /--method must be one of zoom-in, zoomclick/],
])("%s is refused", async (flags, message) => {
  expectRefusal(await cliInProcess([...TOY_FLAGS, ...flags.split(" ")]), message);
});
