// node scripts/bench/results.js [--samples N] [--folder DIR] [--only REGEX] [MAIN.js...]
// Times score, table, compare and audit on large made-up inputs, for each build's dist/cli/main.js (by default this
// one's). It prints wall time, CPU time and peak memory, and whether the builds' outputs are the same.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { samples: { type: "string", default: "160000" }, folder: { type: "string" }, only: { type: "string" } },
});
const ownBuild = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const builds = positionals.length > 0 ? positionals.map((path) => resolve(path)) : [ownBuild];
const count = Number(values.samples);
const folder = values.folder ?? mkdtempSync(join(tmpdir(), "gelato-bench-"));
const [WIDTH, HEIGHT] = [1920, 1080];

const CASES = [
  "score indented-a.json",
  "score lines-a.json",
  "score lines-a.json --json",
  "score lines-a.json -j annotations.jsonl",
  "score responses-a.jsonl -j annotations.jsonl",
  "score responses-a.jsonl -j annotations.jsonl --json",
  "score details-a.json",
  "score details-a.json -j annotations.jsonl",
  "table indented-a.json indented-b.json",
  "table lines-a.json lines-b.json",
  "table details-a.json details-b.json",
  "compare indented-a.json indented-b.json",
  "compare lines-a.json lines-b.json",
  "compare responses-a.jsonl responses-b.jsonl -j annotations.jsonl",
  "audit lines-a.json lines-b.json",
];

/**
 * Gives a number from 0 to 1 that depends only on its arguments.
 * @type {(index: number, salt: number) => number}
 */
