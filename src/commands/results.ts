/** `compare`, `table` and `audit`, for whatever `readResults` reads. */
import { type Audit, auditRuns } from "../analysis/audit/audit.js";
import { type Comparison, compareRuns } from "../analysis/compare.js";
import { buildTable, type Table } from "../analysis/table.js";
import { expandOneLog } from "../runs/log-paths.js";
import type { LogSource } from "../runs/read-run.js";
import type { StoredRun } from "../runs/stored-run.js";
import { type ResultsOptions, readResults } from "./read-results.js";

export type { Audit };

/** Pairs two runs of one benchmark, sample by sample. A folder stands for the one log in it. */
export async function compare(first: LogSource, second: LogSource, options: ResultsOptions = {}): Promise<Comparison> {
  const [a, b] = (await readResults([first, second].map(expandOneLog), options)) as [StoredRun, StoredRun];
  return compareRuns(a, b);
}

/** Makes a row per checkpoint or model, and a column per benchmark. */
export async function table(logs: readonly LogSource[], options: ResultsOptions = {}): Promise<Table> {
  return buildTable(await readResults(logs, options));
}

/** Finds the samples that every model misses, likely label errors first, and sorts each model's misses. */
export async function audit(logs: readonly LogSource[], options: ResultsOptions = {}): Promise<Audit> {
  return auditRuns(await readResults(logs, options));
}
