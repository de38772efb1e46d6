/** The one way in for the commands that set runs side by side: logs, journals and other tools' files alike. */
import { greatest } from "d3-array";
import type { z } from "zod";
import { pairSamples, sameBenchmark } from "../analysis/pairing.js";
import { type Hooks, withHooks } from "../eval/events.js";
import type { AnswerParser } from "../grounding/answers.js";
import { checkCoordinates } from "../grounding/coordinates.js";
import { ANNOTATION_OPTIONS, READING_OPTIONS, refuseIdle } from "../options/idle.js";
import { parseOptions } from "../options/parse.js";
import { resultsOptions } from "../options/results.js";
import { scoreOptions } from "../options/schemas.js";
import { sourceLines } from "../runs/import/agreement.js";
import { judgeRows } from "../runs/import/judge-rows.js";
import { inOneLanguage } from "../runs/import/result-file.js";
import { withAnswersJoined } from "../runs/import/several-answers.js";
import { type Annotations, hasAnnotations, openAnnotations, readAnnotations } from "../runs/judging/annotations.js";
import { matchAnswers } from "../runs/judging/matching.js";
import { findingsOfRun } from "../runs/judging/stored-diagnosis.js";
import { expandLogs } from "../runs/log-paths.js";
import { type LogSource, type ResultFile, readRun } from "../runs/read-run.js";
import { VerdictPool } from "../runs/reading/verdicts.js";
import { loadRun, makeRun, type StoredRun } from "../runs/stored-run.js";
import { checkAll, GelatoError, optionError } from "../support/errors.js";
import { finding, withAccepted } from "../support/findings.js";

/** But for `accept`, they speak only of other tools' files. A log is taken as it is stored. */
export type ResultsOptions = z.input<typeof resultsOptions> & Hooks & { parseAnswer?: AnswerParser };

/** Annotations in which fewer of a file's rows are found are those of another file. */
const LEAST_FOUND = 0.5;

/**
 * Gives a run for each log, where a folder stands for its logs. Another tool's file is judged by its own clicks where
 * it has them, and its findings say so. Where nothing tells a screenshot's size, `original_resolution` is [0, 0].
 */
export function readResults(
  sources: readonly LogSource[],
  options: ResultsOptions = {},
  /** The report shows each sample's response, and has its own use for --images-dir. */
  { forReport = false } = {},
): Promise<StoredRun[]> {
  return withHooks(options, async ({ parseAnswer, ...given }, watcher) => {
    if (!Array.isArray(sources) || sources.length === 0)
      throw new GelatoError("INVALID_OPTION", "Give a list of one or more logs.");
    const settings = { ...parseOptions(scoreOptions, parseOptions(resultsOptions, given)), parseAnswer };
    checkCoordinates(settings);
    refuseIdle(given, ["groupBy"], "here (score gives the accuracy by a column)");
    if (!hasAnnotations(settings)) refuseIdle(given, ANNOTATION_OPTIONS, "without --json-file");
    const { signal } = watcher;
    const destination = { pool: new VerdictPool(forReport), signal };
    // The annotations are read once for each language, and only if a file needs them.
    const byLanguage = new Map<unknown, Promise<Annotations[]>>();
    const readAll = async (language: unknown): Promise<Annotations[]> =>
      Promise.all((await openAnnotations(settings, language, watcher)).map((one) => readAnnotations(one, destination)));
    /** For each source that is another tool's file, this tells whether its responses were read. */
    const readings: boolean[] = [];
    const importRows = async (read: ResultFile): Promise<StoredRun> => {
      const file = withAnswersJoined(inOneLanguage(read, settings.language), undefined);
      destination.pool.shareTexts(file.rows);
      const language = file.recorded.language === "cn" ? "cn" : "en";
      const candidates = byLanguage.get(language) ?? readAll(language);
      byLanguage.set(language, candidates);
      const annotations = chooseAnnotations(file, await candidates);
      const { log: judged, verdicts } = await judgeRows(file, annotations, settings, destination, true);
      const { unmatched: _, warnings: __, source, findings = [], ...log } = judged;
      readings.push(source.clicks === "responses");
      const how = sourceLines(source).join(" ");
      return makeRun(
        { ...log, findings: [...(how ? [finding("imported", how, "")] : []), ...findings] },
        file.path,
        verdicts,
      );
    };
    const runs = await checkAll<StoredRun[]>(
      expandLogs(sources, watcher.notify).map((source, index) => async () => {
        const run = await readRun(source, { signal, name: `log ${index + 1}`, otherTools: true });
        if (run.kind === "rows") return importRows(run);
        const findings = (await findingsOfRun(run)).map((one) => withAccepted(one, settings.accept));
        return loadRun({ ...run, summary: { ...run.summary, findings } }, destination.pool);
      }),
    );
    const used = forReport ? ["accept", "imagesDir"] : ["accept"];
    const forRows = Object.keys(resultsOptions.shape).filter((name) => !used.includes(name));
    if (readings.length === 0)
      refuseIdle(given, forRows, "on a log, which is taken as it is stored (score reads one anew)");
    if (!readings.includes(true)) refuseIdle(given, READING_OPTIONS, "on a file whose own clicks are judged");
    return withSharedTitles(runs);
  });
}

