import { type BenchLevel, type BenchResult, STAGES, type Stage } from "../analysis/bench-result.js";
import { counted, formatBytes } from "../support/units.js";
import { textTable } from "./text-table.js";

const label = (stage: Stage): string => stage.replace("_", " ");
const ms = (value: number): string => value.toFixed(value < 10 ? 2 : 1);

function flops(rate: number): string {
  return rate >= 1e12 ? `${(rate / 1e12).toFixed(1)} TFLOP/s` : `${(rate / 1e9).toFixed(1)} GFLOP/s`;
}

function stageTable({ stages }: BenchLevel): string {
  const rows = STAGES.map((stage) => [label(stage), ...Object.values(stages[stage]).map(ms)]);
  return textTable([["Milliseconds", "p50", "p90", "p99", "max"], ...rows]);
}

function sizeTable({ by_size }: BenchLevel): string {
  const rows = Object.entries(by_size).map(([size, { samples, stages }]) => [
    size,
    String(samples),
    ...STAGES.map((stage) => ms(stages[stage].p50)),
  ]);
  return textTable([["p50 by size", "samples", ...STAGES.map(label)], ...rows]);
}

function levelTable(levels: readonly BenchLevel[]): string {
  const rows = levels.map(({ concurrency, samples_per_second, stages, flops_per_second }) => [
    String(concurrency),
    samples_per_second.toPrecision(3),
    ...[stages.first_token.p50, stages.total.p50, stages.total.p99].map(ms),
    flops(flops_per_second.overall),
  ]);
  return textTable([["At a time", "samples/s", "first token p50", "total p50", "total p99", "achieved"], ...rows]);
}

function furtherToken({ further_token, stages }: BenchResult): string {
  const { weight_bytes: bytes, memory_bytes_per_second: rate } = further_token;
  const least = (1000 * bytes) / rate;
  const reading = `Reading a further token's ${formatBytes(bytes)} of weights takes ${ms(least)} ms at ${formatBytes(rate)}/s`;
  return stages.per_token.p50 > 0
    ? `${reading}; the token takes ${(stages.per_token.p50 / least).toFixed(2)} times that`
    : reading;
}

export function benchText(result: BenchResult): string {
  const { vision, prefill, matrix_product: best } = result.flops_per_second;
  const share = (name: string, rate: number): string => `${name} ${flops(rate)} (${Math.round((100 * rate) / best)}%)`;
  const { weights, peak_host, peak_gpu } = result.memory_bytes;
  const where = `${result.dtype} on ${result.devices.join(", ")}, ${counted(result.threads, "thread")} a rank`;
  return [
    `${result.model}${result.random_weights ? " (random weights)" : ""}, ${where}: ${counted(result.samples.length, "sample")}, ${result.concurrency} at a time`,
    stageTable(result),
    sizeTable(result),
    levelTable(result.levels),
    `One rank's matmul reaches ${flops(best)}: ${[share("vision", vision), ...(prefill ? [share("prefill", prefill)] : [])].join(", ")}\n` +
      `${furtherToken(result)}\n` +
      `Peak memory of a rank: ${formatBytes(peak_host)} on the host${peak_gpu ? `, ${formatBytes(peak_gpu)} on the GPU` : ""}; its weights are ${formatBytes(weights)}`,
  ].join("\n\n");
}
