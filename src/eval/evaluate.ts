import type { z } from "zod";
import type { BackendFactory } from "../backends/backend.js";
import { openCheckpoint } from "../backends/checkpoint.js";
import { endpointFactory } from "../backends/endpoint.js";
import { engineFactory } from "../backends/engine.js";
import type { NodePlace } from "../engine/cluster/launcher.js";
import { ClusterStore } from "../engine/cluster/store.js";
import { ensureInstallation } from "../engine/setup/installation.js";
import { parseRepository } from "../hub/cache.js";
import { refuseIdle, refuseIdleFor } from "../options/idle.js";
import { evaluateOptions } from "../options/schemas.js";
import { checkUnit, parseAccepted, type RunSettings, resolveSettings } from "../options/settings.js";
import type { WrittenLog } from "../runs/log.js";
import { folderName } from "../runs/model-name.js";
import { OutputFolder } from "../runs/output-folder.js";
import type { RunSpec } from "../runs/run-spec.js";
import { isInvalid } from "../runs/validity.js";
import { optionError, Problems } from "../support/errors.js";
import { Findings } from "../support/findings.js";
import { closingOnAbort } from "../support/stopping.js";
import { type Hooks, type RunWatcher, withHooks } from "./events.js";
import { History } from "./history.js";
import { specifyRun } from "./metadata.js";
import { Follower } from "./nodes/follower.js";
import { Leader } from "./nodes/leader.js";
import { openInputs, pinFirstWindows, planRun, type RunPlan } from "./preflight.js";
import { withPrompts } from "./prompts.js";
import { executeRun, loadOnce } from "./run.js";
import type { Run } from "./run-parts.js";

export type RunOptions = z.input<typeof evaluateOptions> & Hooks;

export interface RunContext {
  /** It is set when several nodes share the run. Only node 0 resolves to any logs. */
  place?: NodePlace;
  /** It says what answers, where the `model` option is only its name. */
  makeFactory?(settings: RunSettings): BackendFactory;
  /** A loaded model or a function brings these, which count where the options are silent. */
  loadedWith?: Partial<RunSettings>;
  /** A loaded model brings these findings. */
  shared?: Findings[];
  /** A function's answers may vary at any temperature. */
  drawsItself?: boolean;
}

/** Runs a model on one or more benchmarks, and resolves to a log for each. */
export function runEvaluation(
  options: RunOptions,
  { place, makeFactory, loadedWith = {}, drawsItself, shared }: RunContext = {},
): Promise<WrittenLog[]> {
  return withHooks(options, async (given, hooks) => {
    const findings = new Findings(hooks.notify, parseAccepted(given), shared);
    const watcher = { ...hooks, notify: findings.notify };
    const inherited = Object.entries(loadedWith).filter(
      ([name]) => name === "preset" || given[name as keyof typeof given] === undefined,
    );
    const asked = {
      ...(await resolveSettings(evaluateOptions, given, watcher.notify, drawsItself)),
      ...Object.fromEntries(inherited),
    };
    if (asked.resume && !asked.outputDir) throw optionError("--resume needs --output-dir.", "resume", "output-dir");
    if (asked.samplesOnDisk && !asked.outputDir)
      throw optionError("samplesOnDisk needs outputDir, where they are then written.", "output-dir");
    refuseIdleFor(asked.endpoint ? "endpoint" : drawsItself ? "function" : "engine", given);
    if (!asked.featureDir && asked.featureCache > 0)
      refuseIdle(given, ["featureCache"], "on one run without --feature-dir");
    const { outputDir } = asked;
    const folder = outputDir === undefined ? undefined : new OutputFolder(outputDir, watcher.notify);
    const { settings, plan } = await preflight(asked, findings, watcher, makeFactory?.(asked));
    return runOnThisNode({ settings, plan, findings }, folder, place, watcher);
  });
}

/** Checks everything that can be checked before a weight is loaded, and throws with all the problems at once. */
async function preflight(
  asked: RunSettings,
  findings: Findings,
  watcher: RunWatcher,
  given?: BackendFactory,
): Promise<Pick<Run, "settings" | "plan">> {
  const problems = new Problems();
  const inputs = await openInputs(asked, problems, watcher);
  const settings = (await problems.attempt(() => withPrompts(asked, inputs, watcher.notify))) ?? asked;
  const open = async (): Promise<BackendFactory | undefined> => {
    if (settings.endpoint) return endpointFactory(settings.endpoint, settings, watcher);
    // Nobody should wait for 60 GB to hear of a typing error.
    if ((problems.any || isInvalid({ findings: findings.all })) && parseRepository("model", settings.model))
      return undefined;
    return engineFactory(await openCheckpoint(settings, watcher), settings, watcher);
  };
  const factory = given ?? (await problems.attempt(open));
  await problems.attempt(() => checkUnit(factory?.family, settings));
  const plan = factory && (await problems.attempt(() => planRun(inputs, factory, settings)));
  findings.refuseInvalid(problems);
  for (const { benchmark } of inputs.filter(({ first }) => !first.isLast))
    watcher.notify(`Streaming ${benchmark.path}. Its first rows are checked; a later bad row is listed as failed.`);
  await pinFirstWindows(inputs, watcher.signal);
  return { settings, plan: plan as RunPlan };
}

async function runOnThisNode(
  { settings, plan, findings }: Pick<Run, "settings" | "plan" | "findings">,
  folder: OutputFolder | undefined,
  place: NodePlace | undefined,
  watcher: RunWatcher,
): Promise<WrittenLog[]> {
  const { notify, onEvent, signal } = watcher;
  const backend = await plan.factory.create(plan.inputLimits);
  const history = folder && new History(folder, settings, plan, settings.resume ? "only" : "never", notify);
  const store = place && new ClusterStore(await ensureInstallation(watcher), place);
  const close = (): Promise<unknown> => Promise.all([backend.close(), store?.close()]);
  const load = loadOnce({ settings, plan, backend, onEvent });
  const specify = async (): Promise<RunSpec> => {
    if ((await plan.factory.isIdentified?.()) === false) await load();
    const spec = { ...(await specifyRun(settings, plan, signal)), dtype: backend.dtype ?? null };
    findings.refuseInvalid();
    return spec;
  };
  return closingOnAbort(signal, close, async () => {
    // What is stored may spare the load, or decide its dtype, so the weights are then read for their fingerprint first.
    if (settings.resume && backend.adoptDtype && (await history?.hasRuns()))
      backend.adoptDtype(await history?.storedDtype(await specifyRun(settings, plan, signal)));
    await store?.connect();
    if (store && store.place.node > 0) {
      await new Follower(store, findings).run({ specify, load, plan, settings, backend });
      return [];
    }
    const leader = store && new Leader(store, notify);
    await leader?.announce(backend.dtype ?? null);
    const executed = specify().then((spec) =>
      executeRun({
        ...{ settings, plan, findings, spec, backend, load, leader, history, signal, onEvent },
        nodes: place?.nodes ?? 1,
        modelName: settings.modelName ?? folderName(settings.model),
      }),
    );
    await executed.then(
      () => leader?.dismiss(),
      (error) => leader?.dismiss(error),
    );
    return (await executed).map(({ log, path }) => (settings.samplesOnDisk ? { ...log, path } : log));
  });
}
