import { basename, dirname, join, parse, resolve } from "node:path";
import { glob } from "tinyglobby";
import { chooseShards, isShard } from "../hub/splits.js";
import { listSome } from "../support/text.js";
import { savedShards } from "./saved-datasets.js";

/** The annotation files of one benchmark. */
export interface FileSet {
  /** The name is unset where only the folder can give one. */
  name?: string;
  files: string[];
}

/** Where two have one name, the first that is there is taken. `fewest` is for file names that anyone might choose. */
const PUBLISHED: [name: string, file: RegExp, fewest?: number][] = [
  ["OSWorld-G", /(^|\/)OSWorld-G\.json$/i],
  ["OSWorld-G_refined", /(^|\/)OSWorld-G_refined\.json$/i],
  ["screenspot", /(^|\/)screenspot_(mobile|desktop|web)\.json$/i],
  ["screenspot-v2", /(^|\/)screenspot_(mobile|desktop|web)_v2\.json$/i],
  ["screenspot-v2", /(^|\/)screenspot_(mobile|desktop|web)_v2_convert\.json$/i],
  ["ui-vision", /(^|\/)element_grounding_(basic|functional|spatial)\.json$/i],
  ["mmbench-gui-l2", /(^|\/)L2_annotations\.json$/i],
  [
    "venusbench-gd",
    /(^|\/)(element|spatial|visual|reason|reasoning|functional|refusal)_(grounding|spatial)\.json$/i,
    2,
  ],
  ["ui-i2e-bench", /(^|\/)I2E-bench-annotation\.jsonl$/i],
  // These are VLMEvalKit's files.
  ["screenspot-pro", /(^|\/)ScreenSpot_Pro_(Development|Creative|CAD|Scientific|Office|OS)\.tsv$/i],
  ["screenspot", /(^|\/)ScreenSpot_(Mobile|Desktop|Web)\.tsv$/i],
  ["screenspot-v2", /(^|\/)ScreenSpot_v2_(Mobile|Desktop|Web)\.tsv$/i],
  ["OSWorld-G", /(^|\/)OSWorld[-_]G\.tsv$/i],
  ["venusbench-gd", /(^|\/)VenusBench(-GD)?\.tsv$/i],
];
const NOT_ANNOTATIONS = /^(grounding_eval_|classification_result|dataset_info|dataset_dict|state\.json)/;

/** The benchmarks that a folder holds, as they are downloaded. */
export async function findFileSets(folder: string, split?: string): Promise<FileSet[]> {
  const found = await glob("**/*.{json,jsonl,csv,tsv,parquet,arrow}", {
    cwd: folder,
    deep: 2,
    caseSensitiveMatch: false,
    ignore: ["**/node_modules/**"],
  });
  const names = found.filter((name) => !NOT_ANNOTATIONS.test(basename(name))).sort();
  // A state.json may be left over beside other files.
  const mayBeSaved = names.length === 0 || names.some((name) => name.endsWith(".arrow"));
  const saved = mayBeSaved && (await savedShards(folder, split));
  if (saved) return [{ files: saved }];
  const toFileSet = (some: string[], name?: string): FileSet => ({
    name,
    files: some.map((file) => join(folder, file)),
  });

  const published: FileSet[] = [];
  for (const [name, pattern, fewest = 1] of PUBLISHED) {
    const matching = names.filter((file) => pattern.test(file));
    if (matching.length < fewest || published.some((set) => set.name === name)) continue;
    if (matching.some((file) => dirname(file) !== dirname(matching[0] ?? ""))) throw several(matching);
    published.push(toFileSet(matching, name));
  }
  if (published.length > 0) return published;

  const annotations = names.filter((name) => basename(dirname(resolve(folder, name))) === "annotations");
  if (annotations.length > 0) return [toFileSet(annotations)];
  if (names.some(isShard)) return [toFileSet(oneSplit(names, split))];
  const top = names.filter((name) => !name.includes("/"));
  if (top.length === 1) return [toFileSet(top, parse(top[0] ?? "").name)];
  if (top.length > 1 && top.every((name) => /_(windows|macos|linux)\.json$/.test(name))) return [toFileSet(top)];
  throw names.length > 0 ? several(names) : new Error("it holds no JSON, JSONL, CSV, TSV, parquet or Arrow file");
}

function oneSplit(names: string[], wanted: string | undefined): string[] {
  const files = chooseShards(names, wanted);
  const expected = Number(/-of-(\d+)/.exec(files[0] ?? "")?.[1] ?? files.length);
  if (files.length < expected) throw new Error(`it holds ${files.length} of ${expected} shards. Download the rest`);
  return files;
}

function several(names: string[]): Error {
  return new Error(`it is not clear which of its files are meant (${listSome(names, 6)}). Name one with --json-file`);
}
