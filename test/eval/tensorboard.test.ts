import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import { SideOutputs } from "../../src/cli/side-outputs.js";
import { drawPoint } from "../../src/commands/tensorboard/curves.js";
import { evaluate } from "../../src/index.js";
import { finding } from "../../src/support/findings.js";
import { BOX_ROWS, folderWith } from "../helpers/benchmarks";
import { readJson, scratch, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { foundIn } from "../helpers/logs";
import { expectRefusal } from "../helpers/runs";
import { curvesIn, PYTHON, points, testWithTensorBoard, withTensorBoard } from "../helpers/tensorboard";

/** A log of four samples, of which the first `hits` are hit. Every other one is an icon. */
async function logOf(hits, { name = "a.json", version = "", ...options } = {}) {
  const rows = [0, 1, 2, 3].map((index) => ({
    ...{ image_path: BOX_ROWS[0].image_path, instruction: `${index}`, version, ui_type: index % 2 ? "icon" : "text" },
    bbox_xyxy: [100, 50, 200, 150],
  }));
  const jsonFile = join(folderWith({ [name]: rows }), name);
  const model = async (_, instruction) => (Number(instruction) < hits ? "(500,500)" : "(1,1)");
  const [log] = await evaluate({ jsonFile, imagesDir: TOY_BENCHMARK.imagesDir, model, ...options });
  return { ...log, metadata: { ...log.metadata, model_name: null } };
}

const draw = (folder, step, logs, { run = "/runs/sft", ...rest } = {}) =>
  drawPoint(folder, { model: `${run}/global_step_${step}`, step, varied: {}, logs, ...rest });

const contentsOf = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => statSync(join(folder, name)).isFile())
    .map((name) => [name, readFileSync(join(folder, name), "base64")]);

testWithTensorBoard("each step is drawn once and in order, however they come, also while TensorBoard runs", () => {
  const folder = scratch();
  return withTensorBoard(folder, async (read) => {
    const drawn = async (step, hits) => {
      await draw(folder, step, [await logOf(hits)]);
      return (await read())["gelato-eval/sft"]["accuracy/a"];
    };
    expect(await drawn(20, 2)).toEqual(points([20, 0.5]));
    expect(await drawn(30, 3)).toEqual(points([20, 0.5], [30, 0.75]));
    expect(contentsOf(folder).filter(([name]) => name.includes("tfevents"))).toHaveLength(1);
    expect(await drawn(0, 0)).toEqual(points([0, 0], [20, 0.5], [30, 0.75]));
    expect(await drawn(20, 1)).toEqual(points([0, 0], [20, 0.25], [30, 0.75]));
    const before = contentsOf(folder);
    await drawn(20, 1);
    expect(contentsOf(folder)).toEqual(before);
    expect(await drawn(2 ** 33, 4)).toEqual(points([0, 0], [20, 0.25], [30, 0.75], [2 ** 33, 1]));
  });
});

testWithTensorBoard("a trainer's files are left alone, a torn record is mended, and writers take turns", async () => {
  const folder = scratch();
  const trainer = `import sys, tensorboard.summary as s
for path in sys.argv[1:]: w = s.Writer(path); w.add_scalar("loss", 2.0, 7); w.close()`;
  execFileSync(PYTHON, ["-B", "-c", trainer, folder, join(folder, "sft")]);
  const theirs = contentsOf(folder);
  const logs = [await logOf(1)];
  const curve = await draw(folder, 1, logs);
  const file = join(
    curve,
    readdirSync(curve).find((name) => name.includes("tfevents")),
  );
  truncateSync(file, statSync(file).size - 9);
  await Promise.all([2, 3].map((step) => draw(folder, step, logs)));
  expect((await curvesIn(curve))["."]["accuracy/a"]).toEqual(points([1, 0.25], [2, 0.25], [3, 0.25]));
  expect(contentsOf(folder).filter(([name]) => !name.startsWith("gelato-eval/"))).toEqual(theirs);
});

