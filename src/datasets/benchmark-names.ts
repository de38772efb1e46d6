/** A benchmark's name is its column in a table and its key in a program, so no two of one command may share it. */
import { dirname, resolve, sep } from "node:path";
import { groups } from "d3-array";
import type { Benchmark } from "./benchmark.js";

/** The shortest ends that tell the folders apart. They are empty where all are one folder. */
function tellingEnds(folders: readonly string[]): string[] {
  const parts = folders.map((folder) => resolve(folder).split(sep));
  const takeEnds = (length: number): string[] => parts.map((own) => (length > 0 ? own.slice(-length).join("/") : ""));
  const different = new Set(parts.map((own) => own.join(sep))).size;
  let length = 0;
  while (new Set(takeEnds(length)).size < different) length += 1;
  return takeEnds(length);
}

/** Two test.json become `web/test` and `mobile/test`. One file with two folders of images is `a (dark)` and so on. */
export function withDistinctNames(benchmarks: readonly Benchmark[]): Benchmark[] {
  const renamed = benchmarks.map((benchmark) => ({ ...benchmark }));
  const rename = (getFolder: (one: Benchmark) => string, nameWith: (name: string, end: string) => string): void => {
    for (const [name, namesakes] of groups(renamed, (one) => one.name)) {
      const ends = tellingEnds(namesakes.map(getFolder));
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
