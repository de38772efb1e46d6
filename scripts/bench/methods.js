// The engine's tokens a second with each method, against one pass. It takes -m, -j, -i, --max-pixels and --runs.
import { createHash } from "node:crypto";
import { parseArgs } from "node:util";
import { median, sum } from "d3-array";
import { evaluate, loadModel } from "../../dist/index.js";
import { textTable } from "../../dist/report/text-table.js";

const { values: flags } = parseArgs({
  options: {
    model: { type: "string", short: "m", default: "toy/checkpoints/qwen3-moe" },
    "json-file": { type: "string", short: "j", default: "toy/benchmark" },
    "images-dir": { type: "string", short: "i" },
    "max-pixels": { type: "string", default: "1000000" },
    runs: { type: "string", default: "3" },
  },
});

/** @type {Record<string, Partial<import("../../dist/index.js").EvaluateOptions>>} */
const METHODS = {
  "one pass": {},
  "--method zoom-in": { method: "zoom-in" },
  "--zoom 0.5": { zoom: 0.5 },
  "--method zoomclick": { method: "zoomclick" },
};

/**
 * Random weights give no click, and then nothing would be cropped.
 * @param {string} response
 */
function someClick(response) {
  const digest = createHash("sha256").update(response).digest();
  return [digest.readUInt16LE(0) % 1000, digest.readUInt16LE(2) % 1000];
}

/**
 * Those of each different image that the model saw, and those that it generated.
 * @param {import("../../dist/index.js").Log} log
 */
function tokensOf({ sample_results, metadata }) {
  const passes = sample_results.flatMap((sample) =>
    (sample.passes ?? [sample]).map((pass) => ({
      pass,
      image: JSON.stringify([sample.img_filename, "crop" in pass ? pass.crop : null]),
    })),
  );
  const images = new Map(passes.map(({ image, pass }) => [image, pass.resized_resolution]));
  const pixels = sum(images.values(), ([width, height]) => width * height);
  return pixels / metadata.image_factor ** 2 + sum(passes, ({ pass }) => pass.tokens.length);
}

const maxPixels = Number(flags["max-pixels"]);
const model = await loadModel({
  model: flags.model,
  promptMode: "gelato",
  coordinates: "thousandths",
  maxPixels,
  maxNewTokens: 11,
});
const benchmark = { model, jsonFile: flags["json-file"], imagesDir: flags["images-dir"], parseAnswer: someClick };
await evaluate({ ...benchmark, maxSamples: 1 });
/** @type {number[][]} */
const runs = [];
for (let run = 0; run < Number(flags.runs); run += 1) {
  const rates = [];
  for (const options of Object.values(METHODS)) {
    const [log] = await evaluate({ ...benchmark, ...options });
    rates.push(tokensOf(log) / log.metadata.seconds.evaluate);
  }
  runs.push(rates);
}
await model.close();

const rows = Object.keys(METHODS).map((name, index) => {
  const ratios = runs.map((rates) => rates[index] / rates[0]);
  const rate = median(runs, (rates) => rates[index]) ?? 0;
  return [name, rate.toFixed(0), (median(ratios) ?? 0).toFixed(2), ratios.map((ratio) => ratio.toFixed(2)).join(", ")];
});
console.log(textTable([["Method", "tokens a second", "over one pass", "in each run"], ...rows]));
