/** The keys that the nodes of a run keep in c10d's store. */

import type { JournalEntry } from "../../runs/reading/journal-lines.js";
import type { RunSpec } from "../../runs/run-spec.js";
import type { Finding } from "../../support/findings.js";

/** Node 0 sets it before it loads, so that the others can load beside it. */
export const DTYPE = "dtype";

/** Node 0 sets it once. */
export const AGENDA = "agenda";
export interface Agenda {
  spec: RunSpec;
}

/** Node 0 sets it for each round of the queue, once a node has reached the one before. It is null after the last. */
export const roundKey = (index: number): string => `rounds/${index}`;
/** A screenshot is listed with its checksum, and with its samples that are still to run. */
export interface Listed {
  checksum: string;
  pixels: number;
  tasks: [benchmark: number, id: string][];
}

/** Whoever raises this counter to n has taken the nth screenshot of that group of sizes in that round. */
export const takenKey = (round: number, group: number): string => `taken/${round}/${group}`;

/** Node 0 sets it once, when it needs nothing more. */
export const OVER = "over";
export interface Over {
  error?: string;
}

/** A node makes a report with every finished sample, and one at least each `BEAT_MS`. */
export const reportKey = (node: number, index: number): string => `reports/${node}/${index}`;
export interface Report {
  state: "loading" | "working" | "left";
  /** It is taking screenshots from this round. */
  round: number;
  entries: JournalEntry[];
  /** Its model has given rise to these, as by a fallback. */
  findings: Finding[];
}

export const BEAT_MS = 1000;
export const POLL_MS = 50;
