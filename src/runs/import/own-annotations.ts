/** The benchmark that a result file's own rows describe. */
import { existsSync } from "node:fs";
import { isAbsolute, join, parse } from "node:path";
import type { Benchmark, RowWindow } from "../../datasets/benchmark.js";
import { PROBES } from "../../datasets/images/image-files.js";
import { folderAmong } from "../../datasets/images/image-folder-choice.js";
import { benchmarkFromRows } from "../../datasets/read-benchmark.js";
import { describeBadRows } from "../../datasets/sample.js";
import type { Row } from "../../formats/rows.js";
import { recognise, screenSpotProGroup } from "../../scoring/benchmarks.js";
import { optionError } from "../../support/errors.js";
import type { ScoreSettings } from "../judging/rules.js";
import type { ResultFile, ResultRow } from "./result-file.js";

/** Gives the folders that all the images are in, the deepest first, and then none. Each ends in a slash. */
function commonFolders(rows: readonly ResultRow[]): string[] {
  const first = rows[0]?.image ?? "";
  const folders = [...first.matchAll(/\//g)].map(({ index }) => first.slice(0, index + 1));
  return ["", ...folders.filter((folder) => rows.every(({ image }) => image?.startsWith(folder)))].reverse();
}

/** Gives what its author's machine put before the benchmark's own image paths. */
function findImagesPrefix(rows: readonly ResultRow[], imagesDirs: readonly string[]): string {
  const folders = commonFolders(rows);
  if (folders.length === 1) return "";
  const askedBelow = (folder: string) =>
    rows.map(({ image = "", instruction = "" }) => ({
      img_filename: image.slice(folder.length),
      instruction: instruction.trim(),
    }));
  const isFound = (folder: string): boolean =>
    imagesDirs.some((root) =>
      rows.slice(0, PROBES).some(({ image = "" }) => existsSync(join(root, image.slice(folder.length)))),
    );
  const isApplication = (folder: string): boolean => screenSpotProGroup(`${parse(folder).base}/`) !== undefined;
  return (
    folders.findLast(isFound) ??
    folders.find((folder) => recognise(askedBelow(folder))) ??
    folders.find((folder) => /^([A-Z]:)?\//i.test(folder) && !isApplication(folder)) ??
    ""
  );
}

/** The benchmark has a sample for each of the file's `rows`, in their order. */
export async function openOwnAnnotations(file: ResultFile, settings: ScoreSettings): Promise<Benchmark> {
  const { path, recorded, rows } = file;
  const { boxFormat, imagesDir = [], groupBy } = settings;
  if (!file.holdsTargets)
    throw optionError(`${path} holds only responses. Give their annotations with --json-file.`, "json-file");
  const prefix = findImagesPrefix(rows, imagesDir);
  async function* batches(): AsyncGenerator<Row[]> {
    let next = 0;
    for await (const batch of file.annotations()) {
      const taken: Row[] = [];
      for (const { number, value } of batch) {
        // Some rows are in another language, or are further answers.
        if (number !== rows[next]?.number) continue;
        const image_path = rows[next++]?.image?.slice(prefix.length);
        taken.push({ number, value: prefix ? { ...value, image_path } : value });
      }
      if (taken.length > 0) yield taken;
    }
  }
  const benchmark = await benchmarkFromRows(
    { path, batches },
    {
      boxFormat: boxFormat === "auto" && recorded.box_format === "xyxy" ? "xyxy" : boxFormat,
      groupBy,
      findImages: async (images) =>
        (await folderAmong(imagesDir, images)) ?? (isAbsolute(prefix) && existsSync(prefix) ? prefix : undefined),
    },
  );
  const { samples, badRows } = benchmark.first;
  if (samples.length === 0 && badRows.length > 1) {
    const remedy = "No row can be read, so give their annotations with --json-file";
    throw optionError(`${describeBadRows(badRows)[0]}. ${remedy}.`, "json-file");
  }
  async function* windows(): AsyncGenerator<RowWindow> {
    let next = 0;
    for await (const window of benchmark.windows()) {
      for (const sample of window.samples) {
        const { id, image, instruction, annotationFile } = rows[next++] as ResultRow;
        sample.labels.source_file = annotationFile ?? sample.labels.source_file;
        // The row and its sample then hold one copy of each text.
        if (id === sample.id) sample.id = id;
        if (image === sample.imagePath) sample.imagePath = image;
        if (instruction === sample.instruction) sample.instruction = instruction;
      }
      yield window;
    }
  }
  return { ...benchmark, name: recorded.dataset ?? parse(path).name, windows };
}
