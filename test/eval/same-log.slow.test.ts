import fc from "fast-check";
import sharp from "sharp";
import { evaluate } from "../../src/index.js";
import { scratchFile } from "../helpers/files";
import { WRITERS } from "../helpers/row-files";

const run = async (options) => (await evaluate({ model: () => "(20,20)", coordinates: "original", ...options }))[0];

const TIMES = ["timing_ms", "timestamp", "seconds", "run_id"];
// `--no-stream` also unpacks a large set's images into the cache, and the log says where.
const UNPACKED = ["images_dir", "absolute_images_dir"];
const essence = (log) =>
  JSON.parse(JSON.stringify(log, (key, value) => ([...TIMES, ...UNPACKED].includes(key) ? undefined : value)));

test("the same rows give the same log in one window or twelve, in every format", async () => {
  const blank = (width) => sharp({ create: { width, height: 100, channels: 3, background: "grey" } });
  const images = await Promise.all([100, 110, 120].map((width) => blank(width).png({ palette: true }).toBuffer()));
  const row = fc.record({
    id: fc.oneof(fc.nat(999).map(String), fc.constant("")),
    image: fc.constantFrom(...images),
    instruction: fc.constantFrom("Open", 'Say "点击", twice'),
    bbox_xyxy: fc.constantFrom("[10, 10, 50, 50]", "[15, 5, 25, 95]", "[60, 60, 90, 90]", "[0, 0, 0, 0]"),
    GUI_types: fc.constantFrom("", "Icon", "Icon; Button"),
    site: fc.constantFrom("web", "app"),
  });
  const settings = fc.record({
    includeRefusal: fc.boolean(),
    zoom: fc.constantFrom(undefined, 0.5),
    answers: fc.constantFrom(1, 3),
  });
  const property = fc.asyncProperty(
    fc.array(row, { minLength: 101, maxLength: 101 }),
    settings,
    async (kinds, some) => {
      // A filter keeps the test short. Every window still has rows of every kind that are asked.
      const rows = Array.from({ length: 11_001 }, (_, at) => ({ ...kinds[at % 101], asked: `${at % 10 === 0}` }));
      const options = { ...some, groupBy: "site", filter: "asked=true" };
      const files = Object.entries(WRITERS).map(([suffix, write]) => ({
        jsonFile: scratchFile(`a.${suffix}`, write(rows)),
      }));
      const results = new Set();
      for (const source of [...files, { samples: rows }]) {
        const one = await run({ ...options, ...source, stream: false });
        const twelve = await run({ ...options, ...source, stream: true });
        expect(essence(twelve)).toEqual(essence(one));
        expect([one.failed, one.total > 500]).toEqual([[], true]);
        results.add(JSON.stringify(essence(one.sample_results)));
      }
      expect(results.size).toBe(1);
    },
  );
  const numRuns = Number(process.env.GELATO_FUZZ_ROUNDS ?? 1);
  await fc.assert(property, { seed: Number(process.env.GELATO_SEED ?? 1), numRuns, endOnFailure: true });
});