testWithTensorBoard("a tag means one thing: official or not, one benchmark, one set of benchmarks", async () => {
  const folder = scratch();
  const [a, b, otherA] = [await logOf(1), await logOf(4, { name: "b.json" }), await logOf(2, { version: "2" })];
  const failing = async (_, instruction) => (instruction === "3" ? Promise.reject(new Error("No")) : "(500,500)");
  await draw(folder, 1, [await logOf(0, { model: failing }), b]);
  await draw(folder, 2, [await logOf(0, { model: failing }), b]);
  await draw(folder, 2, [a, b]);
  await draw(folder, 3, [a, otherA]);
  const curve = (await curvesIn(folder))["gelato-eval/sft"];
  const other = `a (${otherA.metadata.annotations_path.replaceAll("/", "_")})`;
  const headlines = Object.entries(curve).filter(([tag]) => /^(accuracy|unofficial)\//.test(tag));
  expect(Object.fromEntries(headlines.map(([tag, values]) => [tag.replace(/ of .*/, " of"), values]))).toEqual({
    "unofficial/a": points([1, 1]),
    "unofficial/average": points([1, 1]),
    "accuracy/a": points([2, 0.25], [3, 0.25]),
    "accuracy/b": points([1, 1], [2, 1]),
    "accuracy/average": points([2, 0.625]),
    [`accuracy/${other}`]: points([3, 0.5]),
    "accuracy/average of": points([3, 0.375]),
  });
  expect(curve).toMatchObject({ "a/type: text": points([2, 0.5], [3, 0.5]), "a/type: icon": points([2, 0], [3, 0]) });
});

test("an invalid run is no point on a curve, nor part of an average", async () => {
  const [a, b] = [await logOf(1), await logOf(4, { name: "b.json" })];
  const invalid = foundIn(b, finding("other-unit", "It is in pixels.", ""));
  const [tensorboard, notices] = [scratch(), []];
  const outputs = new SideOutputs({ tensorboard }, { show: ({ message }) => notices.push(message) });
  for (const [step, logs] of [[a, b], [a, invalid], [invalid]].entries())
    outputs.draw({ model: `/runs/sft/global_step_${step}`, step, varied: {}, logs });
  await outputs.settled();
  const drawn = readJson(join(tensorboard, "gelato-eval/sft/curve.json")).points;
  expect(drawn.map(({ step, scalars }) => [step, ...Object.keys(scalars)])).toEqual([
    [0, "a", "b", "average"],
    [1, "a"],
  ]);
  expect(notices.filter((notice) => /on b is invalid: other-unit\. It is left off/.test(notice))).toHaveLength(2);
});

test("one file on other screenshots is another benchmark, and a part of it is the same", async () => {
  const folder = scratch();
  const tagsOf = async (log) => {
    const {
      points: [{ scalars }],
    } = readJson(join(await draw(folder, 1, [log]), "curve.json"));
    return Object.keys(scalars);
  };
  const withImages = (log, metadata) => ({ ...log, metadata: { ...log.metadata, ...metadata } });
  const [whole, part] = [await logOf(1), await logOf(1, { maxSamples: 2 })];
  expect(await tagsOf(whole)).toEqual(["a"]);
  expect(await tagsOf(withImages(whole, { images_dir: "moved" }))).toEqual(["a"]);
  expect(await tagsOf(withImages(whole, { images_dir: "dark", images_fingerprint: "other" }))).toEqual([
    "a",
    "a (dark)",
  ]);
  expect(await tagsOf(part)).toEqual(["a"]);
});

test("training runs and settings have curves of their own, which keep their names", async () => {
  const folder = scratch();
  const [log, small] = [await logOf(1), await logOf(1, { maxPixels: 50_000 })];
  const cases = [
    ["sft", log, {}],
    ["rl", log, { run: "/runs/rl/checkpoints" }],
    ["sft (old_sft)", log, { run: "/old/sft" }],
    ["sft max-pixels=50000", small, {}],
    ["grid max-pixels=50000", small, { label: "grid", varied: { "max-pixels": "50000" } }],
    ["grid max-pixels=50000", small, { label: "grid" }],
    ["grid max-pixels=4000000", log, { label: "grid", varied: { "max-pixels": "4000000" } }],
    ["_._.._x_ tf-events", log, { label: "../../x\n tfevents" }],
    ["a_b", log, { label: "a/b" }],
    ["a_b (sft)", log, { label: "a_b" }],
    ["图".repeat(66), log, { label: "图".repeat(300) }],
    [`${"图".repeat(66)} 2`, log, { label: "图".repeat(301) }],
  ];
  for (const [step, some] of [cases, cases.toReversed()].entries())
    for (const [name, one, options] of some)
      expect(await draw(folder, step, [one], options)).toBe(join(folder, "gelato-eval", name));
});

test("a label joins folders, until two of them have the same step", async () => {
  const [folder, logs] = [scratch(), [await logOf(1)]];
  const nameOf = async (step, options) => basename(await draw(folder, step, logs, { label: "x", ...options }));
  const stepsOf = (name) => readJson(join(folder, "gelato-eval", name, "curve.json")).points.map(({ step }) => step);
  expect([await nameOf(5, { run: "/b" }), await nameOf(10, { run: "/a" })]).toEqual(["x", "x"]);
  expect([await nameOf(10, { run: "/b" }), await nameOf(20, { run: "/a" })]).toEqual(["x (b)", "x"]);
  expect(["x", "x (b)"].flatMap(stepsOf)).toEqual([10, 20, 5, 10]);
  expect([await nameOf(30, { model: "/tmp/one" }), await nameOf(30, { model: "/tmp/two" })]).toEqual(["x", "x"]);
});

test("what cannot be drawn is refused before loading", async () => {
  const cwd = folderWith({ file: "", "tb/gelato-eval/x/curve.json": "{" });
  const refused = (...words) =>
    cliInProcess([...words, "-m", toyModel(), "-j", TOY_BENCHMARK.jsonFile, "--prompt-mode", "gelato"], { cwd });
  expectRefusal(await refused("run", "--tensorboard", "new"), /names none\. Give it with --step/);
  expectRefusal(await refused("sweep", "--tensorboard", "new"), /names none\..* --step/);
  expectRefusal(await refused("run", "--step", "0", "--tensorboard", "file"), /Cannot write curves into file/);
  expectRefusal(await refused("run", "--step", "0", "--tensorboard", "tb"), /curve\.json.*delete its folder/);
  expect(readdirSync(cwd).sort()).toEqual(["file", "tb"]);
});
