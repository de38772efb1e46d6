/** Which of a log's figures are drawn, and under which tags. All are shares. */
import { computeStatistics } from "../../analysis/accuracy.js";
import { averageLogs } from "../../analysis/figures.js";
import type { Log } from "../../runs/log.js";
import type { StoredRun } from "../../runs/stored-run.js";
import { addTallies, type Tally } from "../../scoring/breakdowns.js";
import { printable } from "../../support/text.js";

type Scalars = Record<string, number>;

/** TensorBoard puts the tags that agree up to their first slash under one heading. */
export const HEADINGS = { official: "accuracy", unofficial: "unofficial" };

/** A breakdown with more values is left to the log. */
const MOST_VALUES = 12;

export const tagPart = (text: string): string => printable(text).replaceAll("/", "_");

function breakdown(kind: string, tallies: Record<string, Tally>): [string, number][] {
  const values = Object.entries(tallies);
  if (values.length < 2 || values.length > MOST_VALUES) return [];
  return values.map(([value, { correct, total }]) => [`${kind}: ${value}`, correct / total]);
}

function listDetails(log: Log, run: StoredRun): [string, number][] {
  const { groups, headlines } = computeStatistics(run);
  const byGroup = Object.entries(groups ?? {}).map(([group, row]) => [group, addTallies(Object.values(row))]);
  const { first_pass: first, sampling, responses, total } = log;
  const single = {
    ...headlines,
    ...(first && { "first pass": (first.official ?? first).accuracy }),
    ...(sampling && sampling.answers > 1 && { "mean of answers": sampling.mean_accuracy }),
    ...(sampling && sampling.answers > 1 && { [`pass@${sampling.answers}`]: sampling.pass_at_k[sampling.answers] }),
    "without a click": log.errors / total,
    ...(responses && { "cut off": responses.cut_off / (total * (sampling?.answers ?? 1)) }),
  };
  return [
    ...breakdown("type", log.results_by_ui_type),
    ...breakdown("group", Object.fromEntries(byGroup)),
    ...breakdown("category", log.results_by_category),
    ...Object.entries(log.results_by_group ?? {}).flatMap(([column, tallies]) => breakdown(`by ${column}`, tallies)),
    ...Object.entries(single),
  ].filter((detail): detail is [string, number] => Number.isFinite(detail[1]));
}

/** The average of one log is its accuracy. One that evaluated nothing has no accuracy, and not one of zero. */
export function averageScalars(name: string, logs: readonly Log[]): Scalars {
  if (logs.some(({ total }) => total === 0)) return {};
  const { accuracy, official } = averageLogs(logs);
  return { [`${official ? HEADINGS.official : HEADINGS.unofficial}/${name}`]: accuracy };
}

export function benchmarkScalars(name: string, log: Log, run: StoredRun): Scalars {
  const heading = log.official ? name : `${name}, ${HEADINGS.unofficial}`;
  const details = listDetails(log, run).map(([detail, share]) => [`${heading}/${tagPart(detail)}`, share]);
  return { ...averageScalars(name, [log]), ...Object.fromEntries(details) };
}
