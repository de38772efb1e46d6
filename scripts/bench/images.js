// Times decode plus resize on one core beside Pillow, best of several, and checks that the pixels are equal.
//
//   PYTHON=/path/to/python npm run bench:images -- [IMAGE...]
//
// Without images, it takes a synthetic 4K screenshot.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import sharp from "sharp";
import { writeSyntheticScreenshot } from "../../dist/images/synthetic.js";
import { prepareImage } from "../../dist/index.js";
import { textTable } from "../../dist/report/text-table.js";

const REPEATS = 7;
const FITS = [
  { factor: 32, maxPixels: 10_000_000 },
  { factor: 28, maxPixels: 4_000_000 },
];

const scratch = mkdtempSync(join(tmpdir(), "gelato-images-"));
const images = process.argv.slice(2).map((path) => resolve(process.env.INIT_CWD ?? ".", path));
if (images.length === 0) {
  images.push(join(scratch, "synthetic-4k.png"));
  await writeSyntheticScreenshot(images[0], { width: 3840, height: 2160 });
}

// Every thread of this process, and Python after it, on one core.
const [core = "0"] = /(?<=Cpus_allowed_list:\s+)\d+/.exec(readFileSync("/proc/self/status", "utf8")) ?? [];
execFileSync("taskset", ["--all-tasks", "--pid", "--cpu-list", core, String(process.pid)]);
sharp.concurrency(1);
sharp.cache(false);

const rows = [["Image", "resized", "ours, MP/s", "Pillow, MP/s", "speed-up", "pixels"]];
for (const path of images) {
  const { width, height } = await sharp(path).metadata();
  for (const fit of FITS) {
    let ms = Number.POSITIVE_INFINITY;
    let image = await prepareImage(path, fit);
    for (let repeat = 0; repeat < REPEATS; repeat += 1) {
      const started = performance.now();
      image = await prepareImage(path, fit);
      ms = Math.min(ms, performance.now() - started);
    }
    const script = fileURLToPath(new URL("../reference/time_pillow.py", import.meta.url));
    const args = ["-B", script, path, ...[fit.factor, fit.maxPixels, REPEATS].map(String)];
    const pillow = JSON.parse(execFileSync(process.env.PYTHON ?? "python3", args, { encoding: "utf8" }));
    const equal = createHash("sha256").update(image.rgb).digest("hex") === pillow.sha256;
    const rates = [ms, pillow.ms].map((time) => ((width * height) / time / 1000).toFixed(1));
    const name = `${basename(path)} ${width}x${height}`;
    rows.push([
      name,
      `${image.width}x${image.height}`,
      ...rates,
      `${(pillow.ms / ms).toFixed(2)}x`,
      equal ? "equal" : "DIFFER",
    ]);
    if (!equal) process.exitCode = 1;
  }
}
console.log(textTable(rows));
rmSync(scratch, { recursive: true });
