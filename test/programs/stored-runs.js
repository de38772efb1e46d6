// The runs in test/fixtures/release-1ad6e32. `node stored-runs.js DIST FOLDER` has a release's build write each of them,
// once to its end and once until it is stopped. Run it in the root of a checkout.
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const TOY = { jsonFile: "toy/benchmark/toy-eval.json", imagesDir: "toy/benchmark/images" };
const ENGINE = { model: "toy/checkpoints/qwen3-moe", promptMode: "gelato", dtype: "float32", threads: 1 };
const FUNCTION = { model: () => "(20,20)", modelName: "fixed", coordinates: "original", concurrency: 1 };

/** Every hundredth row is asked, so that a few results span three windows. */
function* rows(imageOf) {
  for (let id = 0; id < 2400; id += 1) {
    const bbox_xyxy = id % 300 ? [10, 10, 50, 50] : [60, 60, 90, 90];
    yield { id, image: imageOf(`screen-0${id % 7}.png`), instruction: `Row ${id}`, bbox_xyxy, asked: id % 100 === 0 };
  }
}
const STREAMED = { ...FUNCTION, stream: true, filter: "asked=true" };

/** Each gives the options of a run, and the number of samples after which it is stopped. */
export const STORED_RUNS = {
  zoomed: () => [{ ...TOY, ...ENGINE, maxSamples: 6, zoom: 0.5, maxBatchTokens: 128 }, 3],
  sampled: () => [{ ...TOY, ...ENGINE, maxSamples: 6, temperature: 1.5, answers: 3, seed: 7, maxBatchTokens: 128 }, 3],
  "streamed-file": () => [{ ...TOY, ...FUNCTION, stream: true, maxSamples: 9 }, 4],
  "streamed-rows": () => [{ ...STREAMED, samples: rows((name) => name), imagesDir: TOY.imagesDir }, 14],
  "streamed-bytes": () => [{ ...STREAMED, samples: rows((name) => readFileSync(join(TOY.imagesDir, name))) }, 14],
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [dist, folder] = process.argv.slice(2);
  const { evaluate } = await import(pathToFileURL(resolve(dist, "index.js")).href);
  mkdirSync(folder, { recursive: true });
  for (const [name, make] of Object.entries(STORED_RUNS)) {
    for (const ending of ["json", "journal.jsonl"]) {
      const [[options, stopAfter], outputDir] = [make(), mkdtempSync(join(tmpdir(), "stored-"))];
      const stopping = new AbortController();
      let ended = 0;
      const onEvent = ({ type }) => type === "sample" && ++ended === stopAfter && ending !== "json" && stopping.abort();
      await evaluate({ ...options, outputDir, onEvent, signal: stopping.signal }).catch((error) => {
        if (error.code !== "ABORTED") throw error;
      });
      copyFileSync(join(outputDir, readdirSync(outputDir)[0]), join(folder, `${name}.${ending}`));
      rmSync(outputDir, { recursive: true });
    }
  }
}
