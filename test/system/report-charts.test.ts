import { lstatSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import sharp from "sharp";
import { writePlot } from "../../src/cli/table-output.js";
import { report, table } from "../../src/index.js";
import { inBrowser, launchBrowser } from "../helpers/browser";
import { gridLogs, logOf, trainingLogs } from "../helpers/experiments";
import { ROOT, scratch, scratchFile, testWithData } from "../helpers/files";
import { PUBLISHED, published } from "../helpers/logs";
import { start } from "../helpers/runs";

const BENCHMARKS = ["desktop", "web", "a-benchmark-with-a-rather-long-name"];
const LONG_NAMES = [`qwen3_vl_30b_${"grpo-on-filtered-data-".repeat(6)}end`, "W".repeat(70), "模型".repeat(20), "<b>&"];
const CASES = {
  "one training run": trainingLogs("run", BENCHMARKS),
  "two training runs": [...trainingLogs("a", BENCHMARKS), ...trainingLogs("b", BENCHMARKS, 25)],
  "a grid": gridLogs("qwen3", ["desktop", "web"]),
  "a grid over steps": [100_000, 200_000].flatMap((step) => gridLogs(`run/step-${step}`, ["desktop"])),
  "long names": LONG_NAMES.flatMap((model, index) => BENCHMARKS.map((name) => logOf(model, name, 40 - 13 * index))),
};

async function plotted(logs, name) {
  const path = join(scratch(), name);
  await writePlot(path, await table(logs));
  return path;
}

/** Runs in the page. Of each chart that is shown: texts that collide or are cut off, and the least size on screen. */
function measureCharts() {
  const charts = [...document.querySelectorAll("svg[aria-label^='Accuracy by']")].filter(
    (svg) => svg.getBoundingClientRect().width > 0,
  );
  return charts.map((svg) => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].map((text) => ({ text, box: text.getBoundingClientRect() }));
    const overlap = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
    // A box is a little taller than its letters.
    const collide = (a, b) => overlap(a, b, "left", "right") > 0.5 && overlap(a, b, "top", "bottom") > 3;
    const isCut = (box) =>
      overlap(box, frame, "left", "right") < box.width - 1 || overlap(box, frame, "top", "bottom") < box.height - 2;
    const sizeOf = ({ text }) =>
      Number.parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
    return {
      faults: texts
        .filter(({ box }, at) => isCut(box) || texts.slice(at + 1).some((other) => collide(box, other.box)))
        .map(({ text }) => text.textContent),
      leastSize: Math.min(...texts.map(sizeOf)),
    };
  });
}

/** Runs in the page. The legend, and the heights of each line's points. */
function readChart(svg) {
  const colourOf = (mark) => getComputedStyle(mark).stroke;
  return {
    legend: [...svg.querySelectorAll(".legend-entry")].map((entry) => ({
      name: entry.querySelector(".label").textContent,
      colour: colourOf(entry.querySelector("path, line")),
    })),
    lines: [...svg.querySelectorAll("[aria-label=line] path")].map((path) => ({
      colour: colourOf(path),
      ys: [...path.getAttribute("d").matchAll(/,([\d.]+)/g)].map(([, y]) => Number(y)),
    })),
    labels: [...svg.querySelectorAll(".label")].map((label) => label.textContent),
    dots: [...svg.querySelectorAll("[aria-label=dot] > *")].map(colourOf),
  };
}

