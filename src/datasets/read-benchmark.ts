/** Makes a benchmark from files, or from a program's rows. */
import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { basename, join, parse, resolve } from "node:path";
import { orUnreadable } from "../formats/open.js";
import type { RowSource } from "../formats/rows.js";
import { parseMapping } from "../options/columns.js";
import { cacheFolder } from "../support/disk/cache.js";
import { sha256 } from "../support/disk/files.js";
import { GelatoError } from "../support/errors.js";
import { type Finding, finding } from "../support/findings.js";
import { printable } from "../support/text.js";
import { sum } from "../support/units.js";
import type { Watcher } from "../support/watcher.js";
import { type AnnotationFile, openAnnotationFile } from "./annotation-files.js";
import type { Benchmark, BenchmarkFacts, RowWindow } from "./benchmark.js";
import { readCategories } from "./categories.js";
import { findFileSets } from "./folders.js";
import { findImagesFolder } from "./images/image-files.js";
import { folderAmong } from "./images/image-folder-choice.js";
import { ImageStore } from "./images/image-store.js";
import type { RowOptions } from "./rows/partial-samples.js";
import { type RowConventions, SampleReader } from "./rows/sample-reader.js";
import type { Sample } from "./sample.js";
import { chooseWindows, cutWindows, type RowBatch, readSources, shouldUnpack, type WindowPolicy } from "./windows.js";

export interface ReadOptions extends Omit<RowOptions, "findImages" | "findTags">, Partial<Watcher> {
  /** Of several folders, the one that has the images is taken. */
  imagesDir?: string | readonly string[];
  /** The path of OSWorld-G's `classification_result.json`, if it is not beside the annotations. */
  categories?: string;
  /** The name for a folder whose own name says nothing. */
  name?: string;
  /** The split of a folder of parquet or Arrow files. */
  split?: string;
  /** See `chooseWindows`. */
  stream?: boolean;
  /** Windows of other sizes than `stream` chooses. */
  windows?: WindowPolicy;
  /** False keeps embedded images out of the cache. */
  unpack?: boolean;
}

/** Where a benchmark's rows come from. */
interface Input {
  facts: Pick<BenchmarkFacts, "path" | "name" | "files" | "sources" | "mostRows">;
  read(): AsyncIterable<RowBatch>;
  windows: WindowPolicy;
  /** Without a hash of files, the samples are hashed. */
  sha256?: string;
  files?: readonly AnnotationFile[];
  isReadOnce?: boolean;
  unpackInto?: string;
}

/** Reads the benchmark in a file, or those in a folder. */
export function readBenchmarks(path: string, options: ReadOptions = {}): Promise<Benchmark[]> {
  return orUnreadable(path, async () => {
    if (!(await stat(path)).isDirectory()) return [await readFiles(path, parse(path).name, [path], options)];
    const folderName = options.name ?? basename(resolve(path).replace(/\/(annotations|data)$/, ""));
    const benchmarks: Benchmark[] = [];
    for (const { name, files } of await findFileSets(path, options.split))
      benchmarks.push(
        await readFiles(files.length > 1 ? path : (files[0] ?? path), name ?? folderName, files, options),
      );
    return benchmarks;
  });
}

async function readFiles(path: string, name: string, paths: string[], options: ReadOptions): Promise<Benchmark> {
  const { imagesDir = [], notify = () => {}, stream, unpack = true } = options;
  const mapping = parseMapping(options);
  const files: AnnotationFile[] = [];
  for (const one of paths) files.push(await openAnnotationFile(one, mapping, options));
  const sources = files.map(({ source }) => source);
  const hashes = files.map((file) => file.sha256).join();
  const hash = files.length > 1 ? sha256(hashes) : hashes;
  const counts = files.flatMap(({ mostRows }) => mostRows ?? []);
  const mostRows = counts.length === files.length ? sum(counts) : undefined;
  const isUnpacked = unpack && shouldUnpack(sum(files.map(({ size }) => size)), mostRows, stream);
  // Another column may hold other images under the same names.
  const key = mapping.image ? sha256(JSON.stringify([hash, mapping.image, null])) : hash;
  const [first = path] = paths;
  const input: Input = {
    facts: { path, name, files: paths, sources, mostRows },
    read: () => readSources(sources),
    windows: options.windows ?? chooseWindows(stream, "files"),
    sha256: hash,
    files,
    unpackInto: isUnpacked ? join(cacheFolder(), "unpacked", key, "images") : undefined,
  };
  return readBenchmark(input, {
    ...options,
    findImages: async (images) =>
      (await folderAmong([imagesDir].flat(), images)) ?? findImagesFolder(first, images, notify),
    findTags: await readCategories(first, options.categories),
  });
}

