// How fast weights go from the page cache to every card, with their fingerprint and without.
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readModelConfig } from "../../dist/architectures/read-config.js";
import { elementCount, tensorShapes } from "../../dist/architectures/shapes.js";
import { openCheckpoint } from "../../dist/backends/checkpoint.js";
import { EngineBackend } from "../../dist/backends/engine.js";
import { openHost } from "../../dist/backends/host.js";
import { RankCache } from "../../dist/engine/ranks/cache.js";
import { modelOptions } from "../../dist/options/schemas.js";
import { resolveSettings } from "../../dist/options/settings.js";
import { textTable } from "../../dist/report/text-table.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";
import { UNWATCHED } from "../../dist/support/watcher.js";
import { onGpu, opsOf, workOf } from "./context.js";

/** @import { Host } from "../../dist/backends/host.js" */
/** @import { Context, Section } from "./context.js" */

/** Of the 48. They take 12 GB, which is long enough to time. */
const LAYERS = 8;

/** @type {(options: object, host?: Host) => Promise<{ seconds: number, gigabytes: number }>} */
export async function timeLoad(options, given) {
  const settings = await resolveSettings(modelOptions, options, UNWATCHED.notify);
  const host = given ?? (await openHost(settings, UNWATCHED));
  const started = performance.now();
  const checkpoint = await openCheckpoint(settings, UNWATCHED);
  const limits = { pixels: 65_536, instructionBytes: 64 };
  const backend = new EngineBackend(checkpoint, settings, host, limits, UNWATCHED.notify);
  try {
    await backend.load();
    const seconds = (performance.now() - started) / 1000;
    return { seconds, gigabytes: Math.max(...(await backend.measure()).map((rank) => rank.peakHostBytes)) / 1e9 };
  } finally {
    await backend.close();
  }
}

/** Gives the bytes of its weights, which repeat one block of small values. @type {(shape: string, folder: string) => Promise<number>} */
async function writeCheckpoint(shape, folder) {
  const toy = join(PACKAGE_ROOT, "toy/checkpoints/qwen3-moe");
  cpSync(toy, folder, { recursive: true, filter: (path) => !path.includes(".safetensors") });
  const [config, real] = [toy, shape].map((one) => JSON.parse(readFileSync(join(one, "config.json"), "utf8")));
  Object.assign(config.text_config, real.text_config);
  Object.assign(config.vision_config, real.vision_config);
  config.text_config.num_hidden_layers = Math.min(LAYERS, config.text_config.num_hidden_layers);
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));

  let bytes = 0;
  const entries = [...tensorShapes(await readModelConfig(folder))].map(([name, shape]) => {
    bytes += 2 * elementCount(shape);
    const entry = { dtype: "BF16", shape, data_offsets: [bytes - 2 * elementCount(shape), bytes] };
    return [name.replace(/^text\./, "model.language_model."), entry];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const file = join(folder, "model.safetensors");
  writeFileSync(file, Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer), header]));
  const block = Buffer.from(new Uint16Array(1 << 24).map((_, index) => 0x3c00 + (index % 251)).buffer);
  for (let left = bytes; left > 0; left -= block.length) appendFileSync(file, block.subarray(0, left));
  return bytes;
}

/** @type {(context: Context) => Promise<Section>} */
export async function checkLoading(context) {
  const model = join(context.scratch, "loading");
  const bytes = await writeCheckpoint(workOf(context).model, model);
  const rankCache = new RankCache(0);
  const host = { ...context.host, rankCache };
  const options = { model, ops: opsOf(context), ...(!onGpu(context) && { dataParallel: 2 }) };
  try {
    const start = await timeLoad({ ...options, model: join(PACKAGE_ROOT, "toy/checkpoints/qwen3-moe") }, host);
    const [first, later] = [await timeLoad(options, host), await timeLoad(options, host)];
    context.loading = { startSeconds: start.seconds, bytesPerSecond: bytes / first.seconds };
    /** @type {(name: string, load: { seconds: number }) => string[]} */
    const row = (name, { seconds }) => [name, seconds.toFixed(2), (bytes / seconds / 1e9).toPrecision(3)];
    const rows = [
      [`${(bytes / 1e9).toPrecision(3)} GB from the page cache`, "seconds", "GB/s"],
      ["Starting the ranks", start.seconds.toFixed(2)],
      row("A first load, with its fingerprint", first),
      row("A later load", later),
    ];
    return { passed: true, text: textTable(rows) };
  } finally {
    await rankCache.close();
    rmSync(model, { recursive: true });
  }
}
