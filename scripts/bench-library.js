// 64 concurrent `locate` calls against 64 single ones, with the event loop's delay; then what long use leaves behind.
import { deepStrictEqual } from "node:assert";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { loadModel } from "../dist/index.js";
import { textTable } from "../dist/report/text-table.js";

const { MODEL, QUESTIONS, measureLeaks } = await import(new URL("../test/helpers/leaks.js", import.meta.url).href);
/** @type {[string, string][]} */
const questions = QUESTIONS.slice(0, 64);
const ROUNDS = 7;

const model = await loadModel(MODEL);
const delay = monitorEventLoopDelay({ resolution: 1 });
const rows = [["Round", "single, ms", "concurrent, ms", "ratio", "loop delay p99, ms", "max"]];
for (let round = 0; round <= ROUNDS; round += 1) {
  const started = performance.now();
  const single = [];
  for (const question of questions) single.push(await model.locate(...question));
  const between = performance.now();
  delay.reset();
  delay.enable();
  const together = await Promise.all(questions.map((question) => model.locate(...question)));
  delay.disable();
  const [slow, fast] = [between - started, performance.now() - between];
  deepStrictEqual(
    together.map(({ response }) => response),
    single.map(({ response }) => response),
  );
  const figures = [slow, fast, slow / fast, delay.percentile(99) / 1e6, delay.max / 1e6];
  rows.push([round ? String(round) : "cold", ...figures.map((figure) => figure.toFixed(1))]);
}
await model.close();
console.log(textTable(rows));

if (!process.argv.includes("--speed-only")) {
  const { calls, rounds } = await measureLeaks(loadModel);
  console.table({
    "before calls": calls[0],
    "after 5,000": calls[1],
    "before loads": rounds[0],
    "after 20": rounds[1],
  });
}
