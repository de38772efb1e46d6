/** Which `--images-dir` goes with which `--json-file`. */
import { resolve } from "node:path";
import type { ReadOptions } from "../datasets/read.js";
import { printable, someOf } from "../support/text.js";
import type { Notify } from "../support/watcher.js";

export interface FolderSources {
  jsonFile: readonly string[];
  benchmark: readonly string[];
  imagesDir?: string | readonly string[];
}

type Folders = Pick<ReadOptions, "imagesDir" | "lastImagesDir">;

/** Those of each `--json-file`, and the last, which serves everything else. Says so where the others do not count. */
export function imageFoldersOf(
  { jsonFile, benchmark, imagesDir = [] }: FolderSources,
  notify: Notify,
): { ofFiles: Folders[]; last: string | undefined } {
  const given = [imagesDir].flat();
  const last = given.at(-1);
  const isOther = (folder: string): boolean => resolve(folder) !== resolve(last ?? "");
  if (given.length === jsonFile.length)
    return { ofFiles: given.map((own) => ({ imagesDir: own, ...(isOther(own) && { lastImagesDir: last }) })), last };
  const dropped = new Set(given.filter(isOther));
  if (dropped.size > 0) {
    const counts = `There are ${given.length} --images-dir for ${jsonFile.length} --json-file`;
    const named = benchmark.length > 0 ? " (a --benchmark brings its own images, and takes none)" : "";
    notify(
      printable(
        `${counts}${named}, so they do not pair up. Only ${last} counts, not ${someOf(dropped)}. ` +
          "To pair them, give one for each --json-file, in the same order.",
      ),
    );
  }
  return { ofFiles: jsonFile.map(() => ({ imagesDir: last })), last };
}
