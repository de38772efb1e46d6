import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { evaluate, score } from "../../src/index.js";
import { OutputFolder } from "../../src/runs/output-folder.js";
import { readJson, scratch, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { journalsIn, logsIn } from "../helpers/processes";
import { countedSweep } from "../helpers/sweeps";

const root = scratch();
for (const [run, toy] of [
  ["a", "qwen3-moe"],
  ["b", "qwen3"],
]) {
  mkdirSync(join(root, run));
  symlinkSync(toyModel(toy), join(root, run, "global_step_10"));
}
const RUNS = { model: ["a", "b"].map((run) => join(root, run, "global_step_*")), promptMode: "gelato", maxSamples: 1 };
const labelsIn = (paths) => paths.map(readJson).map(({ metadata }) => [metadata.label, metadata.step]);

test("two training runs with one step keep their own logs, which take the labels that are given later", async () => {
  const { logs, outputDir } = await countedSweep({ ...RUNS, label: ["low", "high"] });
  expect(labelsIn(logs)).toEqual([
    ["low", 10],
    ["high", 10],
  ]);
  const before = logs.map(readJson);
  const again = await countedSweep({ ...RUNS, outputDir, label: "both" });
  expect([again.logs, again.loads, readdirSync(outputDir).length]).toEqual([logs, 0, 2]);
  expect(again.cells.map(({ log }) => log.metadata.label)).toEqual(["both", "both"]);
  await countedSweep({ ...RUNS, outputDir });
  expect(logs.map(readJson)).toEqual(before.map((log) => ({ ...log, metadata: { ...log.metadata, label: "both" } })));
});

test("a sweep that watches has a table after each checkpoint", async () => {
  const stop = new AbortController();
  const onEvent = ({ table }) => table?.rows.length === 2 && stop.abort();
  const { events } = await countedSweep({ ...RUNS, watch: true, watchInterval: 0.05, signal: stop.signal, onEvent });
  const told = events.flatMap(({ type, table }) => (type === "checkpoint" ? type : (table?.rows.length ?? [])));
  expect(told).toEqual(["checkpoint", 1, "checkpoint", 2]);
});

test.each([
  [{ label: ["x", "y", "z"] }, /There are 3 labels for 2 models\. Give one --label for all, or one for each -m/],
  [{ label: ["x", "y"], model: [RUNS.model[0], join(root, "*/global_step_10")] }, /would have the labels "x" and "y"/],
  [{ label: "" }, /--label must be text/],
])("labels that do not pair up are refused: %#", (options, message) =>
  expect(countedSweep({ ...RUNS, ...options })).rejects.toThrow(message),
);

test("a checkpoint's label and step survive resuming and scoring, and others do not make it another run", async () => {
  const [stop, outputDir] = [new AbortController(), scratch()];
  const run = { ...TOY_BENCHMARK, model: toyModel(), promptMode: "gelato", outputDir, threads: 1, maxBatchTokens: 100 };
  const onEvent = ({ type }) => type === "sample" && stop.abort();
  const stopped = evaluate({ ...run, label: "first", step: 0, signal: stop.signal, onEvent });
  await expect(stopped).rejects.toMatchObject({ code: "ABORTED" });
  expect((await score(journalsIn(outputDir)[0])).metadata).toMatchObject({ label: "first", step: 0 });
  const [log] = await evaluate({ ...run, resume: true });
  expect((await score(log)).metadata).toMatchObject({ label: "first", step: 0 });

  const [finished] = await evaluate({ ...run, resume: true, label: "second", step: 7 });
  expect(finished.metadata).toEqual({ ...log.metadata, label: "second", step: 7 });
  expect(logsIn(outputDir).map(({ metadata }) => metadata)).toEqual([finished.metadata]);
});

test("a log that is set aside never replaces another of its name", async () => {
  const folder = new OutputFolder(scratch(), () => {});
  for (const content of ["1", "2"]) {
    writeFileSync(join(folder.path, "log.json"), content);
    await folder.setAside(join(folder.path, "log.json"));
  }
  expect(logsIn(join(folder.path, "superseded")).sort()).toEqual([1, 2]);
});
