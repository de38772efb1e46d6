import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sweep } from "../../src/index.js";
import { editJson, ROOT, readJson, readLines, scratch, scratchCopy, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { until } from "../helpers/processes";
import {
  cli,
  evaluateToy,
  expectReferenceAnswers,
  expectRefusal,
  referenceAnswers,
  startCli,
  TOY_FLAGS,
} from "../helpers/runs";
import { readTensors, writeTensors } from "../programs/safetensors.js";

const SCREENSHOTS = new Set(readJson(TOY_BENCHMARK.jsonFile).map((row) => row.image_path)).size;
const COMMON = { ...TOY_BENCHMARK, promptMode: "gelato", includeRefusal: true, dtype: "float32", threads: 1 };
const adapter = (name) => join(ROOT, "test/fixtures/adapters", name);
const reusedIn = (notices) => Number(/Reused the vision features of (\d+) of/.exec(notices.join("\n"))?.[1] ?? 0);
const bytesIn = (folder) => readdirSync(folder).reduce((total, name) => total + statSync(join(folder, name)).size, 0);

async function run(featureDir, options = {}) {
  const notices = [];
  const onEvent = (event) => event.type === "notice" && notices.push(event.message);
  const [log] = await evaluateToy({ featureDir, onEvent, ...options });
  return { log, reused: reusedIn(notices), notices };
}

/** `reused` counts, for each model, the screenshots whose features it did not compute. */
async function sweepReusing(model, options) {
  const notices = [];
  const onEvent = ({ message = "" }) =>
    /^Checkpoint \d/.test(message) ? notices.push([]) : notices.at(-1)?.push(message);
  const { logs } = await sweep({ ...COMMON, ...options, model, outputDir: scratch(), onEvent });
  expect(logs).toHaveLength(model.length);
  return { logs, reused: notices.map(reusedIn) };
}

test.each([{}, { tensorParallel: 2 }, { dataParallel: 2 }])(
  "a sweep with %j reuses features under adapters that leave the tower alone, and gives PEFT's answers",
  async (layout) => {
    // DoRA's changes the tower.
    const models = [toyModel(), adapter("dora"), adapter("experts")];
    const { logs, reused } = await sweepReusing(models, { ...layout, maxNewTokens: 8 });
    expect(reused).toEqual([0, 0, SCREENSHOTS]);
    for (const index of [1, 2]) {
      const [log, expected] = [readJson(logs[index]), readLines(join(models[index], "expected.jsonl"))];
      expectReferenceAnswers({ ...log, sample_results: log.sample_results.slice(0, expected.length) }, expected);
    }
  },
);

test("a sweep stops keeping features once the tower changes, until one recurs", async () => {
  const withTower = (tower, head = 0) => {
    const [model, tensors] = [
      scratchCopy(toyModel(), (path) => !path.includes(".safetensors")),
      readTensors(toyModel()),
    ];
    [...tensors].find(([name]) => name.includes("visual."))[1].values[7] += tower / 64;
    tensors.get("lm_head.weight").values[7] += head / 64;
    writeTensors(model, tensors);
    return model;
  };
  const featureDir = scratch();
  const towersIn = () => new Set(readdirSync(featureDir).map((name) => name.slice(0, 32))).size;
  await sweepReusing([withTower(1), withTower(2), withTower(3)], { featureDir, maxSamples: 1 });
  expect(towersIn()).toBe(1);
  const frozen = [withTower(1), withTower(4), withTower(4, 1), withTower(4, 2)];
  expect((await sweepReusing(frozen, { featureDir, maxSamples: 1 })).reused).toEqual([1, 0, 0, 1]);
});

test.each([
  ["qwen2.5", "float32"],
  ["qwen3.5", "float32"],
  ["qwen3", "bfloat16"],
])("--feature-dir serves a later run of %s in %s with the same answers", async (name, dtype) => {
  const [folder, options] = [scratch(), { model: toyModel(name), dtype, pixelSpaceOutput: name === "qwen2.5" }];
  const [first, second] = [await run(folder, options), await run(folder, options)];
  expect([first.reused, second.reused]).toEqual([0, SCREENSHOTS]);
  const answersOf = ({ log }) => log.sample_results.map(({ tokens }) => tokens);
  expect(answersOf(second)).toEqual(answersOf(first));
});

describe("with the features of the toy's tower on disk", () => {
  const filled = scratch();
  const FEW = { maxSamples: 1 };
  beforeAll(() => run(filled));

  function changed(pattern) {
    const model = scratchCopy(toyModel(), (path) => !path.includes(".safetensors"));
    const tensors = readTensors(toyModel());
    if (pattern) [...tensors].find(([name]) => pattern.test(name))[1].values[7] += 1 / 64;
    writeTensors(model, tensors);
    return model;
  }

  test("one changed value anywhere in the tower prevents their reuse, and one in the language model does not", async () => {
    const folder = scratch();
    await run(folder, { ...FEW, model: changed() });
    const tower = [
      /patch_embed.*weight/,
      /pos_embed/,
      /blocks\.1.*norm2\.bias/,
      /visual\.merger.*fc2/,
      /deepstack.*fc1/,
    ];
    const models = [...tower, /layers\.0.*q_proj/].map(changed);
    const { reused } = await sweepReusing(models, { ...FEW, featureDir: folder });
    expect(reused).toEqual([0, 0, 0, 0, 0, 1]);
  });

  test("nor are they reused with another alpha on the tower, normalisation, budget, dtype or screenshot", async () => {
    const folder = scratchCopy(filled);
    const [louder, brighter, images] = [adapter("dora"), toyModel(), TOY_BENCHMARK.imagesDir].map((one) =>
      scratchCopy(one),
    );
    editJson(join(louder, "adapter_config.json"), (config) => ({ ...config, lora_alpha: 2 * config.lora_alpha }));
    editJson(join(brighter, "preprocessor_config.json"), (config) => ({ ...config, image_mean: [0.4, 0.5, 0.5] }));
    cpSync(join(ROOT, "docs/report.png"), join(images, "screen-00.png"));
    const samples = [{ image_path: "screen-00.png", instruction: "Save", bbox_xyxy: [1, 1, 9, 9] }];
    const reused = [];
    for (const options of [
      {},
      { model: adapter("dora") },
      { model: louder },
      { model: adapter("dora") },
      { model: brighter },
      { maxPixels: 20_000 },
      { dtype: "bfloat16" },
      { jsonFile: [], samples, imagesDir: images, maxPixels: 320 * 192 },
    ])
      reused.push((await run(folder, { ...FEW, ...options })).reused);
    expect(reused).toEqual([1, 0, 0, 1, 0, 0, 0, 0]);
  });

  test("a damaged file is computed again, and mended", async () => {
    const folder = scratchCopy(filled);
    const [cut, flipped, empty] = readdirSync(folder).map((name) => join(folder, name));
    truncateSync(cut, 1000);
    truncateSync(empty, 0);
    writeFileSync(flipped, readFileSync(flipped).fill(0, 500, 504));
    const { log, reused } = await run(folder);
    expectReferenceAnswers(log, referenceAnswers());
    expect([reused, (await run(folder)).reused]).toEqual([SCREENSHOTS - 3, SCREENSHOTS]);
  });

  test("the budget holds, another tower's files make way, and the user's own stay", async () => {
    const folder = scratch();
    const name = readdirSync(filled)[0].replace(/^.{32}/, "0".repeat(32));
    writeFileSync(join(folder, name), Buffer.alloc(1 << 20));
    writeFileSync(join(folder, "notes.txt"), "");
    expect(bytesIn(filled)).toBeGreaterThan(1 << 20);
    const [first, second] = [await run(folder, { featureCache: 1 }), await run(folder, { featureCache: 1 })];
    expect(first.notices).toContainEqual(expect.stringMatching(/feature cache is full at 1.* raise --feature-cache/));
    expect(bytesIn(folder)).toBeLessThanOrEqual(1 << 20);
    expect(readdirSync(folder)).toContain("notes.txt");
    expect(readdirSync(folder)).not.toContain(name);
    expect(second.reused).toBe(readdirSync(folder).length - 1);
    expect(second.reused).toBeGreaterThan(0);
    expectReferenceAnswers(second.log, referenceAnswers());
  });
});

test("a folder that cannot be written any more costs no answer, and one that cannot be made is refused", async () => {
  const folder = scratch();
  const notices = [];
  const onEvent = ({ type, message }) => {
    notices.push(message);
    if (type !== "start") return;
    rmSync(folder, { recursive: true });
    writeFileSync(folder, "");
  };
  expectReferenceAnswers((await run(folder, { onEvent })).log, referenceAnswers());
  expect(notices.filter((notice) => notice?.includes("No more vision features are kept"))).toHaveLength(1);
  expectRefusal(
    await cliInProcess([...TOY_FLAGS, "--feature-dir", TOY_BENCHMARK.jsonFile]),
    "Cannot keep vision features in",
  );
});

test("a sweep removes its temporary folder and a killed sweep's, but not a living one's", async () => {
  const env = { TMPDIR: scratch() };
  const folders = () =>
    readdirSync(env.TMPDIR, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  const watching = startCli(["sweep", ...TOY_FLAGS, "--watch", "--watch-interval", "0.1"], { env });
  await until(() => folders().some((name) => readdirSync(join(env.TMPDIR, name)).length > 0));
  const living = folders();
  const another = async () => (await cli(["sweep", ...TOY_FLAGS, "-m", toyModel("qwen3"), "-n", "1"], { env })).status;
  expect([await another(), folders()]).toEqual([0, living]);
  watching.child.kill("SIGKILL");
  await watching.ended;
  expect([await another(), folders()]).toEqual([0, []]);
});
