// `resume` hands back or continues only what this model said about these images.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { evaluate, table } from "../../src/index.js";
import { readJson, scratch, scratchCopy, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { logsIn } from "../helpers/processes";
import { serve } from "../helpers/servers";

const [HIT, MISS] = ["(150,150)", "(900,900)"];
const rows = readJson(TOY_BENCHMARK.jsonFile)
  .slice(0, 6)
  .map(({ id, image_path, instruction }) => ({ id, image_path, instruction, bbox_xyxy: [1, 1, 90, 90] }));
const jsonFile = scratchFile("rows.json", rows);

/** Its closures have one source text. Each fails from its `last` call on. */
const saying = (text, last = Number.POSITIVE_INFINITY) => {
  let calls = 0;
  return () => (++calls < last ? text : Promise.reject(new Error("gone")));
};
const reading = (point) => () => point;

function runsIn(outputDir = scratch()) {
  return async (options) => {
    const notices = [];
    const onEvent = ({ message }) => message && notices.push(message);
    const prompt = options.endpoint && { promptMode: "gelato" };
    const [log] = await evaluate({
      ...TOY_BENCHMARK,
      jsonFile,
      outputDir,
      resume: true,
      onEvent,
      ...prompt,
      ...options,
    });
    return { correct: log.correct, notices: notices.join("\n"), log };
  };
}

describe("a function", () => {
  test("without a name is never taken for finished", async () => {
    const run = runsIn();
    expect((await run({ model: saying(HIT) })).correct).toBe(6);
    expect(await run({ model: saying(MISS) })).toMatchObject({
      correct: 0,
      notices: expect.stringContaining("modelName"),
    });
  });

  test("without a name is never resumed, and its journal is kept", async () => {
    const outputDir = scratch();
    const run = runsIn(outputDir);
    await run({ model: saying(HIT, 3) });
    const before = readdirSync(outputDir);
    await expect(run({ model: saying(MISS) })).rejects.toMatchObject({
      code: "CANNOT_RESUME",
      message: expect.stringContaining("modelName"),
    });
    expect(readdirSync(outputDir)).toEqual(before);
  });

  test("is known by its modelName, in logs and tables too", async () => {
    const outputDir = scratch();
    const run = runsIn(outputDir);
    await run({ model: saying(HIT), modelName: "ours/a" });
    expect((await run({ model: saying(MISS), modelName: "b" })).correct).toBe(0);
    expect(await run({ model: saying(MISS, 0), modelName: "ours/a" })).toMatchObject({
      correct: 6,
      notices: "This run is already finished.",
    });
    expect(readdirSync(outputDir).map((name) => name.slice(0, -21))).toEqual([
      "grounding_eval_rows_b",
      "grounding_eval_rows_ours_a",
    ]);
    expect((await table(logsIn(outputDir))).rows.map(({ model }) => model)).toEqual(["b", "ours/a"]);
  });
});

describe("another parseAnswer with the same source text", () => {
  test("does not get the first one's finished log", async () => {
    const run = runsIn();
    const options = { model: saying("?"), modelName: "a" };
    expect((await run({ ...options, parseAnswer: reading([150, 150]) })).correct).toBe(6);
    expect((await run({ ...options, parseAnswer: reading([900, 900]) })).correct).toBe(0);
    expect((await run({ ...options, parseAnswer: reading([150, 150]) })).notices).toBe("This run is already finished.");
  });

  test.each([{}, { zoom: 0.5 }])("has the last word on an unfinished run's answers, with %j", async (method) => {
    const run = runsIn();
    const options = { modelName: "a", concurrency: 1, ...method };
    await run({ ...options, model: saying("?", 6), parseAnswer: reading([150, 150]) });
    const resumed = await run({ ...options, model: saying("?"), parseAnswer: reading([900, 900]) });
    expect(resumed).toMatchObject({ correct: 0, notices: expect.stringMatching(/came to another verdict/) });
  });
});

describe("another endpoint", () => {
  const answering = async (content, answers = 6) => {
    const server = await serve((_, response) =>
      server.requests.length > answers
        ? response.json({}, 500)
        : response.json({ choices: [{ finish_reason: "stop", message: { content } }] }),
    );
    return { model: "served", modelType: "qwen3", retries: 0, endpoint: server.url };
  };

  test("does not get the first one's finished log", async () => {
    const [run, first] = [runsIn(), await answering(HIT)];
    await run(first);
    expect(await run(await answering(MISS))).toMatchObject({
      correct: 0,
      notices: expect.stringMatching(/is finished, but its endpoint was http\S+ and is now http/),
    });
    expect(await run(first)).toMatchObject({ correct: 6, notices: expect.stringContaining("already finished") });
  });

  test("does not continue an unfinished run without a --model-name", async () => {
    const run = runsIn();
    await run(await answering(HIT, 4));
    await expect(run(await answering(MISS))).rejects.toThrow(/its endpoint was .* --model-name/);
  });

  test("continues one that has a name, since servers move, and the log says so", async () => {
    const run = runsIn();
    await run({ ...(await answering(HIT, 4)), modelName: "a" });
    const { correct, log } = await run({ ...(await answering(MISS)), modelName: "a" });
    expect(correct).toBe(4);
    expect(log.findings).toContainEqual(
      expect.objectContaining({ code: "resumed", message: expect.stringContaining("its endpoint was") }),
    );
  });
});

describe.each([
  ["step", 1, 2],
  ["label", "sft", "rl"],
])("another --%s", (name, first, second) => {
  test("on one endpoint is another run, with a log of its own", async () => {
    const outputDir = scratch();
    let content = HIT;
    const { url } = await serve((_, response) => response.json({ choices: [{ message: { content } }] }));
    const at = (value) => runsIn(outputDir)({ model: "served", modelType: "qwen3", endpoint: url, [name]: value });
    await at(first);
    content = MISS;
    expect((await at(second)).correct).toBe(0);
    expect(await at(first)).toMatchObject({ correct: 6, notices: expect.stringContaining("already finished") });
    const logged = logsIn(outputDir).map(({ metadata, correct }) => [metadata[name], correct]);
    expect(logged).toEqual([
      [first, 6],
      [second, 0],
    ]);
  });

  test("does not continue a named function's journal", async () => {
    const run = runsIn();
    await run({ model: saying(HIT, 3), modelName: "a", [name]: first });
    await expect(run({ model: saying(MISS), modelName: "a", [name]: second })).rejects.toThrow(
      `--${name} was ${first} and is now ${second}`,
    );
  });
});

test("another deployment in an endpoint's query is another endpoint, and another key is not", async () => {
  const run = runsIn();
  const server = await serve(({ url }, response) =>
    response.json({ choices: [{ message: { content: url.includes("=m1") ? HIT : MISS } }] }),
  );
  const at = (query) => run({ model: "served", modelType: "qwen3", endpoint: `${server.url}?${query}` });
  expect((await at("deployment=m1&api-key=first")).log.metadata.endpoint).toMatch(/completions\?deployment=m1$/);
  expect((await at("deployment=m2&api-key=first")).correct).toBe(0);
  expect((await at("deployment=m1&api-key=second")).notices).toMatch(/already finished/);
});

describe("images", () => {
  const changed = () => {
    const folder = scratchCopy(TOY_BENCHMARK.imagesDir);
    cpSync(join(folder, "screen-05.png"), join(folder, "screen-00.png"));
    return folder;
  };

  test("that have changed are asked about again, and those that have moved are not", async () => {
    const run = runsIn();
    await run({ model: saying(HIT), modelName: "a" });
    const options = { model: saying(MISS), modelName: "a" };
    expect((await run({ ...options, imagesDir: scratchCopy(TOY_BENCHMARK.imagesDir) })).correct).toBe(6);
    expect(await run({ ...options, imagesDir: changed() })).toMatchObject({
      correct: 0,
      notices: expect.stringContaining("its images were others"),
    });
  });

  test("that change during a run fail their samples, and those that are only written again do not", async () => {
    const [run, imagesDir] = [runsIn(), scratchCopy(TOY_BENCHMARK.imagesDir)];
    const rewriting = (from) => () => {
      cpSync(from, imagesDir, { recursive: true });
      return HIT;
    };
    const { log } = await run({ model: rewriting(changed()), modelName: "a", imagesDir });
    expect(log.official).toBeNull();
    expect(log.failed.map(({ cause }) => cause)).toEqual(
      Array(3).fill(expect.stringMatching(/screen-00.png has changed/)),
    );
    rewriting(TOY_BENCHMARK.imagesDir)();
    expect((await run({ model: rewriting(TOY_BENCHMARK.imagesDir), modelName: "a", imagesDir })).correct).toBe(6);
  });

  test("or annotations that differ within a column of a table are noted", async () => {
    const logOf = async (options) => (await runsIn()({ model: saying(HIT), ...options })).log;
    const [first, same] = [await logOf({}), await logOf({})];
    const others = [
      await logOf({ imagesDir: changed() }),
      await logOf({ jsonFile: scratchFile("rows.json", rows.slice(1)) }),
    ];
    const notes = await Promise.all([same, ...others].map(async (log) => (await table([first, log])).notes));
    expect(notes).toEqual([
      undefined,
      [expect.stringContaining("same images")],
      [expect.stringContaining("same annotations")],
    ]);
  });

  test("that have changed keep an unfinished run from resuming, and lose none of it", async () => {
    const run = runsIn();
    await run({ model: saying(HIT, 6), modelName: "a" });
    const options = { model: saying(MISS), modelName: "a" };
    await expect(run({ ...options, imagesDir: changed() })).rejects.toMatchObject({
      code: "CANNOT_RESUME",
      message: expect.stringContaining("the image screen-00.png is not the one"),
    });
    expect((await run({ ...options, imagesDir: scratchCopy(TOY_BENCHMARK.imagesDir) })).correct).toBe(5);
  });
});

test("a log's name is cut to what a file system takes, and holds no control character", async () => {
  const outputDir = scratch();
  await runsIn(outputDir)({
    model: saying(HIT),
    modelName: `a\x1b[2J\n${"模".repeat(200)}`,
    jsonFile: scratchFile(`${"b".repeat(240)}.json`, rows),
  });
  const [name] = readdirSync(outputDir);
  expect(name).toMatch(/^grounding_eval_b+_a_\[2J_模+_\d{8}_\d{6}\.json$/);
  expect([253, 254, 255]).toContain(Buffer.byteLength(name));
});

test("a path that leaves no room for the log's name is refused before any sample is asked", async () => {
  const base = scratch();
  const outputDir = join(base, `${"d".repeat(99)}/`.repeat(Math.floor((3990 - base.length) / 100)));
  await expect(runsIn(outputDir)({ model: saying(HIT), modelName: "m".repeat(200) })).rejects.toThrow(
    /name is too long/,
  );
  expect(readdirSync(outputDir)).toEqual([]);
});
