/** The one reader of runs: our logs and journals of any size, the Python script's logs, and other tools' files. */
import { splitIntoChunks } from "../support/chunks.js";
import { GelatoError } from "../support/errors.js";
import { findResultRows, type ResultFile, readResultFile } from "./import/result-file.js";
import { startsLikeJournal } from "./reading/journal-lines.js";
import { openJsonList } from "./reading/json-list.js";
import { SourceFile, unreadable } from "./reading/source-file.js";
import { openJournal } from "./reading/stored-journal.js";
import {
  checkSamples,
  checkSummary,
  type LoggedSample,
  type RunReader,
  type RunSummary,
} from "./reading/stored-log.js";

export type { LoggedSample, ResultFile, RunReader, RunSummary };

/** The path of a file, or what such a file holds. */
export type LogSource = string | object;

export interface ReadOptions {
  signal?: AbortSignal;
  /** The name stands for a source that is an object. */
  name?: string;
  /** A journal of several benchmarks is refused, unless this gives the hash of the annotations of one. */
  chooseAnnotations?(metadata: RunSummary["metadata"]): Promise<string | undefined>;
}

/** Of our own logs it reads only the head and the tail. Another tool's rows are yet to be judged, by `judgeRows`. */
export function readRun(
  source: LogSource,
  options: ReadOptions & { otherTools: true },
): Promise<RunReader | ResultFile>;
export function readRun(source: LogSource, options?: ReadOptions): Promise<RunReader>;
export async function readRun(
  source: LogSource,
  options: ReadOptions & { otherTools?: true } = {},
): Promise<RunReader | ResultFile> {
  const { signal, name = "log", otherTools } = options;
  if (typeof source !== "string")
    return (otherTools && (await findResultRows(source, name))) || readObject(source, name);
  const refuse = (error: unknown): never => {
    throw signal?.aborted ? error : unreadable(source, error);
  };
  const file = await SourceFile.open(source, signal).catch(refuse);
  const run = await readOwnFile(file, options).catch(refuse);
  if (!run)
    return otherTools ? readResultFile(file).catch(refuse) : readObject(await file.readJson().catch(refuse), source);
  return {
    ...run,
    async *samples() {
      try {
        yield* run.samples();
      } catch (error) {
        refuse(error);
      }
    },
  };
}

async function readOwnFile(file: SourceFile, { chooseAnnotations }: ReadOptions): Promise<RunReader | undefined> {
  const { path } = file;
  if (!startsLikeJournal(await file.read(0, 64))) {
    const list = await openJsonList(file, "sample_results");
    if (!list) return undefined;
    return {
      path,
      kind: "log",
      summary: checkSummary(list.rest, path),
      samples: () => checkSamples(list.items(), path),
    };
  }
  const runs = await openJournal(file);
  if (runs.length === 1) return runs[0];
  const metadata = runs.map(({ summary }) => summary.metadata);
  const hash = await chooseAnnotations?.(metadata[0] ?? {});
  const chosen = runs.find((_, index) => metadata[index]?.annotations_sha256 === hash);
  if (chosen) return chosen;
  const files = metadata.map(({ annotations_path }) => annotations_path).join(", ");
  const remedy = "Resume the run for its logs, or give the journal to score, with one of them as --json-file";
  throw new GelatoError("INVALID_INPUT", `${path} is the journal of several benchmarks: ${files}. ${remedy}.`);
}

function readObject(log: unknown, path: string): RunReader {
  if (Array.isArray(log) && log[0]?.sample_results)
    throw new GelatoError("INVALID_INPUT", "That is a list of logs, as evaluate gives. Take one: const [log] = ...");
  const summary = checkSummary(log, path);
  const batches = [...splitIntoChunks(summary.sample_results, 250)].filter(({ length }) => length > 0);
  return { path, kind: "log", summary: { ...summary, sample_results: [] }, samples: () => checkSamples(batches, path) };
}
