import { mkdir } from "node:fs/promises";
import { promptsText, rowPromptNotices } from "../datasets/row-prompts.js";
import { COORDINATE_NAMES, resolveCoordinates } from "../grounding/coordinates.js";
import { newRunId } from "../runs/journal.js";
import { annotationFlags, cutOff, DiagnosedSamples } from "../runs/judging/diagnosis.js";
import { failSample } from "../runs/judging/results.js";
import type { LazyLog, Log, Metadata } from "../runs/log.js";
import { checkLogName, logName, type StoredLog, unusableFolder, writeLogs } from "../runs/log-file.js";
import { ResultStore } from "../runs/result-store.js";
import { Totals } from "../runs/totals.js";
import { withFindings } from "../runs/validity.js";
import { findingText, withAccepted } from "../support/findings.js";
import { untilAborted } from "../support/stopping.js";
import { printable } from "../support/text.js";
import { sum } from "../support/units.js";
import { givenLabels } from "./amend.js";
import { answerScreenshots, inOrder } from "./answering.js";
import type { History } from "./history.js";
import { describeRun, type RunFacts } from "./metadata.js";
import { type BenchmarkProgress, OutcomeTracker } from "./outcomes.js";
import type { Input } from "./preflight.js";
import { countLocally, listRounds, Queue, takeInTurn } from "./queue.js";
import type { Resumption } from "./resume.js";
import type { Run } from "./run-parts.js";
import { countPixels, type QueuedScreenshot, type Task } from "./screenshots.js";

/** Takes a run from its journal to its logs. Without an output folder, it writes neither. */
export async function executeRun(run: Run): Promise<{ log: Log; path?: string }[]> {
  const logs: { log: Log; path?: string }[] = run.history
    ? await runInFolder(run, run.history)
    : await runInMemory(run);
  const told = new Set(run.findings.all.map(({ message }) => message));
  for (const { path, log } of logs) {
    const { dataset: benchmark } = log.metadata;
    // The run has not yet told of its diagnosis, which names the log, or of a finished log's findings.
    for (const one of (log.findings ?? []).filter(({ message }) => !told.has(message))) {
      const message = `${printable(benchmark)}: ${findingText(one, path)}`;
      run.onEvent({ type: "notice", message, finding: { ...one, benchmark } });
    }
    if (path) run.onEvent({ type: "log", path, log });
  }
  return logs;
}

async function runInMemory(run: Run): Promise<{ log: Log }[]> {
  const store = new ResultStore();
  return (await makeLogs(run, store)).map((log, index) => ({ log: { ...log, sample_results: store.list(index) } }));
}

async function runInFolder(run: Run, history: History): Promise<StoredLog[]> {
  const { path: folder } = history.folder;
  await mkdir(folder, { recursive: true }).catch((error) => Promise.reject(unusableFolder(folder, error)));
  const finished = await history.finishedLogs(run.spec);
  if (finished.every((log) => log !== undefined)) {
    run.findings.notify("This run is already finished.");
    return finished;
  }
  for (const { benchmark } of run.plan.inputs) await checkLogName(folder, logName(benchmark.name, run.modelName));
  const { store, resumption } = await history.begin(run.spec, run.findings.notify);
  let isComplete = false;
  try {
    const logs = await makeLogs(run, store, resumption);
    const earlier = resumption ? await history.folder.logs() : [];
    const outdated = earlier.filter(({ metadata }) => metadata.run_id === store.journal?.runId).map(({ path }) => path);
    const paths = await writeLogs(folder, logs, run.modelName, outdated);
    isComplete = logs.every(({ failed }) => failed.length === 0);
    return logs.map((log, index) => ({
      path: paths[index] as string,
      log: { ...log, sample_results: run.settings.samplesOnDisk ? [] : store.list(index) },
    }));
  } finally {
    await store.close(isComplete);
  }
}

async function makeLogs(run: Run, store: ResultStore, resumption?: Resumption): Promise<LazyLog[]> {
  const tracker = new OutcomeTracker(run, store, resumption);
  const queue = new Queue(openRounds(run, tracker, resumption));
  const seconds = await answerQueue(run, tracker, queue, store).finally(() => {
    tracker.close();
    queue.close();
  });
  const labels = resumption && givenLabels(resumption.journal.spec);
  const facts = { run_id: store.journal?.runId ?? newRunId(), seconds, labels };
  return tracker.benchmarks.map((progress, index) => makeLog(run, index, progress, store, facts));
}

