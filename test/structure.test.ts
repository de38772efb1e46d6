import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

// What each folder may import besides itself. In src, `support` is open to all.
const SOURCE = {
  cli: ["eval", "report", "engine", "runs"],
  library: ["eval", "runs"],
  eval: ["datasets", "grounding", "engine", "scoring", "runs", "hub", "geometry", "images"],
  report: ["runs", "scoring", "geometry"],
  runs: ["scoring", "geometry"],
  grounding: ["geometry"],
  datasets: ["geometry", "images", "scoring"],
  scoring: ["geometry"],
  engine: ["geometry", "images"],
  images: ["geometry"],
  hub: [],
  geometry: [],
  support: [],
};
const NATIVE = {
  binding: ["engine", "image", "parallel", "ops"],
  engine: ["scheduler", "models", "parallel", "ops"],
  models: ["layers", "checkpoint", "ops"],
  layers: ["ops", "parallel", "checkpoint"],
  ops: [],
  scheduler: [],
  image: [],
  parallel: [],
  checkpoint: [],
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
      .filter((target) => ![folder, "support", ...SOURCE[folder]].includes(target))
      .map((target) => `${path} -> ${target}`),
  );
  expect(strays).toEqual([]);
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
