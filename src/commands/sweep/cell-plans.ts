import { type Checkpoint, openCheckpoint } from "../../backends/checkpoint.js";
import { engineFactory } from "../../backends/engine.js";
import type { Host } from "../../backends/host.js";
import { fitFor } from "../../grounding/image-size.js";
import { planRun, type RunPlan } from "../../inputs/preflight.js";
import type { RunSettings } from "../../options/settings.js";
import { checkpointError } from "../../support/errors.js";
import type { Watcher } from "../../support/watcher.js";
import type { ReadCell } from "./cell-inputs.js";
import { type Cell, forEachCell, settingsOf } from "./grid.js";

/** What a sweep knows of one checkpoint. With `local`, its name is a path even where it could be a Hub id. */
export interface Subject {
  model: string;
  label: string | undefined;
  outputDir: string;
  local: boolean;
}

/** A cell's run on one checkpoint. */
export interface PlannedCell extends Pick<Cell, "varied"> {
  settings: RunSettings;
  /** With this cell's prompt and pixel budget. */
  checkpoint: Checkpoint;
  plan: RunPlan;
}

/** Makes every check of every cell that needs no weight loaded. */
export async function planCells(
  cells: readonly ReadCell[],
  { local, ...own }: Subject,
  host: Host,
  watcher: Watcher,
): Promise<PlannedCell[]> {
  // Opening reads a tokenizer and lists the tensors, so cells that word their questions alike share that.
  const opened = new Map<string, Checkpoint>();
  const planned = await forEachCell(cells, async (cell) => {
    const settings = await settingsOf(cell, own, watcher.notify);
    const key = JSON.stringify([settings.preset, settings.prompt, settings.dropFullStop, settings.thinking]);
    const worded = opened.get(key) ?? (await openCheckpoint({ ...settings, local }, watcher));
    opened.set(key, worded);
    const checkpoint = { ...worded, fit: fitFor(worded.fit.factor, settings) };
    const factory = engineFactory(checkpoint, settings, watcher, host);
    const plan = { ...planRun(cell.inputs, factory, settings), checksums: cell.inputs.checksums };
    return { varied: cell.varied, settings, checkpoint, plan };
  });
  if (new Set(planned.map(({ checkpoint }) => checkpoint.fingerprint)).size > 1)
    throw checkpointError(`${own.model} changed while it was being checked. Wait until it is written.`);
  return planned;
}

/** Why a checkpoint does not look complete. */
export async function faultOf(cell: Cell, { local, ...own }: Subject, watcher: Watcher): Promise<string | undefined> {
  const quiet = { ...watcher, notify: () => {} };
  return openCheckpoint({ ...(await settingsOf(cell, own, quiet.notify)), local }, quiet).then(
    ({ unwritten }) => unwritten && `${unwritten}. If that is meant, sweep it without --watch.`,
    (error: Error) => error.message,
  );
}
