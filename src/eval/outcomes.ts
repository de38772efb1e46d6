import { groups } from "d3-array";
import { pinWindow } from "../datasets/images/checksums.js";
import type { CheckedWindow } from "../datasets/images/screenshots.js";
import type { BadRow, Sample } from "../datasets/sample.js";
import type { Outcome } from "../runs/judging/results.js";
import type { FailedSample, SampleResult } from "../runs/log.js";
import type { ResultStore } from "../runs/result-store.js";
import { type Asked, describeAsked, type Resumption } from "./resume.js";
import type { Run } from "./run-parts.js";
import { fitScreenshots, ImagesFingerprint, largestFirst, type QueuedScreenshot, type Task } from "./screenshots.js";

/** A sample that has been read and has no result. It is waiting for its turn, unless it has a `failure`. */
type Unfinished =
  | { failure: FailedSample; asked?: Asked }
  | { failure?: undefined; asked: Asked; task: Task; screenshot: Omit<QueuedScreenshot, "tasks"> };

/** A benchmark's log needs these, besides its results. */
export interface BenchmarkProgress {
  /** The latest window has the coverage, the hash and the findings of all rows so far. */
  window: Pick<CheckedWindow, "coverage" | "sha256" | "findings" | "isLast">;
  images: ImagesFingerprint;
  tagged: Pick<Sample, "id" | "tags">[];
  unfinished: Map<string, Unfinished>;
}

/** Puts a run's results in its store as they come, and knows which samples are still to run. */
export class OutcomeTracker {
  readonly benchmarks: BenchmarkProgress[];
  /** The journal has the findings with these messages. */
  private readonly journaled = new Set<string>();
  private isClosed = false;

  constructor(
    private readonly run: Run,
    private readonly store: ResultStore,
    private readonly resumption?: Resumption,
  ) {
    this.benchmarks = run.plan.inputs.map(({ first }) => ({
      window: first,
      images: new ImagesFingerprint(),
      tagged: [],
      unfinished: new Map(),
    }));
  }

  /** A result is final, while a failure gives way to a result from another try. */
  readonly record = (benchmark: number, outcome: Outcome): void => {
    const { unfinished } = this.benchmarks[benchmark] as BenchmarkProgress;
    const { id } = "result" in outcome ? outcome.result : outcome.failure;
    const before = unfinished.get(id);
    if (this.isClosed || !before || (before.failure && "failure" in outcome)) return;
    if ("failure" in outcome) this.fail(benchmark, outcome.failure, before.asked);
    else this.finish(benchmark, outcome.result, before.asked);
  };

  /** Takes in a round's windows, and gives the screenshots of those samples that are to run. */
  async open(round: readonly { benchmark: number; window: CheckedWindow }[]): Promise<QueuedScreenshot[]> {
    const { plan, settings, findings, signal } = this.run;
    const opened: Unfinished[] = [];
    for (const { benchmark, window: checked } of round) {
      const window = await pinWindow(checked, signal);
      if (this.isClosed) return [];
      const progress = this.benchmarks[benchmark] as BenchmarkProgress;
      const { fitted, badRows } = fitScreenshots(window.screenshots, plan.factory, settings);
      const screenshots = new Map(fitted.flatMap((one) => one.samples.map((sample) => [sample, one])));
      for (const row of [...window.badRows, ...badRows].sort(byRow)) this.fail(benchmark, describeBadRow(row));
      for (const sample of window.samples) {
        const screenshot = screenshots.get(sample);
        if (!screenshot) continue;
        const waiting = { task: { benchmark, sample }, asked: describeAsked(sample, screenshot.checksum), screenshot };
        this.store.enlist(sample.id, benchmark);
        if (this.resumption?.restore(waiting.task, waiting.asked)) continue;
        progress.unfinished.set(sample.id, waiting);
        opened.push(waiting);
      }
      progress.window = window;
      progress.images.add(window);
      for (const { id, tags } of [...window.samples, ...window.skipped])
        if (tags.length > 0) progress.tagged.push({ id, tags });
      if (window.isLast) window.findings.forEach(findings.notify);
    }
    return queue(opened);
  }

  /** Gives the screenshots that have been read, with those of their samples that have not ended. */
  remaining(): QueuedScreenshot[] {
    return queue(this.benchmarks.flatMap(({ unfinished }) => [...unfinished.values()]));
  }

  get hasUnreadRows(): boolean {
    return this.benchmarks.some(({ window }) => !window.isLast);
  }

  /** Other nodes may report after this one has stopped, and rows may still be on their way. */
  close(): void {
    this.isClosed = true;
  }

  private finish(benchmark: number, result: SampleResult, asked?: Asked): void {
    const findings = this.run.findings.all.filter(({ message }) => !this.journaled.has(message));
    for (const { message } of findings) this.journaled.add(message);
    const kept = this.store.append({ benchmark, result, ...asked, ...(findings.length > 0 && { findings }) });
    this.benchmarks[benchmark]?.unfinished.delete(result.id);
    this.tell(benchmark, { result: kept });
  }

  private fail(benchmark: number, failure: FailedSample, asked?: Asked): void {
    this.benchmarks[benchmark]?.unfinished.set(failure.id, { failure, asked });
    this.tell(benchmark, { failure });
  }

  private tell(benchmark: number, outcome: Outcome): void {
    this.run.onEvent({ type: "sample", benchmark: this.run.plan.inputs[benchmark]?.benchmark.name ?? "", ...outcome });
  }
}

function byRow(a: BadRow, b: BadRow): number {
  return (a.row?.number ?? 0) - (b.row?.number ?? 0);
}

function describeBadRow({ id, place, message, question }: BadRow): FailedSample {
  const { imagePath = "", instruction = "" } = question ?? {};
  return { id, img_filename: imagePath, instruction, cause: `${place}: ${message}` };
}

/** Benchmarks that ask about one screenshot share its place in the queue. */
function queue(samples: readonly Unfinished[]): QueuedScreenshot[] {
  const waiting = samples.filter((sample) => !sample.failure);
  const screenshots = groups(waiting, ({ screenshot }) => screenshot.imageKey).map(([, some]) => ({
    ...(some[0] as (typeof waiting)[number]).screenshot,
    tasks: some.map(({ task }) => task),
  }));
  return largestFirst(screenshots);
}
