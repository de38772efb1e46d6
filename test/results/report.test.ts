import { mkdirSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { boundsOf, count, inBrowser, middle, titles, useBrowser } from "../helpers/browser";
import { scratch, scratchFile, testWithData } from "../helpers/files";
import { madeLog, PUBLISHED, published } from "../helpers/logs";
import { cli, expectRefusal } from "../helpers/runs";

const HOSTILE = '</script><img src=x onerror="document.title=1"> =1+1 <!--';

test("a report never overwrites a log", async () => {
  const log = scratchFile("log.json", madeLog([1]));
  expectRefusal(await cli(["report", log, "-o", log]), /which the command reads/);
});

inBrowser("the report in a browser", () => {
  const { open } = useBrowser();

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
      id: HOSTILE,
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
    await page.locator(".whole").first().click();
    await page.reload();
    expect(await page.locator("dialog[open] :is(h2, code, .id)").allTextContents()).toEqual(Array(3).fill(HOSTILE));
    expect([await page.title(), await page.locator("b, img[onerror]").count()]).toEqual(["Grounding report", 0]);
    expect(await page.locator("polygon.target").first().getAttribute("points")).toBe(polygon_xy.join(" "));
    expect(await page.locator("svg[aria-label^='Accuracy by']:visible").count()).toBe(2);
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
    expect(await titles(page)).toEqual(["made 12", "made 16"]);
  });

  testWithData("two published logs are filtered by who was right, verdict and group", async () => {
    const page = await open(["gelato-30b", "gta1-7b-2507"].map((name) => published(`screenspot-pro-${name}`)));
    expect([await count(page), await page.locator("article").count()]).toEqual([1581, 12]);
    await page.click("text=only B right");
    expect(await count(page)).toBe(92);
    await page.selectOption("#b", "");
    await page.selectOption("#group", "group: CAD");
    await page.selectOption("#verdict-a", "hit");
    expect(await count(page)).toBe(17 + 123);
  });

  /** A white screenshot with a blue patch far from the target, and a log with these clicks. */
  async function farClicks(...clicks) {
    const imagesDir = scratch();
    await sharp({ create: { width: 3000, height: 2000, channels: 3, background: "#ffffff" } })
      .composite([
        { input: { create: { width: 80, height: 80, channels: 3, background: "#0000ff" } }, left: 1960, top: 1460 },
      ])
      .toFile(join(imagesDir, "0.png"));
    const sample = (index) => ({ original_resolution: [3000, 2000], predicted_click: clicks[index] });
    return open(
      [
        madeLog(
          clicks.map(() => 0),
          { clusters: clicks.map(() => 0), sample },
        ),
      ],
      { imagesDir },
    );
  }

  test("a far click is magnified too, and its ring has a centre", async () => {
    const page = await farClicks([2000, 1500], [210, 150]);
    const captions = (index) => page.locator("article").nth(index).locator("figcaption").allTextContents();
    expect([await captions(0), await captions(1)]).toEqual([["Target", "Click"], ["Target"]]);
    const crop = page.locator(".crop").nth(1);
    const patch = await boundsOf(crop, [0, 0, 255]);
    expect(patch[1] - patch[0]).toBeGreaterThan(0.3);
    const [ring, centre] = [await crop.locator(".ring").boundingBox(), await crop.locator(".centre").boundingBox()];
    expect(centre.x + centre.width / 2).toBeCloseTo(ring.x + ring.width / 2, 1);
    await crop.locator(".ring").evaluate((node) => node.remove());
    expect(middle(await boundsOf(crop, [255, 64, 129]))).toEqual(middle(patch).map((at) => expect.closeTo(at, 1.7)));
  });

  test("a target that is too small to find in the whole screenshot has corners around it", async () => {
    const sample = (index) => ({ bbox: index ? [100, 100, 200, 200] : [595, 295, 605, 305] });
    const page = await open([madeLog([0, 0], { sample })]);
    expect(await page.locator(".finder").count()).toBe(1);
    const corners = await boundsOf(page.locator(".whole .drawing").first(), [0, 230, 118]);
    expect(middle(corners)).toEqual([0.6, 0.3].map((at) => expect.closeTo(at, 2)));
    expect(corners[1] - corners[0]).toBeGreaterThan(0.05);
  });

  test("a click off the screen is noted, drawn at the edge, and can be filtered for", async () => {
    const page = await farClicks([2000, 1500], [3600, 1000], [500, -1]);
    await page.selectOption("#verdict-a", "off-screen");
    expect(await titles(page)).toEqual(["made 1", "made 2"]);
    expect(await page.locator(".remark").allTextContents()).toEqual(Array(2).fill("click off the screen"));
    expect(await page.locator(".whole .off .ring").first().getAttribute("cx")).toBe("100%");
  });

  test("the screenshot opens by keyboard with its marks, also at full size, and Escape returns to its card", async () => {
    const page = await farClicks([2000, 1500], [210, 150]);
    for (const key of ["/", "Enter", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    const drawing = page.locator("#stage .drawing");
    expect(await page.textContent("dialog[open] h2")).toBe("made 0");
    for (const [colour, place] of [
      [
        [0, 0, 255],
        [2 / 3, 0.75],
      ],
      [
        [255, 64, 129],
        [2 / 3, 0.75],
      ],
      [
        [0, 230, 118],
        [0.05, 0.075],
      ],
    ])
      expect(middle(await boundsOf(drawing, colour))).toEqual(place.map((at) => expect.closeTo(at, 2)));
    const { x, y, width, height } = await drawing.boundingBox();
    await page.mouse.click(x + (2 / 3) * width, y + 0.75 * height);
    expect(await drawing.boundingBox()).toMatchObject({ width: 3000, height: 2000 });
    expect(middle(await boundsOf(page.locator("#stage"), [0, 0, 255]))).toEqual(Array(2).fill(expect.closeTo(0.5, 1)));
    await page.keyboard.press("f");
    expect((await drawing.boundingBox()).width).toBe(width);
    await page.keyboard.press("n");
    expect(await page.textContent("dialog[open] h2")).toBe("made 1");
    await page.keyboard.press("Escape");
    await page.waitForURL((url) => !url.hash.includes("sample"));
    expect(await page.locator("dialog[open]").count()).toBe(0);
    expect(await page.locator("article:focus-within h3").allTextContents()).toEqual(["made 0"]);
  });

  testWithData("every one of Gelato's 571 misses on ScreenSpot-Pro has its click in a magnified view", async () => {
    const page = await open([published("screenspot-pro-gelato-30b")], { hash: "#verdict-a=miss" });
    const seen = await page.evaluate(() => {
      const isInside = (ring) =>
        ["cx", "cy"].every((name) => Math.abs(Number.parseFloat(ring.getAttribute(name)) - 50) < 47);
      const next = document.getElementById("next");
      const cards = [...document.querySelectorAll("article")];
      while (next.ariaDisabled === "false") {
        next.click();
        cards.push(...document.querySelectorAll("article"));
      }
      return cards.map((card) => [...card.querySelectorAll(".crop .ring")].some(isInside));
    });
    expect(seen).toEqual(Array(571).fill(true));
  });

  testWithData("at 375 pixels, nothing of the eight published logs' samples is too wide or too small", async () => {
    const page = await open(
      PUBLISHED.map(([name]) => published(name)),
      { width: 375 },
    );
    await page.selectOption("#benchmark", "OSWorld-G");
    await page.selectOption("#b", { index: 4 });
    const faults = (root) =>
      page
        .locator(`${root} :is(p, h2, h3, a, button, select, input, figcaption, .drawing):visible`)
        .evaluateAll((nodes) =>
          nodes
            .filter((node) => {
              const { left, right, height } = node.getBoundingClientRect();
              const isSmall =
                Number.parseFloat(getComputedStyle(node).fontSize) < 12 ||
                (node.matches("button, select") && height < 36);
              return left < 0 || right > 375 || isSmall;
            })
            .map((node) => node.outerHTML.slice(0, 80)),
        );
    expect(await faults("#samples")).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await page.locator(".crop").first().click();
    expect([await page.isVisible("#close"), await faults("dialog")]).toEqual([true, []]);
  });
});
