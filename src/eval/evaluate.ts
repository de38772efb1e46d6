import type { z } from "zod";
import type { NodePlace } from "../engine/cluster/launcher.js";
import { Store } from "../engine/cluster/store.js";
import { ensureInstallation } from "../engine/setup/installation.js";
import { repositoryOf } from "../hub/cache.js";
import type { Log } from "../runs/log.js";
import { folderName } from "../runs/model-name.js";
import { storedDtype } from "../runs/resume.js";
import { GelatoError, Problems } from "../support/errors.js";
import { closingOnAbort, orAborted } from "../support/stopping.js";
import { type Hooks, type RunWatcher, watcherOf } from "./events.js";
import { identityOf } from "./metadata.js";
import { Follower } from "./nodes/follower.js";
import { Leader } from "./nodes/leader.js";
import { evaluateOptions } from "./options.js";
import { openMaterial, planRun, type RunPlan } from "./preflight.js";
import { checkpointSubject, openCheckpoint } from "./responders/checkpoint.js";
import { endpointSubject } from "./responders/endpoint.js";
import type { Subject } from "./responders/responder.js";
import { conductRun } from "./run.js";
import { type RunSettings, settle } from "./settings.js";

export type RunOptions = z.input<typeof evaluateOptions> & Hooks;

export interface Circumstances {
  /** Set when several nodes share the run. Only node 0 resolves to any logs. */
  place?: NodePlace;
  /** What answers, where the `model` option is only its name. */
  subjectOf?(settings: RunSettings): Subject;
  /** Those of a model that is loaded already, or is a function. They count where the options are silent. */
  loadedWith?: Partial<RunSettings>;
}

/** Runs a model on one or more benchmarks, and resolves to a log for each. */
export function runEvaluation(
  options: RunOptions,
  { place, subjectOf, loadedWith = {} }: Circumstances = {},
): Promise<Log[]> {
  const { onEvent, signal, ...given } = options;
  const watcher = watcherOf({ onEvent, signal });
  return orAborted(signal, async () => {
    const inherited = Object.entries(loadedWith).filter(
      ([name]) => name === "model" || Reflect.get(given, name) === undefined,
    );
    const settings = { ...(await settle(evaluateOptions, given, watcher.notify)), ...Object.fromEntries(inherited) };
    if (settings.resume && !settings.outputDir) throw new GelatoError("INVALID_OPTION", "--resume needs --output-dir.");
    return carryOut(settings, await preflight(settings, watcher, subjectOf?.(settings)), place, watcher);
  });
}

/** Checks everything that can be checked before a weight is loaded, and throws with all the problems at once. */
async function preflight(settings: RunSettings, watcher: RunWatcher, given?: Subject): Promise<RunPlan> {
  const problems = new Problems();
  const material = await openMaterial(settings, problems, watcher);
  const open = async (): Promise<Subject | undefined> => {
    if (settings.endpoint) return endpointSubject(settings.endpoint, settings, watcher);
    // Nobody should wait for 60 GB to hear of a typing error.
    if (problems.any && repositoryOf("model", settings.model)) return undefined;
    return checkpointSubject(await openCheckpoint(settings, watcher), settings, watcher);
  };
  const subject = given ?? (await problems.attempt(open));
  const plan = subject && (await problems.attempt(() => planRun(material, subject, settings.zoom)));
  problems.throwIfAny();
  material.warnings.forEach(watcher.notify);
  return plan as RunPlan;
}

async function carryOut(
  settings: RunSettings,
  plan: RunPlan,
  place: NodePlace | undefined,
  watcher: RunWatcher,
): Promise<Log[]> {
  const { notify, onEvent, signal } = watcher;
  const responder = await plan.subject.engage(plan.demand);
  if (settings.resume && settings.outputDir)
    responder.adoptDtype?.(storedDtype(settings.outputDir, identityOf(settings, plan, responder.dtype), "only"));
  const identity = identityOf(settings, plan, responder.dtype);
  const store = place && new Store(await ensureInstallation(notify, signal), place);
  const close = (): Promise<unknown> => Promise.all([responder.close(), store?.close()]);
  return closingOnAbort(signal, close, async () => {
    await store?.connect();
    if (store && store.place.node > 0) {
      await new Follower(store, notify).run({ identity, screens: plan.screens, rules: settings, responder });
      return [];
    }
    const leader = store && new Leader(store, notify);
    const conducted = conductRun({
      ...{ settings, plan, identity, responder, leader, onEvent },
      nodes: place?.nodes ?? 1,
      resumption: settings.resume ? "only" : "never",
      modelName: folderName(settings.model),
    });
    await conducted.then(
      () => leader?.dismiss(),
      (error) => leader?.dismiss(error),
    );
    return (await conducted).map(({ log }) => log);
  });
}
