import { join } from "node:path";
import { checkCaches } from "../../scripts/gpu-check/caches.js";
import { benchmarkCandidates } from "../../scripts/gpu-check/ops.js";
import { mixOfSizes } from "../../scripts/gpu-check/speed.js";
import { openHost } from "../../src/backends/host.js";
import { DATA, readJson, scratch, scratchFile, testWithData } from "../helpers/files";

test("the benchmark times every candidate, and goes on past one that kills its process and one that throws", async () => {
  const host = await openHost({ device: "cpu", dtype: "float32" }, { notify() {} });
  host.installation.engineAddon = scratchFile(
    "faulty.cjs",
    `const engine = require(${JSON.stringify(host.installation.engineAddon)});
     module.exports = {
       open: (given) => engine.open(given),
       measure: async () => ({ matmulRate: 1e9, memoryRate: 1e9 }),
       candidates: () => engine.candidates(),
       examine(given) {
         if (given.op === "swiglu" && given.candidate === "fused") process.kill(process.pid, "SIGKILL");
         return engine.examine(given.op === "route" && given.candidate === "fused" ? { ...given, op: "none" } : given);
       },
     };`,
  );
  const { passed, text } = await benchmarkCandidates({ host });
  expect(passed).toBe(false);
  expect(text.match(/^.*(?= +FAILED$)/gm).map((title) => title.trim())).toEqual(["swiglu: fused", "route: fused"]);
  expect(text).toMatch(/^swiglu: fused: .* ended by SIGKILL/m);
  expect(text.match(/^attend: .*whole prefix/gm)).toHaveLength(4);
  // 240 tokens, each through two experts of three 64 × 72 matrices, at the pretended rate.
  expect(text).toMatch(/^mix_experts: libtorch's grouped matmul +prefill +[\d.]+ +13\.271 +0\.01327 GFLOP/m);
});

test("the caches pass their section on the CUDA path's host side", async () => {
  const { passed, text } = await checkCaches({ host: { gpus: [] }, scratch: scratch() });
  expect(text).toMatch(/^qwen3\.5 +2 +72\/72 +48\/48 +24\/24$/m);
  expect(passed).toBe(true);
});

testWithData("the mix of sizes is ScreenSpot-Pro's", () => {
  const rows = readJson(join(DATA, "benchmarks/screenspot-pro-eval.json"));
  const sizes = rows.map(({ image_width, image_height }) => `${image_width}x${image_height}`);
  expect(mixOfSizes(rows.length).sort()).toEqual(sizes.sort());
});
