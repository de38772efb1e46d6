/** A benchmark's name is its column in a table and its key in a program, so no two of one command may share it. */
import { dirname, resolve, sep } from "node:path";
import { groups } from "d3-array";
import type { Benchmark } from "../datasets/sample.js";

/** The shortest ends that tell the folders apart. They are empty where all are one folder. */
function tellingEnds(folders: readonly string[]): string[] {
  const parts = folders.map((folder) => resolve(folder).split(sep));
  const endsOf = (length: number): string[] => parts.map((own) => (length > 0 ? own.slice(-length).join("/") : ""));
  const different = new Set(parts.map((own) => own.join(sep))).size;
  let length = 0;
  while (new Set(endsOf(length)).size < different) length += 1;
  return endsOf(length);
}

/** `web/test` and `mobile/test` for two files called test.json, or `a (dark)` and `a (light)` for one in two folders. */
export function withDistinctNames(benchmarks: readonly Benchmark[]): Benchmark[] {
  const renamed = benchmarks.map((benchmark) => ({ ...benchmark }));
  const rename = (folderOf: (one: Benchmark) => string, nameWith: (name: string, end: string) => string): void => {
    for (const [name, namesakes] of groups(renamed, (one) => one.name)) {
      const ends = tellingEnds(namesakes.map(folderOf));
      for (const [index, one] of namesakes.entries()) if (ends[index]) one.name = nameWith(name, ends[index]);
    }
  };
  rename(
    ({ path }) => dirname(path),
    (name, end) => `${end}/${name}`,
  );
  rename(
    ({ imagesDir = "." }) => imagesDir,
    (name, end) => `${name} (${end})`,
  );
  return renamed;
}
