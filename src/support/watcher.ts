/** Told what is about to happen, before anything slow or large, and of whatever deserves a warning. */
export type Notify = (message: string) => void;

export interface DownloadProgress {
  name: string;
  doneBytes: number;
  /** Null where the server does not say. */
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
  return (message) => {
    if (said.has(message)) return;
    said.add(message);
    notify(message);
  };
}
