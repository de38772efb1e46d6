import { loggedMethod } from "../methods/registry.js";
import type { GroupTotals, PassTotals, ResponseCounts, SamplingFigures } from "../runs/log.js";
import { countedAnswer, type StoredRun, type StoredSample } from "../runs/stored-run.js";
import { screenSpotProGroup } from "../scoring/benchmarks.js";
import { addTallies, type Scored, type Tally, tally } from "../scoring/breakdowns.js";
import { type Customary, tabulateCustomary } from "../scoring/customary.js";
import { Estimate, type Interval, type Stratum } from "../scoring/statistics.js";

export interface Accuracy extends Tally {
  accuracy: number;
  /** 95%, clustered by screenshot. */
  interval: Interval;
}

/** What a run's verdicts come to. */
export interface Statistics extends Customary {
  benchmark: string;
  evaluated: Accuracy;
  official: Accuracy | null;
  /** With a method, this is the accuracy without it. */
  first_pass: Accuracy | null;
  /** With a method, these are the accuracy and the cost after each pass, if the log counts them. */
  passes: PassTotals | null;
  /** They overlap. */
  categories: Record<string, Tally> | null;
  /** It is null where no sample asks for a refusal and no response gives one. */
  refusal: { precision: number | null; recall: number | null; refused: number; absent: number; both: number } | null;
  /** It is null where the log does not count them. */
  responses: ResponseCounts | null;
  /** The keys are the columns of `--group-by`, and then their values. */
  by_column?: GroupTotals;
  /** A greedy run has none. `counted` says whose verdict the other figures count, where a sample has several. */
  sampling?: SamplingFigures & { counted?: string };
}

interface Verdicts {
  samples: readonly Pick<StoredSample, "is_correct" | "img_filename">[];
  officialTotal: number | null;
}

/** The stratum stands for the official figure, if there is one. Samples that were left out are certain misses. */
export function toStratum({ samples, officialTotal }: Verdicts): Stratum {
  const terms = samples.map((sample) => ({ cluster: sample.img_filename, value: Number(sample.is_correct) }));
  return { terms, total: officialTotal ?? samples.length };
}

export function computeAccuracy({ samples, officialTotal }: Verdicts): Pick<Statistics, "evaluated" | "official"> {
  const { correct, total } = tally(samples);
  const [low, high] = new Estimate([toStratum({ samples, officialTotal: null })]).interval;
  // Samples that were left out only scale the interval.
  const over = (count: number): Accuracy => ({
    correct,
    total: count,
    accuracy: count && correct / count,
    interval: count ? [(low * total) / count, (high * total) / count] : [0, 1],
  });
  return { evaluated: over(total), official: officialTotal ? over(officialTotal) : null };
}

export function computeStatistics(run: StoredRun): Statistics {
  const { samples, log } = run;
  const labelled = samples.filter((sample): sample is StoredSample & Scored => sample.labels !== undefined);
  const { groups, headlines } = tabulateCustomary(run.family, labelled);
  return {
    benchmark: run.benchmark,
    ...computeAccuracy(run),
    first_pass: loggedMethod(log.metadata)
      ? computeAccuracy({
          ...run,
          samples: samples.map((sample) => ({ ...sample, is_correct: sample.first_is_correct })),
        }).evaluated
      : null,
    passes: log.results_by_pass ?? null,
    groups: groups && !("unknown" in groups && Object.keys(groups).length === 1) ? groups : screenSpotProTable(run),
    headlines,
    categories: Object.keys(log.results_by_category).length > 0 ? log.results_by_category : null,
    refusal: countRefusals(run),
    responses: log.responses ?? null,
    ...(log.results_by_group && { by_column: log.results_by_group }),
    ...(log.sampling && { sampling: { ...log.sampling, counted: countedAnswer(run) } }),
  };
}

/** It reads the table by file, because the Python script's samples do not say whether they are text or icon. */
function screenSpotProTable({ log }: StoredRun): Statistics["groups"] {
  const groups = new Map<string, Map<string, Tally>>();
  for (const [file, { by_ui_type }] of Object.entries(log.results_by_file)) {
    const group = screenSpotProGroup(file);
    if (!group) return null;
    const row = groups.get(group) ?? new Map<string, Tally>();
    groups.set(group, row);
    for (const [type, counts] of Object.entries(by_ui_type))
      row.set(type, addTallies([counts, row.get(type) ?? tally([])]));
  }
  return groups.size === 0
    ? null
    : Object.fromEntries([...groups].map(([group, row]) => [group, Object.fromEntries(row)]));
}

function countRefusals({ samples }: StoredRun): Statistics["refusal"] {
  const refusals = samples.filter((sample) => sample.predicted_click === null && sample.error_msg === null);
  const [absent = 0, both = 0] = [samples, refusals].map(
    (some) => some.filter(({ box_type }) => box_type === "refusal").length,
  );
  const refused = refusals.length;
  if (refused + absent === 0) return null;
  return { precision: refused ? both / refused : null, recall: absent ? both / absent : null, refused, absent, both };
}
