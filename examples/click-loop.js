// An agent's loop: look at a page, ask where to click, click. Needs playwright-core and a Chromium.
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
  const page = await browser.newPage({ viewport: { width: 320, height: 192 } });
  await page.setContent(
    `<body style="margin:0; background:#f0f0f0; border-top:12px solid #464a52">${buttons.join("")}`,
  );
  for (const colour of ["blue", "red", "purple", "green"]) {
    const { point } = await model.locate(await page.screenshot({ scale: "css" }), `Click the ${colour} button.`);
    if (point) await page.mouse.click(point.x, point.y);
    console.log(`${colour}: ${point ? `pressed ${await page.title()}` : "not on the page"}`);
  }
} finally {
  await Promise.all([browser.close(), model.close()]);
}
