import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compare, score, table } from "../src/index.js";
import { tablePlot } from "../src/report/plots.js";
import { readJson, scratchFile, testWithData } from "./helpers/files";
import { cliInProcess } from "./helpers/in-process";
import { annotations, madeLog, PUBLISHED, published } from "./helpers/logs";
import { cli, expectRefusal } from "./helpers/runs";

const closeTo = (values) => values.map((value) => expect.closeTo(value, 10));
const firstRight = (count, total = 200) => Array.from({ length: total }, (_, index) => index < count);

test.each(readJson("test/fixtures/statistics-cases.json"))(
  "intervals are statsmodels' and p is SciPy's: %#",
  async (row) => {
    const [a, b] = [row.a, row.b].map((verdicts) => madeLog(verdicts, row));
    expect((await table([a])).rows[0].cells[0].interval).toEqual(closeTo(row.interval_of_a));
    const { interval, mcnemar_p } = await compare(a, b);
    expect([...interval, mcnemar_p / row.p]).toEqual(closeTo([...row.interval_of_difference, 1]));
  },
);

testWithData("Gelato against GTA1 on ScreenSpot-Pro", async () => {
  const { stdout } = await cliInProcess([
    "compare",
    published("screenspot-pro-gelato-30b"),
    published("screenspot-pro-gta1-7b-2507"),
    "--json",
  ]);
  const comparison = JSON.parse(stdout);
  expect(comparison).toMatchObject({ both: 694, neither: 479, only_a: 316, only_b: 92, paired: 1581 });
  expect(comparison.settings).toContainEqual({ setting: "max_pixels", a: 10_000_000, b: 8_847_360 });
  const groups = comparison.groups.filter(({ group }) => group.startsWith("group: "));
  expect([groups.length, groups.reduce((total, { only_a }) => total + only_a, 0)]).toEqual([6, 316]);
});

testWithData("GTA1 against Gelato-UI-TARS on OSWorld-G", async () => {
  const { stdout } = await cliInProcess([
    "compare",
    published("osworld-g-gta1-7b-2507"),
    published("osworld-g-uitars-7b-gelato-baseline"),
  ]);
  expect(stdout).toMatch(/only A +only B\n +\d+ +\d+ +17 +34\n[\s\S]*exact p = 0.0241\n/);
});

testWithData("a run with refusal samples pairs with one without, but not with the refined version", async () => {
  const plain = published("osworld-g-gelato-30b");
  expect(await compare(plain, published("osworld-g-gelato-30b-refusal_included"))).toMatchObject({
    paired: 510,
    unpaired: { a: 0, b: 54 },
  });
  expectRefusal(
    await cliInProcess(["compare", plain, published("osworld-g-refined-gelato-30b")]),
    /different benchmarks/,
  );
});

test("the same ids do not make the same benchmark", async () => {
  await expect(compare(madeLog([1, 0]), madeLog([1, 0], { dataset: "other" }))).rejects.toThrow("different benchmarks");
});

testWithData("the table of Gelato's three logs, beside the published figures", async () => {
  const gelato = ["osworld-g-refined", "screenspot-pro", "osworld-g"].map((name) => published(`${name}-gelato-30b`));
  const { stdout } = await cliInProcess(["table", ...gelato]);
  expect(stdout).toMatch(/^\| Step \| ScreenSpot-Pro \| OSWorld-G \| OSWorld-G \(Refined\) \| Average \|\n/);
  expect(stdout).toContain("| **84** | **63.88%** | **67.20%** | **73.40%** | **68.16%** |");
  expect((await cliInProcess(["table", published("osworld-g-gta1-7b-2507")])).stdout).toContain(
    "| GTA1-7B | OSWorld-G | 56.03% | 55.10% | +0.93 |",
  );
});

