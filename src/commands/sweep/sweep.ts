import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { z } from "zod";
import { buildTable, type Table } from "../../analysis/table.js";
import { type Host, openHost } from "../../backends/host.js";
import { withFeatureFolder } from "../../engine/features/temporary.js";
import { RankCache } from "../../engine/ranks/cache.js";
import { type Hooks, type RunWatcher, withHooks } from "../../eval/events.js";
import { parseRepository } from "../../hub/cache.js";
import { refuseIdle } from "../../options/idle.js";
import { parseOptions } from "../../options/parse.js";
import { sweepCallOptions } from "../../options/schemas.js";
import { parseVary, type Variations } from "../../options/vary.js";
import { responseLines } from "../../report/score-text.js";
import { OutputFolder } from "../../runs/output-folder.js";
import { readRun } from "../../runs/read-run.js";
import { loadRun, type StoredRun } from "../../runs/stored-run.js";
import { GelatoError } from "../../support/errors.js";
import { findingText, invalidates } from "../../support/findings.js";
import { quoted } from "../../support/shell.js";
import { counted, MIB } from "../../support/units.js";
import { onceEach } from "../../support/watcher.js";
import { type ReadCell, readCells } from "./cell-inputs.js";
import { checkPrompts, planCells, readAhead, type SweptCheckpoint, whyIncomplete } from "./cell-plans.js";
import { type CellLog, CellRuns } from "./cell-runs.js";
import { byStep, listCheckpoints, stampCheckpoint } from "./checkpoints.js";
import { checkCells, listCells, nameCell } from "./grid.js";
import { checkLabels, labelledCheckpoints } from "./labels.js";

export type SweepOptions = Omit<z.input<typeof sweepCallOptions>, "vary"> &
  Hooks & {
    /** It gives the grid, as in `{ maxPixels: [1e6, 4e6], zoom: ["off", 0.5] }`, or in the words of `--vary`. */
    vary?: Variations | string | (Variations | string)[];
  };

export interface SweepResult {
  table: Table;
  /** These paths include the logs that were finished before. */
  logs: string[];
  failures: { model: string; cause: string }[];
}

