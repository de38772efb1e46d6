// The time and peak memory that each limit takes to refuse, and that scoring 100,000 samples takes.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { textTable } from "../dist/report/text-table.js";

const SAMPLES = 100_000;
const REPORT_PEAK =
  'data:text/javascript,process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))';
const scratch = mkdtempSync(join(tmpdir(), "gelato-limits-"));

/** @type {(name: string, flags: string[], expected: RegExp, keepAs?: string) => string[]} */
function measure(name, flags, expected, keepAs) {
  const started = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT_PEAK, "dist/cli/main.js", ...flags], {
    encoding: "utf8",
    maxBuffer: 2 ** 29,
  });
  const seconds = (performance.now() - started) / 1000;
  if (!expected.test(stdout + stderr)) throw new Error(`${name} gave: ${stderr}`);
  if (keepAs) writeFileSync(keepAs, stdout);
  return [name, seconds.toFixed(2), (Number(/peak (\d+)/.exec(stderr)?.[1]) * 0.001024).toFixed(0)];
}

try {
  const rows = [["Case", "seconds", "peak MB"]];
  const { oversizedCases } = await import(new URL("../test/helpers/oversized.js", import.meta.url).href);
  for (const [name, [flags, message]] of Object.entries(oversizedCases(scratch)))
    rows.push(measure(name, await flags(), message));

  const [annotations = "", responses = "", log = ""] = ["a.json", "r.jsonl", "log.json"].map((name) =>
    join(scratch, name),
  );
  const samples = Array.from({ length: SAMPLES }, (_, id) => ({
    ...{ id, image_path: `${id >> 2}.png`, image_size: [1920, 1080], instruction: `Open the menu number ${id}` },
    bbox_xyxy: [100, 100, 300, 200],
  }));
  writeFileSync(annotations, JSON.stringify(samples));
  writeFileSync(
    responses,
    samples.map(({ id }) => JSON.stringify({ id, response: `(${id % 2 ? 100 : 900},150)` })).join("\n"),
  );
  const flags = ["score", responses, "-j", annotations];
  rows.push(measure(`score ${SAMPLES} responses`, flags, /50000\/100000/));
  rows.push(measure("the same with --json", [...flags, "--json"], /"correct": 50000/, log));
  rows.push(measure("score that log", ["score", log], /50000\/100000/));
  console.log(textTable(rows));
} finally {
  rmSync(scratch, { recursive: true });
}
