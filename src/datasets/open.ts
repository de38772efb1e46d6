import type { BenchmarkName } from "../hub/benchmark-names.js";
import { fetchBenchmark, fetchDataset } from "../hub/benchmarks.js";
import { parseRepository } from "../hub/cache.js";
import { isShard } from "../hub/splits.js";
import type { ColumnSettings } from "../options/columns.js";
import { refuseIdle } from "../options/idle.js";
import type { Problems } from "../support/errors.js";
import type { Watcher } from "../support/watcher.js";
import type { Benchmark } from "./benchmark.js";
import { withDistinctNames } from "./benchmark-names.js";
import { type FolderSources, pairImageFolders, sharedImagesFindings } from "./images/image-folders.js";
import { type ReadOptions, readBenchmarks, readProgramRows } from "./read-benchmark.js";
import { describeBadRows } from "./sample.js";
import { type Choice, type Selection, select } from "./select.js";

/** Where a run's samples come from. */
export interface Sources
  extends Pick<ReadOptions, "boxFormat" | "language" | "split" | "categories" | "stream" | "windows" | "unpack">,
    FolderSources,
    ColumnSettings {
  benchmark: readonly BenchmarkName[];
  samples?: Iterable<unknown> | AsyncIterable<unknown>;
  /** The revision is the datasets', unless the model comes from the Hub too. */
  revision?: string;
  model?: string;
}

/** Fetches and reads them all. What is wrong goes to `problems`, and the sound rows are still returned. */
export async function openBenchmarks(sources: Sources, problems: Problems, watcher: Watcher): Promise<Benchmark[]> {
  const { jsonFile, benchmark, samples, field, split, model } = sources;
  const foldersFor = await problems.attempt(() => pairImageFolders(sources));
  if (!foldersFor) return [];
  const options: ReadOptions = { ...sources, imagesDir: undefined, notify: watcher.notify, signal: watcher.signal };
  const revision = model && parseRepository("model", model) ? undefined : sources.revision;
  const fromPath = async (path: string, index: number): Promise<Benchmark[]> => {
    const own = { ...options, imagesDir: foldersFor(index) };
    const repository = parseRepository("dataset", path, revision);
    if (!repository) return readBenchmarks(path, own);
    const name = repository.id.split("/")[1];
    return readBenchmarks(await fetchDataset(repository, watcher, { split }), { ...own, name, confined: true });
  };
  const fromName = async (name: BenchmarkName): Promise<Benchmark[]> => {
    // --images-dir and --field are for the other files: a download brings its own.
    const read = await readBenchmarks(await fetchBenchmark(name, watcher), {
      ...options,
      field: jsonFile.length > 0 || samples ? [] : field,
      confined: true,
    });
    return read.map((one) => ({ ...one, name }));
  };
  const readers = [
    ...jsonFile.map((path, index) => () => fromPath(path, index)),
    ...benchmark.map((name) => () => fromName(name)),
    ...(samples
      ? [async () => [await readProgramRows(samples, { ...options, imagesDir: foldersFor(jsonFile.length) })]]
      : []),
  ];
  if (readers.length === 0) problems.add("INVALID_OPTION", "--json-file or --benchmark is required.");
  const benchmarks: Benchmark[] = [];
  for (const read of readers) benchmarks.push(...((await problems.attempt(read)) ?? []));
  for (const { first } of benchmarks) problems.add("INVALID_INPUT", describeBadRows(first.badRows));
  if (benchmarks.length >= readers.length)
    await problems.attempt(() => {
      const hasSplits = benchmarks.some(({ files = [] }) =>
        files.some((file) => isShard(file) && !jsonFile.includes(file)),
      );
      if (!hasSplits) refuseIdle({ split }, ["split"], "without a folder or a Hub dataset that has splits");
      if (!jsonFile.some((path) => parseRepository("dataset", path)))
        refuseIdle({ revision }, ["revision"], "unless --model or --json-file is on the Hub");
    });
  return benchmarks;
}

export async function openSelections(
  settings: Sources & Choice,
  problems: Problems,
  watcher: Watcher,
): Promise<Selection[]> {
  const selections: Selection[] = [];
  const benchmarks = withDistinctNames(await openBenchmarks(settings, problems, watcher));
  for (const benchmark of benchmarks) {
    const shared = sharedImagesFindings(benchmark, benchmarks, settings);
    await problems.attempt(() => selections.push(select(benchmark, settings, shared)));
  }
  return selections;
}
