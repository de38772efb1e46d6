// How long each model takes from its folder to a loaded engine, and the rank's peak memory, against the first model.
//
//   node scripts/bench/loading.js [--dtype float32] [--rounds 5] MODEL...
//
// Each model is loaded once untimed, which leaves its files in the page cache and its fingerprint in ours.
import { parseArgs } from "node:util";
import { median } from "d3-array";
import { textTable } from "../../dist/report/text-table.js";
import { timeLoad } from "../gpu-check/loading.js";

const { values, positionals: models } = parseArgs({
  options: { dtype: { type: "string", default: "auto" }, rounds: { type: "string", default: "5" } },
  allowPositionals: true,
});

const rows = [["Model", "median s", "fastest s", "slowest s", "times the first", "peak GB", "more GB"]];
let first;
for (const model of models) {
  await timeLoad({ model, dtype: values.dtype });
  const loads = [];
  for (let round = 0; round < Number(values.rounds); round += 1)
    loads.push(await timeLoad({ model, dtype: values.dtype }));
  const times = loads.map(({ seconds }) => seconds);
  const own = { seconds: median(times) ?? 0, gigabytes: Math.max(...loads.map(({ gigabytes }) => gigabytes)) };
  first ??= own;
  const figures = [own.seconds, Math.min(...times), Math.max(...times), own.seconds / first.seconds];
  rows.push([model, ...[...figures, own.gigabytes, own.gigabytes - first.gigabytes].map((one) => one.toFixed(2))]);
}
console.log(textTable(rows));