/** Chooses those that hold most of its rows. The result is undefined where its own rows must serve. */
function chooseAnnotations(file: ResultFile, candidates: readonly Annotations[]): Annotations | undefined {
  const fits = candidates.map((annotations) => {
    const { found } = matchAnswers(file.rows, annotations.samples, file.format.ids);
    // OSWorld-G and its refined version share their ids.
    const alike = found.filter(
      (sample, index) => sample && file.rows[index]?.instruction?.includes(sample.instruction),
    );
    const count = found.filter(Boolean).length;
    return { annotations, benchmark: annotations.facts, found: count, score: count + alike.length };
  });
  const best = greatest(fits, ({ score }) => score);
  if (!best) return undefined;
  if (best.found < LEAST_FOUND * file.rows.length && file.holdsTargets) return undefined;
  // A folder may hold several.
  const describe = ({ name, path }: Annotations["facts"]): string =>
    path.includes(name) ? path : `${name} in ${path}`;
  const paths = (some: typeof fits): string => some.map(({ benchmark }) => describe(benchmark)).join(" and ");
  if (best.found === 0)
    throw optionError(
      `No row of ${file.path} is a sample of ${paths(fits)}. Give its own annotations with --json-file.`,
      "json-file",
    );
  const equals = fits.filter(
    ({ score, benchmark }) => score === best.score && benchmark.sha256 !== best.benchmark.sha256,
  );
  if (equals.length === 0) return best.annotations;
  const remedy = "Give only its own, or first make a log of it with: gelato-eval score --json";
  throw optionError(`The rows of ${file.path} fit ${paths([best, ...equals])} alike. ${remedy}`, "json-file");
}

/** A tool's rows do not name their benchmark, so it is called what another run of the same questions calls it. */
function withSharedTitles(runs: readonly StoredRun[]): StoredRun[] {
  const isUnnamed = ({ known, log: { metadata } }: StoredRun): boolean =>
    !known && metadata.result_format !== undefined && metadata.annotations_path === undefined;
  const named = runs.filter((run) => !isUnnamed(run));
  return runs.map((run) => {
    if (!isUnnamed(run)) return run;
    const twin = named.find((other) => sameBenchmark(run, other, pairSamples(run, other)));
    if (twin) return { ...run, benchmark: twin.benchmark };
    const isTaken = named.some(({ benchmark }) => benchmark === run.benchmark);
    named.push(isTaken ? { ...run, benchmark: run.path } : run);
    return named.at(-1) as StoredRun;
  });
}
