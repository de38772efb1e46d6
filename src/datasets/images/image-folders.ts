/** Which `--images-dir` goes with which `--json-file`. */
import { resolve } from "node:path";
import { optionError } from "../../support/errors.js";
import { type Finding, finding } from "../../support/findings.js";
import { printable } from "../../support/text.js";
import type { Benchmark } from "../benchmark.js";
import { foldersBeside, otherImageIn } from "./image-files.js";

export interface FolderSources {
  jsonFile: readonly string[];
  benchmark: readonly string[];
  /** A program's rows, which come after the files. */
  samples?: unknown;
  imagesDir?: string | readonly string[];
  /** Some of the folders may be meant for logs, as in `report`, so any number will do. */
  servesLogs?: boolean;
}

/** The folders in which each `--json-file`, by its index, may have its images. Throws if they do not pair up. */
export function pairImageFolders(sources: FolderSources): (index: number) => string[] {
  const { jsonFile, benchmark, samples, imagesDir = [], servesLogs } = sources;
  const given = [imagesDir].flat();
  const pairs = given.length === jsonFile.length || (samples !== undefined && given.length === jsonFile.length + 1);
  if (given.length > 1 && pairs) return (index) => given.slice(index, index + 1);
  const isUnused = given.length > 0 && benchmark.length > 0 && jsonFile.length === 0 && !samples;
  if (servesLogs || (given.length <= 1 && !isUnused)) return () => given;
  const counts = `There are ${given.length} --images-dir for ${jsonFile.length} --json-file`;
  const named = benchmark.length > 0 ? " (a --benchmark brings its own images, and takes none)" : "";
  const remedy = jsonFile.length > 1 ? "Give one for all, or one for each, in the same order" : "Give only one";
  throw optionError(
    isUnused ? "A --benchmark brings its own images. Leave out --images-dir." : `${counts}${named}. ${remedy}.`,
    "images-dir",
  );
}

/** Whether its `--images-dir` would show `benchmark` the images of one of the `others`, which have the same names. */
export function sharedImagesFindings(
  benchmark: Benchmark,
  others: readonly Benchmark[],
  { imagesDir = [] }: Pick<FolderSources, "imagesDir">,
): Finding[] {
  const [folders, given] = [[imagesDir].flat(), benchmark.imagesDir];
  if (given === undefined || !folders.includes(given) || !benchmark.files) return [];
  const isPaired = folders.length > 1;
  for (const other of others.filter((one) => one !== benchmark && (isPaired || one.imagesDir === given))) {
    const names = new Set(other.first.samples.map(({ imagePath }) => imagePath));
    const shared = benchmark.first.samples.filter(({ imagePath }) => names.has(imagePath));
    const [own, theirs] = [benchmark, other].map(({ files: [file] = [] }) => file && foldersBeside(file, shared)[0]);
    // A folder of its own is the user's choice, unless it is the one beside the other benchmark.
    if (isPaired && !(theirs && resolve(theirs) === resolve(given))) continue;
    // Two versions of one benchmark have the same images beside them, and the flag then replaces both alike.
    const name = own && (!theirs || otherImageIn(own, theirs, shared)) && otherImageIn(own, given, shared);
    if (!name) continue;
    const message = `${benchmark.path} and ${other.path} both name ${name}, and the first would take it from --images-dir ${given}, but ${own} has another image of that name.`;
    const remedy = "Give an --images-dir for each --json-file, in the same order, or none.";
    return [finding("shared-images", printable(message), remedy)];
  }
  return [];
}