function noise(index, salt) {
  const mixed = Math.imul(index + 1, 0x9e3779b1) ^ Math.imul(salt, 0x85ebca6b);
  return (Math.imul(mixed ^ (mixed >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
}

/** @param {number} index */
function annotation(index) {
  const [left, top] = [Math.floor(noise(index, 1) * 1800), Math.floor(noise(index, 2) * 1000)];
  return {
    id: `sample-${index}`,
    img_filename: `app-${index % 26}/screenshot-${Math.floor(index / 52)}.png`,
    instruction: `Open the settings of item ${index} in the side panel`,
    bbox: [left, top, left + 60, top + 40],
    img_size: [WIDTH, HEIGHT],
    application: `app-${index % 26}`,
    ui_type: index % 3 ? "text" : "icon",
  };
}

/** @param {number} index @param {string} model */
function answer(index, model) {
  const [left, top] = annotation(index).bbox;
  const isHit = noise(index, model === "a" ? 3 : 4) < 0.6;
  const [x, y] = [((left + 30) / WIDTH) * 1000, ((top + (isHit ? 20 : 70)) / HEIGHT) * 1000].map(Math.round);
  return { response: `(${x},${y})`, click: [(x / 1000) * WIDTH, (y / 1000) * HEIGHT], isHit };
}

/** @param {number} index @param {string} model */
function result(index, model) {
  const { id, img_filename, instruction, bbox, application, ui_type } = annotation(index);
  const { response, click, isHit } = answer(index, model);
  const tokens = [...response].map((letter) => letter.charCodeAt(0));
  const stages = ["decode", "resize", "vision", "prefill", "first_token", "generate", "total"];
  return {
    ...{ id, img_filename, instruction, response, finish_reason: "stop" },
    ...{ is_correct: isHit, predicted_click: click, error_msg: null, bbox, box_type: "bbox" },
    labels: { dataset_type: "made", source_file: "annotations.jsonl", application, ui_type, data_source: "unknown" },
    ...{ original_resolution: [WIDTH, HEIGHT], resized_resolution: [1920, 1088], tokens },
    logprobs: tokens.map((_, at) => -Math.round(noise(index, 5 + at) * 1e5) / 1e5),
    timing_ms: Object.fromEntries(stages.map((stage, at) => [stage, Math.round(noise(index, 20 + at) * 1e4) / 100])),
  };
}

/** @param {string} name @param {(index: number) => string} rowText */
function writeRows(name, rowText, [head, separator, tail] = ["", "\n", "\n"]) {
  const file = openSync(join(folder, name), "w");
  writeFileSync(file, head);
  for (let index = 0; index < count; index += 1) writeFileSync(file, (index > 0 ? separator : "") + rowText(index));
  writeFileSync(file, tail);
  closeSync(file);
}

/**
 * Gives the text before the list, between two of its items, and after it.
 * @param {object} object
 * @returns {[string, string, string]}
 */
function frame(object) {
  const [head, tail] = JSON.stringify(object, null, 2).split('"ITEMS"');
  return [head ?? "", ",\n    ", `${tail}\n`];
}

function makeInputs() {
  mkdirSync(folder, { recursive: true });
  for (const model of ["a", "b"]) {
    const correct = Array.from({ length: count }, (_, index) => answer(index, model).isHit).filter(Boolean).length;
    const figures = { correct, total: count, accuracy: correct / count };
    const log = frame({
      ...{ format_version: 1, ...figures, official: figures, findings: [], failed: [], sample_results: ["ITEMS"] },
      metadata: { model_path: `model-${model}`, dataset: "made", prompt_mode: "gelato", include_refusal: false },
    });
    /** @param {object} value */
    const indented = (value) => JSON.stringify(value, null, 2).replaceAll("\n", "\n    ");
    writeRows(`indented-${model}.json`, (index) => indented(result(index, model)), log);
    writeRows(`lines-${model}.json`, (index) => JSON.stringify(result(index, model)), log);
    writeRows(`responses-${model}.jsonl`, (index) =>
      JSON.stringify({ id: `sample-${index}`, response: answer(index, model).response }),
    );
    /** @param {number} index */
    const detail = (index) => {
      const { img_filename, instruction, ...rest } = annotation(index);
      const { response, click, isHit } = answer(index, model);
      const said = {
        raw_response: `<answer>{"coordinate": [${response.slice(1, -1)}]}</answer>`,
        pred: click,
        correctness: isHit ? "correct" : "wrong",
      };
      return indented({ ...rest, img_path: img_filename, prompt_to_evaluate: instruction, ...said });
    };
    writeRows(`details-${model}.json`, detail, frame({ metrics: {}, details: ["ITEMS"] }));
  }
  writeRows("annotations.jsonl", (index) => JSON.stringify(annotation(index)));
}

const REPORT_USAGE = `data:text/javascript,import { writeSync } from "node:fs";
  process.on("exit", () => writeSync(3, JSON.stringify(process.resourceUsage())));`;

/** @param {string} build @param {string} command @param {number} place */
function measure(build, command, place) {
  const path = join(folder, `output-${place}.txt`);
  const [output, start] = [openSync(path, "w"), performance.now()];
  const ended = spawnSync(process.execPath, ["--import", REPORT_USAGE, build, ...command.split(" ")], {
    cwd: folder,
    stdio: ["ignore", output, "pipe", "pipe"],
  });
  const seconds = (performance.now() - start) / 1000;
  closeSync(output);
  if (ended.status !== 0) throw new Error(`${build} ${command} failed:\n${ended.stderr}`);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(String(ended.output[3]));
  // Neither white space nor the order of a log's settings means anything, so a log counts up to its settings.
  const printed = readFileSync(path);
  const end = command.includes("--json") ? printed.lastIndexOf('\n  "metadata"') : printed.length;
  let length = 0;
  for (let at = 0; at < end; at += 1) if (printed[at] > 32) printed[length++] = printed[at];
  const digest = createHash("sha256").update(printed.subarray(0, length)).digest("hex");
  return { seconds, cpu: (userCPUTime + systemCPUTime) / 1e6, megabytes: (maxRSS * 1024) / 1e6, digest };
}

if (!existsSync(join(folder, "annotations.jsonl"))) makeInputs();
console.log(`${count} samples. Wall time, CPU time and peak memory of: ${builds.join(" | ")}`);
for (const command of CASES.filter((one) => new RegExp(values.only ?? "").test(one))) {
  const runs = builds.map((build, place) => measure(build, command, place));
  const cells = runs.map(({ seconds, cpu, megabytes }) =>
    [`${seconds.toFixed(1)} s`, `${cpu.toFixed(1)} s`, `${megabytes.toFixed(0)} MB`].map((cell) => cell.padStart(8)),
  );
  const [first, last] = [runs[0], runs[runs.length - 1]];
  const likeness = first.digest === last.digest ? "same output" : "OTHER OUTPUT";
  const verdict = runs.length > 1 ? [` ${(first.seconds / last.seconds).toFixed(1)}x, ${likeness}`] : [];
  console.log([command.padEnd(66), ...cells.map((some) => some.join("")), ...verdict].join(" |"));
}
if (!values.folder) rmSync(folder, { recursive: true });
