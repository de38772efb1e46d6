// The time and peak memory that each limit takes to refuse, and that 100,000 samples and a 2 GB log take.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { textTable } from "../../dist/report/text-table.js";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const SAMPLES = 100_000;
const REPORT_PEAK =
  'data:text/javascript,process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))';
const scratch = mkdtempSync(join(tmpdir(), "gelato-limits-"));

/** @type {(name: string, flags: string[], expected: RegExp, keepAs?: string) => string[]} */
function measure(name, flags, expected, keepAs) {
  const started = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT_PEAK, ...flags], {
    cwd: scratch,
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
  const { oversizedCases } = await import(new URL("../../test/programs/oversized.js", import.meta.url).href);
  for (const [name, [flags, message]] of Object.entries(oversizedCases(scratch)))
    rows.push(measure(name, [CLI, ...(await flags())], message));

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
  const flags = [CLI, "score", responses, "-j", annotations];
  rows.push(measure(`score ${SAMPLES} responses`, flags, /50000\/100000/));
  rows.push(measure("the same with --json", [...flags, "--json"], /"correct": 50000/, log));
  rows.push(measure("score that log", [CLI, "score", log], /50000\/100000/));

  const long = [fileURLToPath(new URL("../../test/programs/long-answers.js", import.meta.url)), "28000", "77000"];
  rows.push(measure("a run of 2 GB, killed at 90%", [...long, "25200"], /peak/));
  rows.push(measure("the same, resumed", long, /25200 finished samples/));
  const large = join(scratch, readdirSync(scratch).find((name) => name.startsWith("grounding_eval_")) ?? "");
  rows.push(measure("score its log", [CLI, "score", large], /14000\/28000/));
  rows.push(measure("compare it with itself", [CLI, "compare", large, large], /28000 paired/));
  rows.push(measure("table it", [CLI, "table", large], /50.00%/));
  rows.push(measure("report it", [CLI, "report", large], /Report:/));
  console.log(textTable(rows));
} finally {
  rmSync(scratch, { recursive: true });
}
