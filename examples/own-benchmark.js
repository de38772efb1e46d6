// A benchmark made in code, with results shown as they come: how small may a button be?
// Usage: node examples/own-benchmark.js
import { evaluate } from "gelato-eval";
import sharp from "sharp";

async function* samples() {
  for (const side of [8, 24, 48]) {
    for (const [x, y] of [
      [40, 40],
      [200, 60],
      [120, 130],
    ]) {
      const svg = `<svg width="320" height="192"><rect width="320" height="192" fill="#f0f0f0"/>
        <rect width="320" height="12" fill="#464a52"/>
        <rect x="${x}" y="${y}" width="${1.5 * side}" height="${side}" fill="#dc322f"/></svg>`;
      yield {
        id: `${side} px at ${x},${y}`,
        image: await sharp(Buffer.from(svg)).png().toBuffer(),
        instruction: "Click the red button.",
        bbox_xyxy: [x, y, x + 1.5 * side, y + side],
        ui_type: `${side} px`,
      };
    }
  }
}

const run = evaluate({ model: "toy/checkpoints/qwen3-moe", promptMode: "gelato", samples: samples() });
for await (const event of run) {
  if ("result" in event) console.log(event.result.is_correct ? "hit " : "miss", event.result.id);
}
const [log] = await run;
console.table(log.results_by_ui_type);
