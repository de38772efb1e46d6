import {
  type Checkpoint,
  type CheckpointSettings,
  type LocalCheckpoint,
  openCheckpoint,
} from "../../backends/checkpoint.js";
import { openCheckpointOffThread } from "../../backends/checkpoint-thread.js";
import { engineFactory } from "../../backends/engine.js";
import type { Host } from "../../backends/host.js";
import { planRun, type RunPlan } from "../../eval/preflight.js";
import { withPrompts } from "../../eval/prompts.js";
import { findPreset } from "../../options/presets.js";
import { checkUnit, type ModelSettings, parseAccepted, type RunSettings } from "../../options/settings.js";
import { describeError, OptionError } from "../../support/errors.js";
import { Findings } from "../../support/findings.js";
import { UNWATCHED, type Watcher } from "../../support/watcher.js";
import type { ReadCell } from "./cell-inputs.js";
import { listCheckpoints } from "./checkpoints.js";
import { type Cell, forEachCell, resolveCell } from "./grid.js";

/** A sweep knows this of one checkpoint. With `local`, its name is a path even where it could be a Hub id. */
export interface SweptCheckpoint {
  model: string;
  label: string | undefined;
  outputDir: string;
  local: boolean;
}

function asSwept(settings: ModelSettings, local: boolean): CheckpointSettings {
  return { ...settings, local, inSweep: true };
}

export interface PlannedCell extends Pick<Cell, "varied"> {
  settings: RunSettings;
  /** It has this cell's prompt and pixel budget. */
  checkpoint: Checkpoint;
  plan: RunPlan;
  /** They come from its inputs, its settings and the checkpoint. */
  findings: Findings;
}

/** Makes every check of every cell that needs no weight loaded. */
export async function planCells(
  cells: readonly ReadCell[],
  { local, ...own }: SweptCheckpoint,
  host: Host,
  watcher: Watcher,
): Promise<PlannedCell[]> {
  // Inspecting takes seconds, so cells share it. Each preset has its own, for the finding that it does not suit.
  const inspections = new Map<string | undefined, Promise<LocalCheckpoint & { findings: Findings }>>();
  return forEachCell(cells, async (cell) => {
    const accept = parseAccepted(cell.options);
    const ofSettings = new Findings(watcher.notify, accept);
    const asked = await resolveCell(cell, own, ofSettings.notify);
    const settings = withPrompts(asked, cell.inputs, ofSettings.notify);
    const inspect = async (): Promise<LocalCheckpoint & { findings: Findings }> => {
      const findings = new Findings(watcher.notify, accept);
      return {
        ...(await openCheckpoint(asSwept(settings, local), { ...watcher, notify: findings.notify })),
        findings,
      };
    };
    const inspecting = inspections.get(settings.preset) ?? inspect();
    inspections.set(settings.preset, inspecting);
    const inspection = await inspecting.catch((error) => {
      if (error instanceof OptionError) inspections.delete(settings.preset); // it may be this cell's alone
      throw error;
    });
    const findings = new Findings(watcher.notify, accept, [cell.findings, ofSettings, inspection.findings]);
    const checkpoint = inspection.withSettings(settings, findings.notify);
    checkUnit(checkpoint.files.config.family, settings);
    findings.refuseInvalid();
    const factory = engineFactory(checkpoint, settings, watcher, host);
    const plan = planRun(cell.inputs, factory, settings);
    return { varied: cell.varied, settings, checkpoint, plan, findings };
  });
}

/** Refuses a sweep in which no checkpoint would have a prompt, before it watches or passes over each in turn. */
export async function checkPrompts(cells: readonly ReadCell[], patterns: readonly string[]): Promise<void> {
  const [model = ""] = patterns;
  if ([...patterns, ...listCheckpoints(patterns)].some(findPreset)) return;
  const { notify } = UNWATCHED;
  await forEachCell(cells, async (cell) =>
    withPrompts(await resolveCell(cell, { model }, notify), cell.inputs, notify),
  );
}

/** Says why a checkpoint does not look complete, if it does not. */
export async function whyIncomplete(
  cell: Cell,
  { local, ...own }: SweptCheckpoint,
  watcher: Watcher,
): Promise<string | undefined> {
  const findings = new Findings(UNWATCHED.notify, parseAccepted(cell.options));
  const { notify } = findings;
  try {
    const checkpoint = await openCheckpoint(asSwept(await resolveCell(cell, own, notify), local), {
      ...watcher,
      notify,
    });
    await checkpoint.fingerprint(watcher.signal); // only its bytes show a file that is still being filled
    findings.refuseInvalid();
    return undefined;
  } catch (error) {
    return describeError(error);
  }
}

/**
 * Lists and reads a checkpoint before its turn, on a thread of its own, since this one drives the GPUs. The result stops
 * the reading, but lets the listing end, which that turn would only begin again. Any fault waits for that turn too.
 */
export function readAhead(cell: Cell, { local, ...own }: SweptCheckpoint, signal?: AbortSignal): () => Promise<void> {
  const { notify } = UNWATCHED;
  const open = async () => {
    const settings = await resolveCell(cell, own, notify);
    return openCheckpointOffThread(asSwept(settings, local), { notify, signal });
  };
  const opening = local ? open().catch(() => undefined) : undefined; // it starts no download
  opening?.then((checkpoint) => checkpoint?.readAhead()).catch(() => {});
  return async () => (await opening)?.close?.();
}
