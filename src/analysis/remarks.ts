/** What is said of a run wherever it is set beside others. */
import { groups } from "d3-array";
import { type StoredRun, samplingRemark } from "../runs/stored-run.js";
import { findingText } from "../support/findings.js";

/**
 * Whole sentences, each with the command that rescores the run where that mends it. Another tool's file may need more
 * flags than a finding knows of, so it gets none.
 */
export function findingLines({ findings, path, log }: StoredRun): string[] {
  return findings.map((one) => findingText(one, log.metadata.result_format ? undefined : path));
}

function samplingLines(run: StoredRun): string[] {
  return samplingRemark(run).map((remark) => `${remark}.`);
}

export function remarksOn(run: StoredRun): string[] {
  return [...findingLines(run), ...samplingLines(run)];
}

/** A finding of all the row's runs is told once. Any other names its benchmarks. */
export function remarksOnRow(name: string, runs: readonly StoredRun[]): string[] {
  const found = runs.flatMap((run) => findingLines(run).map((line) => ({ line, run })));
  const findings = groups(found, ({ line }) => line).map(([line, alike]) => {
    const where = alike.length < runs.length ? ` on ${alike.map(({ run }) => run.benchmark).join(", ")}` : "";
    return `${name}${where}: ${line}`;
  });
  return [...findings, ...runs.flatMap(samplingLines).map((line) => `${name}: ${line}`)];
}
