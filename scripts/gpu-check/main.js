// Builds against the PyTorch at hand, checks the fast ops and the toy checkpoints on every card, times the full 30B
// shape beside transformers, and writes one report. Without a GPU it does the same on the CPU, with a small shape.
//
//   npm run gpu-check -- [REPORT_FILE]
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { openHost } from "../../dist/backends/host.js";
import { diagnose } from "../../dist/engine/setup/diagnose.js";
import { describeError } from "../../dist/support/errors.js";
import { checkCaches } from "./caches.js";
import { checkLoading } from "./loading.js";
import { benchmarkCandidates, checkChoices } from "./ops.js";
import { checkSampling } from "./sampling.js";
import { benchmark, benchmarkQwen35, timeTransformers } from "./speed.js";
import { checkToys } from "./toys.js";
import { checkWidths } from "./widths.js";

const report = resolve(process.env.INIT_CWD ?? ".", process.argv[2] ?? "gpu-check-report.md");
const scratch = mkdtempSync(join(tmpdir(), "gelato-check-"));
const started = performance.now();
/** @type {import("./context.js").Context | undefined} */
let context;

/** Each section is written as it ends, so that a run which is cut off still leaves a report. @type {(title: string, check: () => Promise<import("./context.js").Section>) => Promise<void>} */
async function section(title, check) {
  const { passed, text } = await check().catch((error) => ({ passed: false, text: describeError(error) }));
  const seconds = Math.round((performance.now() - started) / 1000);
  const part = `\n## ${title}: ${passed ? "ok" : "FAILED"} (at ${seconds} s)\n\n~~~\n${text}\n~~~\n`;
  appendFileSync(report, part);
  process.stdout.write(part);
  if (!passed) process.exitCode = 1;
}

writeFileSync(report, `# gpu-check, ${new Date().toISOString()}\n`);
await section("Build", async () => {
  context = { host: await openHost({ device: "auto", dtype: "auto" }, { notify: console.error }), scratch };
  const findings = await diagnose();
  const text = findings.map(({ subject, detail }) => `${subject}: ${detail}`).join("\n");
  return { passed: findings.every(({ state }) => state === "ok"), text };
});
const checks = {
  "Every candidate of every op": benchmarkCandidates,
  "What the self-check chooses": checkChoices,
  "Toy checkpoints against the reference": checkToys,
  "Sampling against transformers": checkSampling,
  "Cached prefixes and features against the reference": checkCaches,
  "Real widths against transformers": checkWidths,
  Loading: checkLoading,
  "Speed on ScreenSpot-Pro's sizes, with random weights": benchmark,
  "A typical sample under transformers": timeTransformers,
  "Speed of Qwen3.5 on those sizes": benchmarkQwen35,
};
for (const [title, check] of Object.entries(checks)) {
  const built = context;
  if (built) await section(title, () => check(built));
}
rmSync(scratch, { recursive: true });
console.log(`\nReport: ${report}`);
if (context?.costs) {
  const path = `${report.replace(/(-report)?\.md$/, "")}-costs.json`;
  writeFileSync(path, `${JSON.stringify(context.costs, null, 2)}\n`);
  console.log(`Costs, for plan --costs: ${path}`);
}
