/** The keys that the nodes of a run keep in c10d's store. Every node reads the same files and lists the same screens. */
import type { JournalEntry, RunIdentity } from "../../runs/journal.js";

/** Set once by node 0. */
export const AGENDA = "agenda";
export interface Agenda {
  identity: RunIdentity;
  /** The queue: for each screen, its samples that are still to run, as benchmark and id. */
  screens: [benchmark: number, id: string][][];
}

/** A counter. Whoever raises it to n has taken the nth screen of the agenda. */
export const TAKEN = "taken";

/** Set once by node 0, when it needs nothing more. */
export const OVER = "over";
export interface Over {
  error?: string;
}

/** A node's nth report. One comes with every finished sample, and one at least each `BEAT_MS`. */
export const reportKey = (node: number, index: number): string => `reports/${node}/${index}`;
export interface Report {
  state: "loading" | "working" | "left";
  entries: JournalEntry[];
}

export const BEAT_MS = 1000;
export const POLL_MS = 50;