inBrowser("the overview's charts in a browser", () => {
  let browser: unknown;
  let page: unknown;
  const reports = new Map();
  beforeAll(async () => {
    browser = await launchBrowser();
    page = await browser.newPage({ offline: true });
  });
  afterAll(() => browser.close());

  async function open(logs, colorScheme = "light") {
    if (!reports.has(logs)) {
      reports.set(logs, join(scratch(), "report.html"));
      await report(logs, { output: reports.get(logs) });
    }
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width: 1366, height: 900 });
    await page.goto(pathToFileURL(reports.get(logs)).href);
  }
  const chartBy = (what) => page.locator(`svg[aria-label='Accuracy by ${what}']:visible`).evaluate(readChart);

  async function expectLegible(count) {
    const charts = await page.evaluate(measureCharts);
    expect(charts.map(({ faults }) => faults)).toEqual(Array(count).fill([]));
    for (const { leastSize } of charts) expect(leastSize).toBeGreaterThanOrEqual(11);
  }

  /** At 375 pixels, with every log's details open. */
  async function expectReadableTables() {
    const { width, cells } = await page.evaluate(() => {
      for (const details of document.querySelectorAll(".overview details")) details.open = true;
      const cells = [...document.querySelectorAll(".overview .figures tbody :is(th, td)")].map((cell) => ({
        size: Number.parseFloat(getComputedStyle(cell).fontSize),
        right: cell.getBoundingClientRect().left + cell.scrollWidth,
      }));
      return { width: document.documentElement.scrollWidth, cells };
    });
    expect([width, cells.length > 0]).toEqual([375, true]);
    expect(cells.filter(({ size, right }) => size < 11 || right > 375)).toEqual([]);
  }

  async function expectReadableAtAnyWidth(charts) {
    for (const width of [1366, 800, 375]) {
      await page.setViewportSize({ width, height: 900 });
      await expectLegible(charts);
    }
    await expectReadableTables();
  }

  test.each(Object.keys(CASES))("of %s, no text is overprinted, cut off or small", async (name) => {
    await open(CASES[name]);
    await expectReadableAtAnyWidth(3);
    await page.goto(pathToFileURL(await plotted(CASES[name], "plot.svg")).href);
    await expectLegible(1);
    // As on a machine that has only the widest of the fonts.
    await page.evaluate(() => document.documentElement.setAttribute("font-family", "DejaVu Sans"));
    await expectLegible(1);
  });

  testWithData("the published logs are readable, and their refusal samples and settings are spoken of", async () => {
    await open(PUBLISHED.map(([name]) => published(name)));
    const notes = await page.locator(".overview .notes").innerText();
    expect(notes).toMatch(/Only Gelato-30B-A3B was asked the 54 refusal samples of OSWorld-G/);
    expect(notes).toMatch(/The settings differ on ScreenSpot-Pro: GTA1-7B has max-pixels 8847360/);
    expect((await chartBy("model")).lines).toEqual([]);
    await expectReadableAtAnyWidth(2);
  });

  test("two runs with the same step folders are two rising lines in every chart's own colours", async () => {
    await open(CASES["two training runs"]);
    const { legend, lines } = await chartBy("step");
    expect(legend.map(({ name }) => name)).toEqual(["a", "b"]);
    const colours = legend.map(({ colour }) => colour);
    expect(lines.map(({ colour }) => colour)).toEqual(Array(4).fill(colours).flat()); // three benchmarks and the Average
    const heights = [...lines[0].ys, ...lines[1].ys];
    expect([heights.length, heights]).toEqual([6, heights.toSorted((a, b) => b - a)]);
    for (const what of ["target size", "confidence"])
      expect((await chartBy(what)).legend).toEqual([
        { name: "a/global_step_30", colour: colours[0] },
        { name: "b/global_step_30", colour: colours[1] },
      ]);
  });

  test("a sole training run's benchmarks have the same colours in every chart", async () => {
    await open(CASES["one training run"]);
    const { legend } = await chartBy("step");
    expect(legend.map(({ name }) => name)).toEqual([...BENCHMARKS, "Average"]);
    expect((await chartBy("target size")).legend).toEqual(
      legend.slice(0, 3).map(({ name, colour }) => ({ name: `step 30 on ${name}`, colour })),
    );
  });

  test("twelve cells have twelve colours, the same in every chart", async () => {
    await open(CASES["a grid"]);
    const colours = (await chartBy("model")).dots.slice(0, 12);
    expect(new Set(colours).size).toBe(12);
    expect((await chartBy("confidence")).legend.map(({ colour }) => colour)).toEqual(colours);
  });

  test("unrelated models have their whole names, and no line joins them", async () => {
    await open(CASES["long names"]);
    const { lines, labels, dots } = await chartBy("model");
    expect([lines, dots.length]).toEqual([[], 16]);
    expect(labels).toEqual(expect.arrayContaining(LONG_NAMES));
  });

  test("in the dark, text and lines stand out from the page", async () => {
    await open(CASES["a grid over steps"], "dark");
    const colours = await page.evaluate(() => {
      const all = (selector, paint) =>
        [...document.querySelectorAll(selector)].map((one) => getComputedStyle(one)[paint]);
      return [
        all(".overview svg > rect", "fill"),
        all(".overview text", "fill"),
        all(".overview [aria-label=line] path", "stroke"),
      ];
    });
    // As WCAG defines them.
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const luminance = (colour) =>
      [0.2126, 0.7152, 0.0722].reduce(
        (total, weight, at) => total + weight * linear(colour.match(/\d+/g)[at] / 255),
        0,
      );
    const [grounds, texts, lines] = colours.map((some) => [...new Set(some)].map((colour) => luminance(colour) + 0.05));
    expect(Math.min(...texts) / Math.max(...grounds)).toBeGreaterThan(4.5);
    expect([lines.length, Math.min(...lines) / Math.max(...grounds) > 3]).toEqual([12, true]);
  });

  test("--plot looks the same in a dark browser as in its PNG", async () => {
    const logs = CASES["two training runs"];
    const [svg, png] = [await plotted(logs, "plot.svg"), await plotted(logs, "plot.png")];
    expect(readFileSync(svg, "utf8")).not.toMatch(/currentColor|<style|style=|var\(/);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.setViewportSize({ width: 800, height: 900 });
    await page.goto(pathToFileURL(svg).href);
    const coarse = (image) => sharp(image).removeAlpha().resize(70, 50, { fit: "fill" }).raw().toBuffer();
    const [ofBrowser, ofPng] = [await coarse(await page.locator("svg").screenshot()), await coarse(png)];
    expect([...ofPng.subarray(-3)]).toEqual([255, 255, 255]);
    expect(Math.max(...ofPng.map((value, at) => Math.abs(value - ofBrowser[at])))).toBeLessThan(40);
    expect(await sharp(png).metadata()).toMatchObject({ format: "png", width: 2800, density: 384, hasAlpha: false });
  });
});

