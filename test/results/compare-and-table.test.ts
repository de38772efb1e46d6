// @quick
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compare, score, table } from "../../src/index.js";
import { tablePlot } from "../../src/report/plots.js";
import { DATA, ROOT, readJson, scratchFile, TOY_BENCHMARK, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { annotations, madeLog, PUBLISHED, published } from "../helpers/logs";
import { cli, expectRefusal } from "../helpers/runs";

const firstRight = (count, total = 200) => Array.from({ length: total }, (_, index) => index < count);

const withMetadata = (log, metadata) => ({ ...log, metadata: { ...log.metadata, ...metadata } });
const tableText = (logs, ...flags) =>
  cliInProcess(["table", ...logs.map((log) => scratchFile("log.json", log)), ...flags]);
const bodyOf = async (logs) => (await tableText(logs)).stdout.trim().split("\n\n")[0].split("\n").slice(2);

test("two screenshots make no winner, and six do", async () => {
  const [a, b, two] = ["A.jsonl", "B.jsonl", "two.json"].map((name) =>
    join(ROOT, "test/fixtures/cases/compare-two", name),
  );
  const { status, stdout } = await cliInProcess(["compare", a, b, "-j", two, "-i", TOY_BENCHMARK.imagesDir]);
  expect([status, stdout]).toEqual([
    0,
    expect.stringMatching(/\+100\.00 points .* p = 0\.500\), so this could be noise/),
  ]);
  const allOrNone = (total) => [0, total].map((count) => madeLog(firstRight(count, total)));
  expect(await compare(...allOrNone(5))).toMatchObject({ winner: null, p_value: expect.closeTo(2 / 2 ** 5, 10) });
  expect(await compare(...allOrNone(6))).toMatchObject({ winner: "b", p_value: expect.closeTo(2 / 2 ** 6, 10) });
  expect((await compare(...allOrNone(6).reverse())).winner).toBe("a");
});

test("many samples on two screenshots make no winner either", async () => {
  const clusters = Array.from({ length: 200 }, (_, index) => index % 2);
  const comparison = await compare(...[0, 200].map((count) => madeLog(firstRight(count), { clusters })));
  expect(comparison).toMatchObject({ winner: null, p_value: expect.closeTo(0.5, 10) });
  expect(comparison.mcnemar_p / 2 ** -199).toBeCloseTo(1, 10);
});

test.each([
  ["annotations", "were judged by different targets", { sample: () => ({ bbox: [0, 0, 900, 900] }) }, "same"],
  ["images", "saw different screenshots", {}, "other"],
])("runs on other %s have no winner and no bold", async (what, why, options, images_fingerprint) => {
  const logs = [
    withMetadata(madeLog(firstRight(20), { model: "a" }), { images_fingerprint: "same" }),
    withMetadata(madeLog(firstRight(180), { model: "b", ...options }), { images_fingerprint }),
  ];
  expect(await compare(...logs)).toMatchObject({ winner: null, why_not_comparable: `A and B ${why}` });
  const { stdout } = await tableText(logs);
  expect(stdout).not.toMatch(/\*\*|≈/);
  expect(stdout).toContain("Not ranked, since the runs did not have the same data: made, Average.");
  expect(stdout).toContain(`The runs of made did not all have the same ${what}.`);
});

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
  expect(stdout).toContain("| 84 | **63.88%** | **67.20%** | **73.40%** | **68.16%** |");
  expect((await cliInProcess(["table", published("osworld-g-gta1-7b-2507")])).stdout).toContain(
    "| GTA1-7B | OSWorld-G | 56.03% | 55.10% | +0.93 |",
  );
});

describe("the published figure beside a run", () => {
  const figureOf = async (log) => {
    const figure = (await table([log])).rows[0].cells[0].published;
    return figure && (100 * figure.accuracy).toFixed(2);
  };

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
    "| 84 | **75.00%** | **75.00%** |",
    "| 100 | 74.00% | 74.00% ≈ |",
  ]);
  const svg = readFileSync(join(cwd, "plot.svg"), "utf8");
  expect(svg).toMatch(/^<svg[^>]* xmlns=/);
  const pathOf = (mark) => svg.match(new RegExp(`aria-label="${mark}"[^>]*><path d="([^"]+)"`))[1];
  expect([pathOf("line"), pathOf("area")].map((path) => path.match(/[ML]/g).length)).toEqual([3, 6]);
});

test("bold marks the best figure of each column, whichever row has an Average", async () => {
  const made = (model, dataset, count) => madeLog(firstRight(count), { model, dataset });
  const logs = [made("a", "x", 100), made("a", "y", 180), made("b", "x", 160), made("c", "x", 20), made("c", "y", 40)];
  expect(await bodyOf(logs)).toEqual([
    "| a | 50.00% | **90.00%** | **70.00%** |",
    "| b | **80.00%** |  |  |",
    "| c | 10.00% | 20.00% | 15.00% |",
  ]);
});

testWithData("KV-Ground's 80.52% is bold, and not Gelato's 63.88% beside an Average", async () => {
  const { stdout } = await cliInProcess([
    "table",
    ...["screenspot-pro", "osworld-g"].map((name) => published(`${name}-gelato-30b`)),
    join(DATA, "results/KV-Ground-8B-BaseGuiOwl1.5-0315-zoomin-sspro-report.json"),
  ]);
  expect(stdout).toContain("| **80.52%** |  |  |");
  expect(stdout).toContain("| 63.88% | **67.20%** | **65.54%** |");
});

test("a tie has no winner, and every format names the method that marks it", async () => {
  const logs = [150, 150, 40].map((count, at) => madeLog(firstRight(count), { model: "abc"[at] }));
  expect(await bodyOf(logs)).toEqual([
    "| a | 75.00% | 75.00% ≈ |",
    "| b | 75.00% | 75.00% ≈ |",
    "| c | 20.00% | 20.00% |",
  ]);
  expect((await table(logs)).rows.filter(({ best, cells }) => best || cells[0].best)).toEqual([]);
  for (const [format, stream] of Object.entries({ markdown: "stdout", latex: "stdout", json: "stdout", csv: "stderr" }))
    expect((await tableText(logs, "--format", format))[stream]).toMatch(
      /multiple comparisons with the best.*Bonferroni/,
    );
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
  expect(stdout).toContain("| smoke | 100.00% † | 100.00% † |\n| model | **75.00%** | **75.00%** |");
});

test("a plot must be called .svg or .png, and the library wants a list", async () => {
  expectRefusal(
    await cliInProcess(["table", scratchFile("a.json", madeLog([1])), "--plot", "a.pdf"]),
    /--plot must end in .svg or .png, not "a.pdf"/,
  );
  await expect(table("a.json")).rejects.toMatchObject({ code: "INVALID_OPTION" });
});

test.each([0, 1])("a plot whose every figure is %i has a whole axis", async (share) => {
  const svg = await tablePlot(await table([1, 2].map((step) => madeLog([share, share], { model: `step-${step}` }))));
  expect([...svg.matchAll(/>(\d+)<\/text>/g)].map(([, tick]) => tick)).toEqual(expect.arrayContaining(["0", "100"]));
});
