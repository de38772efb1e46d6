import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runProgram } from "../../../dist/engine/setup/system.js";
import { PACKAGE_ROOT } from "../../../dist/support/package.js";
import { sum } from "../../../dist/support/units.js";
import { flags, passOn, SHARED_FLAGS } from "./flags.js";
import { scratch, timeProgram } from "./process.js";

/** @typedef {{ name: string, python: string, script: string, dtype?: string }} Peer */
/** @typedef {import("./process.js").Run} Run */
/** @typedef {import("./ours.js").OurRun} OurRun */

const SCRIPTS = { vllm: "run_vllm.py", openvino_genai: "run_openvino.py", transformers: "run_reference.py" };

/** @type {(given: string) => Promise<Peer[]>} */
export async function peersIn(given) {
  const [python, own] = given.split(/:(?=bfloat16$|float32$)/);
  const dtypes = own ? [own] : flags["peer-dtype"];
  for (const [name, script] of Object.entries(SCRIPTS)) {
    // vLLM's builds for the CPU are installed under other names.
    const version = `import importlib.metadata as m; print(m.version(m.packages_distributions()["${name}"][0]))`;
    const { ok, stdout } = await runProgram(python, ["-c", version]);
    const peer = { name: `${name} ${stdout.trim()}`, python, script };
    if (ok && flags.answers && name !== "vllm") {
      console.error(`${python} is left out, since only vLLM is timed with --answers.`);
      return [];
    }
    if (ok) return dtypes?.map((dtype) => ({ ...peer, dtype })) ?? [peer];
  }
  const { ok } = await runProgram(python, ["--version"]);
  console.error(
    `${python} ${ok ? "has none of vLLM, OpenVINO GenAI and transformers" : "cannot be run"}, and is left out.`,
  );
  return [];
}

/** One process answers every benchmark, as vLLM takes minutes to start. @type {(peer: Peer, ours: OurRun[]) => Promise<Run[]>} */
export async function runPeer({ python, script, ...peer }, ours) {
  const out = join(scratch, "answers.jsonl");
  const { model_path, images_dir, devices } = ours[0].metadata;
  const dtype = peer.dtype ?? ours[0].dtype;
  const whole = await timeProgram(
    python,
    [
      ...[join(PACKAGE_ROOT, "scripts/reference", script), flags.answers ? flags.model : model_path],
      ...ours.map(({ metadata }) => `${metadata.annotations_path}:${metadata.max_new_tokens}`),
      ...[String(images_dir), "--out", out, "--timed", "--dtype", dtype, ...SHARED_FLAGS, ...passOn("answers")],
      ...["--device", devices?.[0] === "cpu" ? "cpu" : "cuda"],
    ],
    { OMP_NUM_THREADS: flags.threads },
  );
  const lines = readFileSync(out, "utf8").trim().split("\n");
  const all = lines.map((line) => JSON.parse(line));
  const startUp = whole - sum(all.map(({ seconds }) => seconds));
  return ours.map((run) => {
    const answers = all.splice(0, run.answers.length);
    return { dtype, answers, seconds: sum(answers.map(({ seconds }) => seconds)), startUp };
  });
}
