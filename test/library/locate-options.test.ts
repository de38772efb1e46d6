// The region, method and pixel budget of one call.
import { join } from "node:path";
import sharp from "sharp";
import { loadModel } from "../../src/index.js";
import { TOY_ROWS } from "../helpers/benchmarks";
import { TOY_BENCHMARK, toyModel } from "../helpers/files";

const OPTIONS = { model: toyModel(), promptMode: "gelato", dtype: "float32", threads: 1, seed: 3 };
const [{ image_path, instruction }] = TOY_ROWS;
const IMAGE = join(TOY_BENCHMARK.imagesDir, image_path); // 320x192
const REGION = { x: 21, y: 3, width: 293, height: 181 };
const ZOOM = { zoom: 0.7, zoomEdge: "clip", zoomEnlarge: true, zoomSteps: 2 };
const VOTE = { method: "vote", answers: 5 };

/** The confidence tells apart inputs that give one text. */
function expectSame(found, expected, { x, y } = { x: 0, y: 0 }) {
  const shifted = ({ point, response, confidence }) => ({
    point: point && { x: point.x + x, y: point.y + y },
    response,
    confidence: expect.closeTo(confidence, 5),
  });
  expect(found).toMatchObject({ ...shifted(expected), answers: expected.answers.map(shifted) });
}

const cut = (image, { x, y, width, height }) =>
  sharp(image).extract({ left: x, top: y, width, height }).png().toBuffer();

let model: unknown;
const locate = (options, image = IMAGE) => model.locate(image, instruction, options);
beforeAll(async () => {
  model = await loadModel(OPTIONS);
});
afterAll(() => model.close());

describe("a region", () => {
  test.each([{}, { zoom: 0.6 }, ZOOM, { method: "zoom-in" }, { method: "zoomclick" }, VOTE, { maxPixels: 45_000 }])(
    "gives the answer on a file that was cropped beforehand, plus its offset: %j",
    async (options) => {
      const expected = await locate(options, await cut(IMAGE, REGION));
      expect(expected.point).not.toBeNull();
      expectSame(await locate({ ...options, region: REGION }), expected, REGION);
    },
  );

  test("is in the stored pixels, as the point is, whatever the EXIF orientation", async () => {
    const turned = await sharp(IMAGE).withMetadata({ orientation: 6 }).png().toBuffer();
    expect((await sharp(turned).metadata()).orientation).toBe(6);
    expectSame(await locate({ region: REGION }, turned), await locate({}, await cut(IMAGE, REGION)), REGION);
  });

  test.each([
    [{ x: 21.9, y: 3.5, width: 291.2, height: 180.1, top: 3.5, left: 21.9 }, REGION],
    [{ ...REGION, x: 21 - 1e-12, height: 181 + 1e-12 }, REGION],
    [
      { x: -40, y: 13, width: 300, height: 9000 },
      { x: 0, y: 13, width: 260, height: 179 },
    ],
  ])("takes the screenshot's pixels that it touches: %j", async (region, whole) => {
    expectSame(await locate({ region }), await locate({}, await cut(IMAGE, whole)), whole);
  });

  test("two that are asked together are kept apart", async () => {
    const regions = [REGION, { ...REGION, x: 0 }];
    const together = await Promise.all(regions.map((region) => locate({ region })));
    for (const [index, region] of regions.entries())
      expectSame(together[index], await locate({}, await cut(IMAGE, region)), region);
  });
});

test.each([ZOOM, VOTE, { method: "zoomclick", maxPixels: 30_000 }, { method: "zoom-in", minPixels: 100_000 }])(
  "a call's %j is a model that was loaded so, and a call can undo that",
  async (options) => {
    await using loaded = await loadModel({ ...OPTIONS, ...options });
    const ask = (call) => loaded.locate(IMAGE, instruction, call);
    const expected = await ask({});
    expectSame(await locate(options), expected);
    const plain = await locate({});
    expect(() => expectSame(expected, plain)).toThrow();
    const budget = { maxPixels: 30_000 }; // below the floor that one of them was loaded with
    expectSame(await ask({ ...budget, method: "none" }), await locate(budget));
    expectSame(await ask({ ...budget, zoom: 0.5 }), await locate({ ...budget, zoom: 0.5 }));
    if (options.zoom) expectSame(await ask({ zoomSteps: 1 }), await locate({ ...options, zoomSteps: 1 }));
  },
);

test.each([
  [{ region: null }, /region must be \{ x, y, width, height \}/],
  [{ region: [0, 0, 50, 50] }, /region must be/],
  [{ region: { ...REGION, x: Number.NaN } }, /finite/],
  [{ region: { ...REGION, width: 0 } }, /0x181 at \(21, 3\) is empty/],
  [{ region: { x: 0.5, y: 0, width: 0.5, height: 1 } }, /not shares/],
  [{ region: { ...REGION, x: 320 } }, /no pixel of .*screen-00.png, which is 320x192/],
  [{ maxPixels: 4_000_001 }, /room for 4000000 pixels, not 4000001. Give loadModel a larger maxPixels/],
  [{ minPixels: 4_000_000 }, /room for 4000000 pixels, not the \d+x\d+ that --min-pixels/],
  [{ minPixels: 50_000, maxPixels: 40_000 }, /is more than --max-pixels/],
  [{ maxPixels: 100 }, /4096 or more/],
  [{ method: "zoom" }, /must be one of zoom-in, zoomclick, vote, none/],
  [{ method: "none", zoom: 0.5 }, /contradicts --zoom/],
  [{ method: "zoom-in", zoom: 0.5 }, /whole recipe/],
  [{ zoomSteps: 2 }, /needs --zoom/],
])("%j is refused", async (options, message) => {
  await expect(locate(options)).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringMatching(message),
  });
});

test("a region that is too thin for a model is named", async () => {
  const region = { x: 0, y: 0, width: 320, height: 1 };
  await expect(locate({ region })).rejects.toThrow(/^The region of .*screen-00.png is 320x1,/);
});
