import { type Plan, plan } from "../../commands/plan.js";
import { textTable } from "../../report/text-table.js";
import { counted, formatBytes } from "../../support/units.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

function describe({ tensor_parallel, data_parallel, dtype, replicas, bytes_per_rank: bytes }: Plan): string {
  const memory = textTable([
    ["Memory per rank", ""],
    ["  weights", formatBytes(bytes.weights)],
    ["  cache, at least", formatBytes(bytes.cache)],
    ["  working memory, estimated", formatBytes(bytes.working)],
    ["  total", formatBytes(bytes.total)],
    ["  available", formatBytes(bytes.free)],
  ]);
  const heading = `${counted(tensor_parallel, "rank")} × ${counted(data_parallel, "replica")}, in ${dtype}`;
  return [heading, ...replicas.map((devices, index) => `  replica ${index}: ${devices.join(", ")}`), "", memory].join(
    "\n",
  );
}

export async function run({ options, own }: Call<"plan">): Promise<number> {
  show(own, await plan(options, terminalWatcher()), describe);
  return 0;
}
