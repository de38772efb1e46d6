import { readFileSync, rmSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fetchDataset } from "../../src/hub/benchmarks.js";
import { chooseShards } from "../../src/hub/splits.js";
import { BOX_ROWS, expectBoxes, folderWith, readOne } from "../helpers/benchmarks";
import { editJson, scratch, scratchCopy, TOY_BENCHMARK } from "../helpers/files";
import { filesOf, HUB_VARIABLES, serveHub } from "../helpers/servers";

/** Written by scripts/reference/fixtures/make_dataset_files.py. */
const [SAVED, VERL] = ["saved", "verl"].map((name) => resolve("test/fixtures/datasets", name));
const [TRAIN, TEST] = [BOX_ROWS.slice(0, 2), BOX_ROWS.slice(2, 6)];

test.each([
  [SAVED, undefined, TEST],
  [SAVED, "train", TRAIN],
  [join(SAVED, "train"), undefined, TRAIN],
  [join(SAVED, "test"), "test", TEST],
  [join(SAVED, "test/data-00001-of-00002.arrow"), undefined, TEST.slice(2)],
  [VERL, undefined, TEST],
  [VERL, "train", TRAIN],
])("a training set is read with its images: %#", async (path, split, rows) => {
  const benchmark = await readOne(path, { split });
  expectBoxes(benchmark, rows);
  expect(benchmark.samples.map(({ imagePath }) => readFileSync(resolve(benchmark.imagesDir, imagePath)))).toEqual(
    rows.map(({ image_path }) => readFileSync(join(TOY_BENCHMARK.imagesDir, image_path))),
  );
  expectBoxes(await readOne(path, { split, stream: true }), rows);
});

test("state.json gives the shards and their order", async () => {
  const folder = scratchCopy(join(SAVED, "test"));
  editJson(join(folder, "state.json"), (state) => void state._data_files.reverse());
  expectBoxes(await readOne(folder), [...TEST.slice(2), ...TEST.slice(0, 2)]);
  rmSync(join(folder, "data-00000-of-00002.arrow"));
  await expect(readOne(folder)).rejects.toThrow(/1 of 2 shards, and lacks data-00000-of-00002.arrow/);
  editJson(join(folder, "state.json"), (state) => ({ ...state, _data_files: [{ filename: "../other.arrow" }] }));
  await expect(readOne(folder)).rejects.toThrow(/leaves its folder/);
});

test("a split that is not there is refused", async () => {
  await expect(readOne(SAVED, { split: "dev" })).rejects.toThrow(/its splits are train, test. Choose one with --split/);
  await expect(readOne(join(SAVED, "train"), { split: "test" })).rejects.toThrow(/with no split "test"/);
});

test("a state.json that is left over does not hide parquet files", async () => {
  const { "state.json": state, "dataset_info.json": info } = filesOf(join(SAVED, "test"));
  expectBoxes(await readOne(folderWith({ ...filesOf(VERL), "state.json": state, "dataset_info.json": info })), TEST);
});

test.each([
  ["data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"],
  ["default/train/0000.parquet", "default/test/0000.parquet"],
  ["train/data-00000-of-00001.arrow", "test/data-00000-of-00001.arrow"],
  ["gui_train.parquet", "gui_test.parquet"],
  ["train_0.parquet", "test_0.parquet"],
])("%s is told from %s", (train, test) => {
  const paths = [train, test, "cache-1a2b.arrow"];
  expect([chooseShards(paths, "train"), chooseShards(paths, undefined)]).toEqual([[train], [test]]);
});

describe("from the Hub", () => {
  const environment = { ...process.env };
  afterEach(() => {
    process.env = { ...environment };
  });
  async function hubWith(files) {
    const hub = await serveHub({ "acme/rl": files });
    Object.assign(process.env, HUB_VARIABLES, { HF_ENDPOINT: hub.url, HF_HOME: scratch() });
    const notes = [];
    const watcher = { notify: (note) => notes.push(note) };
    const fetch = (split) => fetchDataset({ kind: "dataset", id: "acme/rl", revision: "main" }, watcher, { split });
    const shards = () => [
      ...new Set(hub.requests.map(({ url }) => basename(url)).filter((name) => /\.(parquet|arrow)$/.test(name))),
    ];
    return { fetch, shards, notes };
  }

  test.each([
    [VERL, undefined, ["test.parquet"], TEST],
    [VERL, "train", ["train.parquet"], TRAIN],
    [SAVED, "train", ["data-00000-of-00001.arrow"], TRAIN],
  ])("only the wanted split is downloaded: %#", async (folder, split, names, rows) => {
    const { fetch, shards } = await hubWith(filesOf(folder));
    expectBoxes(await readOne(await fetch(split), { split }), rows);
    expect(shards()).toEqual(names);
  });

  test("a split that the dataset lacks is refused before any download", async () => {
    const { fetch, shards } = await hubWith(filesOf(VERL));
    await expect(fetch("dev")).rejects.toThrow(/acme\/rl: its splits are test, train. Choose one with --split/);
    expect(shards()).toEqual([]);
  });

  test("offline, the cached split is named", async () => {
    const { fetch, notes } = await hubWith(filesOf(VERL));
    await fetch("train");
    process.env.HF_HUB_OFFLINE = "1";
    expectBoxes(await readOne(await fetch(undefined)), TRAIN);
    expect(notes.at(-1).message).toMatch(/Taking the split train of acme\/rl. The Hub may have others/);
    await expect(fetch("test")).rejects.toThrow(/the cached acme\/rl: its splits are train\./);
  });
});
