// The time and peak memory in which a function answers many rows, resumes them, and has them curated.
// Usage: node scripts/bench/rows.js [--rows 100000,1000000] [--kinds jsonl,parquet] [--answers 1]
import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readdirSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { textTable } from "../../dist/report/text-table.js";

const pathOf = (/** @type {string} */ relative) => fileURLToPath(new URL(relative, import.meta.url));
const [CLI, SELF, IMAGES] = ["../../dist/cli/main.js", "rows.js", "../../toy/benchmark/images"].map(pathOf);
const REPORT_PEAK =
  'data:text/javascript,process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))';
const BATCH = 10_000;

const { values: options } = parseArgs({
  options: {
    rows: { type: "string", default: "100000,1000000" },
    kinds: { type: "string", default: "jsonl,parquet" },
    answers: { type: "string", default: "1" },
    // For its own child processes.
    run: { type: "string" },
    output: { type: "string" },
    "die-after": { type: "string" },
  },
});

/** Two rows in three are hit. */
const boxOf = (/** @type {number} */ index) => (index % 3 ? [0.1, 0.1, 0.3, 0.3] : [0.6, 0.6, 0.9, 0.9]);
const instructionOf = (/** @type {number} */ index) => `Open the settings of the item that is numbered ${index}`;
/** @type {(start: number, count: number) => number[]} */
const indices = (start, count) => Array.from({ length: Math.min(BATCH, count - start) }, (_, at) => start + at);

/** @type {Record<string, (path: string, count: number) => Promise<void>>} */
const WRITERS = {
  /** Rows that name the toy benchmark's screenshots. */
  async jsonl(path, count) {
    const images = readdirSync(IMAGES ?? "");
    for (let start = 0; start < count; start += BATCH) {
      const rows = indices(start, count).map((index) => ({
        ...{ id: `item-${index}`, image_path: images[index % images.length], instruction: instructionOf(index) },
        ...{ bbox_xyxy: boxOf(index), site: `site-${index % 5}` },
      }));
      appendFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
    }
  },
  /** Each row has an image of its own inside it. */
  async parquet(path, count) {
    const [{ default: sharp }, writing] = await Promise.all([import("sharp"), import("hyparquet-writer")]);
    const blank = sharp({ create: { width: 320, height: 200, channels: 3, background: "grey" } });
    const png = await blank.png().toBuffer();
    /** @type {(some: number[]) => import("hyparquet-writer").ColumnSource[]} */
    const columnsOf = (some) => [
      { name: "image", type: "BYTE_ARRAY", data: some.map((index) => Buffer.concat([png, Buffer.from(`${index}`)])) },
      { name: "instruction", type: "STRING", data: some.map(instructionOf) },
      { name: "bbox_xyxy", type: "STRING", data: some.map((index) => JSON.stringify(boxOf(index))) },
      { name: "site", type: "STRING", data: some.map((index) => `site-${index % 5}`) },
    ];
    const schema = writing.schemaFromColumnData({ columnData: columnsOf([0]) });
    const writer = new writing.ParquetWriter({ writer: writing.fileWriter(path), schema });
    for (let start = 0; start < count; start += BATCH)
      await writer.write({ columnData: columnsOf(indices(start, count)) });
    await writer.finish();
  },
};

/** @type {(jsonFile: string) => Promise<void>} */
async function runChild(jsonFile) {
  const { evaluate } = await import("../../dist/index.js");
  let answered = 0;
  const [log] = await evaluate({
    ...{ model: () => "(200,200)", modelName: "function", answers: Number(options.answers) },
    ...{ jsonFile, imagesDir: IMAGES, groupBy: "site", outputDir: options.output, resume: true, samplesOnDisk: true },
    onEvent({ type }) {
      if (type !== "sample") return;
      if (++answered === 1) writeSync(2, `first ${process.uptime()}\n`);
      if (answered !== Number(options["die-after"])) return;
      writeSync(2, `peak ${process.resourceUsage().maxRSS}\nkilled\n`);
      process.kill(process.pid, "SIGKILL");
    },
  });
  console.log(`answered ${answered}, ${log?.correct} of ${log?.total}`);
}

/** @type {(flags: (string | undefined)[], expected: string) => string[]} */
function measure(flags, expected) {
  const started = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT_PEAK, ...flags.map(String)], {
    encoding: "utf8",
  });
  const seconds = (performance.now() - started) / 1000;
  if (!(stdout + stderr).includes(expected)) throw new Error(`Expected "${expected}", but got: ${stdout}${stderr}`);
  const [peak, first] = [/peak (\d+)/, /first ([\d.]+)/].map((pattern) => Number(pattern.exec(stderr)?.[1]));
  return [seconds.toFixed(1), first ? first.toFixed(1) : "", ((peak ?? 0) * 0.001024).toFixed(0)];
}

/** @type {(kind: string, count: number, scratch: string) => Promise<Record<string, string[]>>} */
async function measureAll(kind, count, scratch) {
  const data = join(scratch, `rows.${kind}`);
  await WRITERS[kind]?.(data, count);
  const [half, hits] = [count >> 1, count - Math.ceil(count / 3)];
  const run = (/** @type {string} */ name) => [
    SELF,
    "--run",
    data,
    "--answers",
    options.answers,
    "--output",
    join(scratch, name),
  ];
  const curate = [CLI, "curate", "-j", data, "-i", IMAGES, "--solved-by", join(scratch, "whole")];
  return {
    run: measure(run("whole"), `answered ${count}, ${hits} of ${count}`),
    "killed halfway": measure([...run("halves"), "--die-after", `${half}`], "killed"),
    resumed: measure(run("halves"), `answered ${count - half}, ${hits} of ${count}`),
    curate: measure([...curate, "-o", join(scratch, `kept.${kind}`), "--json"], `"kept": ${hits}`),
  };
}

if (options.run) await runChild(options.run);
else {
  for (const kind of options.kinds.split(",")) {
    const table = [[kind, "rows", "seconds", "first answer, s", "peak MB"]];
    for (const count of options.rows.split(",")) {
      const scratch = mkdtempSync(join(tmpdir(), "gelato-rows-"));
      const measured = await measureAll(kind, Number(count), scratch).finally(() =>
        rmSync(scratch, { recursive: true }),
      );
      table.push(...Object.entries(measured).map(([step, cells]) => [step, count, ...cells]));
    }
    console.log(`${textTable(table)}\n`);
  }
}
