import type { Notify } from "./findings.js";

export type { Notify };

export interface DownloadProgress {
  name: string;
  doneBytes: number;
  /** This is null where the server does not say. */
  totalBytes: number | null;
}

/** Whoever waits for long work. */
export interface Watcher {
  notify: Notify;
  onDownload?(progress: DownloadProgress): void;
  signal?: AbortSignal;
}

export const UNWATCHED: Watcher = { notify: () => {} };

/** Says each thing only the first time. */
export function onceEach(notify: Notify): Notify {
  const said = new Set<string>();
  return (notice) => {
    const key = JSON.stringify(notice);
    if (said.has(key)) return;
    said.add(key);
    notify(notice);
  };
}
