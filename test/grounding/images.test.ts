import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fittedSize } from "../../src/grounding/image-size.js";
import { prepareImage } from "../../src/index.js";
import { DATA, readJson, testWithData } from "../helpers/files";
import { referenceAnswers } from "../helpers/runs";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

describe.each(["image-cases", "rare-image-cases"])("prepareImage equals Pillow on %s", (name) => {
  const folder = join("test/fixtures", name);
  test.each(readJson(join(folder, "expected.json")))("$file by $factor within $max_pixels", async (row) => {
    const { width, height, rgb } = await prepareImage(join(folder, row.file), {
      factor: row.factor,
      maxPixels: row.max_pixels,
    });
    expect([width, height]).toEqual(row.resized);
    expect(sha256(rgb)).toBe(row.rgb_sha256);
  });
});

testWithData("prepareImage equals Pillow on real screenshots, given as bytes", async () => {
  const rows = readJson(join(DATA, "screenshots/real-eval.json"));
  for (const { id, rgb_sha256 } of referenceAnswers("qwen2.5", "gelato", "real-eval")) {
    const bytes = readFileSync(join(DATA, "screenshots", rows.find((row) => row.id === id).image_path));
    expect(sha256((await prepareImage(bytes, { factor: 28, maxPixels: 4_000_000 })).rgb)).toBe(rgb_sha256);
  }
});

test("halves round to even", () => {
  expect(fittedSize({ width: 1296, height: 720 }, { factor: 32, maxPixels: 1e7 })).toEqual({
    width: 1280,
    height: 704,
  });
  expect(fittedSize({ width: 112, height: 112 }, { factor: 32, maxPixels: 1e7 })).toEqual({ width: 128, height: 128 });
});

test("sizes that cannot be fitted are refused", () => {
  expect(() => fittedSize({ width: 2010, height: 10 }, { factor: 32, maxPixels: 1e7 })).toThrow("at most 200 times");
  expect(() => fittedSize({ width: 4000, height: 40 }, { factor: 32, maxPixels: 5000 })).toThrow("Raise --max-pixels");
});

test("prepareImage rejects with a code", async () => {
  await expect(prepareImage("package.json", { factor: 32, maxPixels: 1e6 })).rejects.toMatchObject({
    code: "INVALID_IMAGE",
  });
  await expect(prepareImage("any.png", { factor: 0, maxPixels: 1e6 })).rejects.toMatchObject({
    code: "INVALID_OPTION",
  });
});
