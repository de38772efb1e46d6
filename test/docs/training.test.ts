// The uses of docs/guides/training.md, from end to end.
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../src/engine/setup/system.js";
import { BOX_ROWS, folderWith } from "../helpers/benchmarks";
import { editJson, RELEASED_TOY, readJson, readLines, scratchCopy } from "../helpers/files";
import { manualWorld, readExamples } from "../helpers/manual";
import { logsIn, until } from "../helpers/processes";
import { cli, evaluateToy, start, startCli } from "../helpers/runs";
import { curvesIn, PYTHON, points, testWithTensorBoard } from "../helpers/tensorboard";
import { writeToyStep } from "../programs/shards.js";

const COMMON = "--prompt-mode gelato --dtype float32 --threads 1 -o logs".split(" ");

/** Swaps the colours that the model sees, so that it answers like another step. */
const blind = (folder) =>
  editJson(join(folder, "preprocessor_config.json"), (config) => ({ ...config, image_std: [-0.5, 0.5, 0.5] }));

/** Three benchmarks in two folders. B has A's file names for other screenshots, and no row tells its image's size. */
function benchmarks() {
  const rows = BOX_ROWS.slice(0, 18).map(({ image_size: _, ...row }) => row);
  const names = [...new Set(rows.map(({ image_path }) => image_path))];
  const inB = (name) => names[(names.indexOf(name) + 1) % names.length];
  const b = rows.slice(6, 13).map((row) => ({ ...row, image_path: inB(row.image_path) }));
  const cwd = folderWith({ "a.json": rows.slice(0, 6), "b.json": b, "c.json": rows.slice(13) }, "A");
  mkdirSync(join(cwd, "B"));
  for (const name of names) copyFileSync(join(cwd, "A", name), join(cwd, "B", inB(name)));
  return cwd;
}

testWithTensorBoard(
  "one sweep of FSDP steps on three benchmarks in two folders gives the table and curves",
  async () => {
    const cwd = benchmarks();
    for (const step of [9, 10]) writeToyStep(join(cwd, `sft/global_step_${step}`));
    blind(join(cwd, "sft/global_step_9/actor/huggingface"));
    const early = scratchCopy(RELEASED_TOY);
    blind(early);
    const accuracies = async (model, folder, ...names) => {
      const jsonFile = names.map((name) => join(cwd, `${name}.json`));
      return (await evaluateToy({ model, jsonFile, imagesDir: join(cwd, folder) })).map(({ accuracy }) => accuracy);
    };
    const expected = [];
    for (const model of [early, RELEASED_TOY]) {
      const [[a, c, misplaced], [b]] = [await accuracies(model, "A", "a", "c", "b"), await accuracies(model, "B", "b")];
      if (model === RELEASED_TOY) expect(misplaced).toBeLessThan(b);
      expected.push([a, b, c, (a + b + c) / 3]);
    }
    expect(expected[0]).not.toEqual(expected[1]);

    const words = "sweep -m sft/global_step_* -j a.json -i A -j b.json -i B -j c.json -i A --tensorboard tb".split(" ");
    const { status, stdout } = await cli([...words, ...COMMON], { cwd });
    const [heading, , ...rows] = stdout.split("\n").filter((line) => line.startsWith("|"));
    expect([status, heading]).toEqual([0, "| Step | a | b | c | Average |"]);
    const figuresIn = (row) => row.split("|").flatMap((cell) => /[\d.]+/.exec(cell)?.[0] ?? []);
    expect(rows.map(figuresIn)).toEqual(
      expected.map((shares, index) => [`${9 + index}`, ...shares.map((share) => (100 * share).toFixed(2))]),
    );
    const curves = await curvesIn(join(cwd, "tb"));
    expect(Object.keys(curves)).toEqual(["gelato-eval/sft"]);
    for (const [index, name] of ["a", "b", "c", "average"].entries())
      expect(curves["gelato-eval/sft"][`accuracy/${name}`]).toEqual(
        points([9, expected[0][index]], [10, expected[1][index]]),
      );

    expect(await cli([...words, ...COMMON], { cwd })).toMatchObject({ status: 0, stdout });
    expect(await curvesIn(join(cwd, "tb"))).toEqual(curves);
  },
);

test("--watch replaces its table and its plot after each checkpoint", async () => {
  const cwd = benchmarks();
  const words =
    "sweep -m sft/* -j a.json -i A --watch --watch-interval 0.2 --table t.csv --plot p.svg --events e.jsonl";
  const { child, ended } = startCli([...words.split(" "), ...COMMON], { cwd });
  const [table, plot] = ["t.csv", "p.svg"].map((name) => join(cwd, name));
  const steps = () => readFileSync(table, "utf8").match(/^\d+/gm);
  try {
    writeToyStep(join(cwd, "sft/global_step_1"));
    await until(() => existsSync(table) && existsSync(plot));
    const [first, { ino }] = [readFileSync(plot, "utf8"), statSync(table)];
    expect(steps()).toEqual(["1"]);
    writeToyStep(join(cwd, "sft/global_step_2"));
    await until(() => readFileSync(plot, "utf8") !== first);
    expect(steps()).toEqual(["1", "2"]);
    expect(statSync(table).ino).not.toBe(ino);
  } finally {
    child.kill("SIGINT");
  }
  expect((await ended).status).toBe(0);
  const events = readLines(join(cwd, "e.jsonl"));
  const checkpoints = events.filter(({ type }) => type === "checkpoint");
  expect(checkpoints.map(({ step }) => step)).toEqual([1, 2]);
  const [{ log, accuracy }] = checkpoints[1].benchmarks;
  expect(accuracy).toBe(readJson(join(cwd, log)).accuracy);
  expect(events.at(-1)).toMatchObject({ type: "end", outcome: "stopped" });
  expect(readdirSync(cwd).filter((name) => name.startsWith("."))).toEqual([]);
});

describe("the guide's training loop, under a trainer's torchrun", () => {
  const python = PYTHON ?? findProgram("python3");

  async function runLoop() {
    const { cwd, env } = await manualWorld();
    const torchrun = { RANK: "0", WORLD_SIZE: "8", LOCAL_WORLD_SIZE: "8", MASTER_ADDR: "127.0.0.1" };
    const { code } = readExamples(readFileSync("docs/guides/training.md", "utf8")).find(({ code }) => code);
    const { status, stdout, stderr } = await start(python, ["-c", code], { cwd, env: { ...env, ...torchrun } }).ended;
    expect(status === 0 ? "" : stderr).toBe("");
    const logs = logsIn(join(cwd, "logs")).filter(({ metadata }) => metadata.label === "my-run");
    const at = (step, name) =>
      logs.find(({ metadata }) => metadata.step === step && metadata.dataset === name).accuracy;
    return { cwd, stdout, at };
  }
  let loop = null;
  const runOnce = () => (loop ??= runLoop());

  (python ? test : test.skip)("prints the figures of its logs", async () => {
    const { stdout, at } = await runOnce();
    const printed = stdout.match(/\{.*/g).map((text) => JSON.parse(text.replaceAll("'", '"')));
    expect(printed).toEqual([1, 2].map((step) => ({ a: at(step, "a"), b: at(step, "b") })));
  });

  testWithTensorBoard("writes them as a curve", async () => {
    const { cwd, at } = await runOnce();
    const curve = (await curvesIn(join(cwd, "tb")))["gelato-eval/my-run"];
    expect(curve["accuracy/b"]).toEqual(points([1, at(1, "b")], [2, at(2, "b")]));
  });
});
