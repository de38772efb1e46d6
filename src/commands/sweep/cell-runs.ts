/** Runs the cells of one checkpoint, with one load for them all. */

import { groups } from "d3-array";
import type { Backend } from "../../backends/backend.js";
import type { RunWorkload } from "../../backends/engine.js";
import type { Host } from "../../backends/host.js";
import { SharedEngine } from "../../backends/shared-engine.js";
import type { RunWatcher } from "../../eval/events.js";
import { History } from "../../eval/history.js";
import { specifyRun } from "../../eval/metadata.js";
import type { RunPlan } from "../../eval/preflight.js";
import { ResponseCache } from "../../eval/response-cache.js";
import { executeRun, loadOnce } from "../../eval/run.js";
import type { Run } from "../../eval/run-parts.js";
import type { Log } from "../../runs/log.js";
import type { StoredLog } from "../../runs/log-file.js";
import { shortName } from "../../runs/model-name.js";
import type { OutputFolder } from "../../runs/output-folder.js";
import type { RunSpec } from "../../runs/run-spec.js";
import { checkpointError } from "../../support/errors.js";
import { Findings } from "../../support/findings.js";
import { closingOnAbort } from "../../support/stopping.js";
import { listSome } from "../../support/text.js";
import { type Notify, onceEach } from "../../support/watcher.js";
import type { PlannedCell } from "./cell-plans.js";
import { nameCell } from "./grid.js";

export type CellLog = StoredLog & { varied: Record<string, string> };

interface CellRun extends PlannedCell {
  /** Each benchmark has one once it is finished. */
  logs: (StoredLog | undefined)[];
  /** The cell began in this dtype, or it was asked for. */
  dtype: string | undefined;
}

const isOpen = ({ logs }: CellRun): boolean => logs.includes(undefined);
const identifyLog = ({ metadata }: Log): string =>
  [metadata.run_id, metadata.annotations_path, metadata.dataset].join();
const toWorkload = ({ checkpoint, settings, plan }: CellRun): RunWorkload => ({ checkpoint, settings, ...plan });

export class CellRuns {
  private readonly cells: CellRun[];
  private readonly notifyOnce: Notify;
  private announced = 0;

  constructor(
    cells: readonly PlannedCell[],
    private readonly folder: OutputFolder,
    private readonly host: Host,
    /** `onLoad` is called whenever a cell starts on the engine. */
    private readonly watcher: RunWatcher & { onLoad(): void },
  ) {
    this.cells = cells.map((cell) => ({
      ...cell,
      logs: cell.plan.inputs.map(() => undefined),
      dtype: cell.settings.dtype === "auto" ? undefined : cell.settings.dtype,
    }));
    this.notifyOnce = onceEach(watcher.notify);
  }

  /** The logs so far are in the grid's order. Cells that come to the same run have the same log. */
  get logs(): CellLog[] {
    return this.cells.flatMap(({ logs, varied }) => logs.flatMap((log) => (log ? { ...log, varied } : [])));
  }

  async run(): Promise<void> {
    const { cells } = this;
    // Without earlier runs, nothing needs the fingerprint until the load has given it.
    if (await this.openHistory(cells[0] as CellRun).hasRuns()) await this.findEarlierRuns();
    const open = cells.filter(isOpen);
    this.announced = cells.length - open.length;
    if (open.length === 0) return this.watcher.notify("It is already finished.");
    if (this.announced > 0) this.watcher.notify(`Already finished: ${this.announced} of its ${cells.length} cells.`);
    // A cell that is added to a grid is to be compared with the others.
    const usual = [...open, ...cells].find(({ dtype }) => dtype)?.dtype;
    for (const [dtype, some] of groups(open, (cell) => cell.dtype ?? usual)) await this.runTogether(some, dtype);
  }

  private async findEarlierRuns(): Promise<void> {
    for (const cell of this.cells) await this.openHistory(cell).supersede(await this.specify(cell));
    for (const cell of this.cells) {
      cell.dtype ??= await this.openHistory(cell).storedDtype(await this.specify(cell));
      await this.findLogs(cell, cell.dtype);
    }
  }

  /** Cells with different presets have each opened the checkpoint. */
  private async specify(cell: CellRun, plan = cell.plan): Promise<RunSpec> {
    const spec = await specifyRun(cell.settings, plan, this.watcher.signal);
    cell.findings.refuseInvalid();
    if (spec.checkpoint_fingerprint === (await this.cells[0]?.checkpoint.fingerprint())) return spec;
    throw checkpointError(`${cell.settings.model} changed while it was being checked. Wait until it is written.`);
  }

