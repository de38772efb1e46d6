import { statSync } from "node:fs";
import { join } from "node:path";
import { runNames } from "../../src/analysis/run-names.js";
import { readResults } from "../../src/commands/read-results.js";
import { compare, report } from "../../src/index.js";
import { compareText } from "../../src/report/compare-text.js";
import { count, inBrowser, labelled, titles, useBrowser } from "../helpers/browser";
import { ROOT, scratch, testWithData } from "../helpers/files";
import { madeLog, PUBLISHED, published } from "../helpers/logs";

const verdicts = (length, every) => Array.from({ length }, (_, index) => index % every === 0);
const values = (page, ...ids) => Promise.all(ids.map((id) => page.inputValue(`#${id}`)));

/** The page's figures are those that `compare` prints. */
async function expectComparison(page, a, b) {
  const comparison = await compare(a, b);
  const [, margin, p] = /B - A: (.*)\.\n.* McNemar's exact p = (\S+)/.exec(compareText(comparison));
  expect(await page.textContent(".margin")).toBe(`B − A: ${margin}.`);
  expect((await page.textContent(".outcome")).split(/\s/).at(-1)).toBe(p);
  const { both, only_a, only_b, neither, paired, unpaired } = comparison;
  expect((await page.locator(".cell strong").allTextContents()).map(Number)).toEqual([both, only_a, only_b, neither]);
  expect(await count(page)).toBe(paired + unpaired.a + unpaired.b);
}

test("what a sweep's logs share is in the page once", async () => {
  const sample = (index) => ({ instruction: `${index} ${"long ".repeat(100)}` });
  const sizeFor = async (length) => {
    const logs = Array.from({ length }, (_, step) =>
      madeLog(verdicts(300, step + 2), { model: `run/step-${step}`, sample }),
    );
    return statSync((await report(logs, { output: join(scratch(), "report.html") })).path).size;
  };
  expect(((await sizeFor(30)) - (await sizeFor(10))) / 20 / 300).toBeLessThan(60);
});

