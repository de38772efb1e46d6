/** A log's figures. They are sums, so the samples need not all be in memory. */
import { splitPrefill } from "../grounding/prompts.js";
import { withoutThoughts } from "../grounding/thoughts.js";
import type { Method } from "../methods/method.js";
import { loggedMethod } from "../methods/registry.js";
import type { Breakdowns, Tally } from "../scoring/breakdowns.js";
import { sum } from "../support/units.js";
import {
  type Coverage,
  type FailedSample,
  FORMAT_VERSION,
  type GroupTotals,
  type Log,
  type Metadata,
  type PassTotals,
  type ResponseCounts,
  type SampleResult,
  type SamplingFigures,
} from "./log.js";
import { isCorrectAfter, isCutOff, isFirstCorrect, type LoggedAnswer, passesIn } from "./logged-answers.js";

/** The totals need every sample of the benchmark that has a category, asked or not. */
export type Tagged = readonly { id: string; tags: readonly string[] }[];

/** Every mark of a thought has a letter, so bare numbers need no search for one. */
const HAS_LETTER = /\p{L}/u;

/** The keys are users' text, such as "__proto__". */
function entry<Value>(table: Record<string, Value>, key: string, make: () => Value): Value {
  if (!Object.hasOwn(table, key))
    Object.defineProperty(table, key, { value: make(), enumerable: true, writable: true, configurable: true });
  return table[key] as Value;
}

const noTally = (): Tally => ({ correct: 0, total: 0 });
const noTallyByType = (): Breakdowns["results_by_file"][string] => ({ ...noTally(), by_ui_type: {} });

function count<Counts extends Tally>(tally: Counts, isCorrect: boolean): Counts {
  tally.correct += Number(isCorrect);
  tally.total += 1;
  return tally;
}

export class Totals {
  private readonly all = noTally();
  private readonly first = noTally();
  private errors = 0;
  /** In a sampled run, it counts the samples that have each number of hits. */
  private histogram: number[] | undefined;
  private readonly responses: ResponseCounts = { cut_off: 0, empty: 0, only_reasoning: 0, several_candidates: 0 };
  private readonly groups: GroupTotals = {};
  private readonly tables: Breakdowns = {
    results_by_dataset_type: {},
    results_by_file: {},
    results_by_application: {},
    results_by_ui_type: {},
    results_by_data_source: {},
  };
  private readonly passes: PassTotals;
  private readonly verdicts: Map<string, boolean | undefined>;
  private readonly method: Method | undefined;
  private readonly prefill: string;

  constructor(
    private readonly metadata: Partial<Metadata>,
    private readonly tagged: Tagged,
  ) {
    this.method = loggedMethod(metadata);
    const names = [...new Set(this.method?.passNames)];
    this.passes = names.map((name) => ({ name, ...noTally(), asked: 0, pixels: 0, tokens: 0 }));
    this.verdicts = new Map(tagged.map(({ id }) => [id, undefined]));
    this.prefill = splitPrefill(Array.isArray(metadata.prompt) ? metadata.prompt : []).prefill.trim();
  }

  add(result: SampleResult): void {
    const { id, is_correct, labels, hits, answers } = result;
    const { tables } = this;
    count(this.all, is_correct);
    this.errors += Number(result.error_msg !== null);
    if (this.verdicts.has(id)) this.verdicts.set(id, is_correct);
    for (const tally of [
      entry(tables.results_by_dataset_type, labels.dataset_type, noTallyByType),
      entry(tables.results_by_file, labels.source_file, noTallyByType),
    ])
      count(entry(count(tally, is_correct).by_ui_type, labels.ui_type, noTally), is_correct);
    count(entry(tables.results_by_application, labels.application, noTally), is_correct);
    count(entry(tables.results_by_ui_type, labels.ui_type, noTally), is_correct);
    count(entry(tables.results_by_data_source, labels.data_source, noTally), is_correct);
    const isSampled = hits !== undefined && answers !== undefined;
    for (const [column, value] of Object.entries(result.groups ?? {})) {
      const byValue: GroupTotals[string] = entry(this.groups, column, () => ({}));
      const tally = count(entry<GroupTotals[string][string]>(byValue, value, noTally), is_correct);
      if (isSampled) [tally.hits, tally.answers] = [(tally.hits ?? 0) + hits, (tally.answers ?? 0) + answers.length];
    }
    if (isSampled) {
      this.histogram ??= Array(answers.length + 1).fill(0);
      this.histogram[hits] = (this.histogram[hits] ?? 0) + 1;
    }
    for (const answer of answers ?? [result]) this.addResponses(answer);
    if (this.method) this.addPasses(result, this.method);
  }

