// What the parts of gpu-check share. Each part gives the text of its section of the report, and whether it passed.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../dist/support/package.js";

/** @typedef {{ passed: boolean, text: string }} Section */
/** @typedef {{ host: import("../../dist/backends/host.js").Host, scratch: string, ourSample?: { size: string, total: number }, loading?: { startSeconds: number, bytesPerSecond: number }, costs?: import("../../dist/engine/simulation/costs.js").Costs }} Context */

/** @type {(context: Context) => boolean} */
export const onGpu = ({ host }) => host.gpus.length > 0;

/** On a CPU, the CUDA path's host side is what there is to check. @type {(context: Context) => "fast" | "rehearsal"} */
export const opsOf = (context) => (onGpu(context) ? "fast" : "rehearsal");

/**
 * On a GPU, Gelato-30B-A3B at 10 megapixels. `typical` has about ScreenSpot-Pro's mean of 5,457 image tokens.
 * @type {(context: Context) => { model: string, maxPixels: number, typical: { width: number, height: number } }}
 */
export const workOf = (context) =>
  onGpu(context)
    ? {
        model: join(PACKAGE_ROOT, "scripts/gpu-check/gelato-30b-shape"),
        maxPixels: 10_000_000,
        typical: { width: 3136, height: 1792 },
      }
    : {
        model: join(PACKAGE_ROOT, "toy/checkpoints/qwen3-moe"),
        maxPixels: 250_000,
        typical: { width: 640, height: 384 },
      };

/** The reference's, on the toy benchmark. @type {(toy: string, promptMode: string) => { response: string, tokens: number[], logprobs: number[] }[]} */
export const expectedAnswers = (toy, promptMode) =>
  readFileSync(join(PACKAGE_ROOT, `toy/expected/${toy}/${promptMode}.toy-eval.jsonl`), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** @type {(text: string) => { width: number, height: number }} */
export function sizeOf(text) {
  const [width, height] = text.split("x").map(Number);
  return { width, height };
}