  private async runTogether(cells: readonly CellRun[], dtype: string | undefined): Promise<void> {
    const { host, watcher } = this;
    const ofEngine = new Findings(watcher.notify);
    const engine = new SharedEngine(cells.map(toWorkload) as [RunWorkload], dtype, host, ofEngine.notify);
    // What the engine keeps of a screenshot serves only the same pixel budget.
    const budgets = groups(cells, ({ settings }) => `${settings.maxPixels} ${settings.minPixels}`);
    const work = async (): Promise<void> => {
      for (const cell of budgets.flatMap(([, some]) => some)) {
        watcher.signal?.throwIfAborted();
        await this.runCell(cell, engine, ofEngine);
      }
    };
    await closingOnAbort(watcher.signal, () => engine.close(), work);
  }

  private async runCell(cell: CellRun, engine: SharedEngine, ofEngine: Findings): Promise<void> {
    const { settings } = cell;
    const { notify, signal } = this.watcher;
    if (nameCell(cell)) notify(`Cell ${++this.announced} of ${this.cells.length}: ${nameCell(cell)}`);
    const prepare = (backend: Backend, plan: RunPlan): Pick<Run, "backend" | "load"> => ({
      backend,
      load: loadOnce({ settings, plan, backend, onEvent: this.watcher.onEvent }),
    });
    const isFirst = !(await this.cells[0]?.checkpoint.isIdentified());
    const early = isFirst ? prepare(await engine.lend(toWorkload(cell)), cell.plan) : undefined;
    await early?.load();
    // Another cell may have come to the same run, as two seeds do at temperature 0.
    if (this.cells.length > 1) await this.findLogs(cell, engine.dtype);
    if (!isOpen(cell)) return notify("It comes to the same run as another cell, and has that one's logs.");

    const plan = { ...cell.plan, inputs: cell.plan.inputs.filter((_, index) => !cell.logs[index]) };
    const findings = new Findings(notify, settings.accept, [cell.findings, ofEngine]);
    const spec = { ...(await this.specify(cell, plan)), dtype: engine.dtype ?? null };
    const [history, cache] = [this.openHistory(cell, plan), new ResponseCache(settings, plan)];
    const execute = async (): Promise<{ log: Log }[]> => {
      const others = this.cells.flatMap((other) => other.plan.inputs);
      await cache.load(await history.logs(), spec, others);
      const paths = cache.sources.map(({ path }) => path);
      if (cache.isComplete) notify(`No model runs, since the responses are in ${listSome(paths)}`);
      const { backend, load } = cache.isComplete
        ? prepare(cache.backend(), plan)
        : (early ?? prepare(await engine.lend(toWorkload(cell)), plan));
      const onEvent: RunWatcher["onEvent"] = (event) => {
        if (event.type === "start" && !cache.isComplete) this.watcher.onLoad();
        this.watcher.onEvent(event);
      };
      const modelName = shortName(settings.model);
      const run = {
        settings,
        plan,
        findings,
        spec,
        backend,
        load,
        cache,
        history,
        onEvent,
        signal,
        modelName,
        nodes: 1,
      };
      return closingOnAbort(
        signal,
        () => backend.close(),
        () => executeRun(run),
      );
    };
    const fresh = await execute().finally(() => cache.close());
    // Going on with another cell's journal has replaced that one's logs.
    const successors = new Map(fresh.map((stored) => [identifyLog(stored.log), stored as StoredLog]));
    for (const other of this.cells)
      other.logs = other.logs.map((stored) => stored && (successors.get(identifyLog(stored.log)) ?? stored));
    cell.logs = cell.logs.map((earlier) => earlier ?? (fresh.shift() as StoredLog));
  }

  private async findLogs(cell: CellRun, dtype: string | undefined): Promise<void> {
    const spec = { ...(await this.specify(cell)), dtype: dtype ?? null };
    for (const [index, stored] of (await this.openHistory(cell).finishedLogs(spec)).entries())
      cell.logs[index] ??= stored;
  }

  private openHistory(cell: CellRun, plan: RunPlan = cell.plan): History {
    return new History(this.folder, cell.settings, plan, "exact", this.notifyOnce);
  }
}
