import { parse } from "node:path";
import type { z } from "zod";
import type { Benchmark } from "../../datasets/sample.js";
import { diagnose } from "../../eval/diagnosis.js";
import { type Hooks, withHooks } from "../../eval/events.js";
import { recordedOptions } from "../../eval/identity.js";
import { failureOf, resultOf } from "../../eval/results.js";
import type { AnswerParser, AnswerRules } from "../../grounding/answers.js";
import { openBenchmarks } from "../../inputs/benchmarks.js";
import { select } from "../../inputs/selection.js";
import { scoreOptions } from "../../options/schemas.js";
import { parseOptions } from "../../options/settings.js";
import { type Statistics, statisticsOf } from "../../runs/accuracy.js";
import { buildLog, type Log, type Metadata } from "../../runs/log.js";
import { type LogSource, runOf } from "../../runs/stored-run.js";
import { optionError, Problems } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import { benchmarkOfLog, tablesThatStillHold, withLoggedVerdict } from "./from-log.js";
import { matchResponses } from "./matching.js";
import { readResponses, type StoredResponse } from "./responses.js";
import { imageSizes, passesOf } from "./stored-passes.js";

export type ScoreOptions = z.input<typeof scoreOptions> & Hooks & { parseAnswer?: AnswerParser };
type Settings = z.output<typeof scoreOptions>;

/** A log made from stored responses. Samples without a response are in `failed`. */
export interface ScoredLog extends Omit<Log, "metadata"> {
  metadata: Partial<Metadata>;
  statistics: Statistics;
  /** Ids that occur again, whose first response was scored, and ids that the annotations lack. */
  unmatched: { repeated: string[]; unknown: string[] };
  /** Signs of a wrong setting. */
  warnings: string[];
}

/** Judges the responses in a log or a JSONL file again, without a model. */
export function score(source: LogSource, options: ScoreOptions = {}): Promise<ScoredLog> {
  return withHooks(options, ({ parseAnswer, ...given }, watcher) =>
    scoreWith(source, parseOptions(scoreOptions, given), parseAnswer, watcher),
  );
}

async function scoreWith(
  source: LogSource,
  settings: Settings,
  parseAnswer: AnswerParser | undefined,
  watcher: Watcher,
): Promise<ScoredLog> {
  const { responses: stored, run } = await readResponses(source);
  const file = typeof source === "string" ? source : "log";
  const recorded: Partial<Metadata> = run?.log.metadata ?? {};
  if (recorded.answer_format?.startsWith("custom") && !parseAnswer && !settings.answerFormat) {
    const fault = `The answers in ${file} were read by a program's own parser`;
    throw optionError(`${fault}. Give it to score() as parseAnswer, or choose an --answer-format.`, "answer-format");
  }
  const language = settings.language ?? (recorded.language === "cn" ? "cn" : "en");
  const annotated = await annotationsOf({ ...settings, language }, watcher);
  const benchmark = annotated ?? benchmarkOfLog(file, settings.boxFormat, run);
  const { responses, ...unmatched } = matchResponses(stored, benchmark.samples);
  const { filter = [], maxSamples, ...asRun } = recordedOptions(recorded);
  const rules: AnswerRules = {
    ...asRun,
    parseAnswer,
    answerFormat: settings.answerFormat ?? (recorded.answer_format === "auto" ? "auto" : "gelato"),
    pixelSpaceOutput: settings.pixelSpaceOutput ?? recorded.pixel_space_output ?? false,
    includeRefusal:
      settings.includeRefusal ??
      recorded.include_refusal ??
      benchmark.samples.some(({ id, target }) => target.kind === "refusal" && responses.has(id)),
  };
  // What the run asked, narrowed by what is asked now.
  const { includeRefusal } = rules;
  const whole = select(benchmark, annotated ? { includeRefusal, filter, maxSamples } : { includeRefusal, filter: [] });
  const asked = select({ ...benchmark, samples: whole.samples }, { includeRefusal, filter: settings.filter }).samples;

  const answered = asked.filter(({ id }) => responses.has(id));
  const sizeOfImage = await imageSizes(
    answered.filter(({ id }) => !responses.get(id)?.logged),
    settings,
  );
  const results = answered.map((sample) => {
    const response = responses.get(sample.id) as StoredResponse;
    const result = resultOf(sample, passesOf(sample, response, sizeOfImage, settings), rules);
    return annotated ? result : withLoggedVerdict(result, response);
  });
  const missing = asked
    .filter(({ id }) => !responses.has(id))
    .map((sample) => failureOf(sample, "It has no response."));
  const asLogged = run?.officialTotal
    ? { total: run.officialTotal }
    : { whyNot: String(run?.log.why_not_official ?? "not known to be whole") };
  const log = {
    ...buildLog({
      results,
      failed: annotated ? missing : (run?.log.failed ?? []),
      coverage: asked.length < whole.samples.length ? { whyNot: "filtered" } : annotated ? whole.coverage : asLogged,
      tagged: benchmark.samples,
      metadata: {
        model_path: parse(file).name,
        ...recorded,
        ...(annotated && {
          dataset: annotated.name,
          annotations_path: annotated.path,
          benchmark_family: whole.family ?? null,
        }),
        answer_format: parseAnswer ? "custom" : rules.answerFormat,
        pixel_space_output: rules.pixelSpaceOutput,
        include_refusal: includeRefusal,
        run_id: undefined, // --resume must not take it for a run
      },
    }),
    ...(run && !annotated && tablesThatStillHold(run, results)),
  };
  const warnings = diagnose(results, { ...rules, maxNewTokens: recorded.max_new_tokens });
  return {
    ...log,
    statistics: statisticsOf(runOf(log, file)),
    unmatched,
    warnings: [...(annotated ? whole.warnings : []), ...warnings],
  };
}

async function annotationsOf(settings: Settings, watcher: Watcher): Promise<Benchmark | undefined> {
  if (settings.jsonFile.length + settings.benchmark.length === 0) return undefined;
  const problems = new Problems();
  const benchmarks = await openBenchmarks(settings, problems, watcher);
  problems.throwIfAny();
  if (benchmarks.length === 1) return benchmarks[0];
  const paths = benchmarks.map(({ path }) => path).join(", ");
  throw optionError(`Responses belong to one benchmark. Give one of ${paths} as --json-file.`, "json-file");
}