test("on a machine without fonts, a PNG has letters and not boxes of one size", async () => {
  const env = { FONTCONFIG_FILE: scratchFile("fonts.conf", "<fontconfig></fontconfig>") };
  const code = `import sharp from "sharp";
    import { renderPng } from "./dist/report/charts/png.js";
    for (const letter of ".H") {
      const text = '<text x="20" y="70" font-size="60" font-family="sans-serif">' + letter + "</text>";
      const png = await renderPng('<svg width="100" height="100"><path d="M0 0h100v100H0" fill="white"/>' + text + "</svg>");
      console.log((await sharp(png).trim().toBuffer({ resolveWithObject: true })).info.height);
    }`;
  const { stdout } = await start(process.execPath, ["--input-type=module", "-e", code], { env, cwd: ROOT }).ended;
  const [dot, capital] = stdout.split("\n").map(Number);
  expect(capital).toBeGreaterThan(4 * dot);
});

test("a plot is replaced in one step, through a link too", async () => {
  const folder = scratch();
  const [file, link] = [join(folder, "file.svg"), join(folder, "link.svg")];
  writeFileSync(file, "earlier");
  symlinkSync(file, link);
  const { ino } = lstatSync(file);
  await writePlot(link, await table(CASES["one training run"]));
  expect([lstatSync(link).isSymbolicLink(), lstatSync(file).ino === ino]).toEqual([true, false]);
  expect([readFileSync(file, "utf8").slice(0, 4), readdirSync(folder).length]).toEqual(["<svg", 2]);
});
