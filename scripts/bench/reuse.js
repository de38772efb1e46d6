// What the caches save. `sweep` times a sweep against a separate run of each model, and takes a run's flags after `--`.
// `locate` times questions in turn on one screenshot, and asks a fresh model the second.
//   npm run bench:reuse -- sweep ADAPTER... -- -j a.json -i images --max-new-tokens 11
//   npm run bench:reuse -- locate MODEL IMAGE
import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { max, sum, zip } from "d3-array";
import { loadModel } from "../../dist/index.js";
import { textTable } from "../../dist/report/text-table.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";

const INSTRUCTIONS = [
  "Open the settings menu",
  "Close the second tab",
  "Click the search box at the top of the window",
];

/** @type {(words: string[]) => { seconds: number, logs: import("../../dist/index.js").Log[] }} */
function timed(words) {
  const folder = mkdtempSync(join(tmpdir(), "gelato-bench-"));
  const started = performance.now();
  execFileSync(process.execPath, [join(PACKAGE_ROOT, "dist/cli/main.js"), ...words, "-o", folder], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  const seconds = (performance.now() - started) / 1000;
  const logs = readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  rmSync(folder, { recursive: true });
  return { seconds, logs };
}

/** @type {(models: string[], flags: string[]) => void} */
function benchSweep(models, flags) {
  // So that neither side pays for the first reading of the weights.
  timed(["sweep", ...models, ...flags, "-n", "1", "--max-pixels", "10000"]);
  // Around the sweep, so that a machine's drift falls on both sides.
  const alone = (/** @type {string} */ model) => timed(["-m", model, ...flags]);
  const before = models.slice(0, models.length >> 1).map(alone);
  const swept = timed(["sweep", ...models, ...flags]);
  const separate = [...before, ...models.slice(before.length).map(alone)];
  const rows = separate.map(({ seconds, logs: [log] }) => {
    const twin = swept.logs.find(({ metadata }) => metadata.model_path === log.metadata.model_path) ?? swept.logs[0];
    const gaps = zip(log.sample_results, twin.sample_results).flatMap(([a, b]) => {
      deepStrictEqual(a.tokens, b.tokens);
      return zip(a.logprobs, b.logprobs).map(([x, y]) => Math.abs(x - y));
    });
    const times = [seconds, log.metadata.seconds.evaluate, twin.metadata.seconds.load, twin.metadata.seconds.evaluate];
    const first = log.sample_results[0].logprobs[0].toFixed(4);
    return [log.metadata.model_path, ...times.map((time) => time.toFixed(1)), first, String(max(gaps))];
  });
  const head = ["Model", "alone, s", "its samples", "swept: load", "samples", "first logprob", "largest gap"];
  console.log(textTable([head, ...rows]));
  const total = sum(separate, ({ seconds }) => seconds);
  const ratio = (total / swept.seconds).toFixed(2);
  console.log(
    `Separate runs: ${total.toFixed(0)} s. The sweep: ${swept.seconds.toFixed(0)} s, ${ratio} times as fast.`,
  );
}

/** @type {(path: string, image: string) => Promise<void>} */
async function benchLocate(path, image) {
  const askAll = async (/** @type {string[]} */ instructions) => {
    const model = await loadModel({
      model: path,
      promptMode: "gelato",
      coordinates: "thousandths",
      dtype: "float32",
      maxNewTokens: 11,
    });
    await model.locate(image, "Warm up", { maxPixels: 100_000 });
    const calls = [];
    for (const instruction of instructions) {
      const started = performance.now();
      calls.push({ ...(await model.locate(image, instruction)), seconds: (performance.now() - started) / 1000 });
    }
    await model.close();
    return calls;
  };
  const calls = await askAll(INSTRUCTIONS);
  const rows = calls.map(({ seconds, timings }, index) => [
    String(index + 1),
    ...[seconds, timings.prefill / 1000, timings.generate / 1000, seconds / calls[0].seconds].map((one) =>
      one.toFixed(3),
    ),
  ]);
  console.log(textTable([["Question", "seconds", "prefill", "further tokens", "over the first"], ...rows]));
  const [fresh] = await askAll([INSTRUCTIONS[1]]);
  deepStrictEqual(calls[1].response, fresh.response);
  const gap = Math.abs(Math.log(calls[1].confidence / fresh.confidence)).toExponential(1);
  console.log(
    `A fresh model gives the second answer too, in ${fresh.seconds.toFixed(1)} s: ${JSON.stringify(fresh.response)}`,
  );
  console.log(`Their mean log-probabilities differ by ${gap}.`);
}

const [kind, ...words] = process.argv.slice(2);
if (kind === "sweep") benchSweep(words.slice(0, words.indexOf("--")), words.slice(words.indexOf("--") + 1));
else if (kind === "locate") await benchLocate(words[0], words[1]);
else throw new Error("Give sweep or locate, as the top of this file shows.");
