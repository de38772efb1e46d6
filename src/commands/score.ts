import type { z } from "zod";
import { computeStatistics, type Statistics } from "../analysis/accuracy.js";
import type { Benchmark } from "../datasets/benchmark.js";
import { type Hooks, withHooks } from "../eval/events.js";
import type { AnswerParser } from "../grounding/answers.js";
import { checkCoordinates } from "../grounding/coordinates.js";
import { ANNOTATION_OPTIONS, READING_OPTIONS, refuseIdle } from "../options/idle.js";
import { parseOptions } from "../options/parse.js";
import { scoreOptions } from "../options/schemas.js";
import type { ResultSource } from "../runs/import/agreement.js";
import { judgeRows } from "../runs/import/judge-rows.js";
import { inOneLanguage } from "../runs/import/result-file.js";
import { withAnswersJoined } from "../runs/import/several-answers.js";
import { hasAnnotations, openAsRecorded, readAnnotations } from "../runs/judging/annotations.js";
import { rejudge } from "../runs/judging/rejudge.js";
import type { JudgedLog, JudgedRun } from "../runs/judging/scorer.js";
import type { Metadata } from "../runs/log.js";
import { expandOneLog } from "../runs/log-paths.js";
import { type LogSource, readRun } from "../runs/read-run.js";
import { VerdictPool } from "../runs/reading/verdicts.js";
import { ResultStore } from "../runs/result-store.js";
import { makeRun } from "../runs/stored-run.js";

/** A log that was made from stored responses. */
export interface ScoredLog extends JudgedLog {
  statistics: Statistics;
  /** A log or a journal has none. */
  source?: ResultSource;
}

export type ScoreOptions = z.input<typeof scoreOptions> & Hooks & { parseAnswer?: AnswerParser };

/** Judges the responses in a log, a journal or another tool's result file again, without a model. */
export async function score(source: LogSource, options: ScoreOptions = {}): Promise<ScoredLog> {
  const store = typeof source === "string" ? ResultStore.temporary() : new ResultStore();
  try {
    return { ...(await scoreInto(store, source, options)), sample_results: store.list() };
  } finally {
    await store.close();
  }
}

/** The log's samples go to the store, if there is one, and its `sample_results` stay empty. */
export function scoreInto(
  store: ResultStore | undefined,
  source: LogSource,
  options: ScoreOptions,
): Promise<ScoredLog> {
  return withHooks(options, async ({ parseAnswer, ...given }, watcher) => {
    const settings = { ...parseOptions(scoreOptions, given), parseAnswer };
    checkCoordinates(settings);
    const { signal } = watcher;
    const destination = { pool: new VerdictPool(), store, signal };
    const open = (recorded: Partial<Metadata>): Promise<Benchmark | undefined> =>
      openAsRecorded(settings, recorded, watcher);
    const chooseAnnotations = async (recorded: Partial<Metadata>) => (await open(recorded))?.sha256;
    const run = await readRun(expandOneLog(source), { signal, otherTools: true, chooseAnnotations });
    const withStatistics = ({ log, verdicts }: JudgedRun): ScoredLog => ({
      ...log,
      statistics: computeStatistics(makeRun({ ...log }, run.path, verdicts)),
    });
    if (!hasAnnotations(settings)) refuseIdle(given, ANNOTATION_OPTIONS, "without --json-file");
    if (run.kind !== "rows") {
      refuseIdle(given, ["maxPixels", "minPixels", "modelType"], "on a log, which records the size that the model saw");
      if (!hasAnnotations(settings))
        refuseIdle(given, ["imagesDir", "language", "categories"], "on a log without --json-file");
      return withStatistics(await rejudge(run, await open(run.summary.metadata), settings, destination));
    }
    const file = withAnswersJoined(inOneLanguage(run, settings.language), settings.answers);
    const choice = { ...destination, filter: settings.filter, needsImages: settings.imagesDir !== undefined };
    const annotations = await open({ language: file.recorded.language }).then(
      (benchmark) => benchmark && readAnnotations(benchmark, choice),
    );
    const judged = await judgeRows(file, annotations, settings, destination);
    const { clicks, reading } = judged.log.source;
    // The format still has a say in whether the responses explain the clicks.
    if (clicks === "file")
      refuseIdle(
        { ...given, answerFormat: undefined },
        READING_OPTIONS,
        `on ${file.path}. ${reading.replace(/\.$/, "")}`,
      );
    return withStatistics(judged);
  });
}
