import { readFileSync } from "node:fs";
import { join } from "node:path";
import { RankProcess } from "../../src/engine/ranks/process.js";
import { loadModel } from "../../src/index.js";
import { TOY_BENCHMARK, toyModel } from "../helpers/files";

test("of many waiting screenshots, few are held at once, each by one rank, and all are released", async () => {
  const [held, homes] = [new Set(), new Map()];
  let most = 0;
  const { call } = RankProcess.prototype;
  RankProcess.prototype.call = function (method, argument, ...rest) {
    if (method === "prepare") {
      const { imageKey } = argument.view;
      homes.set(imageKey, (homes.get(imageKey) ?? new Set()).add(this));
      most = Math.max(most, held.add(imageKey).size);
    }
    if (method === "release") held.delete(argument);
    return call.call(this, method, argument, ...rest);
  };
  const layout = { device: "cpu", tensorParallel: 2, threads: 1, maxBatchTokens: 256 };
  const model = await loadModel({ model: toyModel(), promptMode: "gelato", method: "zoom-in", ...layout });
  try {
    // A byte after a PNG's end makes another screenshot of it.
    const png = readFileSync(join(TOY_BENCHMARK.imagesDir, "screen-00.png"));
    const screenshots = Array.from({ length: 100 }, (_, index) => Buffer.concat([png, Buffer.from([index])]));
    await Promise.all(screenshots.map((image) => model.locate(image, "Click the purple button.")));
  } finally {
    RankProcess.prototype.call = call;
    await model.close();
  }
  const ranks = [...homes.values()].flatMap((some) => [...some]);
  expect([homes.size, ranks.length, new Set(ranks).size, held.size]).toEqual([100, 100, 2, 0]);
  expect(most).toBeLessThan(40);
});
