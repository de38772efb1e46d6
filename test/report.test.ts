import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import sharp from "sharp";
import { findProgram } from "../src/engine/setup/system.js";
import { report } from "../src/index.js";
import { scratch, scratchFile, testWithData } from "./helpers/files";
import { madeLog, published } from "./helpers/logs";
import { cli, expectRefusal } from "./helpers/runs";

const executablePath = findProgram(process.env.CHROMIUM ?? "chromium", "chromium-browser", "google-chrome");
const inBrowser = executablePath ? describe : describe.skip;
const HOSTILE = '</script><img src=x onerror="document.title=1"> =1+1 <!--';

test("a report never overwrites a log", async () => {
  const log = scratchFile("log.json", madeLog([1]));
  expectRefusal(await cli(["report", log, "-o", log]), /it is a log/);
});

inBrowser("the report in a browser", () => {
  let browser: unknown;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  });
  afterAll(() => browser.close());

  async function open(logs, { imagesDir, colorScheme } = {}) {
    const output = join(scratch(), "report.html");
    await report(logs, { output, imagesDir });
    const page = await browser.newPage({ colorScheme, offline: true, viewport: { width: 1300, height: 900 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => /^(file|data):/.test(request.url()) || faults.push(request.url()));
    await page.goto(pathToFileURL(output).href);
    expect(faults).toEqual([]);
    return page;
  }
  const count = async (page) => Number.parseInt(await page.textContent("#count"), 10);

  /** The bounds of the pixels that have about this colour, as shares of the element's sides. */
  async function boundsOf(element, colour) {
    const { data, info } = await sharp(await element.screenshot())
      .removeAlpha()
      .raw()
      .toBuffer({ resolveWithObject: true });
    const found = [...Array(info.width * info.height).keys()].filter((at) =>
      colour.every((value, c) => Math.abs(data[3 * at + c] - value) < 60),
    );
    const [xs, ys] = [
      found.map((at) => (at % info.width) / info.width),
      found.map((at) => Math.floor(at / info.width) / info.height),
    ];
    return [xs, ys].flatMap((values) => [
      values.reduce((a, b) => Math.min(a, b)),
      values.reduce((a, b) => Math.max(a, b)),
    ]);
  }

  test.each([1, 2, 3, 4, 5, 6, 7, 8])(
    "overlays land on the right pixels, also in the crop, at EXIF orientation %i",
    async (orientation) => {
      const imagesDir = join(scratch(), "my #1 images");
      mkdirSync(imagesDir);
      const patch = { create: { width: 600, height: 300, channels: 3, background: "#0000ff" } };
      await sharp({ create: { width: 3840, height: 2160, channels: 3, background: "#ffffff" } })
        .composite([{ input: patch, left: 2400, top: 540 }])
        .withMetadata({ orientation })
        .toFile(join(imagesDir, "é 100%.jpg"));
      const sample = () => ({
        img_filename: "é 100%.jpg",
        original_resolution: [3840, 2160],
        bbox: [2400, 540, 3000, 840],
        predicted_click: [2700, 690],
      });
      const page = await open([madeLog([1], { sample })], { imagesDir });
      await page.locator("article").scrollIntoViewIfNeeded();
      for (const view of [".whole", ".crop"]) {
        const [button, target, click] = [
          await boundsOf(page.locator(view), [0, 0, 255]),
          await boundsOf(page.locator(view), [0, 230, 118]),
          await boundsOf(page.locator(view), [255, 64, 129]),
        ];
        const middle = ([left, right, top, bottom]) => [(left + right) / 2, (top + bottom) / 2];
        const gaps = [
          ...target.map((edge, i) => edge - button[i]),
          ...middle(click).map((at, i) => at - middle(button)[i]),
        ];
        expect(Math.max(...gaps.map(Math.abs))).toBeLessThan(0.025);
        expect(middle(button)).toEqual(
          (view === ".whole" ? [2700 / 3840, 690 / 2160] : [0.5, 0.5]).map((at) => expect.closeTo(at, 1.7)),
        );
      }
    },
  );

  test("users' text stays text, and the page is useful without images, in the dark", async () => {
    const polygon_xy = [100, 100, 200, 100, 150, 200];
    const sample = () => ({
      instruction: HOSTILE,
      response: HOSTILE,
      box_type: "polygon",
      polygon_xy,
      logprobs: [-0.1],
      timing_ms: { total: 5 },
    });
    const page = await open([madeLog([1, 0], { model: "<b>m<", dataset: HOSTILE, sample })], {
      imagesDir: scratch(),
      colorScheme: "dark",
    });
    expect(await page.locator("article h3, article code").allTextContents()).toEqual(Array(4).fill(HOSTILE));
    expect(await page.locator("thead th").nth(1).textContent()).toBe(HOSTILE);
    await page.locator("article").first().scrollIntoViewIfNeeded();
    await page.locator("#no-images").waitFor();
    expect([await page.title(), await page.locator("b, img[onerror]").count()]).toEqual(["Grounding report", 0]);
    expect(await page.locator("polygon.target").first().getAttribute("points")).toBe(polygon_xy.join(" "));
    expect(await page.locator("svg[aria-label^='Accuracy by']").count()).toBe(2);
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(13, 17, 23)");
  });

  test("filters and pages work by keyboard", async () => {
    const verdicts = Array.from({ length: 40 }, (_, index) => index % 4 > 0);
    const page = await open([madeLog(verdicts)]);
    await page.keyboard.press("n");
    expect(await page.locator("article h3").first().textContent()).toBe("made 12");
    await page.keyboard.press("/");
    await page.keyboard.type("MADE 1");
    expect(await count(page)).toBe(11);
    for (const key of ["Shift+Tab", "Shift+Tab", "ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
    expect(await page.locator("article h3").allTextContents()).toEqual(["made 12", "made 16"]);
  });

  testWithData("two published logs are filtered by who was right, verdict and group", async () => {
    const page = await open(["gelato-30b", "gta1-7b-2507"].map((name) => published(`screenspot-pro-${name}`)));
    expect([await count(page), await page.locator("article").count()]).toEqual([1581, 12]);
    await page.selectOption("#right", "01");
    expect(await count(page)).toBe(92);
    await page.selectOption("#gallery", { index: 1 });
    await page.selectOption("#group", "group: CAD");
    await page.selectOption("#verdict", "hit");
    expect(await count(page)).toBe(17 + 123);
  });
});
