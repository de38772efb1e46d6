import { join } from "node:path";
import { curate, evaluate } from "../../src/index.js";
import { logOf } from "../helpers/curating";
import { ROOT, scratch } from "../helpers/files";
import { start } from "../helpers/runs";

const PYTHON = process.env.DATASETS_PYTHON;
const TYPED = ["features.parquet", "shards", "saved", "saved-exact", "pandas.parquet", "pandas-named.parquet"];
const KEPT = [0, 3, 4, 5, 7, 9, 10, 14, 17, 18, 19, 22];

(PYTHON ? describe : describe.skip)("with Python's datasets", () => {
  let folder: string;
  const python = async (...args) => {
    const env = { HF_HOME: join(folder, "hub"), HF_HUB_OFFLINE: "1", PYTHONDONTWRITEBYTECODE: "1" };
    const { status, stdout, stderr } = await start(PYTHON, [join(ROOT, "test/programs/curated.py"), ...args], { env })
      .ended;
    expect(status === 0 ? "" : stdout + stderr).toBe("");
    return stdout;
  };
  const expectEqualRows = async (names, extension) => {
    const cases = [];
    for (const name of names) {
      const [jsonFile, output] = [join(folder, name), join(folder, `kept/${name}${extension}`)];
      const solvedBy = await logOf(jsonFile, (index) => Number(KEPT.includes(index)));
      expect(await curate({ jsonFile, solvedBy, output })).toMatchObject({ rows: 24, kept: KEPT.length });
      const [again] = await evaluate({ jsonFile: output, model: () => "" });
      expect(again.total).toBe(KEPT.length);
      cases.push([jsonFile, output, KEPT]);
    }
    expect((await python("compare", JSON.stringify(cases))).trim().split("\n")).toEqual(cases.map((one) => one[1]));
  };
  beforeAll(async () => {
    folder = scratch();
    await python("make", folder);
  });

  test("a curated parquet file has the input's features, and its rows equal the input's", () =>
    expectEqualRows([...TYPED, "pages.parquet", "lines.jsonl"], ".parquet"));

  test("curated JSON lines hold every value of typed columns", () => expectEqualRows(TYPED, ".jsonl"));
});