function makeLog(
  run: Run,
  index: number,
  { window, images, tagged, unfinished }: BenchmarkProgress,
  store: ResultStore,
  facts: Omit<RunFacts, "hashes">,
): LazyLog {
  const { benchmark, first } = run.plan.inputs[index] as Input;
  const hashes = { annotations_sha256: window.sha256, images_fingerprint: images.value };
  const metadata = describeRun(run, index, { ...facts, hashes });
  const failed = [...unfinished.values()].flatMap(({ failure }) => failure ?? []);
  const [totals, diagnosed] = [new Totals(metadata, tagged), new DiagnosedSamples()];
  for (const result of store.results(index)) {
    totals.add(result);
    diagnosed.add(result);
  }
  const summary = totals.summarise(failed, window.coverage);
  // The last window's findings count all the rows, and so take the place of the first window's.
  const ofRows = new Set([...first.findings, ...window.findings].map(({ message }) => message));
  const others = run.findings.about(benchmark.name).filter(({ message }) => !ofRows.has(message));
  const diagnosis = diagnosed.diagnose(run.settings, {
    boxFormat: benchmark.boxFormat,
    annotations: annotationFlags(benchmark),
    mayBeResized: others.some(({ code }) => code === "server-unprobed"),
  });
  const findings = [
    ...window.findings.map(({ benchmark: _, ...one }) => one),
    ...others,
    ...diagnosis,
    ...cutOff(summary),
  ];
  const log = { ...summary, sample_results: store.results(index), metadata };
  return withFindings(
    log,
    findings.map((one) => withAccepted(one, run.settings.accept)),
  );
}

/** Each round is offered to the other nodes as soon as it has been read. */
async function* openRounds(
  { plan, leader, findings }: Run,
  tracker: OutcomeTracker,
  resumption?: Resumption,
): AsyncGenerator<QueuedScreenshot[]> {
  let unannounced = resumption;
  for await (const round of listRounds(plan.inputs)) {
    const screenshots = await tracker.open(round);
    unannounced?.announce(findings.notify);
    unannounced = undefined;
    await leader?.offer(screenshots);
    yield screenshots;
  }
  await leader?.offer(null);
}

async function answerQueue(
  run: Run,
  tracker: OutcomeTracker,
  queue: Queue<QueuedScreenshot>,
  { tally }: ResultStore,
): Promise<Metadata["seconds"]> {
  const { settings, plan, backend, leader, cache, signal } = run;
  const { record } = tracker;
  const roundAt: typeof queue.at = (index) => untilAborted(signal, queue.at(index));
  const isOneRound = !tracker.hasUnreadRows;
  if ((await roundAt(0))?.length === 0 && isOneRound) return { load: 0, evaluate: 0 };
  const count = leader ? await leader.begin(run.spec, queue.at, record) : countLocally;

  const load = await run.load();
  run.findings.startAnswering();
  const total = sum(plan.inputs.map(({ mostSamples }) => mostSamples));
  run.onEvent({ type: "start", total, done: tally.total, correct: tally.correct });

  const answererFor = cache && ((task: Task) => cache.before(backend, task));
  const evaluate = await timed(async () => {
    await answerScreenshots(backend, takeInTurn(roundAt, countPixels, count), settings, record, answererFor);
    await leader?.othersDone();
    await answerScreenshots(backend, inOrder(tracker.remaining()), settings, record, answererFor);
  });
  // Samples are left only if every replica has been given up. Rows that were never read cannot be listed as failed.
  if (backend.ending && tracker.hasUnreadRows) throw backend.ending;
  for (const { benchmark, sample } of tracker.remaining().flatMap(({ tasks }) => tasks))
    record(benchmark, { failure: failSample(sample, backend.ending?.message ?? "It was never run.") });
  await backend.close();
  return { load, evaluate };
}

/** Gives a run's `load`, which comes early if the fingerprint is to be taken from it. */
export function loadOnce({
  settings,
  plan,
  backend,
  onEvent,
}: Pick<Run, "settings" | "plan" | "backend" | "onEvent">): Run["load"] {
  let loading: Promise<number> | undefined;
  const load = (): Promise<number> => {
    for (const message of [...rowPromptNotices(plan.inputs, settings), describeProtocol(settings, plan)])
      onEvent({ type: "notice", message });
    return timed(() => backend.load());
  };
  return () => {
    loading ??= load();
    return loading;
  };
}

/** Names the settings that most often explain a poor score. */
function describeProtocol(settings: Run["settings"], plan: Run["plan"]): string {
  const thinking = plan.factory.thinking ? plan.factory.thinking.chosen : settings.thinking;
  const promptMode = promptsText(plan.inputs, settings.promptMode);
  const coordinates = COORDINATE_NAMES[resolveCoordinates(settings)];
  const thought = typeof thinking === "boolean" ? ` Thinking: ${thinking ? "on" : "off"}.` : "";
  return `Prompt: ${promptMode}. Pixel budget: ${settings.maxPixels}. Coordinates: ${coordinates}.${thought}`;
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return Math.round(performance.now() - started) / 1000;
}
