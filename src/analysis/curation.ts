/** What `curate` reports. */

/** A row is dropped for one of these if some log has no verdict on it that says anything about the model. */
export const GAPS = ["unreadable", "refusal", "failed", "not_asked", "bad_target"] as const;
export type Gap = (typeof GAPS)[number];
export type DropReason = Gap | "solved" | "missed" | "too_few_hits" | "too_many_hits";

export interface Drop {
  reason: DropReason;
  /** This log gave the reason, and has the name that the user gave. An unreadable row has none. */
  log: string | null;
  rows: number;
}

export interface CurationCounts {
  rows: number;
  kept: number;
  /** A row counts once, under the first reason that holds. Every group has the same reasons as the whole. */
  dropped: Drop[];
}

export interface Curation extends CurationCounts {
  /** It is null where no row was kept, and so nothing was written. */
  output: string | null;
  /** Each column that rows are grouped by has its values in order. Null stands for all beyond the first thousand. */
  groups: Record<string, (CurationCounts & { value: string | null })[]>;
  /** With these options, a run reads the output as the input was read. */
  read_with: { imagesDir?: string; field?: string[]; boxFormat?: string; language?: string };
  warnings: string[];
}

/** How many of a log's samples have an answer with no click, and how many have one that was cut off before any. */
export interface Misfires {
  samples: number;
  noClick: number;
  cutOff: number;
}

export function isGap(reason: DropReason): reason is Gap {
  return GAPS.some((gap) => gap === reason);
}
