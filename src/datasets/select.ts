/** Which of a benchmark's samples a run asks. */
import { familyByNames, hasDigests } from "../scoring/benchmarks.js";
import type { BenchmarkFamily } from "../scoring/labels.js";
import { GelatoError } from "../support/errors.js";
import { type Finding, finding } from "../support/findings.js";
import { printable } from "../support/text.js";
import type { Benchmark, RowWindow } from "./benchmark.js";
import { SampleFilter } from "./filter.js";
import type { Sample } from "./sample.js";

/** The number that an official figure divides by, or why there is none. */
export type Coverage = { total: number } | { whyNot: string };

/** Its `samples` are those that are asked. It is also the last once `maxSamples` is reached. */
export interface SelectedWindow extends RowWindow {
  skipped: Sample[];
  /** The coverage counts all the rows so far. */
  coverage: Coverage;
}

export interface Selection<Window extends SelectedWindow = SelectedWindow> {
  benchmark: Benchmark;
  family?: BenchmarkFamily;
  /** The bound is exact for one window, and infinite if nothing tells. */
  mostSamples: number;
  first: Window;
  /** Each call starts with `first`. */
  windows(): AsyncIterable<Window>;
}

export interface Choice {
  includeRefusal: boolean;
  filter: readonly string[];
  maxSamples?: number;
}

/** Takes the first `maxSamples` of those that pass the filters, after refusal samples are dropped. */
export function select(benchmark: Benchmark, choice: Choice, ownFindings: readonly Finding[] = []): Selection {
  const { includeRefusal, filter, maxSamples = Infinity } = choice;
  const { path, name } = benchmark;
  const family = benchmark.family ?? familyByNames(benchmark.first.samples);
  const startPass = (): ((window: RowWindow) => SelectedWindow) => {
    const sampleFilter = new SampleFilter(benchmark, filter);
    const counts = { box: 0, polygon: 0, refusal: 0, all: 0, passed: 0, eligible: 0, bad: 0 };
    return (window) => {
      const [samples, skipped]: [Sample[], Sample[]] = [[], []];
      for (const sample of window.samples) {
        const isPassed = sampleFilter.passes(sample);
        const isEligible = isPassed && (includeRefusal || sample.target.kind !== "refusal");
        counts[sample.target.kind] += 1;
        counts.passed += Number(isPassed);
        counts.eligible += Number(isEligible);
        (isEligible && counts.eligible <= maxSamples ? samples : skipped).push(sample);
      }
      counts.all += window.samples.length;
      counts.bad += window.badRows.length;
      // A run that has already asked samples is not lost to a filter's unused value.
      if (window === benchmark.first || counts.passed === 0) sampleFilter.check(window.isLast);
      if (window.isLast && counts.eligible + counts.bad === 0)
        throw new GelatoError("INVALID_INPUT", `${path} holds only refusal samples. Pass --include-refusal.`);
      const unofficial = family && explainUnofficial(path, family, window, counts);
      const isCut = counts.eligible > maxSamples;
      const whyNot = isCut ? "cut short" : counts.passed < counts.all ? "filtered" : unofficial?.whyNot;
      const findings = [...window.findings, ...ownFindings, ...(unofficial?.note ? [unofficial.note] : [])];
      return {
        ...window,
        samples,
        skipped,
        coverage: whyNot ? { whyNot } : { total: counts.all },
        findings: findings.map((one) => ({ ...one, benchmark: name })),
        isLast: window.isLast || isCut,
      };
    };
  };
  const first = startPass()(benchmark.first);
  async function* windows(): AsyncGenerator<SelectedWindow> {
    const take = startPass();
    for await (const window of benchmark.windows()) {
      const taken = take(window);
      yield window === benchmark.first ? first : taken;
      if (taken.isLast) return;
    }
  }
  const mostRows = (filter.length === 0 && benchmark.mostRows) || Infinity;
  const mostSamples = first.isLast ? first.samples.length : Math.min(maxSamples, mostRows);
  return { benchmark, family, mostSamples, first, windows };
}

/** Says why a file of a published benchmark's family cannot be called that benchmark. */
function explainUnofficial(
  path: string,
  family: BenchmarkFamily,
  { isOfficial, isLast }: RowWindow,
  counts: { all: number; polygon: number; refusal: number },
): { whyNot: string; note?: Finding } | undefined {
  if (isOfficial) return undefined;
  const makeNote = (message: string, remedy: string): Finding => finding("unofficial-set", printable(message), remedy);
  if (!hasDigests(family)) {
    const message = `${path} cannot be checked against the official ${family} samples, so its figures are not called official.`;
    return { whyNot: "unverified", note: makeNote(message, "Quote its evaluated accuracy.") };
  }
  if (!isLast) return { whyNot: "unverified" };
  const losses = [!counts.refusal && "dropped the refusal samples", !counts.polygon && "flattened the polygons"];
  const isLossy = family === "osworld-g" && losses.some(Boolean);
  const how = isLossy ? ` This copy has ${losses.filter(Boolean).join(" and ")}.` : "";
  const message = `${path} looks like ${family}, but its ${counts.all} samples are not a set that is known to be official.${how}`;
  const remedy = isLossy
    ? "Pass --benchmark osworld-g, which fetches the original."
    : "To compare with published figures, take the benchmark's own files, whole.";
  return { whyNot: "not an official set", note: makeNote(message, remedy) };
}
