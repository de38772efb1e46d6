import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { asyncBufferFromFile, parquetReadObjects } from "hyparquet";
import { TOY_ROWS } from "../helpers/benchmarks";
import { readJson, readLines } from "../helpers/files";
import { checkExample, expectShown, listPages, manualWorld, readExamples } from "../helpers/manual";

/** The rows that the guide to curating leaves in `cwd` are those that its logs call for, and none is mislabelled. */
async function expectCuratedRows(cwd) {
  const sampleIn = (folder, id) =>
    readJson(join(cwd, folder, readdirSync(join(cwd, folder))[0])).sample_results.find((sample) => sample.id === id);
  const rowsIn = async (name) =>
    (await parquetReadObjects({ file: await asyncBufferFromFile(join(cwd, name)) })).map((row) => ({
      ...row,
      bbox_xyxy: row.bbox_xyxy.map(Number),
    }));
  const all = readLines("toy/training/train.jsonl");
  const kept = all.filter(({ id }) => !sampleIn("weak", id).is_correct && sampleIn("strong", id).is_correct);
  const isMixed = ({ id }) => new Set(sampleIn("rollouts", id).answers.map(({ is_correct }) => is_correct)).size > 1;
  expect(await rowsIn("kept.parquet")).toEqual(kept);
  expect(await rowsIn("rl.parquet")).toEqual(kept.filter(isMixed));
  const isSound = ({ id, bbox_xyxy }) => `${TOY_ROWS.find((row) => row.id === id).bbox_xyxy}` === `${bbox_xyxy}`;
  expect(readLines(join(cwd, "clean.jsonl"))).toEqual(all.filter(isSound));
}

const PAGES = ["README.md", ...listPages("docs")]
  .map((page) => [page, readExamples(readFileSync(page, "utf8"))])
  .filter(([, examples]) => examples.length > 0);

test.each(PAGES)("the examples of %s run, and print what it shows", async (page, examples) => {
  expect(examples.filter(({ language, shown }) => language === "js" && !shown)).toEqual([]);
  const world = await manualWorld();
  for (const example of examples) await checkExample(example, world);
  if (page === "docs/guides/curating.md") await expectCuratedRows(join(world.cwd, "results"));
});

test("shown output must be whole and exact, except for a log's time and where it says that lines are left out", () => {
  const printed = "a\n1.5%\nb\nLog: x_20260102_080000.json\n";
  expectShown(printed, "...\n1.5%\n...\nLog: x_20270103_030828.json\n");
  for (const shown of ["1.5%\n...\n", "a\n1.5%\n", "...\n1.6%\n...\n", "...\n.5%\n...\n", "...\nb\n1.5%\n...\n"])
    expect(() => expectShown(printed, shown)).toThrow();
});
