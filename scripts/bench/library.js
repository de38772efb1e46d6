// 64 concurrent `locate` calls against 64 single ones, with the event loop's delay; then what long use leaves behind;
// then how long loadModel holds up the event loop, for the given models or for made-up ones.
//
//   node --expose-gc scripts/bench/library.js [--speed-only | --loading [MODEL...]]
import { deepStrictEqual } from "node:assert";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { loadModel } from "../../dist/index.js";
import { textTable } from "../../dist/report/text-table.js";

const { MODEL, QUESTIONS, measureLeaks } = await import(new URL("../../test/programs/leaks.js", import.meta.url).href);
/** @type {[string, string][]} */
const questions = QUESTIONS.slice(0, 64);
const ROUNDS = 7;

async function timeCalls() {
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
}

async function showLeaks() {
  const { calls, rounds } = await measureLeaks(loadModel);
  console.table({
    "before calls": calls[0],
    "after 5,000": calls[1],
    "before loads": rounds[0],
    "after 20": rounds[1],
  });
}

/** On a busy machine the delay includes waiting for a core. This thread's own CPU time does not. */
const threadMs = () => Number(readFileSync("/proc/thread-self/schedstat", "utf8").split(" ")[0]) / 1e6;

/** @type {(path: string) => Promise<number[]>} */
async function timeLoad(path) {
  globalThis.gc?.(); // of the load before
  const delay = monitorEventLoopDelay({ resolution: 1 });
  let [last, longest] = [threadMs(), 0];
  const ticks = setInterval(() => {
    const now = threadMs();
    [last, longest] = [now, Math.max(longest, now - last)];
  }, 1);
  delay.enable();
  await sleep(5); // the monitor counts from its first tick
  const started = performance.now();
  const model = await loadModel({ ...MODEL, model: path });
  const ms = performance.now() - started;
  await sleep(5);
  delay.disable();
  clearInterval(ticks);
  await model.close();
  return [ms, delay.percentile(99) / 1e6, delay.max / 1e6, longest];
}

/** @type {(given: string[]) => Promise<void>} */
async function timeLoads(given) {
  const { writeDeepCheckpoint } = await import(new URL("../../test/programs/long-listings.js", import.meta.url).href);
  const folder = mkdtempSync(join(tmpdir(), "gelato-bench-"));
  const rows = [["Model", "round", "load, ms", "loop delay p99, ms", "max", "longest turn, ms of CPU"]];
  try {
    const made = given.length > 0 ? [] : ["fused-experts", "separate-experts"].map((name) => join(folder, name));
    for (const path of made) await writeDeepCheckpoint(path, { separateExperts: path === made[1] });
    for (const path of [...given, ...made]) {
      for (const round of ["first", "again"])
        rows.push([basename(path), round, ...(await timeLoad(path)).map((figure) => figure.toFixed(0))]);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  console.log(textTable(rows));
}

const { values, positionals } = parseArgs({
  options: { "speed-only": { type: "boolean" }, loading: { type: "boolean" } },
  allowPositionals: true,
});
if (!values.loading) await timeCalls();
if (!values.loading && !values["speed-only"]) await showLeaks();
if (!values["speed-only"]) await timeLoads(positionals);
