import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { evaluate, loadModel, report, score, sweep } from "../../src/index.js";
import { BOX_ROWS, TOY_ROWS } from "../helpers/benchmarks";
import { scratch, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";

const OPTIONS = { model: toyModel(), promptMode: "gelato", dtype: "float32", threads: 1 };
const pathOf = ({ image_path }) => join(TOY_BENCHMARK.imagesDir, image_path);
const expected = referenceAnswers();
const [ROW] = TOY_ROWS;

describe("a loaded model", () => {
  let model: unknown;
  beforeAll(async () => {
    model = await loadModel({ ...OPTIONS, maxPending: 100 });
  });
  afterAll(() => model.close());

  test("64 concurrent calls give the answers of 64 single ones, which are the reference's", async () => {
    const rows = TOY_ROWS.slice(0, 64);
    const single = [];
    for (const row of rows) single.push(await model.locate(pathOf(row), row.instruction));
    const together = await Promise.all(rows.map((row) => model.locate(readFileSync(pathOf(row)), row.instruction)));
    for (const [index, { response, logprobs }] of expected.slice(0, 64).entries()) {
      const [x, y] = response.match(/\d+/g) ?? [];
      const [width, height] = rows[index].image_size;
      const point = x ? { x: (x / 1000) * width, y: (y / 1000) * height } : null;
      const confidence = expect.closeTo(Math.exp(logprobs.reduce((a, b) => a + b) / logprobs.length), 3);
      for (const found of [single, together])
        expect(found[index]).toMatchObject({ response, point, confidence, refusal: response === "refusal" });
    }
    expect(single.some(({ refusal }) => refusal)).toBe(true);
  });

  test.each([pathOf, (row) => readFileSync(pathOf(row))])(
    "calls on one screenshot share its work (%#)",
    async (imageOf) => {
      const image = imageOf(ROW);
      const found = await Promise.all(TOY_ROWS.slice(0, 40).map(({ instruction }) => model.locate(image, instruction)));
      expect(new Set(found.map(({ timings }) => timings.vision)).size).toBe(1);
    },
  );

  test("a buffer may be reused as soon as the call is made", async () => {
    const rows = [ROW, TOY_ROWS.find(({ image_path }) => image_path !== ROW.image_path)];
    const frame = Buffer.alloc(1 << 18);
    const calls = rows.map((row) => {
      readFileSync(pathOf(row)).copy(frame.fill(0));
      return model.locate(frame, row.instruction);
    });
    frame.fill(0);
    expect((await Promise.all(calls)).map(({ response }) => response)).toEqual(
      rows.map((row) => expected[TOY_ROWS.indexOf(row)].response),
    );
  });

  test.each([
    [/must be an object/, () => loadModel(toyModel())],
    [/must be an object/, () => evaluate(toyModel())],
    [/such as \{ output/, () => report([], "out.html")],
    [/such as \{ signal/, () => model.locate(pathOf(ROW), "a", AbortSignal.abort())],
    [/cannot change "promptMode". Give it to loadModel/, () => model.locate(pathOf(ROW), "a", { promptMode: "gta1" })],
    [/no option "crop"/, () => model.locate(pathOf(ROW), "a", { crop: [0, 0, 9, 9] })],
    [/must be an AbortSignal/, () => sweep({ model: "a", signal: new AbortController() })],
    [/^--model is a promise/, () => evaluate({ ...TOY_BENCHMARK, model: Promise.resolve(model) })],
    [/bare instruction/, () => evaluate({ ...TOY_BENCHMARK, model: () => "", prompt: "{instruction}" })],
    [/Take one/, () => score([{ sample_results: [] }])],
    [/For base64/, () => model.locate(readFileSync(pathOf(ROW), "base64"), "a")],
  ])("a newcomer's slip is named: %s", async (message, call) => {
    await expect(call()).rejects.toMatchObject({ name: "GelatoError", message: expect.stringMatching(message) });
  });

  test("a path that is written anew is read anew", async () => {
    const path = join(scratch(), "screen.png");
    for (const index of [0, 6, 12, 15]) {
      copyFileSync(pathOf(TOY_ROWS[index]), path);
      const [fresh, original] = await Promise.all(
        [path, pathOf(TOY_ROWS[index])].map((image) => model.locate(image, TOY_ROWS[index].instruction)),
      );
      expect([fresh.response, fresh.point]).toEqual([expected[index].response, original.point]);
    }
  });

  test("a file that is cut off is named, though the engine got its bytes", async () => {
    const paths = ["a$&.png", "b.png"].map((name) => join(scratch(), name));
    for (const path of paths) writeFileSync(path, readFileSync(pathOf(ROW)).subarray(0, -200));
    const ends = await Promise.allSettled(paths.map((path) => model.locate(path, "Click")));
    for (const [index, { reason }] of ends.entries())
      expect(reason).toMatchObject({ code: "INVALID_IMAGE", message: expect.stringContaining(`${paths[index]}: `) });
  });

  test("a bad call rejects with its code, and harms no other", async () => {
    const calls = [
      model.locate("nowhere.png", "Click"),
      model.locate(Buffer.from("<html>"), "Click"),
      model.locate(Buffer.alloc(0), "Click"),
      model.locate(pathOf(ROW), "a".repeat(9000)),
      model.locate(undefined, "Click"),
      model.locate(pathOf(ROW), "Click", { signal: AbortSignal.abort() }),
      model.locate(pathOf(ROW), ROW.instruction),
    ];
    const ends = (await Promise.allSettled(calls)).map(({ reason, value }) => reason?.code ?? value.response);
    expect(ends).toEqual([
      ...Array(3).fill("INVALID_IMAGE"),
      "INVALID_INPUT",
      "INVALID_INPUT",
      "ABORTED",
      expected[0].response,
    ]);
  });

  test("its queue is bounded, and takes more once it has drained", async () => {
    const ends = await Promise.allSettled(
      Array.from({ length: 103 }, () => model.locate(pathOf(ROW), ROW.instruction)),
    );
    expect(ends.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(3).fill("QUEUE_FULL"));
    expect((await model.locate(pathOf(ROW), ROW.instruction)).response).toBe(expected[0].response);
  });

  test("evaluate borrows it, with its settings, and leaves it loaded even when stopped", async () => {
    const options = { model, ...TOY_BENCHMARK, includeRefusal: true };
    const stop = new AbortController();
    const stopped = evaluate({
      ...options,
      signal: stop.signal,
      onEvent: ({ type }) => type === "sample" && stop.abort(),
    });
    await expect(stopped).rejects.toMatchObject({ code: "ABORTED" });
    const [log] = await evaluate(options);
    expectReferenceAnswers(log, expected);
    expect(log.metadata).toMatchObject({ model_path: toyModel(), prompt_mode: "gelato", threads: 1, dtype: "float32" });
    await expect(evaluate({ ...options, maxPixels: 5e5 })).rejects.toThrow('Give "maxPixels" to loadModel');
  });
});

test("await using closes a model, and what is pending or later is ABORTED", async () => {
  let calls: unknown;
  let kept: unknown;
  {
    await using model = await loadModel(OPTIONS);
    kept = model;
    calls = Promise.allSettled(TOY_ROWS.map((row) => model.locate(pathOf(row), row.instruction)));
  }
  expect(new Set((await calls).map(({ reason }) => reason?.code))).toEqual(new Set(["ABORTED"]));
  await expect(kept.locate(pathOf(ROW), "Click")).rejects.toMatchObject({ code: "ABORTED" });
});

test("locate with zoom, a prompt and a parser gives evaluate's clicks", async () => {
  const prompt = JSON.parse(readFileSync("scripts/reference/prompts.json", "utf8")).gelato;
  const parseAnswer = (response) => response.match(/\d+/g)?.map(Number).reverse();
  const options = { ...OPTIONS, promptMode: undefined, prompt, parseAnswer, zoom: 0.6 };
  const [log] = await evaluateToy({ ...options, maxSamples: 6 });
  expectReferenceAnswers(log, expected.slice(0, 6));
  const [x, y] = expected[0].response.match(/\d+/g);
  expect(log.sample_results[0].passes[0].predicted_click).toEqual([(y / 1000) * 320, (x / 1000) * 192]);
  await using model = await loadModel(options);
  for (const [index, { predicted_click, passes }] of log.sample_results.entries()) {
    const { point, response } = await model.locate(pathOf(TOY_ROWS[index]), TOY_ROWS[index].instruction);
    expect([[point.x, point.y], response]).toEqual([
      predicted_click,
      /\d/.test(passes[1].response) ? passes[1].response : expected[index].response,
    ]);
  }
});

describe("a function as the model", () => {
  const samples = BOX_ROWS.map((row) => ({
    id: row.id,
    image: pathOf(row),
    instruction: row.id,
    bbox_xyxy: row.bbox_xyxy,
  }));
  const oracle = (_image, instruction) =>
    `(${samples
      .find(({ id }) => id === instruction)
      .bbox_xyxy.slice(0, 2)
      .map((value) => value + 5)})`;

  test("it gets each image and its size, and its errors fail only their samples", async () => {
    const seen = new Map();
    const model = async (image, instruction, { width, height }) => {
      seen.set(instruction, [image, width, height]);
      if (instruction === samples[1].id) throw new Error("no credit");
      return instruction === samples[2].id ? 5 : oracle(image, instruction);
    };
    const [log] = await evaluate({ model, samples, pixelSpaceOutput: true });
    expect(seen.get(samples[0].id)).toEqual([samples[0].image, 320, 192]);
    expect(log.correct).toBe(samples.length - 2);
    expect(log.failed.map(({ cause }) => cause)).toEqual([
      expect.stringMatching(/no credit/),
      expect.stringMatching(/must give text/),
    ]);
  });

  test.each([
    ["text", (response) => response.match(/[\d.]+/g)],
    ["an object", (response) => ({ x: Number(/[\d.]+/.exec(response)), y: Number(/[\d.]+(?=\))/.exec(response)) })],
  ])("a parser may give %s, and scoring again needs it", async (_, parseAnswer) => {
    const [log] = await evaluate({ model: oracle, samples, pixelSpaceOutput: true, parseAnswer });
    expect(log).toMatchObject({ accuracy: 1, metadata: { prompt_mode: "none", prompt: [] } });
    await expect(score(log)).rejects.toThrow(/as parseAnswer/);
    expect((await score(log, { parseAnswer })).accuracy).toBe(1);
  });

  test.each([
    [/parseAnswer gives Promise/, async () => [1, 2]],
    [/parseAnswer throws: Unexpected/, JSON.parse],
  ])("a parser that finds nothing is blamed: %s", async (message, parseAnswer) => {
    const notices = [];
    await evaluate({ model: oracle, samples, parseAnswer, onEvent: (event) => notices.push(event.message) });
    expect(notices.join()).toMatch(message);
  });

  test("samples may come from an async iterable, as bytes", async () => {
    async function* made() {
      for (const sample of samples) yield { ...sample, image: readFileSync(sample.image) };
    }
    const [log] = await evaluate({ model: oracle, samples: made(), pixelSpaceOutput: true });
    expect(log.official).toEqual({ correct: samples.length, total: samples.length, accuracy: 1 });
    expect((await score(log, { parseAnswer: () => "refusal" })).correct).toBe(0);
  });

  test("results stream while others are unanswered, and leaving the loop stops the run", async () => {
    const signals = [];
    const model = (image, instruction, { signal }) =>
      signals.push(signal) <= 3 ? oracle(image, instruction) : new Promise(() => {});
    const run = evaluate({ model, samples, concurrency: 4 });
    const streamed = [];
    for await (const { result } of run) if (streamed.push(result.id) === 3) break;
    await expect(run).rejects.toMatchObject({ code: "ABORTED" });
    await sleep(20);
    expect([signals.length <= 7, signals.at(-1).aborted]).toEqual([true, true]);
  });

  test("a wrong option rejects the loop too", async () => {
    const loop = async () => {
      for await (const _ of evaluate({ model: oracle, samples: 5 }));
    };
    await expect(loop()).rejects.toMatchObject({ code: "INVALID_OPTION" });
  });
});

test("sweep takes a parser", async () => {
  const parseAnswer = () => "refusal";
  const { table } = await sweep({ ...OPTIONS, ...TOY_BENCHMARK, maxSamples: 4, parseAnswer, outputDir: scratch() });
  expect(table.rows[0].cells[0]).toMatchObject({ correct: 0, total: 4 });
});

test("a loop that begins late gets every sample once, also after the run has ended", async () => {
  const run = evaluate({ ...TOY_BENCHMARK, model: () => "(1,1)", maxSamples: 9, concurrency: 1 });
  const collect = async (onFirst = () => {}) => {
    const ids = [];
    for await (const { result } of run) if (ids.push(result.id) === 1) onFirst();
    return ids;
  };
  let late: unknown;
  const first = await collect(() => {
    late = collect();
  });
  expect(new Set(first).size).toBe(9);
  expect([first.length, await late, await collect()]).toEqual([9, first, first]);
});
