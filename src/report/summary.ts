import { computeStatistics, type Statistics } from "../analysis/accuracy.js";
import { runForFigures } from "../analysis/figures.js";
import { loggedMethod } from "../methods/registry.js";
import type { Log, WrittenLog } from "../runs/log.js";
import { findingsOfLog } from "../runs/validity.js";
import { findingTitle } from "../support/findings.js";
import { printable } from "../support/text.js";
import { counted, percent, tallyText } from "../support/units.js";
import { categoryRows, groupRows, groupTables, hitsRows, passAtRows, passRows, responseLines } from "./score-text.js";
import { textTable } from "./text-table.js";

function buildRows(log: Log, { headlines, sampling }: Statistics): string[][] {
  const { first_pass: first, official } = log;
  const unaided = `  without ${loggedMethod(log.metadata)?.name}`;
  const uiTypes = Object.entries(log.results_by_ui_type).sort(([a], [b]) => a.localeCompare(b, "en"));
  return [
    [
      [log.metadata.dataset, sampling?.counted].filter(Boolean).join(", "),
      tallyText(log),
      official ? tallyText(official) : `none (${log.why_not_official})`,
    ],
    ...(first ? [[unaided, tallyText(first), first.official ? tallyText(first.official) : ""]] : []),
    ...Object.entries(headlines).map(([name, share]) => [`  ${name}`, percent(share), ""]),
    ...(uiTypes.length > 1 ? uiTypes.map(([name, tally]) => [`  ${name}`, tallyText(tally), ""]) : []),
    ...passAtRows(sampling).map(([name, share]) => [`  ${name}`, share, ""]),
  ];
}

/** Each benchmark's customary table, and then the accuracies of all. */
export async function summaryText(logs: readonly WrittenLog[]): Promise<string> {
  const runs = await Promise.all(
    logs.map(async (log) => ({ log, statistics: computeStatistics(await runForFigures(log)) })),
  );
  const customary = runs.flatMap(({ log, statistics }) =>
    [groupRows(statistics), categoryRows(statistics), passRows(statistics), hitsRows(statistics.sampling)].map(
      ([[, ...columns] = [], ...rows]) => (rows.length > 0 ? [[log.metadata.dataset, ...columns], ...rows] : []),
    ),
  );
  const byColumn = runs.flatMap(({ log, statistics }) =>
    groupTables(statistics.by_column, `${log.metadata.dataset}, by `),
  );
  const accuracies = [
    ["Benchmark", "Evaluated", "Official"],
    ...runs.flatMap(({ log, statistics }) => buildRows(log, statistics)),
  ];
  const tables = [...customary, ...byColumn, accuracies].map((rows) =>
    textTable(rows.map((row) => row.map(printable))),
  );
  const remarks = logs.flatMap((log) =>
    [...responseLines(log.responses), ...findingsOfLog(log).map(findingTitle)].map((line) =>
      printable(`${log.metadata.dataset}: ${line}`),
    ),
  );
  return [...tables, remarks.join("\n")].filter(Boolean).join("\n\n");
}

const MOST_CAUSES_SHOWN = 10;

/** The samples that could not be run, by cause. Empty if there are none. */
export function failureList(logs: readonly Log[]): string {
  const failed = logs.flatMap((log) => log.failed);
  if (failed.length === 0) return "";
  const causes = [...new Set(failed.map(({ cause }) => cause))].slice(0, MOST_CAUSES_SHOWN);
  const lines = causes.map((cause) => {
    const [first, ...others] = failed.filter((sample) => sample.cause === cause);
    return `  - ${printable(first?.id ?? "")}${others.length > 0 ? ` and ${others.length} more` : ""}: ${cause}`;
  });
  return [`${counted(failed.length, "sample")} could not be run (see "failed" in the log):`, ...lines].join("\n");
}
