import { makeWatcher } from "../eval/events.js";
import { resultsOptions } from "../options/results.js";
import { writeReport } from "../report/page/report.js";
import type { LogSource } from "../runs/read-run.js";
import { checkOptionsObject } from "../support/arguments.js";
import { type ResultsOptions, readResults } from "./read-results.js";

export interface ReportOptions extends ResultsOptions {
  /** The default is report.html. */
  output?: string;
  /** Where the screenshots are, if not where each log says. The page links to them, and does not hold them. */
  imagesDir?: string | string[];
}

/** Writes one page that works offline. */
export async function report(
  logs: readonly LogSource[],
  options: ReportOptions = {},
): Promise<{ path: string; logs: number; samples: number }> {
  checkOptionsObject(options, ["output", ...Object.keys(resultsOptions.shape), "parseAnswer", "signal", "onEvent"]);
  const { output = "report.html", ...reading } = options;
  const runs = await readResults(logs, reading, { forReport: true });
  await writeReport(runs, output, [options.imagesDir ?? []].flat(), makeWatcher(options).notify);
  return { path: output, logs: runs.length, samples: runs.reduce((total, { samples }) => total + samples.length, 0) };
}