describe("the published figure beside a run", () => {
  const figureOf = async (log) => {
    const figure = (await table([log])).rows[0].cells[0].published;
    return figure && (100 * figure.accuracy).toFixed(2);
  };
  const withMetadata = (log, metadata) => ({ ...log, metadata: { ...log.metadata, ...metadata } });

  testWithData("each published log has its own", async () => {
    const figures = await Promise.all(PUBLISHED.map(([name]) => figureOf(published(name))));
    expect(figures).toEqual(["63.88", "50.10", "67.20", "69.15", "73.40", "55.10", "59.04", "68.09"]);
  });

  testWithData("is one of the run's own protocol, or none", async () => {
    const jsonFile = annotations("osworld-g-eval-refined");
    const refusals = readJson(jsonFile).map(({ id }) => ({ id, response: "refusal" }));
    const refusing = await score(scratchFile("r.json", refusals), { jsonFile, includeRefusal: true });
    const of = (model_path) => figureOf(withMetadata(refusing, { model_path, prompt_mode: "gelato-refusal" }));
    expect(await of("mlfoundations/Gelato-30B-A3B")).toBe("74.65");
    expect([await of("Gelato-UI-TARS-1.5-7B"), await of("GTA1-7B-2507")]).toEqual([null, null]);
    const plain = withMetadata(readJson(published("osworld-g-gelato-30b")), { model_path: "Gelato-30B-A3B" });
    expect(await figureOf(plain)).toBe("67.20");
    expect(await figureOf(withMetadata(plain, { prompt_mode: "gelato-refusal" }))).toBeNull();
  });

  testWithData.each([
    ["Salesforce/GTA1-7B-2507", "custom", "55.10"],
    ["HelloKKMe/GTA1-7B", "custom", "55.10"],
    ["models/GTA1-7B", "gta1", "55.10"],
    ["models/GTA1-7B", "custom", null],
    ["Salesforce/GTA1-7B", "gta1", null],
    ["hub/models--Salesforce--GTA1-7B/snapshots/0a1b", "gta1", null],
  ])("of %s with the %s prompt is %s", async (model_path, prompt_mode, figure) => {
    const log = readJson(published("osworld-g-gta1-7b-2507"));
    expect(await figureOf(withMetadata(log, { model_path, prompt_mode }))).toBe(figure);
  });
});

test("rows go by step, the best is bold, and one within the noise is marked", async () => {
  const at = (step, verdicts) =>
    scratchFile("log.json", madeLog(verdicts, { model: `run/global_step_${step}/actor/huggingface` }));
  const logs = [at(100, firstRight(148)), at(9, firstRight(120)), at(84, firstRight(150))];
  const { stdout, cwd } = await cliInProcess(["table", ...logs, "--plot", "plot.svg"]);
  expect(stdout.split("\n").slice(2, 5)).toEqual([
    "| 9 | 60.00% | 60.00% |",
    "| **84** | **75.00%** | **75.00%** |",
    "| 100 | 74.00% | 74.00% ≈ |",
  ]);
  const svg = readFileSync(join(cwd, "plot.svg"), "utf8");
  expect(svg).toMatch(/^<svg[^>]* xmlns=/);
  const pathOf = (mark) => svg.match(new RegExp(`aria-label="${mark}"[^>]*><path d="([^"]+)"`))[1];
  expect([pathOf("line"), pathOf("area")].map((path) => path.match(/[ML]/g).length)).toEqual([3, 6]);
});

test("a row that lacks a benchmark has no Average, and a second run is not hidden", async () => {
  const { rows } = await table([madeLog([1, 0]), madeLog([1, 1], { dataset: "other" }), madeLog([0, 0])]);
  expect(rows).toMatchObject([
    { name: "model (log 1)", average: 0.75, best: true },
    { name: "model (log 3)", average: null },
  ]);
});

test("names stay text in CSV and Markdown", async () => {
  const log = scratchFile("log.json", madeLog([1, 0], { model: '=HYPERLINK("x", 1)', dataset: "a|*b*" }));
  const csv = await cliInProcess(["table", log, "--format", "csv"]);
  expect(csv.stdout.split("\n")[1]).toBe(`"'=HYPERLINK(""x"", 1)",50.00,50.00,true,false,true`);
  expect((await cliInProcess(["table", log])).stdout).toContain("| Model | a\\|\\*b\\* | Average |");
});

test("commands that need no model work without libtorch", async () => {
  const log = scratchFile("log.json", madeLog([1, 0, 1]));
  for (const args of [
    ["score", log],
    ["table", log],
    ["compare", log, log],
    ["report", log],
  ]) {
    const { status, stdout } = await cli([...args, "--json"], { env: { LIBTORCH: "/no/such/folder" } });
    expect([status, typeof JSON.parse(stdout)]).toEqual([0, "object"]);
  }
});

test("a run that was cut short is marked, and cannot be the best", async () => {
  const short = { ...madeLog([1, 1], { model: "smoke" }), official: null };
  const { stdout } = await cliInProcess([
    "table",
    scratchFile("a.json", short),
    scratchFile("b.json", madeLog([1, 1, 1, 0])),
  ]);
  expect(stdout).toContain("| smoke | 100.00% † | 100.00% † |\n| **model** | **75.00%** | **75.00%** |");
});

test("a plot must be called .svg or .png, and the library wants a list", async () => {
  expectRefusal(
    await cliInProcess(["table", scratchFile("a.json", madeLog([1])), "--plot", "a.pdf"]),
    /must end in .svg or .png\. See: gelato-eval --help$/m,
  );
  await expect(table("a.json")).rejects.toMatchObject({ code: "INVALID_OPTION" });
});

test.each([0, 1])("a plot whose every figure is %i has a whole axis", async (share) => {
  const svg = await tablePlot(await table([1, 2].map((step) => madeLog([share, share], { model: `step-${step}` }))));
  expect([...svg.matchAll(/>(\d+)<\/text>/g)].map(([, tick]) => tick)).toEqual(expect.arrayContaining(["0", "100"]));
});
