import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { openCheckpoint } from "../../backends/checkpoint.js";
import { engineFactory } from "../../backends/engine.js";
import { type Host, openHost } from "../../backends/host.js";
import { RankCache } from "../../engine/ranks/cache.js";
import { type Hooks, type RunWatcher, withHooks } from "../../eval/events.js";
import { identityOf } from "../../eval/identity.js";
import { History } from "../../eval/resume.js";
import { executeRun } from "../../eval/run.js";
import { repositoryOf } from "../../hub/cache.js";
import { type Checksums, pinImages } from "../../inputs/checksums.js";
import { type Inputs, narrowPlan, planRun, type RunPlan, requireInputs } from "../../inputs/preflight.js";
import { evaluateOptions, sweepCallOptions } from "../../options/schemas.js";
import { parseOptions, type RunSettings, resolveSettings } from "../../options/settings.js";
import { responseLines } from "../../runs/endings.js";
import type { StoredLog } from "../../runs/log-file.js";
import { shortName } from "../../runs/model-name.js";
import { OutputFolder } from "../../runs/output-folder.js";
import { type StoredRun, verdictsOf } from "../../runs/stored-run.js";
import { type Table, tableOf } from "../../runs/table.js";
import { GelatoError } from "../../support/errors.js";
import { closingOnAbort } from "../../support/stopping.js";
import { counted, MIB } from "../../support/units.js";
import { listCheckpoints, readAhead, stateOf } from "./checkpoints.js";

export type SweepOptions = z.input<typeof sweepCallOptions> & Hooks;

export interface SweepResult {
  table: Table;
  /** The paths of all its logs, also those of pairs that were finished before. */
  logs: string[];
  failures: { model: string; cause: string }[];
}

/** Evaluates every checkpoint on every benchmark. With `watch`, it resolves once `signal` is aborted. */
export function sweep(options: SweepOptions): Promise<SweepResult> {
  return withHooks(options, async (given, watcher) => {
    const settings = parseOptions(sweepCallOptions, given);
    const empty = settings.model.filter((pattern) => !settings.watch && listCheckpoints([pattern]).length === 0);
    const faults = empty.map((pattern) => `No folder matches ${pattern}.`);
    if (faults.length > 0) throw new GelatoError("INVALID_OPTION", faults);
    const inputs = await requireInputs({ ...settings, model: settings.model[0] }, watcher);
    inputs.warnings.forEach(watcher.notify);
    const pinned = await pinImages(inputs.screens, watcher.signal);
    const rankCache = new RankCache(settings.imageCache * MIB);
    const host = { ...(await openHost(settings, watcher)), rankCache };
    const run = new Sweep(given, settings, { ...inputs, ...pinned }, host, watcher);
    try {
      await run.mentionDeleted();
      await (settings.watch ? run.follow() : run.evaluateAll(run.list()));
    } catch (error) {
      if (!watcher.signal?.aborted || !settings.watch) throw error;
    } finally {
      await rankCache.close();
    }
    return run.result();
  });
}

class Sweep {
  private readonly runs = new Map<string, StoredRun[]>();
  private readonly folder: OutputFolder;
  /** Checkpoints that have been folders. If one vanishes, its name must not be taken for a Hub id. */
  private readonly local = new Set<string>();
  private readonly failures = new Map<string, string>();

  constructor(
    /** Without defaults, which would leave a checkpoint's preset nothing to set. */
    private readonly given: z.input<typeof sweepCallOptions>,
    private readonly settings: z.output<typeof sweepCallOptions>,
    private readonly inputs: Inputs & { checksums: Checksums },
    private readonly host: Host,
    private readonly watcher: RunWatcher,
  ) {
    this.folder = new OutputFolder(settings.outputDir, watcher.notify);
  }

  result(): SweepResult {
    const stored = [...this.runs.values()].flat();
    return {
      table: tableOf(stored),
      logs: stored.map(({ path }) => path),
      failures: [...this.failures].map(([model, cause]) => ({ model, cause })),
    };
  }

  /** A trainer may keep only its latest checkpoints, and the best may be among the others. */
  async mentionDeleted(): Promise<void> {
    const deleted = (await this.folder.logs()).filter(
      ({ metadata }) =>
        !metadata.endpoint && !metadata.model_commit && metadata.devices && !existsSync(metadata.model_path),
    );
    const count = new Set(deleted.map(({ metadata }) => metadata.model_path)).size;
    if (count === 0) return;
    this.watcher.notify(
      `${this.folder.path} also has the logs of ${counted(count, "checkpoint")} that cannot be found now, which this ` +
        "sweep's table leaves out. To see all, give the folder's logs to: gelato-eval table",
    );
  }

  list(): string[] {
    const models = listCheckpoints(this.settings.model);
    // What a glob has matched is a folder, even if it is gone already.
    const isHubId = (model: string): boolean => this.settings.model.includes(model) && !!repositoryOf("model", model);
    for (const model of models) if (!isHubId(model)) this.local.add(model);
    return models;
  }

