// Measures this machine's costs on made-up screenshots, and sets plan's estimate beside a real run of each benchmark.
//
//   node scripts/bench/simulation.js MODEL IMAGES ANNOTATIONS...
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readModelConfig } from "../../dist/architectures/read-config.js";
import { bench } from "../../dist/commands/bench/bench.js";
import { plan } from "../../dist/commands/plan/plan.js";
import { evaluate } from "../../dist/index.js";
import { withTempFolder } from "../../dist/support/disk/temporary.js";
import { UNWATCHED } from "../../dist/support/watcher.js";
import { fitCosts } from "../gpu-check/costs.js";

const [model, imagesDir, ...files] = process.argv.slice(2);
const common = { model, maxPixels: 1_000_000, maxNewTokens: 11, dataParallel: 1 };

const timed = await bench({ ...common, synthetic: "640x480,960x640,1280x768", maxSamples: 6 });
// Only the evaluation is compared, so the start and the load do not count.
const table = fitCosts(timed, await readModelConfig(model), { startSeconds: 0, bytesPerSecond: 1e9 });
console.log(table);
await withTempFolder(async (folder) => {
  const costs = join(folder, "costs.json");
  writeFileSync(costs, JSON.stringify(table));
  for (const jsonFile of files) {
    const options = { ...common, jsonFile, imagesDir };
    const estimated = (await plan({ ...options, costs }, UNWATCHED)).estimate?.evaluate_seconds ?? 0;
    const [log] = await evaluate({ ...options, promptMode: "gelato" });
    const real = log.metadata.seconds?.evaluate ?? 0;
    console.log(
      `${jsonFile}: estimated ${estimated} s, took ${real} s, off by ${(100 * (estimated / real - 1)).toFixed(1)}%`,
    );
  }
});
