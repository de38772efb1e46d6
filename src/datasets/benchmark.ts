import type { RowSource } from "../formats/rows.js";
import type { BoxFormat } from "../options/names.js";
import type { BenchmarkFamily } from "../scoring/labels.js";
import type { Finding } from "../support/findings.js";
import type { BadRow, Sample } from "./sample.js";

/** Some consecutive rows of a benchmark. A small benchmark is one window. */
export interface RowWindow {
  samples: Sample[];
  badRows: BadRow[];
  /** The findings count these rows and all before them. */
  findings: Finding[];
  /** The hash is the files' own. A program's rows have that of all the rows so far. */
  sha256: string;
  /** Whether all the rows together are a published benchmark's, which only the last window can tell. */
  isOfficial: boolean;
  isLast: boolean;
}

/** What a benchmark's files and its first window tell. */
export interface BenchmarkFacts {
  path: string;
  /** The file's name without its extension, or the folder's. */
  name: string;
  /** The files that hold its rows, and a reader of each. */
  files?: readonly string[];
  sources?: readonly RowSource[];
  /** For a program's rows, this covers only the first window. */
  sha256: string;
  /** An upper bound, where one is known before the rows are read. */
  mostRows?: number;
  /** The format's name in words. */
  format: string;
  /** The published benchmark that its rows belong to. */
  family?: BenchmarkFamily;
  /** The column is set if its rows hold whole prompts, which are asked in place of the run's. */
  promptColumn?: string;
  /** The names as its files spell them, for messages. */
  fieldNames?: readonly string[];
  imagesDir?: string;
  /** The `--box-format` that says how its boxes were read. It is unset if its rows differ, or corners were swapped. */
  boxFormat?: Exclude<BoxFormat, "auto">;
  /** Its boxes were taken for pixels, and no flag said so. */
  assumesPixels?: boolean;
}

export interface Benchmark extends BenchmarkFacts {
  /** The first window is kept, since it is checked before the model loads. */
  first: RowWindow;
  /** Each call starts with `first`. If a file changes, the next window is the last, and has none of its new rows. */
  windows(): AsyncIterable<RowWindow>;
  /** It is false if a program's iterable fills several windows. The later ones can then be read only once. */
  isRepeatable: boolean;
  /** Throws if a file no longer has the bytes that were hashed, for a caller that reads `sources` itself. */
  checkUnchanged(): Promise<void>;
}
