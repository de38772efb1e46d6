/** The tables of one run's figures. A table's first row is its headings, and one with nothing to show has no rows. */
import type { Accuracy, Statistics } from "../analysis/accuracy.js";
import type { GroupTotals, ResponseCounts, SamplingFigures } from "../runs/log.js";
import { addTallies } from "../scoring/breakdowns.js";
import { printable } from "../support/text.js";
import { counted, percent, sum, tallyText } from "../support/units.js";
import { textTable } from "./text-table.js";

/** With more answers, a row of the histogram spans several counts of hits. */
const MOST_ROWS = 16;
const MOST_GROUPS_SHOWN = 40;

export function accuracyRows(statistics: Statistics, method?: string): string[][] {
  const { evaluated, official, first_pass, headlines, sampling } = statistics;
  const whose = sampling?.counted ? `, ${sampling.counted}` : "";
  const row = (name: string, accuracy: Accuracy | null): string[] =>
    accuracy?.total ? [name, tallyText(accuracy), accuracy.interval.map(percent).join(" to ")] : [name, "none", ""];
  return [
    row(`Evaluated${whose}`, evaluated),
    row(`Official${whose}`, official),
    ...(first_pass ? [row(`Evaluated, without ${method}`, first_pass)] : []),
    ...Object.entries(headlines).map(([name, share]) => [name, percent(share), ""]),
    ...passAtRows(sampling).map((figure) => [...figure, ""]),
  ];
}

export function groupRows({ groups }: Statistics): string[][] {
  if (!groups) return [];
  const types = [...new Set(Object.values(groups).flatMap((row) => Object.keys(row)))].sort().reverse();
  const rows = Object.entries(groups).map(([group, row]) => {
    const cells = types.map((type) => row[type] ?? { correct: 0, total: 0 });
    return [group, ...[...cells, addTallies(cells)].map(tallyText)];
  });
  return [["Group", ...types, "all"], ...rows.sort()];
}

export function refusalLine({ refusal }: Statistics): string {
  if (!refusal) return "";
  const { both, refused, absent } = refusal;
  return `Refusals: precision ${tallyText({ correct: both, total: refused })}, recall ${tallyText({ correct: both, total: absent })}`;
}

export function categoryRows({ categories, official }: Statistics): string[][] {
  const rows = Object.entries(categories ?? {}).map(([name, tally]) => [name, tallyText(tally)]);
  return rows.length > 0 ? [["Category", official ? "official" : "evaluated"], ...rows] : [];
}

/** The cost is that of the images, which are nearly all of a model's work. */
export function passRows({ passes }: Statistics): string[][] {
  const [first] = passes ?? [];
  if (!passes || !first?.total) return [];
  const hasTokens = passes.some(({ tokens }) => tokens > 0);
  const rows = passes.map((pass, index) => {
    const soFar = sum(passes.slice(0, index + 1).map(({ pixels }) => pixels));
    const [megapixels, tokens] = [(pass.pixels / 1e6 / pass.total).toFixed(2), (pass.tokens / pass.total).toFixed(1)];
    const cost = `${(soFar / first.pixels).toFixed(2)}x`;
    return [pass.name, String(pass.asked), megapixels, ...(hasTokens ? [tokens] : []), cost, tallyText(pass)];
  });
  const perSample = ["megapixels/sample", ...(hasTokens ? ["tokens/sample"] : [])];
  return [["Pass", "asked", ...perSample, "cost so far", "accuracy so far"], ...rows];
}

/** Gives mean accuracy, and pass@k for the powers of two and for all the answers. */
export function passAtRows(figures: SamplingFigures | undefined): [name: string, share: string][] {
  if (!figures || figures.answers === 1) return [];
  const { answers, mean_accuracy, pass_at_k } = figures;
  const shown = Object.entries(pass_at_k).filter(
    ([k]) => Number.isInteger(Math.log2(Number(k))) || Number(k) === answers,
  );
  return [
    [`mean accuracy of ${answers} answers`, percent(mean_accuracy)],
    ...shown.map(([k, share]): [string, string] => [`pass@${k}`, percent(share)]),
  ];
}

/** No hits and all hits always have rows of their own. */
export function hitsRows(figures: SamplingFigures | undefined): string[][] {
  if (!figures || figures.answers === 1) return [];
  const { answers, hits_histogram: histogram } = figures;
  const step = Math.ceil((answers - 1) / MOST_ROWS);
  const spans: [number, number][] = [[0, 0]];
  for (let least = 1; least < answers; least += step) spans.push([least, Math.min(least + step, answers) - 1]);
  spans.push([answers, answers]);
  const rows = spans.map(([least, most]) => {
    const count = sum(histogram.slice(least, most + 1));
    const name = `${least === most ? least : `${least} to ${most}`} of ${answers} hit`;
    return [name, String(count), percent(count / sum(histogram))];
  });
  return [["Hits", "samples", "share"], ...rows];
}

/** Gives a table for each column of `--group-by`, with its headings. The largest groups come first. */
export function groupTables(totals: GroupTotals | undefined, before = ""): string[][][] {
  return Object.entries(totals ?? {}).map(([column, byValue]) => {
    const groups = Object.entries(byValue).sort(([, a], [, b]) => b.total - a.total);
    const rows = groups
      .slice(0, MOST_GROUPS_SHOWN)
      .map(([value, { hits = 0, answers, ...tally }]) => [
        value || "(empty)",
        tallyText(tally),
        ...(answers ? [percent(hits / answers)] : []),
      ]);
    const more = groups.length - rows.length;
    return [
      [before + column, "accuracy", ...(groups[0]?.[1].answers ? ["mean of all answers"] : [])],
      ...rows,
      ...(more > 0 ? [[`and ${more} more, in the log`]] : []),
    ];
  });
}

/** Gives a sentence for each count that is not zero. Those that were cut off have a finding. */
export function responseLines(counts: ResponseCounts | null | undefined): string[] {
  if (!counts) return [];
  const lines: [count: number, one: string, many?: string][] = [
    [counts.empty, "was empty", "were empty"],
    [counts.only_reasoning, "came only as reasoning"],
    [counts.several_candidates, "had several candidates, of which one was scored"],
  ];
  return lines.flatMap(([count, one, many = one]) =>
    count > 0 ? `${counted(count, "response")} ${count === 1 ? one : many}.` : [],
  );
}

export function scoreText(statistics: Statistics, method?: string): string {
  const tables = [
    [[statistics.benchmark, "accuracy", "95% interval"], ...accuracyRows(statistics, method)],
    hitsRows(statistics.sampling),
    passRows(statistics),
    groupRows(statistics),
    categoryRows(statistics),
    ...groupTables(statistics.by_column),
  ];
  const remarks = [refusalLine(statistics), responseLines(statistics.responses).join("\n")];
  return [...tables.map((rows) => textTable(rows.map((row) => row.map(printable)))), ...remarks]
    .filter(Boolean)
    .join("\n\n");
}
