import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { openCheckpoint } from "../../backends/checkpoint.js";
import { engineFactory } from "../../backends/engine.js";
import { type Host, openHost } from "../../backends/host.js";
import { RankCache } from "../../engine/ranks/cache.js";
import { type Hooks, type RunWatcher, withHooks } from "../../eval/events.js";
import { identityOf } from "../../eval/identity.js";
import { finishedLogs, storedDtype } from "../../eval/resume.js";
import { executeRun } from "../../eval/run.js";
import { type Inputs, narrowPlan, planRun, requireInputs } from "../../inputs/preflight.js";
import { evaluateOptions, sweepCallOptions } from "../../options/schemas.js";
import { parseOptions, type RunSettings, resolveSettings } from "../../options/settings.js";
import type { StoredLog } from "../../runs/log-file.js";
import { shortName } from "../../runs/model-name.js";
import { runOf } from "../../runs/stored-run.js";
import { type Table, tableOf } from "../../runs/table.js";
import { GelatoError } from "../../support/errors.js";
import { closingOnAbort } from "../../support/stopping.js";
import { MIB } from "../../support/units.js";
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
    const rankCache = new RankCache(settings.imageCache * MIB);
    const host = { ...(await openHost(settings, watcher)), rankCache };
    const run = new Sweep(given, settings, inputs, host, watcher);
    try {
      await (settings.watch ? run.follow() : run.evaluateAll(listCheckpoints(settings.model)));
    } catch (error) {
      if (!watcher.signal?.aborted || !settings.watch) throw error;
    } finally {
      await rankCache.close();
    }
    return run.result();
  });
}

class Sweep {
  private readonly logs = new Map<string, StoredLog[]>();
  private readonly failures = new Map<string, string>();

  constructor(
    /** Without defaults, which would leave a checkpoint's preset nothing to set. */
    private readonly given: z.input<typeof sweepCallOptions>,
    private readonly settings: z.output<typeof sweepCallOptions>,
    private readonly inputs: Inputs,
    private readonly host: Host,
    private readonly watcher: RunWatcher,
  ) {}

  result(): SweepResult {
    const stored = [...this.logs.values()].flat();
    return {
      table: tableOf(stored.map(({ log, path }) => runOf(log, path))),
      logs: stored.map(({ path }) => path),
      failures: [...this.failures].map(([model, cause]) => ({ model, cause })),
    };
  }

  async evaluateAll(models: readonly string[]): Promise<void> {
    for (const [index, model] of models.entries()) {
      this.watcher.signal?.throwIfAborted();
      this.watcher.notify(`Checkpoint ${index + 1} of ${models.length}: ${model}`);
      this.failures.delete(model);
      try {
        const logs = await this.evaluate(model, models[index + 1]);
        this.logs.set(model, logs);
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
      for (const model of listCheckpoints(this.settings.model)) {
        const state = stateOf(model);
        const settled = seen.get(model) === state && taken.get(model) !== state;
        seen.set(model, state);
        if (!settled) continue;
        taken.set(model, state);
        await openCheckpoint(await this.settingsFor(model, () => {}), this.watcher).then(
          () => ready.push(model),
          (error: Error) => this.watcher.notify(`Waiting for ${model} to be complete: ${error.message}`),
        );
      }
      await this.evaluateAll(ready);
      if (ready.length > 0) this.watcher.onEvent({ type: "table", table: this.result().table });
    }
  }

  private settingsFor(model: string, notify: RunWatcher["notify"]): Promise<RunSettings> {
    const { watch: _watch, watchInterval: _interval, imageCache: _cache, ...given } = this.given;
    return resolveSettings(evaluateOptions, { ...given, model, outputDir: this.settings.outputDir }, notify);
  }

  private async evaluate(name: string, next: string | undefined): Promise<StoredLog[]> {
    const { watcher, host } = this;
    const settings = await this.settingsFor(name, watcher.notify);
    const factory = engineFactory(await openCheckpoint(settings, watcher), settings, watcher, host);
    const whole = planRun(this.inputs, factory, settings);
    const { outputDir } = this.settings;
    const dtype =
      settings.dtype === "auto"
        ? storedDtype(outputDir, identityOf(settings, whole, undefined), "exact")
        : settings.dtype;
    const finished = finishedLogs(outputDir, identityOf(settings, whole, dtype), "exact");
    if (finished.every((log) => log !== undefined)) {
      watcher.notify("It is already finished.");
      return finished;
    }

    const plan = narrowPlan(whole, (index) => !finished[index]);
    const backend = await factory.create(plan.inputLimits);
    backend.adoptDtype?.(dtype);
    const reading = new AbortController();
    const onEvent: RunWatcher["onEvent"] = (event) => {
      if (event.type === "start" && next) void readAhead(next, reading.signal);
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
        resumption: "exact",
        modelName: shortName(name),
      }),
    );
    return finished.map((earlier) => earlier ?? (fresh.shift() as StoredLog));
  }
}
