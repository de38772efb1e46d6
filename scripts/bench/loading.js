// How long each model takes from its folder to a loaded engine, and the rank's peak memory, against the first model.
//
//   node scripts/bench/loading.js [--dtype float32] [--rounds 5] MODEL...
//
// Each model is loaded once untimed, which leaves its files in the page cache and its fingerprint in ours.
import { parseArgs } from "node:util";
import { median } from "d3-array";
import { openCheckpoint } from "../../dist/backends/checkpoint.js";
import { EngineBackend } from "../../dist/backends/engine.js";
import { openHost } from "../../dist/backends/host.js";
import { modelOptions } from "../../dist/options/schemas.js";
import { resolveSettings } from "../../dist/options/settings.js";
import { textTable } from "../../dist/report/text-table.js";
import { UNWATCHED } from "../../dist/support/watcher.js";

const { values, positionals: models } = parseArgs({
  options: { dtype: { type: "string", default: "auto" }, rounds: { type: "string", default: "5" } },
  allowPositionals: true,
});

/** @type {(model: string) => Promise<{ seconds: number, gigabytes: number }>} */
async function load(model) {
  const settings = await resolveSettings(modelOptions, { model, dtype: values.dtype }, UNWATCHED.notify);
  const host = await openHost(settings, UNWATCHED);
  const started = performance.now();
  const checkpoint = await openCheckpoint(settings, UNWATCHED);
  const backend = new EngineBackend(
    checkpoint,
    settings,
    host,
    { pixels: 65_536, instructionBytes: 64 },
    UNWATCHED.notify,
  );
  try {
    await backend.load();
    const seconds = (performance.now() - started) / 1000;
    return { seconds, gigabytes: Math.max(...(await backend.measure()).map((rank) => rank.peakHostBytes)) / 1e9 };
  } finally {
    await backend.close();
  }
}

const rows = [["Model", "median s", "fastest s", "slowest s", "times the first", "peak GB", "more GB"]];
let first;
for (const model of models) {
  await load(model);
  const loads = [];
  for (let round = 0; round < Number(values.rounds); round += 1) loads.push(await load(model));
  const times = loads.map(({ seconds }) => seconds);
  const own = { seconds: median(times) ?? 0, gigabytes: Math.max(...loads.map(({ gigabytes }) => gigabytes)) };
  first ??= own;
  const figures = [own.seconds, Math.min(...times), Math.max(...times), own.seconds / first.seconds];
  rows.push([model, ...[...figures, own.gigabytes, own.gigabytes - first.gigabytes].map((one) => one.toFixed(2))]);
}
console.log(textTable(rows));