  summarise(failed: FailedSample[], covered: Coverage): Omit<Log, "sample_results" | "metadata"> {
    const { errors, responses, groups } = this;
    const coverage = failed.length > 0 ? { whyNot: `${failed.length} failed` } : covered;
    const sampling = samplingFigures(this.histogram ?? []);
    const figures = ({ correct, total }: Tally): NonNullable<Log["first_pass"]> => {
      const official =
        "total" in coverage ? { correct, total: coverage.total, accuracy: correct / coverage.total } : null;
      return { accuracy: total && correct / total, correct, total, official };
    };
    const categories: Record<string, Tally> = {};
    for (const { id, tags } of this.tagged) {
      const verdict = this.verdicts.get(id) ?? ("total" in coverage ? false : undefined);
      if (verdict !== undefined) for (const tag of tags) count(entry(categories, tag, noTally), verdict);
    }
    return {
      format_version: FORMAT_VERSION,
      ...figures(this.all),
      ...("total" in coverage && { official_total: coverage.total }),
      why_not_official: "whyNot" in coverage ? coverage.whyNot : null,
      findings: [],
      ...(this.method && { first_pass: figures(this.first), results_by_pass: this.passes }),
      ...(sampling && { sampling }),
      errors,
      responses,
      failed,
      ...this.tables,
      results_by_category: Object.fromEntries(Object.entries(categories).sort(([a], [b]) => a.localeCompare(b, "en"))),
      ...(Object.keys(groups).length > 0 && { results_by_group: groups }),
    };
  }

  /** Counts the answers whose verdict may say more about a setting than about the model. */
  private addResponses(answer: LoggedAnswer): void {
    const isBlank = (text: string): boolean => text.trim() === "" || text.trim() === this.prefill;
    const kinds = new Set<keyof ResponseCounts>();
    for (const pass of passesIn(answer)) {
      const { response, reasoning, candidates = 1, stated_click } = pass;
      if (stated_click !== undefined) continue;
      if (isCutOff(pass, this.metadata.max_new_tokens)) kinds.add("cut_off");
      if (isBlank(response) && !reasoning) kinds.add("empty");
      else if (isBlank(HAS_LETTER.test(response) ? withoutThoughts(response) : response)) kinds.add("only_reasoning");
      if (candidates > 1) kinds.add("several_candidates");
    }
    for (const kind of kinds) this.responses[kind] += 1;
  }

  /** Each name of a pass has a row: what it cost, and the accuracy with it and those before it. */
  private addPasses(result: SampleResult, { passNames }: Method): void {
    count(this.first, isFirstCorrect(result));
    for (const row of this.passes) {
      const end = passNames.lastIndexOf(row.name) + 1;
      count(row, isCorrectAfter(end, result));
      for (const { resized_resolution, tokens } of passesIn(result).slice(passNames.indexOf(row.name), end)) {
        row.asked += 1;
        row.pixels += resized_resolution[0] * resized_resolution[1];
        row.tokens += tokens.length;
      }
    }
  }
}

/** An empty histogram has none. pass@k is the unbiased estimate, 1 - C(n - hits, k) / C(n, k). */
export function samplingFigures(histogram: readonly number[]): SamplingFigures | undefined {
  const [answers, total] = [histogram.length - 1, sum(histogram)];
  if (total === 0) return undefined;
  const pass_at_k: Record<string, number> = {};
  let allMiss = histogram.map(() => 1);
  for (let k = 1; k <= answers; k += 1) {
    allMiss = allMiss.map((chance, hits) => (chance * Math.max(0, answers - hits - k + 1)) / (answers - k + 1));
    pass_at_k[k] = sum(histogram.map((count, hits) => count * (1 - (allMiss[hits] as number)))) / total;
  }
  const mean_accuracy = sum(histogram.map((count, hits) => count * hits)) / (total * answers);
  return { answers, mean_accuracy, pass_at_k: { ...pass_at_k, 1: mean_accuracy }, hits_histogram: [...histogram] };
}