inBrowser("two logs in the report", () => {
  const { open } = useBrowser();

  testWithData("any two of the published logs of a benchmark have compare's figures", async () => {
    const paths = PUBLISHED.map(([name]) => published(name));
    const runs = await readResults(paths);
    const names = runNames(runs);
    const page = await open(paths);
    const pairs = runs.flatMap((a, first) =>
      runs.flatMap((b, second) => (first < second && a.benchmark === b.benchmark ? [[first, second]] : [])),
    );
    expect(pairs).toHaveLength(8);
    for (const [first, second] of pairs) {
      await page.selectOption("#benchmark", runs[first].benchmark);
      await page.selectOption("#a", names[first]);
      await page.selectOption("#b", names[second]);
      await expectComparison(page, paths[first], paths[second]);
    }
  });

  test("logs pair as in compare, whatever their order, their ids, their folders and their gaps", async () => {
    const clusters = Array.from({ length: 60 }, (_, index) => index % 7);
    const made = (model, every, sample, pick) => {
      const log = madeLog(verdicts(60, every), { model, clusters, sample });
      return { ...log, official: null, sample_results: pick(log.sample_results) };
    };
    const logs = [
      made("slice", 4, undefined, (all) => all.slice(20, 50)),
      made(
        "no-ids",
        2,
        () => ({ id: undefined }),
        (all) => all.toReversed(),
      ),
      made(
        "elsewhere",
        3,
        (index) => ({ img_filename: `/data/${index % 7}.png` }),
        (all) => all.slice(2),
      ),
      made("other-slice", 5, undefined, (all) => all.slice(0, 20)),
    ];
    const page = await open(logs);
    for (const [first, second] of [
      [0, 1],
      [0, 2],
      [1, 2],
      [3, 1],
      [2, 3],
    ]) {
      await page.selectOption("#a", logs[first].metadata.model_path);
      await page.selectOption("#b", logs[second].metadata.model_path);
      await expectComparison(page, logs[first], logs[second]);
    }
    await page.selectOption("#a", "slice");
    expect(await page.textContent("#comparison")).toMatch(
      /no sample in common.*Only A has 30 samples.*Only B has 20 samples/,
    );
  });

  testWithData("the 54 refusal samples that one log has are told of, and can be seen", async () => {
    const names = ["gelato-30b", "gelato-30b-refusal_included", "gta1-7b-2507"];
    const page = await open(names.map((name) => published(`osworld-g-${name}`)));
    expect(await page.textContent("#comparison")).toContain("A: Not asked the benchmark's 54 refusal samples");
    await page.selectOption("#b", { index: 2 });
    expect(await page.textContent(".unpaired")).toBe(
      `Only B has 54 refusal samples, with ${390 - 379} right. The margin leaves them out.`,
    );
    await page.click(".unpaired a");
    expect(await page.textContent("#count")).toMatch(/^54 of 564 /);
    expect(await page.locator("article").first().textContent()).toMatch(/right answer is to refuse.*A not in this log/);
    await page.selectOption("#verdict-b", "hit");
    expect(await count(page)).toBe(11);
    await page.selectOption("#b", { index: 3 });
    expect(await page.textContent(".settings")).toMatch(
      /A max-pixels 10000000, prompt-mode gelato.*B max-pixels 8847360, prompt-mode gta1/,
    );
    expect(await page.textContent("#comparison")).toContain("A and B: Not asked the benchmark's 54 refusal samples");
  });

  test("each verdict filter says whose it is, and another log or benchmark keeps the filters that apply", async () => {
    const made = (model, every, dataset, group) =>
      madeLog(verdicts(12, every), {
        model,
        dataset,
        sample: (index) => labelled({ group: index < 7 ? group : "rest" }),
      });
    const page = await open([
      ...[made("x", 2, "one", "CAD"), made("y", 3, "one", "CAD"), made("z", 4, "one", "CAD")],
      ...[made("z", 2, "two", "CAD"), made("y", 2, "two", "CAD"), made("w", 2, "three", "Dev")],
    ]);
    await page.selectOption("#b", "y");
    await page.getByLabel("Verdict of A").selectOption("hit");
    await page.getByLabel("Verdict of B").selectOption("miss");
    await page.selectOption("#group", "group: CAD");
    expect(await titles(page)).toEqual(["one 2", "one 4"]);
    await page.selectOption("#a", "z");
    expect(await titles(page)).toEqual(["one 4"]);
    await page.selectOption("#a", "y");
    expect([await values(page, "a", "b"), await titles(page)]).toEqual([
      ["y", "z"],
      ["one 3", "one 6"],
    ]);
    const state = () => values(page, "a", "b", "verdict-a", "verdict-b", "group");
    await page.selectOption("#benchmark", "two");
    expect(await state()).toEqual(["y", "z", "hit", "miss", "group: CAD"]);
    expect(await page.locator("#b option").allTextContents()).toEqual(["none", "z", "y"]);
    expect(await page.innerText("#apart")).toMatch(/different benchmarks have no samples to pair/);
    await page.selectOption("#benchmark", "three");
    expect([await state(), await page.isVisible("#comparison")]).toEqual([["w", "", "hit", "", ""], false]);
  });

  test("files of two names that ask the same questions can be compared, and a log without samples does no harm", async () => {
    const sample = (index) => ({ instruction: `find ${index}` });
    const logs = ["light", "dark"].map((dataset, at) => madeLog(verdicts(9, at + 2), { dataset, sample }));
    const page = await open([...logs, madeLog([], { dataset: "empty" })]);
    expect(await values(page, "benchmark", "a", "b")).toEqual(["light / dark", "model on light", "model on dark"]);
    await expectComparison(page, ...logs);
    await page.selectOption("#benchmark", "empty");
    expect(await page.textContent("#count")).toBe("0 of 0 samples, page 1 of 1");
  });

  test.each([
    ["other", true],
    ["same", false],
  ])("with %s screenshots in B, the page says that they differ: %s", async (fingerprint, says) => {
    const logs = ["same", fingerprint].map((images_fingerprint, at) => {
      const log = madeLog(verdicts(9, at + 2), { model: `model ${at}` });
      return { ...log, metadata: { ...log.metadata, images_fingerprint } };
    });
    expect((await (await open(logs)).textContent("#comparison")).includes("saw different screenshots")).toBe(says);
  });

  test("a sweep's logs are offered by step", async () => {
    const page = await open([100, 20, 3].map((step) => madeLog([1], { model: `run/step-${step}` })));
    expect(await page.locator("#a option").allTextContents()).toEqual(["step-3", "step-20", "step-100"]);
  });

  test("a card takes the screenshot's size from whichever file has it", async () => {
    const page = await open(
      ["details.json", "raw.jsonl"].map((name) => join(ROOT, "test/fixtures/other-results", name)),
    );
    expect(await page.locator("article").first().textContent()).toContain("1920×1080");
    await page.selectOption("#b", "");
    expect(await page.locator("article").first().textContent()).toContain("size unknown");
  });
});
