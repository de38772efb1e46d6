/** Judges the responses of a log or a journal again, a batch at a time. */
import { parse } from "node:path";
import type { Benchmark } from "../../datasets/benchmark.js";
import { SampleFilter } from "../../datasets/filter.js";
import { cellAt } from "../../datasets/rows/cells.js";
import { groupText } from "../../datasets/rows/groups.js";
import type { Coverage } from "../../datasets/select.js";
import type { Passes, Rules } from "../../methods/passes.js";
import { loggedMethod } from "../../methods/registry.js";
import { NO_LABELS } from "../../scoring/labels.js";
import { optionError } from "../../support/errors.js";
import type { Finding } from "../../support/findings.js";
import { listSome, printable } from "../../support/text.js";
import { counted } from "../../support/units.js";
import type { FailedSample, Metadata } from "../log.js";
import { countAnswers } from "../logged-answers.js";
import type { LoggedSample, RunReader } from "../reading/stored-log.js";
import { recordedOptions } from "../run-spec.js";
import { coveredTotal, loadRun, makeRun, storedTarget } from "../stored-run.js";
import { type Annotations, chooseSamples, readAnnotations } from "./annotations.js";
import { Changes } from "./changes.js";
import { annotationFlags } from "./diagnosis.js";
import { findOtherInstructions, type Matching, matchAnswers, type StoredAnswer } from "./matching.js";
import { type JudgedSample, judgeSample, loggedPasses } from "./results.js";
import { chooseRules, type ScoreSettings, withAnswerCount } from "./rules.js";
import { answersRefusals, type Destination, type JudgedRun, listUnanswered, Scorer, updateMetadata } from "./scorer.js";

/** The logged samples are judged by these targets: their own, or those of annotations. */
interface Targets {
  rules: Rules;
  annotations?: Annotations;
  /** It sees each batch, which starts at this index, before `find` does. */
  prepare?(batch: readonly LoggedSample[], start: number): Promise<void>;
  /** The result is undefined for a sample that is not to be judged. */
  find(logged: LoggedSample, index: number): JudgedSample | undefined;
  /** It is called after the last sample. */
  finish(): { failed: FailedSample[]; coverage: Coverage; unmatched: Matching["unmatched"]; findings: Finding[] };
}

export async function rejudge(
  run: RunReader,
  benchmark: Benchmark | undefined,
  settings: ScoreSettings,
  destination: Destination,
): Promise<JudgedRun> {
  const { path, summary } = run;
  const recorded = withAnswerCount(summary.metadata, settings, path);
  const targets = await (benchmark
    ? annotatedTargets(run, benchmark, recorded, settings, destination)
    : ownTargets(run, recorded, settings));
  const { rules, annotations } = targets;
  const method = loggedMethod(recorded);
  const scorer = new Scorer(recorded, annotations, destination);
  const changes = new Changes(summary, annotations !== undefined);
  const answerCounts = new Set<number>();
  let index = 0;
  for await (const batch of run.samples()) {
    await targets.prepare?.(batch, index);
    const results = [];
    for (const logged of batch) {
      answerCounts.add(countAnswers(logged));
      const sample = targets.find(logged, index++);
      const passes = sample && firstAnswers(loggedPasses(logged, method), settings.answers, path);
      if (sample && passes) results.push(changes.compare(judgeSample(sample, passes, rules), logged));
      else changes.leaveOut();
    }
    scorer.add(results);
  }
  if (settings.answers === undefined) checkAnswerCounts([...answerCounts], path);

  const { failed, coverage, unmatched, findings } = targets.finish();
  const metadata = { model_path: parse(path).name, ...updateMetadata(recorded, rules, annotations) };
  const diagnosis = scorer.diagnosed.diagnose(
    { ...rules, maxNewTokens: recorded.max_new_tokens },
    { boxFormat: benchmark?.boxFormat, annotations: annotationFlags(benchmark), overrule: changes.overrule },
  );
  return scorer.conclude(
    { ...scorer.summarise(failed, coverage, metadata), ...changes.keptTables, unmatched },
    [...changes.keptFindings, ...findings, ...diagnosis],
    [...settings.accept, ...changes.accepted],
  );
}

