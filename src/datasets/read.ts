import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { basename, dirname, join, parse, resolve } from "node:path";
import { z } from "zod";
import { causeOf, GelatoError } from "../support/errors.js";
import { hashFile, readBounded, sha256 } from "../support/files.js";
import { readJson } from "../support/json.js";
import { LIMITS } from "../support/limits.js";
import { decodeText } from "../support/text.js";
import type { Notify } from "../support/watcher.js";
import { foldName, IMAGE_FIELDS, INSTRUCTION_FIELDS } from "./fields.js";
import { csvRows } from "./files/csv.js";
import { unpackParquet } from "./files/parquet.js";
import { jsonRows, looksLikeJson, numberRows, type Row } from "./files/rows.js";
import { benchmarksIn } from "./folders.js";
import { findImagesFolder } from "./image-files.js";
import type { Benchmark } from "./sample.js";
import { makeSamples, type Reading, type RowFile } from "./samples.js";

export interface ReadOptions extends Omit<Reading, "findImages"> {
  imagesDir?: string;
  /** OSWorld-G's `classification_result.json`, if it is not beside the annotations. */
  categories?: string;
  /** For a folder whose own name says nothing. */
  name?: string;
  /** Of a folder of parquet files. */
  split?: string;
  notify?: Notify;
}

const classification = z.object({ classified: z.record(z.string(), z.array(z.object({ id: z.string() }))) });

/** The benchmark in a file, or those in a folder. */
export function readBenchmarks(path: string, options: ReadOptions = {}): Promise<Benchmark[]> {
  return orUnreadable(path, async () => {
    if (!(await stat(path)).isDirectory()) return [await readFiles(path, parse(path).name, [path], options)];
    const folderName = options.name ?? basename(resolve(path).replace(/\/(annotations|data)$/, ""));
    const benchmarks: Benchmark[] = [];
    for (const { name, files } of await benchmarksIn(path, options.split))
      benchmarks.push(
        await readFiles(files.length > 1 ? path : (files[0] ?? path), name ?? folderName, files, options),
      );
    return benchmarks;
  });
}

/** A benchmark from rows that a program made. Their image paths start from `imagesDir`, or the working folder. */
export async function benchmarkOfRows(
  source: Iterable<unknown> | AsyncIterable<unknown>,
  options: ReadOptions,
): Promise<Benchmark> {
  const path = "samples";
  const values: unknown[] = [];
  for await (const value of source) values.push(value);
  const findImages = async (): Promise<string> => options.imagesDir ?? ".";
  const made = await orUnreadable(path, () =>
    makeSamples([{ path, rows: numberRows(values) }], { ...options, findImages }),
  );
  const essence = made.samples.map(({ id, imagePath, instruction, target }) => [id, imagePath, instruction, target]);
  return { ...made, path, name: path, sha256: sha256(JSON.stringify(essence)) };
}

async function orUnreadable<T>(path: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof GelatoError) throw error;
    throw new GelatoError("INVALID_INPUT", `Cannot read the annotations ${path}: ${causeOf(error)}.`);
  }
}

async function readFiles(path: string, name: string, paths: string[], options: ReadOptions): Promise<Benchmark> {
  const [first = path] = paths;
  const { files, hash, imagesDir } = await (/\.parquet$/i.test(first) ? readParquet(paths) : readTexts(paths));
  const findImages: Reading["findImages"] = async (imagePaths) =>
    imagesDir ?? options.imagesDir ?? findImagesFolder(first, imagePaths, options.notify ?? (() => {}));
  const made = await makeSamples(files, { ...options, findImages });

  const beside = join(dirname(first), "classification_result.json");
  const categories = options.categories ?? (existsSync(beside) ? beside : undefined);
  if (categories) {
    const { classified } = await readJson(categories, classification, "INVALID_INPUT");
    const members = Object.entries(classified).map(([tag, rows]) => ({ tag, ids: new Set(rows.map(({ id }) => id)) }));
    for (const sample of made.samples)
      sample.tags = members.filter(({ ids }) => ids.has(sample.id)).map(({ tag }) => tag);
  }
  return { ...made, path, name, sha256: hash };
}

interface Contents {
  files: RowFile[];
  hash: string;
  imagesDir?: string;
}

function jointHash(hashes: string[]): string {
  return hashes.length > 1 ? sha256(hashes.join()) : hashes.join();
}

async function readParquet(paths: string[]): Promise<Contents> {
  const hash = jointHash(await Promise.all(paths.map((path) => hashFile(path))));
  const { rows, imagesDir } = await unpackParquet(paths, hash);
  return { files: paths.map((path, index) => ({ path, rows: rows[index] ?? [] })), hash, imagesDir };
}

async function readTexts(paths: string[]): Promise<Contents> {
  const files: (RowFile & { hash: string })[] = [];
  for (const path of paths) {
    await orUnreadable(path, async () => {
      const bytes = await readBounded(path, LIMITS.annotationBytes);
      if (bytes.toString("latin1", 0, 4) === "PK\x03\x04")
        throw new Error("it is a zip archive or a spreadsheet. Unpack it, or save it as CSV");
      files.push({ path, rows: rowsOfText(decodeText(bytes), path), hash: sha256(bytes) });
    });
  }
  return { files, hash: jointHash(files.map(({ hash }) => hash)) };
}

function rowsOfText(text: string, path: string): Row[] {
  if (text.trim() === "") return [];
  if (text.startsWith("version https://git-lfs")) throw new Error("it is only a Git LFS pointer. Run: git lfs pull");
  if (looksLikeJson(text)) return jsonRows(text);
  const isHeader = (names: string[]): boolean =>
    [IMAGE_FIELDS, INSTRUCTION_FIELDS].every((fields) =>
      names.some((name) => fields.some((field) => foldName(field) === foldName(name))),
    );
  const rows = csvRows(text, isHeader);
  if (rows) return rows;
  if (/\.jsonl?$/i.test(path)) return jsonRows(text);
  throw new Error('no line near its top names the columns "image_path" and "instruction". See docs/benchmarks.md');
}
