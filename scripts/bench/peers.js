// Runs gelato-eval and each installed peer in turn on the same work, compares their log-probabilities, and prints the
// ratios. Starting and loading are timed apart on every side.
//
//   npm run bench:peers -- -m MODEL -j ANNOTATIONS [-j ...] -i IMAGES --python PYTHON [--python ...] [--runs 3]
//
// Each --python is an environment: it runs the first of vLLM, OpenVINO GenAI and transformers that it has. Peers
// take our dtype, or each --peer-dtype in turn. One that is given as PYTHON:bfloat16 or PYTHON:float32 takes only that.
//
// With --answers N, we and vLLM sample N answers at temperature 1, each of exactly --max-new-tokens tokens. We are also
// timed with one such answer.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { usableCores } from "../../dist/engine/resources.js";
import { runProgram } from "../../dist/engine/setup/system.js";
import { textTable } from "../../dist/report/text-table.js";
import { percentiles } from "../../dist/scoring/percentiles.js";
import { describeError } from "../../dist/support/errors.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";
import { sum } from "../../dist/support/units.js";
import { logprobGaps } from "../logprob-gaps.js";

/** @typedef {{ name: string, python: string, script: string, dtype?: string }} Peer */
/** @typedef {import("../logprob-gaps.js").Answer} Answer */
/** `seconds` is for all the answers, and `startUp` the rest of the process's life.
 * @typedef {{ dtype: string, answers: (Answer & { response?: string, answers?: Answer[] })[], seconds: number, startUp: number }} Run */
/** @typedef {Run & { metadata: import("../../dist/index.js").Metadata, single?: Run }} OurRun */

/** The largest gap in float32, and the mean one in bfloat16, where two sound engines also part at near ties. */
const MOST_GAP = { float32: 0.001, bfloat16: 0.1 };

const SCRIPTS = { vllm: "run_vllm.py", openvino_genai: "run_openvino.py", transformers: "run_reference.py" };

const USAGE =
  "Usage: -m MODEL -j ANNOTATIONS -i IMAGES [--python PYTHON]. docs/internals/performance.md has the other flags.";

const OPTIONS = /** @satisfies {import("node:util").ParseArgsConfig["options"]} */ ({
  model: { type: "string", short: "m", default: "" },
  "json-file": { type: "string", short: "j", multiple: true, default: [] },
  "images-dir": { type: "string", short: "i" },
  python: { type: "string", multiple: true, default: ["python3"] },
  "peer-dtype": { type: "string", multiple: true },
  runs: { type: "string", default: "1" },
  answers: { type: "string" },
  "prompt-mode": { type: "string", default: "gelato" },
  "max-pixels": { type: "string", default: "1000000" },
  "max-new-tokens": { type: "string", default: "11" },
  "max-samples": { type: "string", short: "n" },
  "max-batch-tokens": { type: "string" },
  threads: { type: "string", default: String(usableCores()) },
  device: { type: "string", default: "auto" },
  dtype: { type: "string", default: "auto" },
});

function readFlags() {
  try {
    const { values } = parseArgs({ options: OPTIONS });
    if (!values.model) throw new Error("-m is missing.");
    if (values["json-file"].length === 0) throw new Error("-j is missing.");
    if (!values["images-dir"]) throw new Error("-i is missing: the peers need the folder of images.");
    if (!/^[1-9]\d*$/.test(values.runs)) throw new Error("--runs must be 1 or more.");
    if (!/^[1-9]\d*$/.test(values.answers ?? "1")) throw new Error("--answers must be 1 or more.");
    return values;
  } catch (error) {
    console.error(`${describeError(error)}\n${USAGE}`);
    process.exit(1);
  }
}

const flags = readFlags();
process.chdir(process.env.INIT_CWD ?? ".");
const scratch = mkdtempSync(join(tmpdir(), "gelato-peers-"));

/** @type {(...names: (keyof typeof flags)[]) => string[]} */
const passOn = (...names) => names.flatMap((name) => (flags[name] ? [`--${name}`, String(flags[name])] : []));
const SHARED_FLAGS = passOn("prompt-mode", "max-pixels", "max-new-tokens", "max-samples");

