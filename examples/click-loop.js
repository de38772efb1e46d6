// An agent's loop: look at a page, ask where to click in its dialog, click. Needs playwright-core and a Chromium.
// Usage: node examples/click-loop.js
import { loadModel } from "gelato-eval";
import { chromium } from "playwright-core";

// The toy model knows only coloured buttons. With a real one, go to any page.
const COLOURS = { red: "#dc322f", green: "#2ea043", blue: "#2664dc", orange: "#fa8714" };
const buttons = Object.entries(COLOURS).map(
  ([name, colour], index) => `<button onclick="document.title='${name}'" style="position:absolute; border:0; color:#fff;
    width:72px; height:38px; left:${30 + 170 * (index % 2)}px; top:${35 + 85 * (index >> 1)}px; background:${colour}">Open</button>`,
);

const model = await loadModel({ model: "toy/checkpoints/qwen3-moe", promptMode: "gelato-refusal" });
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
try {
  const page = await browser.newPage({ viewport: { width: 800, height: 600 } });
  await page.setContent(`<dialog open style="margin:200px 0 0 300px; inset:0; padding:0; width:320px; height:192px; border:0;
    background:linear-gradient(#464a52 12px, #f0f0f0 12px)">${buttons.join("")}</dialog>`);
  for (const colour of ["blue", "red", "purple", "green"]) {
    const screenshot = await page.screenshot({ scale: "css" });
    // The model sees only the dialog, and the point comes back in the page's pixels.
    const region = await page.locator("dialog").boundingBox();
    const { point } = await model.locate(screenshot, `Click the ${colour} button.`, { region });
    if (point) await page.mouse.click(point.x, point.y);
    console.log(`${colour}: ${point ? `pressed ${await page.title()}` : "not on the page"}`);
  }
} finally {
  await Promise.all([browser.close(), model.close()]);
}
