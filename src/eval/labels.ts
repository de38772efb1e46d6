/** A run's label and step. They decide nothing, so a later command may give others. */
import type { RunSettings } from "../options/settings.js";
import type { Metadata } from "../runs/log.js";
import { rewriteLog, type StoredLog } from "../runs/log-file.js";
import { causeOf } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";

export type Labels = Pick<Metadata, "label" | "step">;

/** Only those that are set. */
export function labelsOf({ label, step }: Labels): Labels {
  return { ...(label !== undefined && { label }), ...(step !== undefined && { step }) };
}

/** A finished log with the labels that are given now. Its file gets them too, since tables and plots read that. */
export async function relabelled(stored: StoredLog, settings: RunSettings, notify: Notify): Promise<StoredLog> {
  const { path, log: before } = stored;
  const changes = Object.entries(labelsOf(settings)).filter(([key, now]) => Reflect.get(before.metadata, key) !== now);
  if (changes.length === 0) return stored;
  const log = { ...before, metadata: { ...before.metadata, ...Object.fromEntries(changes) } };
  const what = changes.map(([key, value]) => `the ${key} ${JSON.stringify(value)}`).join(" and ");
  if (log.sample_results.length < log.total) notify(`Warning: ${path} is too large to be given ${what}.`);
  else {
    await rewriteLog(path, log).then(
      () => notify(`${path} now has ${what}.`),
      (error) => notify(`Warning: ${path} cannot be given ${what}: ${causeOf(error)}.`),
    );
  }
  return { path, log };
}
