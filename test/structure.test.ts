// @quick
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

// From the top down. A folder may import only from the rows below its own.
const LAYERS = [
  ["cli", "library"],
  ["commands"],
  ["eval", "report"],
  ["analysis"],
  ["backends"],
  ["runs"],
  ["engine", "datasets"],
  ["formats"],
  ["options"],
  ["architectures", "methods"],
  ["hub", "images", "grounding", "scoring"],
  ["support", "geometry"],
];
const foldersBelow = (folder) => LAYERS.slice(LAYERS.findIndex((row) => row.includes(folder)) + 1).flat();
const NATIVE = {
  binding: ["engine", "image", "parallel", "ops", "checkpoint", "scheduler"],
  engine: ["scheduler", "models", "parallel", "ops"],
  models: ["layers", "checkpoint", "ops"],
  layers: ["ops", "parallel", "checkpoint"],
  ops: [],
  scheduler: [],
  image: [],
  parallel: [],
  checkpoint: ["ops"],
};

function filesOf(root) {
  return readdirSync(root, { recursive: true })
    .filter((path) => /\/.*\.(ts|h|cpp|cuh?)$/.test(path))
    .map((path) => ({ path, folder: path.split("/")[0], text: readFileSync(join(root, path), "utf8") }));
}

const foldersWith = (files, pattern) => [
  ...new Set(files.filter(({ text }) => pattern.test(text)).map(({ folder }) => folder)),
];

test("TypeScript folders import only what they may", () => {
  const strays = filesOf("src").flatMap(({ path, folder, text }) =>
    [...text.matchAll(/(?:from |import\()"(\.[^"]+)"/g)]
      .map(([, target]) => relative(".", join(dirname(path), target)).split("/")[0])
      .filter((target) => ![folder, ...foldersBelow(folder)].includes(target))
      .map((target) => `${path} -> ${target}`),
  );
  expect(strays).toEqual([]);
  expect(foldersWith(filesOf("src"), /./).sort()).toEqual(LAYERS.flat().sort());
});

test("no folder has more than 20 files directly in it", () => {
  // The manual names the toy benchmark's screenshots by their paths, so `toy/benchmark` is left as it is.
  const roots = ["src", "native", "test", "scripts", "docs", "examples", "toy/checkpoints", "toy/expected"];
  const files = roots.flatMap((root) => readdirSync(root, { recursive: true, withFileTypes: true }));
  const folders = files.flatMap((file) => (file.isFile() ? file.parentPath : []));
  const isCrowded = (folder) => folders.filter((one) => one === folder).length > 20;
  expect([...new Set(folders)].filter((folder) => !folder.includes("__pycache__") && isCrowded(folder))).toEqual([]);
});

test("one file uses hyparquet's inner modules, and none patches a prototype or reads unknown data by reflection", () => {
  const pathsWith = (pattern) => filesOf("src").flatMap(({ path, text }) => (pattern.test(text) ? path : []));
  expect(pathsWith(/from "hyparquet[\w-]*\/src\//)).toHaveLength(1);
  expect(pathsWith(/\.prototype\.\w+ = |\bObject\(|Reflect\.get\(/)).toEqual([]);
});

test("only the architectures' own files branch on a model's family", () => {
  const branching = (root) =>
    filesOf(root).filter(({ text }) => /[=!]=\s*"qwen|case "qwen|\/qwen-|make_qwen|kQwen/i.test(text));
  expect(foldersWith(branching("src"), /./)).toEqual(["architectures"]);
  expect(branching("native").filter(({ path }) => !/^models\/(architecture\.|qwen)/.test(path))).toEqual([]);
});

test("C++ folders include only what they may", () => {
  const strays = filesOf("native").flatMap(({ path, folder, text }) =>
    [...text.matchAll(/#include "(\w+)\//g)]
      .filter(([, target]) => ![folder, ...NATIVE[folder]].includes(target))
      .map(([, target]) => `${path} -> ${target}`),
  );
  expect(strays).toEqual([]);
});

test("Node, libtorch and CUDA each stay in their place", () => {
  const files = filesOf("native");
  expect(foldersWith(files, /<napi\.h>/)).toEqual(["binding"]);
  expect(foldersWith(files, /<(ATen|c10|torch)\//).filter((folder) => ["scheduler", "image"].includes(folder))).toEqual(
    [],
  );
  expect(
    foldersWith(files, /GELATO_CUDA|is_cuda|is_cpu/).filter((folder) => !["ops", "parallel"].includes(folder)),
  ).toEqual([]);
});
