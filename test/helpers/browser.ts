import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import sharp from "sharp";
import { findProgram } from "../../src/engine/setup/system.js";
import { report } from "../../src/index.js";
import { scratch } from "./files";

const executablePath = findProgram(process.env.CHROMIUM ?? "chromium", "chromium-browser", "google-chrome");
export const inBrowser = executablePath ? describe : describe.skip;
export const launchBrowser = () => chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });

/** For the tests of one `inBrowser`. A test fails if a page's script throws, or asks the network for anything. */
export function useBrowser() {
  let browser: unknown;
  const faults = [];
  // A new tab takes longer than most tests, so each test takes those of the one before.
  const tabs = [];
  let used = 0;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterEach(() => {
    used = 0;
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => browser.close());

  async function newTab() {
    const page = await browser.newPage({ offline: true });
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => /^(file|data):/.test(request.url()) || faults.push(request.url()));
    return page;
  }

  async function visit(path, { hash = "", colorScheme = "light", width = 1300 } = {}) {
    tabs[used] ??= await newTab();
    const page = tabs[used++];
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await page.goto(pathToFileURL(path).href + hash);
    return page;
  }

  async function open(logs, { imagesDir, ...options } = {}) {
    const { path } = await report(logs, { output: join(scratch(), "report.html"), imagesDir });
    return visit(path, options);
  }
  return { open, visit };
}

export const count = async (page) => Number.parseInt(await page.textContent("#count"), 10);
export const titles = (page) => page.locator("article h3").allTextContents();

/** The bounds of the pixels that have about this colour, as shares of the element's sides. */
export async function boundsOf(element, colour) {
  const { data, info } = await sharp(await element.screenshot())
    .removeAlpha()
    .raw()
    .toBuffer({ resolveWithObject: true });
  const { abs } = Math; // a global is slow to reach in Jest
  const found = [];
  for (let at = 0; at < info.width * info.height; at++)
    if (colour.every((value, c) => abs(data[3 * at + c] - value) < 60)) found.push(at);
  const [xs, ys] = [
    found.map((at) => (at % info.width) / info.width),
    found.map((at) => Math.floor(at / info.width) / info.height),
  ];
  return [xs, ys].flatMap((values) => [
    values.reduce((a, b) => Math.min(a, b)),
    values.reduce((a, b) => Math.max(a, b)),
  ]);
}

export const middle = ([left, right, top, bottom]) => [(left + right) / 2, (top + bottom) / 2];

/** A sample's labels, where only these matter. */
export const labelled = (labels) => ({
  labels: {
    dataset_type: "made",
    source_file: "made",
    application: "unknown",
    ui_type: "unknown",
    data_source: "unknown",
    ...labels,
  },
});
