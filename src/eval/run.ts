import { mkdir } from "node:fs/promises";
import type { Backend } from "../backends/backend.js";
import type { RunPlan } from "../inputs/preflight.js";
import type { RunSettings } from "../options/settings.js";
import { type Journal, newRunId, type RunIdentity } from "../runs/journal.js";
import type { Log, Metadata } from "../runs/log.js";
import { type StoredLog, unusableFolder, writeLogs } from "../runs/log-file.js";
import { sum } from "../support/units.js";
import type { Notify } from "../support/watcher.js";
import { answerScreens, inOrder, type Recorder } from "./answering.js";
import { diagnose } from "./diagnosis.js";
import type { RunEvent } from "./events.js";
import { metadataOf } from "./metadata.js";
import type { Leader } from "./nodes/leader.js";
import { OutcomeTracker } from "./outcomes.js";
import { failureOf, logOf } from "./results.js";
import { beginRun, type Resumption } from "./resume.js";

export interface Run {
  settings: RunSettings;
  plan: RunPlan;
  identity: RunIdentity;
  /** Not yet loaded. */
  backend: Backend;
  /** Set when other nodes share the work. */
  leader?: Leader;
  nodes: number;
  resumption: Resumption;
  /** For the logs' file names. */
  modelName: string;
  onEvent(event: RunEvent): void;
}

/** Takes a run from its journal to its logs. Without an output folder, it writes neither. */
export async function executeRun(run: Run): Promise<{ log: Log; path?: string }[]> {
  const { outputDir } = run.settings;
  const notify = (message: string): void => run.onEvent({ type: "notice", message });
  const logs: { log: Log; path?: string }[] = outputDir
    ? await executeStored(run, outputDir, notify)
    : (await makeLogs(run)).map((log) => ({ log }));
  for (const { path, log } of logs) {
    for (const warning of diagnose(log.sample_results, run.settings))
      notify(`Warning, ${log.metadata.dataset}: ${warning}`);
    if (path) run.onEvent({ type: "log", path, log });
  }
  return logs;
}

async function executeStored(run: Run, folder: string, notify: Notify): Promise<StoredLog[]> {
  await mkdir(folder, { recursive: true }).catch((error) => Promise.reject(unusableFolder(folder, error)));
  const beginning = beginRun(folder, run.identity, run.resumption, notify);
  if ("finished" in beginning) {
    notify("This run is already finished.");
    return beginning.finished;
  }
  let complete = false;
  try {
    const logs = await makeLogs(run, beginning.journal);
    const stored = await writeLogs(folder, logs, run.modelName, run.resumption !== "never");
    complete = logs.every(({ failed }) => failed.length === 0);
    return stored;
  } finally {
    await beginning.journal.close(complete);
  }
}

async function makeLogs(run: Run, journal?: Journal): Promise<Log[]> {
  const { settings, plan, backend, nodes } = run;
  let open = true; // other nodes may report after this one has stopped
  const tracker = new OutcomeTracker(plan.selections, journal?.earlier ?? [], (benchmark, outcome) => {
    if (!open) return;
    if ("result" in outcome) journal?.append({ benchmark, result: outcome.result });
    run.onEvent({ type: "sample", benchmark: plan.selections[benchmark]?.benchmark.name ?? "", ...outcome });
  });
  const seconds = await answerRemaining(run, tracker).finally(() => {
    open = false;
  });
  const facts = { run_id: journal?.runId ?? newRunId(), backend, nodes, seconds };
  return plan.selections.map((selection, index) =>
    logOf(selection, tracker.outcomes[index] ?? new Map(), metadataOf(selection, settings, plan, facts)),
  );
}

async function answerRemaining(run: Run, tracker: OutcomeTracker): Promise<Metadata["seconds"]> {
  const { settings, plan, backend, leader } = run;
  const remaining = tracker.remaining(plan.screens);
  if (remaining.length === 0) return { load: 0, evaluate: 0 };
  const record: Recorder = (benchmark, outcome) => tracker.record(benchmark, outcome);
  await leader?.offer(run.identity, remaining, record);

  run.onEvent({ type: "notice", message: protocolOf(settings) });
  const load = await timed(() => backend.load());
  const results = tracker.outcomes.flatMap((byId) => [...byId.values()]).filter((outcome) => "result" in outcome);
  const total = sum(plan.selections.map(({ samples }) => samples.length));
  run.onEvent({
    type: "start",
    total,
    done: results.length,
    correct: results.filter(({ result }) => result.is_correct).length,
  });

  const evaluate = await timed(async () => {
    if (leader) {
      await answerScreens(backend, leader.take, settings, record);
      await leader.othersDone();
    }
    await answerScreens(backend, inOrder(tracker.remaining(plan.screens)), settings, record);
  });
  // Samples are left only if every replica has been given up.
  for (const { selection, sample } of tracker.remaining(plan.screens).flatMap(({ tasks }) => tasks)) {
    record(selection, { failure: failureOf(sample, backend.ending?.message ?? "It was never run.") });
  }
  await backend.close();
  return { load, evaluate };
}

/** The settings that most often explain a poor score. */
function protocolOf({ promptMode, maxPixels, pixelSpaceOutput }: RunSettings): string {
  const space = pixelSpaceOutput ? "pixels of the resized image" : "0 to 1000";
  return `Prompt: ${promptMode}. Pixel budget: ${maxPixels}. Coordinates: ${space}.`;
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return Math.round(performance.now() - started) / 1000;
}
