/** A log's figures for other programs. They come from its totals, since its samples may be on disk. */
import { mean } from "d3-array";
import type { Log, WrittenLog } from "../runs/log.js";
import type { StoredLog } from "../runs/log-file.js";
import { readRun } from "../runs/read-run.js";
import { loadRun, makeRun, type StoredRun } from "../runs/stored-run.js";

export interface Figures
  extends Pick<Log, "correct" | "total" | "accuracy" | "official" | "why_not_official" | "errors" | "findings"> {
  benchmark: string;
  /** Its path. */
  log: string;
  /** How many samples could not be run. */
  failed: number;
}

export function pickFigures({ log, path }: StoredLog): Figures {
  const { correct, total, accuracy, official, why_not_official, errors, findings = [], failed, metadata } = log;
  const names = { benchmark: metadata.dataset, log: path };
  return { ...names, correct, total, accuracy, official, why_not_official, errors, findings, failed: failed.length };
}

/** The mean is that of a table's Average. It is official if every one of its parts is. */
export function averageLogs(logs: readonly Log[]): { accuracy: number; official: boolean } {
  return {
    accuracy: mean(logs, (log) => (log.official ?? log).accuracy) ?? 0,
    official: logs.every(({ official }) => official !== null),
  };
}

/** Gives all that the logs of one run hold, apart from the samples and the settings. */
export function gatherTotals(logs: readonly StoredLog[]): object {
  return {
    average: averageLogs(logs.map(({ log }) => log)),
    benchmarks: logs.map((stored) => {
      const { format_version: _, sample_results: __, metadata, ...totals } = stored.log;
      const figures = pickFigures(stored);
      return { ...figures, ...totals, failed: figures.failed, notes: metadata.notes ?? [] };
    }),
  };
}

/** Only a published benchmark's title and a table by labels need the verdicts, so only these have them read back. */
export async function runForFigures({ path, ...log }: WrittenLog): Promise<StoredRun> {
  if (path === undefined || log.sample_results.length > 0) return makeRun(log, "log");
  const reader = await readRun(path);
  for await (const samples of reader.samples()) {
    if (log.metadata.benchmark_family || samples.some(({ labels }) => labels?.group)) return loadRun(reader);
    break;
  }
  return makeRun(log, path);
}

export function stepOfLog({ log, path }: StoredLog): number | null {
  return makeRun({ ...log, sample_results: [] }, path).step;
}
