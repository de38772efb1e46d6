// What a run and a sweep spend outside their samples, through the command line.
//
//   node scripts/bench/startup.js first MODEL ANNOTATIONS IMAGES [FLAG...]
//   node scripts/bench/startup.js sweep 'RUN/global_step_*' ANNOTATIONS IMAGES [FLAG...]
//
// `first` answers one sample with weights that are new to the cache, and then again. `sweep` always finds them new.
// The weights' files are touched, and stay in the page cache. GELATO_CLI names another checkout's dist/cli/main.js.
import { mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { median, sum } from "d3-array";
import { globSync } from "tinyglobby";
import { runProgram } from "../../dist/engine/setup/system.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";

const [kind, model, annotations, images, ...more] = process.argv.slice(2);
const cli = process.env.GELATO_CLI ?? join(PACKAGE_ROOT, "dist/cli/main.js");
const FLAGS = ["-m", model, "-j", annotations, "-i", images, "--prompt-mode", "gelato", "--max-pixels", "1000000"];
const ROUNDS = kind === "first" ? 3 : 1;

function touchWeights() {
  for (const path of globSync(`${model}/**/*.{safetensors,pt}`, { absolute: true }))
    utimesSync(path, new Date(), new Date());
}

/** @type {(...words: string[]) => Promise<{ seconds: number, outside: number, gigabytes: number }>} */
async function time(...words) {
  const folder = mkdtempSync(join(tmpdir(), "gelato-startup-"));
  const command = [process.execPath, cli, ...words, ...FLAGS, "--max-new-tokens", "11", "-o", folder, ...more];
  const started = performance.now();
  // The kernel adds what a process has read to the count of the parent that waits for it.
  const { ok, stdout, output } = await runProgram("sh", ["-c", '"$@" && cat /proc/$$/io', "sh", ...command]);
  const seconds = (performance.now() - started) / 1000;
  if (!ok) throw new Error(output);
  const logs = readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  rmSync(folder, { recursive: true });
  const outside = seconds - sum(logs, ({ metadata }) => metadata.seconds.evaluate);
  return { seconds, outside, gigabytes: Number(/^rchar: (\d+)/m.exec(stdout)?.[1]) / 1e9 };
}

const figures = [];
for (let round = 0; round < ROUNDS; round += 1) {
  touchWeights();
  if (kind === "first") {
    const [first, later] = [await time("run", "-n", "1"), await time("run", "-n", "1")];
    console.log(
      `${first.seconds.toFixed(2)} s, reading ${first.gigabytes.toFixed(3)} GB, and then ${later.seconds.toFixed(2)} s`,
    );
    figures.push(first.seconds / later.seconds);
  } else {
    const { seconds, outside } = await time("sweep");
    console.log(`${outside.toFixed(2)} s of ${seconds.toFixed(2)} s outside the samples`);
    figures.push(outside);
  }
}
console.log(`Median: ${median(figures)?.toFixed(2)}${kind === "first" ? " times as long" : " s"}`);
