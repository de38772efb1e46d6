import type { Table } from "../analysis/table.js";
import type { Outcome } from "../runs/judging/results.js";
import type { StoredLog } from "../runs/log-file.js";
import { checkOptionsObject } from "../support/arguments.js";
import { type Finding, findingText } from "../support/findings.js";
import { orAborted } from "../support/stopping.js";
import type { DownloadProgress, Watcher } from "../support/watcher.js";

export type SampleEvent = { type: "sample"; benchmark: string } & Outcome;

export type RunEvent =
  | { type: "notice"; message: string; finding?: Finding }
  | ({ type: "download" } & DownloadProgress)
  /**
   * The model is loaded. `done` and `correct` count the samples of a resumed run, and of nodes that were ready first.
   * If rows are streamed, `total` is the most that there can be, and may be infinite.
   */
  | { type: "start"; total: number; done: number; correct: number }
  | SampleEvent
  | ({ type: "log" } & StoredLog)
  /** A sweep has all of a checkpoint's logs, new or finished before. `varied` holds the grid's values, by flag. */
  | { type: "checkpoint"; model: string; logs: (StoredLog & { varied: Record<string, string> })[] }
  /** A sweep that is watching has ended another checkpoint. */
  | { type: "table"; table: Table };

export interface Hooks {
  /** It is told of progress. Without it, nothing is reported anywhere. */
  onEvent?: (event: RunEvent) => void;
  /** It stops the work, which then rejects with the code ABORTED. */
  signal?: AbortSignal;
}

export type RunWatcher = Watcher & Required<Pick<Hooks, "onEvent">>;

function toNoticeEvent(notice: string | Finding): RunEvent {
  if (typeof notice === "string") return { type: "notice", message: notice };
  return { type: "notice", message: findingText(notice), finding: notice };
}

export function makeWatcher({ onEvent = () => {}, signal }: Hooks): RunWatcher {
  return {
    onEvent,
    signal,
    notify: (notice) => onEvent(toNoticeEvent(notice)),
    onDownload: (progress) => onEvent({ type: "download", ...progress }),
  };
}

/** Runs a call of the library on its options without their hooks. Once aborted, it rejects with ABORTED. */
export async function withHooks<Options extends Hooks, Result>(
  options: Options,
  work: (given: Omit<Options, keyof Hooks>, watcher: RunWatcher) => Promise<Result>,
): Promise<Result> {
  checkOptionsObject(options);
  const { onEvent, signal, ...given } = options;
  return orAborted(signal, () => work(given, makeWatcher({ onEvent, signal })));
}