/** Reads the rows that a program gives. Their image paths start from `imagesDir`, or the working folder. */
export function readProgramRows(
  values: Iterable<unknown> | AsyncIterable<unknown>,
  options: ReadOptions,
): Promise<Benchmark> {
  const path = "samples";
  const list = Array.isArray(values) ? [...values] : undefined;
  async function* read(): AsyncGenerator<RowBatch> {
    let number = 0;
    for await (const value of list ?? values) yield { path, rows: [{ number: ++number, value }] };
  }
  const windows = options.windows ?? chooseWindows(options.stream, "program");
  return readBenchmark(
    { facts: { path, name: path, mostRows: list?.length }, read, windows, isReadOnce: !list },
    { ...options, findImages: async () => [options.imagesDir ?? []].flat()[0] ?? "." },
  );
}

/** Makes a benchmark from rows that another reader gives, which are no file's own. */
export function benchmarkFromRows(
  source: Pick<RowSource, "path" | "columns" | "batches">,
  options: RowOptions & Pick<ReadOptions, "stream">,
): Promise<Benchmark> {
  const { path, columns } = source;
  async function* read(): AsyncGenerator<RowBatch> {
    for await (const rows of source.batches()) yield { path, columns, rows };
  }
  const windows = chooseWindows(options.stream, "files");
  return readBenchmark({ facts: { path, name: parse(path).name }, read, windows }, options);
}

/** Hashes the JSON list of all the samples that it has been given so far. */
function startSampleHash(): (samples: readonly Sample[]) => string {
  const hash = createHash("sha256").update("[");
  let separator = "";
  return (samples) => {
    for (const { id, imageKey, imagePath, instruction, target } of samples) {
      hash.update(separator + JSON.stringify([id, imageKey ?? imagePath, instruction, target]));
      separator = ",";
    }
    return hash.copy().update("]").digest("hex");
  };
}

async function readBenchmark(input: Input, options: RowOptions): Promise<Benchmark> {
  const { facts, files = [], isReadOnce = false, unpackInto } = input;
  async function* readPass(reader: SampleReader): AsyncGenerator<RowWindow, void> {
    const [store, hashSamples] = [new ImageStore(unpackInto), startSampleHash()];
    for await (const rows of cutWindows(input.read(), input.windows, parseMapping(options), store)) {
      const window = await orUnreadable(facts.path, () => reader.read(rows.files, rows.isLast));
      yield { ...window, sha256: input.sha256 ?? hashSamples(window.samples) };
    }
  }
  const reader = new SampleReader(options, files.length > 1);
  let firstPass: AsyncGenerator<RowWindow, void> | undefined = readPass(reader);
  const first = (await firstPass.next()).value as RowWindow;
  // No file stays open, so a later pass reads the first window's rows again.
  if (!isReadOnce) await firstPass.return();
  const layout = reader.layout as RowConventions;
  await checkUnchanged(files);

  async function* windows(): AsyncGenerator<RowWindow> {
    yield first;
    if (first.isLast) return;
    if (!isReadOnce)
      return yield* readAgain(readPass(new SampleReader(options, files.length > 1, layout)), first, files);
    const pass = firstPass;
    firstPass = undefined;
    if (!pass) throw new GelatoError("INVALID_INPUT", "These samples can be read only once. Give an array or a file.");
    yield* pass;
  }
  return {
    ...facts,
    ...layout.facts,
    imagesDir: layout.facts.imagesDir ?? (first.samples.some(({ imageKey }) => imageKey) ? unpackInto : undefined),
    sha256: first.sha256,
    first,
    windows,
    isRepeatable: first.isLast || !isReadOnce,
    checkUnchanged: () => checkUnchanged(files),
  };
}

async function findChange(files: readonly AnnotationFile[]): Promise<Finding | undefined> {
  for (const { source, hasChanged } of files) {
    const message = printable(`${source.path} changed while it was being read.`);
    if (await hasChanged()) return finding("annotations-changed", message, "Run again once nothing writes to it.");
  }
  return undefined;
}

async function checkUnchanged(files: readonly AnnotationFile[]): Promise<void> {
  const change = await findChange(files);
  if (change) throw new GelatoError("INVALID_INPUT", `${change.message} ${change.remedy}`);
}

/** Gives the windows of `pass` that follow the first, for as long as the files have the bytes that were hashed. */
async function* readAgain(
  pass: AsyncIterable<RowWindow>,
  first: RowWindow,
  files: readonly AnnotationFile[],
): AsyncGenerator<RowWindow> {
  let latest: RowWindow | undefined;
  let change: Finding | undefined;
  try {
    for await (const window of pass) {
      change = await findChange(files);
      if (change) break;
      if (latest) yield window;
      latest = window;
    }
  } catch (error) {
    change = await findChange(files);
    if (!change) throw error;
  }
  if (!change) return;
  // The bad row keeps the run from counting as complete, even if the finding is accepted.
  const badRows = [{ id: "(unread rows)", place: "The remaining rows", message: change.message }];
  yield { ...first, samples: [], badRows, findings: [...(latest ?? first).findings, change], isLast: true };
}
