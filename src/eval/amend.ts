/** What a later command may change in a finished log: its label, its step, and which findings are overruled. */
import { isDeepStrictEqual } from "node:util";
import type { RunSettings } from "../options/settings.js";
import { findingsOfRun } from "../runs/judging/stored-diagnosis.js";
import type { Log, Metadata } from "../runs/log.js";
import { rewriteLog, type StoredLog } from "../runs/log-file.js";
import type { RunReader } from "../runs/read-run.js";
import { ResultStore } from "../runs/result-store.js";
import { findingsOfLog, withFindings } from "../runs/validity.js";
import { describeError } from "../support/errors.js";
import { type Notify, withAccepted } from "../support/findings.js";

export type Labels = Pick<Metadata, "label" | "step">;

export function givenLabels({ label, step }: Labels): Labels {
  return { ...(label !== undefined && { label }), ...(step !== undefined && { step }) };
}

/** Gives one of our finished logs under today's settings. Its file changes too, since tables and plots read that. */
export async function takeFinishedLog(run: RunReader, settings: RunSettings, notify: Notify): Promise<StoredLog> {
  const { path } = run;
  const before = run.summary as unknown as Log;
  const labels = givenLabels(settings);
  const earlier = findingsOfLog(before);
  const findings = (await findingsOfRun(run)).map((one) => withAccepted(one, settings.accept));
  const changed = findings.filter((one, index) => !isDeepStrictEqual(one, earlier[index]));
  const what = [
    ...(["label", "step"] as const)
      .filter((key) => key in labels && labels[key] !== before.metadata[key])
      .map((key) => `the ${key} ${JSON.stringify(labels[key])}`),
    ...changed.map(({ code, accepted }) => `the ${accepted ? "accepted " : ""}finding ${code}`),
  ].join(" and ");
  const labelled = { ...before, metadata: { ...before.metadata, ...labels } };
  const log = changed.length > 0 ? withFindings(labelled, findings) : labelled;
  if (!what && settings.samplesOnDisk) return { path, log };
  const store = await ResultStore.fromRun(run);
  try {
    if (what)
      await rewriteLog(path, { ...log, sample_results: store.results() }).then(
        () => notify(`${path} now has ${what}.`),
        (error) => notify(`Warning: ${path} cannot be given ${what}: ${describeError(error)}.`),
      );
    return { path, log: { ...log, sample_results: settings.samplesOnDisk ? [] : store.list() } };
  } finally {
    await store.close();
  }
}
