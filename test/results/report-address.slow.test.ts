import { count, inBrowser, labelled, titles, useBrowser } from "../helpers/browser";
import { madeLog } from "../helpers/logs";

const inTurn = (index) => labelled({ application: index % 2 ? "odd & é" : "even" });
const logOf = (model, every) =>
  madeLog(
    Array.from({ length: 100 }, (_, index) => index % every === 0),
    { model, sample: inTurn },
  );
const LOGS = [logOf("first", 2), logOf("second #1", 5), logOf("third", 7)];

const shown = async (page) => ({
  controls: await page.locator("select, input").evaluateAll((nodes) => nodes.map(({ value }) => value)),
  count: await page.textContent("#count"),
  cards: await titles(page),
  open: await page.locator("dialog[open] h2").allTextContents(),
});
const pageNumber = async (page) => Number(/page (\d+)/.exec(await page.textContent("#count"))[1]);
const topOf = async (page, selector) => (await page.locator(selector).boundingBox()).y;

inBrowser("the report's address and keys", () => {
  const { open } = useBrowser();

  test("a link, a reload, Back and Forward return to the logs, the filters, the page and the sample", async () => {
    const page = await open(LOGS);
    const steps = [
      () => page.selectOption("#a", "third"),
      () => page.selectOption("#b", "second #1"),
      () => page.selectOption("#verdict-b", "miss"),
      () => page.selectOption("#group", "application: odd & é"),
      () => page.locator("#text").pressSequentially("made "),
      () => page.click("#next"),
      () => page.locator(".whole").nth(1).click(),
    ];
    const states = [await shown(page)];
    for (const step of steps) {
      await step();
      states.push(await shown(page));
    }
    expect(states.at(-1)).toMatchObject({ count: "40 of 100 samples, page 2 of 4", open: ["made 33"] });
    await page.reload();
    expect(await shown(page)).toEqual(states.at(-1));
    const linked = await open(LOGS, { hash: new URL(page.url()).hash });
    expect(await shown(linked)).toEqual(states.at(-1));
    await linked.click("#close");
    expect(await shown(linked)).toEqual(states.at(-2));
    // One entry for each step, so none for each key.
    for (const state of states.slice(0, -1).reverse()) {
      await page.goBack();
      expect(await shown(page)).toEqual(state);
    }
    await page.goForward();
    expect(await shown(page)).toEqual(states[1]);
  });

  test("a sample that is closed leaves no entry behind, and one that was stepped to keeps its page", async () => {
    const page = await open(LOGS);
    await page.click("#next");
    await page.locator(".whole").last().click();
    await page.click("#close");
    await page.waitForURL((url) => !url.hash.includes("sample"));
    await page.goBack();
    expect(await pageNumber(page)).toBe(1);
    await page.locator(".whole").last().click();
    await page.click("#viewer-next");
    await page.click("#close");
    expect(await shown(page)).toMatchObject({ count: "100 of 100 samples, page 2 of 9", open: [] });
  });

  test("a stale or garbled address keeps what it can, and says what it dropped", async () => {
    const page = await open(LOGS, {
      hash: "#a=gone&b=third&verdict-a=constructor&verdict-b=hit&group=%E0%A4%A&page=99&sample=x",
    });
    expect(await shown(page)).toMatchObject({
      controls: ["made", "first", "third", "", "hit", "", ""],
      count: "15 of 100 samples, page 2 of 2",
      open: [],
    });
    expect(await page.textContent("#stale")).toMatch(/a “gone”, verdict-a “constructor”, group .*, sample “x”/);
    expect(await topOf(page, "#samples")).toBeCloseTo(0, -1);
    for (const hash of ["#%%%&&==", "#page=-3", "#page=NaN&__proto__=1"]) {
      await page.goto(page.url().replace(/#.*/, hash));
      expect([await page.textContent("#count"), await page.isVisible("#stale")]).toEqual([
        "100 of 100 samples, page 1 of 9",
        false,
      ]);
    }
  });

  test("ids are shown and found, and a log without any gets the same in any order", async () => {
    const page = await open(LOGS, { hash: "#text=S42" });
    expect(await page.locator(".id").allTextContents()).toEqual(["s42"]);

    const sample = (index) => ({ id: undefined, instruction: `find ${index % 3}`, img_filename: "0.png" });
    const log = madeLog([1, 1, 1, 0], { sample });
    const ids = await (await open([log])).locator(".id").allTextContents();
    expect(new Set(ids).size).toBe(4);
    const turned = await open([{ ...log, sample_results: log.sample_results.toReversed() }], {
      hash: `#sample=${ids[1]}`,
    });
    expect(await turned.textContent("dialog[open] h2")).toBe("find 1");
    await turned.click("#close");
    await turned.fill("#text", ids[2]);
    expect(await titles(turned)).toEqual(["find 2"]);
  });

  test.each(["Enter", "Escape"])("%s leaves the search box with its text, and n then turns the page", async (key) => {
    const page = await open(LOGS);
    await page.keyboard.press("/");
    await page.keyboard.type(".png");
    await page.keyboard.press(key);
    await page.keyboard.type("nnp");
    expect([await page.inputValue("#text"), await count(page), await pageNumber(page)]).toEqual([".png", 100, 2]);
  });

  test("n, p, PageDown and PageUp turn the page from a control, and leave its value", async () => {
    const page = await open(LOGS);
    await page.selectOption("#verdict-a", "miss");
    const pages = [];
    for (const [control, key] of [
      ["#verdict-a", "n"],
      ["#group", "PageDown"],
      ["#text", "PageDown"],
      ["#b", "p"],
      ["#a", "PageUp"],
    ]) {
      await page.press(control, key);
      pages.push(await pageNumber(page));
    }
    expect([pages, (await shown(page)).controls]).toEqual([
      [2, 3, 4, 3, 2],
      ["made", "first", "", "miss", "", "", ""],
    ]);
  });

  test.each([1300, 375])("paging from the foot scrolls to the top of the cards, at %i pixels", async (width) => {
    const page = await open(LOGS, { hash: "#page=7", width });
    // The last page is shorter than the window.
    for (const number of [8, 9]) {
      await page.click("#next-foot");
      expect([await pageNumber(page), await topOf(page, "#results")]).toEqual([number, expect.closeTo(0, -1)]);
    }
    await page.locator("#next-foot").scrollIntoViewIfNeeded();
    await page.keyboard.press("p");
    expect([await pageNumber(page), await topOf(page, "#results")]).toEqual([8, expect.closeTo(0, -1)]);
  });
});
