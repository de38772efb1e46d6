import { MARGIN } from "../../commands/plan/estimate.js";
import { type Plan, plan } from "../../commands/plan/plan.js";
import { textTable } from "../../report/text-table.js";
import { printable } from "../../support/text.js";
import { counted, formatBytes } from "../../support/units.js";
import type { Call } from "../catalog.js";
import { terminalWatcher } from "../progress.js";
import { show } from "../terminal.js";

/** `scale` chooses the unit, so that both ends of a range have one. */
function formatSeconds(seconds: number, scale = seconds): string {
  if (scale < 180) return `${seconds.toFixed(scale < 10 ? 1 : 0)} s`;
  return scale < 7200 ? `${(seconds / 60).toFixed(scale < 600 ? 1 : 0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function describeEstimate({ estimate }: Plan): string[] {
  if (!estimate) return [];
  const range = estimate.range_seconds.map((seconds) => formatSeconds(seconds, estimate.range_seconds[1])).join(" to ");
  const parts = textTable([
    ["  starting", formatSeconds(estimate.start_seconds)],
    ["  loading, from the page cache", formatSeconds(estimate.load_seconds)],
    ["  evaluating", formatSeconds(estimate.evaluate_seconds)],
  ]);
  return [
    "",
    `Estimate for ${counted(estimate.samples, "sample")}, by simulation (${printable(estimate.device)}): ${range}`,
    parts,
    `It takes the largest screenshot at ${counted(estimate.most_pixels, "pixel")}, and the device's costs as good to ${100 * MARGIN}%.`,
  ];
}

function describe(plan: Plan): string {
  const { tensor_parallel, data_parallel, dtype, replicas, bytes_per_rank: bytes } = plan;
  const memory = textTable([
    ["Memory per rank", ""],
    ["  weights", formatBytes(bytes.weights)],
    ["  cache, at least", formatBytes(bytes.cache)],
    ["  working memory, estimated", formatBytes(bytes.working)],
    ["  total", formatBytes(bytes.total)],
    ["  available", formatBytes(bytes.free)],
  ]);
  const heading = `${counted(tensor_parallel, "rank")} × ${counted(data_parallel, "replica")}, in ${dtype}`;
  return [
    heading,
    ...replicas.map((devices, index) => `  replica ${index}: ${devices.join(", ")}`),
    "",
    memory,
    ...describeEstimate(plan),
  ].join("\n");
}

export async function run({ options, own }: Call<"plan">): Promise<number> {
  show(own, await plan(options, terminalWatcher()), describe);
  return 0;
}
