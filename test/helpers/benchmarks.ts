import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readBenchmarks } from "../../src/datasets/read-benchmark.js";
import { describeBadRows } from "../../src/datasets/sample.js";
import { readJson, scratch, TOY_BENCHMARK } from "./files";

export const TOY_ROWS = readJson(TOY_BENCHMARK.jsonFile);
export const BOX_ROWS = TOY_ROWS.filter(({ box_type }) => box_type === "bbox");
export const asSize = ([left, top, right, bottom]) => [left, top, right - left, bottom - top];
export const asShares = (box, [width, height], whole = 1) =>
  box.map((value, index) => (whole * value) / (index % 2 ? height : width));

/** A folder with these files. The toy screenshots are copied into each of `imageFolders`. */
export function folderWith(files, ...imageFolders) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isRaw = typeof content === "string" || ArrayBuffer.isView(content);
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  for (const name of imageFolders) cpSync(TOY_BENCHMARK.imagesDir, join(folder, name), { recursive: true });
  return folder;
}

/** Each benchmark comes with the samples, findings and problems of its first window. */
export async function readAll(path, options = {}) {
  return (await readBenchmarks(path, options)).map((benchmark) => {
    const { samples, findings, badRows } = benchmark.first;
    return { ...benchmark, samples, findings, problems: describeBadRows(badRows) };
  });
}

export async function readOne(path, options = {}) {
  const [benchmark, ...others] = await readAll(path, options);
  expect([...benchmark.problems, ...others]).toEqual([]);
  return benchmark;
}

export const messagesOf = ({ findings }) => findings.map(({ message }) => message);

/** The samples ask what the toy `rows` do, with their boxes. */
export function expectBoxes({ samples }, rows = BOX_ROWS) {
  expect(
    samples.map(({ instruction, target }) => [
      instruction,
      ...target.box.map((value) => Math.round(value * 1e3) / 1e3),
    ]),
  ).toEqual(rows.map(({ instruction, bbox_xyxy }) => [instruction, ...bbox_xyxy]));
}
