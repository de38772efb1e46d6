// Runs gelato-eval and each installed peer in turn on the same work, checks that the answers agree, and prints the
// ratios. Loading is left out on every side.
//
//   npm run bench:peers -- -m MODEL -j ANNOTATIONS [-j ...] -i IMAGES --python PYTHON [--python ...]
//
// Each --python is an environment: one with vLLM runs vLLM, and any other runs its own version of transformers.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { runProgram } from "../dist/engine/setup/system.js";
import { evaluate } from "../dist/index.js";
import { textTable } from "../dist/report/text-table.js";
import { causeOf } from "../dist/support/errors.js";

/** @typedef {{ name: string, python: string, script: string }} Peer */
/** @typedef {{ id: string, tokens: number[], seconds: number }} PeerAnswer */

const { values: flags } = parseArgs({
  options: {
    model: { type: "string", short: "m", default: "" },
    "json-file": { type: "string", short: "j", multiple: true, default: [] },
    "images-dir": { type: "string", short: "i", default: "" },
    python: { type: "string", multiple: true, default: ["python3"] },
    "prompt-mode": { type: "string", default: "gelato" },
    "max-pixels": { type: "string", default: "1000000" },
    "max-new-tokens": { type: "string", default: "11" },
    "max-batch-tokens": { type: "string" },
    threads: { type: "string", default: String(availableParallelism()) },
    device: { type: "string", default: "auto" },
    dtype: { type: "string", default: "auto" },
  },
});
process.chdir(process.env.INIT_CWD ?? ".");
const scratch = mkdtempSync(join(tmpdir(), "gelato-peers-"));

/** @type {(python: string) => Promise<Peer[]>} */
async function peerIn(python) {
  for (const [name, script] of Object.entries({ vllm: "run_vllm.py", transformers: "run_reference.py" })) {
    const { ok, stdout } = await runProgram(python, [
      "-c",
      `import importlib.metadata as m; print(m.version("${name}"))`,
    ]);
    if (ok) return [{ name: `${name} ${stdout.trim()}`, python, script }];
  }
  console.error(`${python} has neither vLLM nor transformers, and is left out.`);
  return [];
}

/** @type {(jsonFile: string) => Promise<import("../dist/index.js").Log>} */
async function runOurs(jsonFile) {
  const options = {
    model: flags.model,
    jsonFile,
    imagesDir: flags["images-dir"],
    outputDir: scratch,
    includeRefusal: true,
    promptMode: flags["prompt-mode"],
    maxPixels: Number(flags["max-pixels"]),
    maxNewTokens: Number(flags["max-new-tokens"]),
    maxBatchTokens: flags["max-batch-tokens"] && Number(flags["max-batch-tokens"]),
    threads: Number(flags.threads),
    device: flags.device,
    dtype: flags.dtype,
    numGpus: 1,
  };
  const [log] = await evaluate(/** @type {import("../dist/index.js").EvaluateOptions} */ (options));
  if (!log || log.failed.length > 0) throw new Error(`gelato-eval could not run: ${log?.failed[0]?.cause}`);
  return log;
}

/** @type {(peer: Peer, ours: import("../dist/index.js").Metadata) => Promise<PeerAnswer[]>} */
async function runPeer({ python, script }, ours) {
  const out = join(scratch, "answers.jsonl");
  const { ok, output } = await runProgram(
    python,
    [
      ...[fileURLToPath(new URL(`reference/${script}`, import.meta.url)), ours.model_path, ours.annotations_path],
      ...[
        String(ours.images_dir),
        "--out",
        out,
        "--timed",
        "--prompt-mode",
        ours.prompt_mode,
        "--dtype",
        String(ours.dtype),
      ],
      ...["--max-pixels", String(ours.max_pixels), "--max-new-tokens", String(ours.max_new_tokens)],
      ...["--device", ours.devices?.[0] === "cpu" ? "cpu" : "cuda"],
    ],
    { OMP_NUM_THREADS: flags.threads, PYTHONDONTWRITEBYTECODE: "1" },
  );
  if (!ok) throw new Error(output.trim().split("\n").slice(-5).join("\n"));
  return readFileSync(out, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** @type {(jsonFile: string, peers: Peer[]) => Promise<string[][]>} */
async function compare(jsonFile, peers) {
  console.error(`${jsonFile}: gelato-eval`);
  const { metadata, sample_results: ours, total } = await runOurs(jsonFile);
  const ourSeconds = metadata.seconds.evaluate / total;
  const rows = [[`${metadata.dataset}: gelato-eval`, ourSeconds.toFixed(3), "", ""]];
  for (const peer of peers) {
    console.error(`${jsonFile}: ${peer.name}`);
    try {
      const answers = await runPeer(peer, metadata);
      const seconds = answers.reduce((sum, answer) => sum + answer.seconds, 0) / total;
      const same = ours.filter(({ tokens }, index) => isDeepStrictEqual(tokens, answers[index]?.tokens)).length;
      rows.push([`  ${peer.name}`, seconds.toFixed(3), `${(seconds / ourSeconds).toFixed(2)}x`, `${same}/${total}`]);
      // In bfloat16, two sound engines part at near ties.
      if (same < total && metadata.dtype === "float32") process.exitCode = 1;
    } catch (error) {
      console.error(causeOf(error));
      rows.push([`  ${peer.name}`, "failed", "", ""]);
      process.exitCode = 1;
    }
  }
  return rows;
}

try {
  if (flags["json-file"].length === 0) throw new Error("Usage: -m MODEL -j ANNOTATIONS -i IMAGES --python PYTHON");
  const peers = (await Promise.all(flags.python.map(peerIn))).flat();
  const rows = [["Work and engine", "s a sample", "our speed-up", "same tokens"]];
  for (const jsonFile of flags["json-file"]) rows.push(...(await compare(jsonFile, peers)));
  console.log(textTable(rows));
} catch (error) {
  console.error(causeOf(error));
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
