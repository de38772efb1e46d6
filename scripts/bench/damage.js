// Reads many damaged parquet and Arrow files in one process, and prints the slowest one's time and the peak memory.
// It fails if a file takes over a second or 300 MB, or is read with another number of rows than the sound one has.
// Usage: node scripts/bench/damage.js [--files 100000] [--seed 1] [--first 1]
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { parseArgs } from "node:util";
import { countRows, drawDamagedFile, readOrRefuse } from "../../test/formats/damage.js";

const [MOST_SECONDS, MOST_MB] = [1, 300];
const { values: options } = parseArgs({
  options: {
    files: { type: "string", default: "100000" },
    seed: { type: "string", default: "1" },
    first: { type: "string", default: "1" },
  },
});

const cpuSeconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
const peakMb = () => process.resourceUsage().maxRSS * 0.001024;

const folder = mkdtempSync(join(tmpdir(), "gelato-damage-"));
const soundRows = new Map();
let slowest = { seconds: 0, name: "" };
let refused = 0;
const slowRounds = [];
const [first, files] = [Number(options.first), Number(options.files)];
for (let round = first; round < first + files; round += 1) {
  const { name, bytes } = drawDamagedFile(options.seed, round);
  if (!soundRows.has(name)) soundRows.set(name, await countRows(name));
  const path = join(folder, `${round}${extname(name)}`);
  writeFileSync(path, bytes);
  const started = cpuSeconds();
  const outcome = await readOrRefuse(path);
  const seconds = cpuSeconds() - started;
  if (seconds > slowest.seconds) slowest = { seconds, name: `${name} in round ${round}` };
  if (seconds > MOST_SECONDS) slowRounds.push(round);
  if (typeof outcome === "string") refused += 1;
  else if (outcome !== soundRows.get(name)) throw new Error(`${path}, made from ${name}, gave ${outcome} rows`);
  rmSync(path);
}
rmSync(folder, { recursive: true });
console.log(`${options.files} damaged files, ${refused} refused, in ${cpuSeconds().toFixed(0)} s of CPU time`);
console.log(`The slowest took ${slowest.seconds.toFixed(3)} s of CPU time, and was made from ${slowest.name}`);
console.log(`The peak RSS was ${peakMb().toFixed(0)} MB`);
if (peakMb() > MOST_MB) process.exitCode = 1;
// Once a damaged page has made fzstd index out of range, V8 runs it some ten times slower for all later files. A command
// ends at its first damaged file, so a slow file is judged in a process of its own.
for (const round of slowRounds) {
  const alone = [...process.argv.slice(1, 2), "--seed", options.seed, "--first", `${round}`, "--files", "1"];
  if (files === 1 || spawnSync(process.execPath, alone, { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}