  async evaluateAll(models: readonly string[]): Promise<void> {
    for (const [index, model] of models.entries()) {
      this.watcher.signal?.throwIfAborted();
      this.watcher.notify(`Checkpoint ${index + 1} of ${models.length}: ${model}`);
      this.failures.delete(model);
      try {
        const logs = await this.evaluate(model, models[index + 1]);
        this.runs.set(
          model,
          logs.map(({ log, path }) => verdictsOf(log, path)),
        );
        for (const { log } of logs)
          for (const line of responseLines(log.responses)) this.watcher.notify(`${log.metadata.dataset}: ${line}`);
        this.watcher.onEvent({ type: "checkpoint", model, logs: logs.map((log) => ({ ...log, varied: {} })) });
        const [failure] = logs.flatMap(({ log }) => log.failed);
        if (failure) this.failures.set(model, `Some samples could not be run. ${failure.id}: ${failure.cause}`);
      } catch (error) {
        // These would befall every other checkpoint too.
        if (!(error instanceof GelatoError) || ["ABORTED", "WRITE_FAILED", "SETUP_FAILED"].includes(error.code))
          throw error;
        this.failures.set(model, error.message);
        this.watcher.notify(`Passing over ${model}: ${error.message}`);
      }
    }
  }

  /** A checkpoint is taken once it has not changed between two looks and passes every check. */
  async follow(): Promise<void> {
    const [seen, taken] = [new Map<string, string>(), new Map<string, string>()];
    this.watcher.notify(`Watching ${this.settings.model.join(", ")}. Press Ctrl-C to stop.`);
    for (; ; await sleep(this.settings.watchInterval * 1000, undefined, { signal: this.watcher.signal })) {
      const ready: string[] = [];
      for (const model of this.list()) {
        const state = stateOf(model);
        const settled = seen.get(model) === state && taken.get(model) !== state;
        seen.set(model, state);
        if (!settled) continue;
        taken.set(model, state);
        const fault = await this.faultOf(model);
        if (fault) this.watcher.notify(`Waiting for ${model} to be complete: ${fault}`);
        else ready.push(model);
      }
      await this.evaluateAll(ready);
      if (ready.length > 0) this.watcher.onEvent({ type: "table", table: this.result().table });
    }
  }

  private async faultOf(model: string): Promise<string | undefined> {
    const quiet = { ...this.watcher, notify: () => {} };
    return openCheckpoint(await this.settingsFor(model, quiet.notify), quiet).then(
      ({ unwritten }) => unwritten && `${unwritten}. If that is meant, sweep it without --watch.`,
      (error: Error) => error.message,
    );
  }

  private async settingsFor(model: string, notify: RunWatcher["notify"]): Promise<RunSettings & { local: boolean }> {
    const { watch: _watch, watchInterval: _interval, imageCache: _cache, ...given } = this.given;
    const settings = await resolveSettings(evaluateOptions, { ...given, model, outputDir: this.folder.path }, notify);
    return { ...settings, local: this.local.has(model) };
  }

  private async evaluate(name: string, next: string | undefined): Promise<StoredLog[]> {
    const { watcher, host } = this;
    const settings = await this.settingsFor(name, watcher.notify);
    const factory = engineFactory(await openCheckpoint(settings, watcher), settings, watcher, host);
    const whole = { ...planRun(this.inputs, factory, settings), checksums: this.inputs.checksums };
    const historyOf = (some: RunPlan): History => new History(this.folder, settings, some, "exact", watcher.notify);
    const history = historyOf(whole);
    this.runs.delete(name);
    await history.supersede(identityOf(settings, whole, undefined));
    const dtype = settings.dtype === "auto" ? await history.storedDtype() : settings.dtype;
    const finished = await history.finishedLogs(identityOf(settings, whole, dtype));
    if (finished.every((log) => log !== undefined)) {
      watcher.notify("It is already finished.");
      return finished;
    }

    const plan = narrowPlan(whole, (index) => !finished[index]);
    const backend = await factory.create(plan.inputLimits);
    backend.adoptDtype?.(dtype);
    const reading = new AbortController();
    const onEvent: RunWatcher["onEvent"] = (event) => {
      // With a base of its own, a sweep reads only the adapter out of the next checkpoint.
      if (event.type === "start" && next && !settings.baseModel) void readAhead(next, reading.signal);
      watcher.onEvent(event);
    };
    const close = (): Promise<void> => {
      reading.abort();
      return backend.close();
    };
    const identity = identityOf(settings, plan, backend.dtype);
    const fresh = await closingOnAbort(watcher.signal, close, () =>
      executeRun({
        settings,
        plan,
        identity,
        backend,
        onEvent,
        nodes: 1,
        history: historyOf(plan),
        modelName: shortName(name),
      }),
    );
    return finished.map((earlier) => earlier ?? (fresh.shift() as StoredLog));
  }
}