async function annotatedTargets(
  run: RunReader,
  benchmark: Benchmark,
  recorded: Partial<Metadata>,
  settings: ScoreSettings,
  { pool, store, signal }: Destination,
): Promise<Targets> {
  const { filter = [], maxSamples } = recordedOptions(recorded);
  // A run that stopped after some number of samples has recorded whether it counted those without a target.
  const includeRefusal = maxSamples === undefined || (settings.includeRefusal ?? recorded.include_refusal ?? true);
  const annotations = await readAnnotations(benchmark, {
    ...{ pool, signal, filter: settings.filter, needsImages: settings.imagesDir !== undefined },
    asked: { includeRefusal, filter, maxSamples },
  });
  const { samples } = annotations;
  // A log that follows its annotations' order needs no pass of its own for matching.
  const inOrder = samples.filter(
    ({ status, target }) => status !== "unasked" && (recorded.include_refusal || target.kind !== "refusal"),
  );
  let [count, otherInstructions]: [number, Finding[]] = [0, []];
  const matchAll = async (): Promise<Matching> => {
    const logged: StoredAnswer[] = [];
    for await (const batch of run.samples())
      for (const { id, img_filename, instruction } of batch) logged.push({ id, image: img_filename, instruction });
    otherInstructions = findOtherInstructions(logged, annotations);
    return matchAnswers(logged, samples, "lead");
  };
  let matching = recorded.include_refusal === undefined ? await matchAll() : undefined;
  const rules = chooseRules(settings, recorded, !!matching && answersRefusals(matching), run.path);
  const { wanted, coverage } = chooseSamples(annotations, rules.includeRefusal);
  for (const { id } of wanted) store?.enlist(id);
  return {
    rules,
    annotations,
    async prepare(batch, start) {
      const follows = ({ id, instruction }: LoggedSample, at: number): boolean =>
        id === inOrder[start + at]?.id && instruction === inOrder[start + at]?.instruction;
      if (!batch.every(follows)) matching ??= await matchAll();
      count = start + batch.length;
    },
    find(_, index) {
      const sample = (matching?.found ?? inOrder)[index];
      return sample?.status === "wanted" && (rules.includeRefusal || sample.target.kind !== "refusal")
        ? sample
        : undefined;
    },
    finish() {
      matching ??= matchAnswers(inOrder.slice(0, count), samples, "decide");
      const findings = [...otherInstructions, ...annotations.findings];
      return { failed: listUnanswered(wanted, matching), coverage, unmatched: matching.unmatched, findings };
    },
  };
}

async function ownTargets(run: RunReader, recorded: Partial<Metadata>, settings: ScoreSettings): Promise<Targets> {
  const { path, summary } = run;
  if (settings.boxFormat !== "auto")
    throw optionError("--box-format needs the annotations, as --json-file.", "box-format", "json-file");
  // Only its samples tell which benchmark the Python script ran, and whether it asked those without a target.
  const isTold = summary.format_version !== undefined && recorded.include_refusal !== undefined;
  const held = isTold ? makeRun(summary, path, []) : await loadRun(run);
  const hasRefusals = held.samples.some(({ box_type }) => box_type === "refusal");
  const [rules, total] = [chooseRules(settings, recorded, hasRefusals, path), coveredTotal(held)];
  const filter = new SampleFilter({ path }, settings.filter);
  const [ids, repeated, fields] = [new Set<string>(), [] as string[], new Map<string, unknown>()];
  let coverage: Coverage = total ? { total } : { whyNot: String(summary.why_not_official ?? "not known to be whole") };
  return {
    rules,
    find(logged, index) {
      const { id = `row-${index + 1}`, img_filename: imagePath, instruction, bbox, labels = NO_LABELS } = logged;
      const isRepeated = ids.size === ids.add(id).size;
      if (isRepeated) repeated.push(id);
      if (isRepeated || (logged.box_type === "refusal" && !rules.includeRefusal)) return undefined;
      const groups = settings.groupBy.length > 0 ? regroup(logged, settings.groupBy) : logged.groups;
      if (filter.passes({ labels, fields, tags: [] }))
        return { id, imagePath, instruction, target: storedTarget(logged), bbox, labels, groups };
      coverage = { whyNot: "filtered" };
      return undefined;
    },
    finish() {
      filter.check();
      return { failed: summary.failed, coverage, unmatched: { repeated, unknown: [] }, findings: [] };
    },
  };
}

/** A log keeps the columns that its run was grouped by, and its labels. */
function regroup({ groups, labels }: LoggedSample, columns: readonly string[]): Record<string, string> {
  const kept = { ...labels, ...groups };
  const valueIn = (column: string): string => {
    const cell = cellAt(kept, column);
    if (cell !== undefined) return groupText(cell);
    const fault = `--group-by ${printable(column)} needs the annotations, as --json-file`;
    const has = listSome(Object.keys(kept)) || "its verdicts";
    throw optionError(`${fault}. The log has only: ${has}.`, "group-by", "json-file");
  };
  return Object.fromEntries(columns.map((column) => [column, valueIn(column)]));
}

/** A run with `count` answers would have had the first so many. */
function firstAnswers(logged: Passes, count: number | undefined, path: string): Passes {
  if (count === undefined) return logged;
  const held = 1 + (logged.others?.length ?? 0);
  if (held >= count) return { ...logged, others: logged.others?.slice(0, count - 1) ?? [] };
  const fault = `${path} has ${counted(held, "answer")} for each sample`;
  throw optionError(`${fault}, so --answers cannot be ${count}.`, "answers");
}

/** pass@k needs as many answers of every sample, which a log that was put together from several may not have. */
function checkAnswerCounts(counts: readonly number[], path: string): void {
  if (counts.length < 2) return;
  const fault = `The samples of ${path} have different numbers of answers: ${counts.join(", ")}`;
  throw optionError(`${fault}. To score as many of each, pass --answers ${Math.min(...counts)}.`, "answers");
}