/** @type {(given: string) => Promise<Peer[]>} */
async function peersIn(given) {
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

/** Resolves to its seconds. @type {(program: string, args: string[], env?: NodeJS.ProcessEnv) => Promise<number>} */
async function timeProgram(program, args, env) {
  const started = performance.now();
  const { ok, output } = await runProgram(program, args, env);
  if (!ok) throw new Error(output.trim().split("\n").slice(-5).join("\n"));
  return (performance.now() - started) / 1000;
}

/** @type {(...args: string[]) => Promise<number>} */
const timeCli = (...args) => timeProgram(process.execPath, [join(PACKAGE_ROOT, "dist/cli/main.js"), ...args]);

/** The model without its end tokens, by links to its files. That is what vLLM's `ignore_eos` does. */
function endlessModel() {
  if (!existsSync(join(flags.model, "generation_config.json")))
    throw new Error("--answers needs -m to be a folder that has generation_config.json.");
  const folder = mkdtempSync(join(scratch, "model-"));
  /** @type {Record<string, object>} */
  const changes = {
    "generation_config.json": { eos_token_id: [] },
    "tokenizer_config.json": { eos_token: undefined },
    "special_tokens_map.json": { eos_token: undefined },
    "chat_template.json": {},
  };
  /** It writes no finished turn, which would tell the end token. @type {(template?: string) => string | undefined} */
  const promptsOnly = (template) => template && `{% if add_generation_prompt %}${template.trimEnd()}{% endif %}`;
  for (const name of readdirSync(flags.model)) {
    const [from, to] = [resolve(flags.model, name), join(folder, name)];
    if (name === "chat_template.jinja") writeFileSync(to, promptsOnly(readFileSync(from, "utf8")) ?? "");
    else if (changes[name]) {
      const file = JSON.parse(readFileSync(from, "utf8"));
      writeFileSync(to, JSON.stringify({ ...file, ...changes[name], chat_template: promptsOnly(file.chat_template) }));
    } else symlinkSync(from, to);
  }
  return folder;
}

/** @type {(jsonFile: string) => Promise<OurRun>} */
async function runOurs(jsonFile) {
  if (!flags.answers) return runCli(jsonFile, passOn("model"));
  const sampling = ["--model", endlessModel(), "--accept", "no-end-token", "--temperature", "1"];
  const single = await runCli(jsonFile, sampling);
  return { ...(await runCli(jsonFile, [...sampling, ...passOn("answers")])), single };
}

/** @type {(jsonFile: string, modelFlags: string[]) => Promise<OurRun>} */
async function runCli(jsonFile, modelFlags) {
  const folder = mkdtempSync(join(scratch, "log-"));
  const whole = await timeCli(
    ...["-j", jsonFile, "-o", folder, "--include-refusal", "--num-gpus", "1", ...SHARED_FLAGS, ...modelFlags],
    // Only tokens are compared, so it does not matter how they are read.
    ...["--coordinates", "thousandths", ...["unit", "axes", "answer-format"].map((what) => `--accept=other-${what}`)],
    ...passOn("images-dir", "max-batch-tokens", "threads", "device", "dtype"),
  );
  const { metadata, sample_results } = JSON.parse(readFileSync(join(folder, ...readdirSync(folder)), "utf8"));
  const seconds = metadata.seconds.evaluate;
  return { metadata, dtype: metadata.dtype, answers: sample_results, seconds, startUp: whole - seconds };
}

/** One process answers every benchmark, as vLLM takes minutes to start. @type {(peer: Peer, ours: OurRun[]) => Promise<Run[]>} */
async function runPeer({ python, script, ...peer }, ours) {
  const out = join(scratch, "answers.jsonl");
  const { model_path, images_dir, devices } = ours[0].metadata;
  const dtype = peer.dtype ?? ours[0].dtype;
  const whole = await timeProgram(
    python,
    [
      ...[join(PACKAGE_ROOT, "scripts/reference", script), flags.answers ? flags.model : model_path],
      ...ours.map(({ metadata }) => metadata.annotations_path),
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

/** @type {(ours: Run, theirs: Run) => { agrees: boolean, cells: string[] }} */
function agreement(ours, theirs) {
  const pairs = ours.answers.map((answer, index) => ({ answer, other: theirs.answers[index] }));
  if (!theirs.answers[0].logprobs) {
    // OpenVINO gives only text, and its weights are float16, so random ones soon part from ours.
    const alike = pairs.filter(({ answer, other }) => answer.response === other.response).length;
    return { agrees: pairs.every(({ other }) => other.response), cells: [`${alike}/${pairs.length}`] };
  }
  const same = pairs.filter(({ answer, other }) => isDeepStrictEqual(answer.tokens, other.tokens)).length;
  const gaps = pairs.flatMap(({ answer, other }) => logprobGaps(answer, other));
  const [mean, largest] = [sum(gaps) / gaps.length, gaps.reduce((a, b) => Math.max(a, b), 0)];
  const exact = ours.dtype === "float32" && theirs.dtype === "float32";
  return {
    agrees: exact ? same === pairs.length && largest <= MOST_GAP.float32 : mean <= MOST_GAP.bfloat16,
    cells: [`${same}/${pairs.length}`, mean.toExponential(1), largest.toExponential(1)],
  };
}

/** Each side draws its own tokens, so only their number can be compared. @type {typeof agreement} */
function equalWork(ours, theirs) {
  const [own, other] = [ours, theirs].map((run) =>
    sum(run.answers.flatMap(({ answers = [] }) => answers.map(({ tokens }) => tokens.length))),
  );
  return { agrees: own === other, cells: [String(own), String(other)] };
}

/** @type {(values: number[]) => number} */
const median = (values) => percentiles(values).p50;
/** @type {(runs: Run[]) => number} */
const perSample = (runs) => median(runs.map(({ seconds, answers }) => seconds / answers.length));
/** @type {(name: string, runs: Run[]) => string[]} */
const timeCells = (name, runs) => [
  `${name}, ${runs[0].dtype}`,
  perSample(runs).toFixed(3),
  median(runs.map(({ startUp }) => startUp)).toFixed(1),
];

/** Each side's runs, by round and then by benchmark. @type {(peers: Peer[]) => Promise<{ ours: OurRun[][], theirs: Map<Peer, Run[][]> }>} */
async function runRounds(peers) {
  const ours = [];
  /** @type {Map<Peer, Run[][]>} */
  const theirs = new Map(peers.map((peer) => [peer, []]));
  for (let round = 1; round <= Number(flags.runs); round += 1) {
    /** @type {(name: string, runs: Run[]) => void} */
    const tell = (name, runs) =>
      console.error(
        `Run ${round}, ${name}: ${runs.map(({ seconds }) => seconds.toFixed(1)).join(" and ")} s, after start-up`,
      );
    const ourRuns = [];
    for (const jsonFile of flags["json-file"]) ourRuns.push(await runOurs(jsonFile));
    ours.push(ourRuns);
    if (flags.answers)
      tell(
        "gelato-eval with one answer",
        ourRuns.flatMap(({ single }) => single ?? []),
      );
    tell("gelato-eval", ourRuns);
    for (const [peer, rounds] of theirs) {
      try {
        rounds.push(await runPeer(peer, ourRuns));
        tell(peer.name, rounds[round - 1]);
      } catch (error) {
        console.error(`${peer.name} failed, and is left out: ${describeError(error)}`);
        theirs.delete(peer);
        process.exitCode = 1;
      }
    }
  }
  return { ours, theirs };
}

/** Of one benchmark. A ratio is within one round, since a machine's speed drifts. @type {(ours: OurRun[], theirs: [Peer, Run[]][]) => string} */
function report(ours, theirs) {
  /** @type {string[]} */
  const remarks = [];
  const rows = theirs
    .sort(([, a], [, b]) => perSample(a) - perSample(b))
    .map(([{ name }, runs]) => {
      const ratios = runs.map(({ seconds }, round) => seconds / ours[round].seconds);
      const checks = runs.map((run, round) => (flags.answers ? equalWork : agreement)(ours[round], run));
      const fault = checks.find(({ agrees }) => !agrees);
      const how = flags.answers ? "wrote another number of tokens" : "disagrees with us by more than rounding explains";
      if (fault) remarks.push(`${name} ${how}.`);
      const speedUps = [median(ratios).toFixed(2), ratios.map((ratio) => ratio.toFixed(2)).join(" ")];
      return [...timeCells(name, runs), ...speedUps, ...(fault ?? checks[0]).cells];
    });
  if (remarks.length > 0) process.exitCode = 1;
  const { dataset, devices = [] } = ours[0].metadata;
  const where = devices[0] === "cpu" ? `${cpus()[0]?.model} with --threads ${flags.threads}` : devices[0];
  const compared = flags.answers ? ["our tokens", "its tokens"] : ["same tokens", "mean logprob gap", "largest"];
  const heads = ["s a sample", "start-up, s", "our speed-up", "in each run", ...compared];
  const singles = ours.flatMap(({ single }) => single ?? []);
  const costs = singles.map(({ seconds }, round) => ours[round].seconds / seconds);
  const eachCost = costs.map((cost) => cost.toFixed(3)).join(" ");
  const ourRows = [timeCells("gelato-eval", ours)];
  if (flags.answers) ourRows.unshift(timeCells("gelato-eval with one answer", singles));
  return [
    textTable([[dataset, ...heads], ...ourRows, ...rows]),
    ...(flags.answers
      ? [`${flags.answers} answers take ${median(costs).toFixed(3)} times as long as one (${eachCost})`]
      : []),
    ...rows.slice(0, 1).map(([name, , , ratio]) => `${ratio} times as fast as the fastest peer (${name}), on ${where}`),
    ...remarks,
  ].join("\n");
}

try {
  const peers = (await Promise.all(flags.python.map(peersIn))).flat();
  if (peers.length === 0) throw new Error("No peer is left. Name a Python that has one with --python.");
  await timeCli("setup"); // a build is no part of the start-up
  const { ours, theirs } = await runRounds(peers);
  for (const index of flags["json-file"].keys()) {
    /** @type {<T>(rounds: T[][]) => T[]} */
    const pick = (rounds) => rounds.map((runs) => runs[index]);
    console.log(
      `${report(
        pick(ours),
        [...theirs].map(([peer, rounds]) => [peer, pick(rounds)]),
      )}\n`,
    );
  }
} catch (error) {
  console.error(describeError(error));
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