/** Evaluates every checkpoint on every benchmark, in every cell. With `watch`, it resolves once `signal` is aborted. */
export function sweep(options: SweepOptions): Promise<SweepResult> {
  return withHooks(options, async (given, watcher) => {
    const settings = parseOptions(sweepCallOptions, given);
    const empty = settings.model.filter((pattern) => !settings.watch && listCheckpoints([pattern]).length === 0);
    const faults = empty.map((pattern) => `No folder matches ${pattern}.`);
    if (faults.length > 0) throw new GelatoError("INVALID_OPTION", faults);
    checkLabels(settings);
    if (!settings.watch) refuseIdle(given, ["watchInterval"], "without --watch");
    // Only the events of a listener have any samples.
    const samplesOnDisk = settings.samplesOnDisk || !options.onEvent;
    const axes = await parseVary(settings.vary, given);
    const grid = listCells(axes, { ...given, label: undefined, samplesOnDisk });
    if (axes.length > 0) await checkCells(grid, [...settings.model, ...listCheckpoints(settings.model)]);
    const { outputDir } = settings;
    // --revision is the models' if any is on the Hub.
    const model = settings.model.find((one) => parseRepository("model", one)) ?? settings.model[0];
    const cells = await readCells(grid, { model, outputDir }, { ...watcher, notify: onceEach(watcher.notify) });
    await checkPrompts(cells, settings.model);
    const rankCache = new RankCache(settings.imageCache * MIB);
    const runsOnce = !settings.watch && cells.length === 1 && listCheckpoints(settings.model).length === 1;
    return withFeatureFolder({ ...settings, runsOnce }, async (featureDir) => {
      const host = { ...(await openHost({ ...settings, featureDir }, watcher)), rankCache };
      const run = new Sweep(settings, cells, host, watcher);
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
  });
}

class Sweep {
  private readonly runs = new Map<string, StoredRun[]>();
  private readonly folder: OutputFolder;
  /** These checkpoints have been folders. If one vanishes, its name must not be taken for a Hub id. */
  private readonly local = new Set<string>();
  private readonly labels = new Map<string, string | undefined>();
  private readonly failures = new Map<string, string>();

  constructor(
    private readonly settings: z.output<typeof sweepCallOptions>,
    private readonly cells: readonly ReadCell[],
    private readonly host: Host,
    private readonly watcher: RunWatcher,
  ) {
    this.folder = new OutputFolder(settings.outputDir, watcher.notify);
  }

  result(): SweepResult {
    const stored = [...this.runs.values()].flat();
    return {
      table: buildTable(stored),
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
      `The output folder also has the logs of ${counted(count, "checkpoint")} that cannot be found now, which this ` +
        `sweep's table leaves out. To see all, run: gelato-eval table ${quoted(this.folder.path)}`,
    );
  }

  list(): string[] {
    const labelled = labelledCheckpoints(this.settings);
    for (const [model, label] of labelled) if (!this.labels.has(model)) this.labels.set(model, label);
    const models = byStep(labelled.map(([model]) => model));
    // What a glob has matched is a folder, even if it is gone already.
    const isHubId = (model: string): boolean =>
      this.settings.model.includes(model) && !!parseRepository("model", model);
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
        for (const one of distinct(logs)) {
          const place = [one.log.metadata.dataset, nameCell(one)].filter(Boolean).join(", ");
          for (const line of responseLines(one.log.responses)) this.watcher.notify(`${place}: ${line}`);
        }
        this.watcher.onEvent({ type: "checkpoint", model, logs });
        const causes = [...logs.flatMap(failureIn).slice(0, 1), ...distinct(logs).flatMap(describeInvalidity)];
        if (causes.length > 0) this.failures.set(model, causes.join("\n"));
      } catch (error) {
        // These would befall every other checkpoint too.
        if (!(error instanceof GelatoError) || ["ABORTED", "WRITE_FAILED", "SETUP_FAILED"].includes(error.code))
          throw error;
        this.failures.set(model, error.message);
        this.watcher.notify(`Passing over ${model}: ${error.message}`);
      }
      if (this.settings.watch) this.watcher.onEvent({ type: "table", table: this.result().table });
    }
  }

  /** A checkpoint is taken once it has not changed between two looks and passes every check. */
  async follow(): Promise<void> {
    const [seen, taken] = [new Map<string, string>(), new Map<string, string>()];
    this.watcher.notify(`Watching ${this.settings.model.join(", ")}. Press Ctrl-C to stop.`);
    for (; ; await sleep(this.settings.watchInterval * 1000, undefined, { signal: this.watcher.signal })) {
      const ready: string[] = [];
      for (const model of this.list()) {
        const state = stampCheckpoint(model);
        const settled = seen.get(model) === state && taken.get(model) !== state;
        seen.set(model, state);
        if (!settled) continue;
        taken.set(model, state);
        const fault = await whyIncomplete(this.cells[0] as ReadCell, this.describeCheckpoint(model), this.watcher);
        if (fault) this.watcher.notify(`Waiting for ${model} to be complete: ${fault}`);
        else ready.push(model);
      }
      await this.evaluateAll(ready);
    }
  }

  private describeCheckpoint(model: string): SweptCheckpoint {
    return { model, label: this.labels.get(model), outputDir: this.folder.path, local: this.local.has(model) };
  }

  private async evaluate(model: string, next: string | undefined): Promise<CellLog[]> {
    const { watcher, host } = this;
    const checking = { ...watcher, notify: onceEach(watcher.notify) };
    const planned = await planCells(this.cells, this.describeCheckpoint(model), host, checking);
    let stopReading: (() => Promise<void>) | undefined;
    const onLoad = (): void => {
      if (next) stopReading ??= readAhead(this.cells[0] as ReadCell, this.describeCheckpoint(next), watcher.signal);
    };
    const runs = new CellRuns(planned, this.folder, host, { ...watcher, onLoad });
    try {
      await runs.run();
      return runs.logs;
    } finally {
      await stopReading?.();
      // The cells that ended before an error count too.
      const ended = distinct(runs.logs).map(async ({ path }) => loadRun(await readRun(path)));
      this.runs.set(model, await Promise.all(ended));
    }
  }
}

function failureIn(cell: CellLog): string[] {
  const place = nameCell(cell) && ` in the cell ${nameCell(cell)}`;
  return cell.log.failed.slice(0, 1).map(({ id, cause }) => `Some samples could not be run${place}. ${id}: ${cause}`);
}

function describeInvalidity({ log: { findings = [] }, path }: CellLog): string[] {
  return findings.filter(invalidates).map((one) => findingText(one, path));
}

function distinct(logs: readonly CellLog[]): CellLog[] {
  return logs.filter(({ path }, index) => logs.findIndex((other) => other.path === path) === index);
}
