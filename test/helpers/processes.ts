import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { ROOT, readJson, scratch, scratchFile, TOY_BENCHMARK, toyModel } from "./files";

export async function until(condition, seconds = 120) {
  for (const deadline = Date.now() + seconds * 1000; !condition(); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Still not so: ${condition}`);
  }
}

function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** Marks the processes that a test starts, and all that they start, through their environment. */
export function family(variable = "GELATO_TEST_FAMILY") {
  const env = { [variable]: randomUUID() };
  const members = () =>
    readdirSync("/proc")
      .filter((pid) => /^\d+$/.test(pid) && procFile(pid, "environ").includes(env[variable]))
      .map(Number);
  return {
    env,
    members,
    ranks: () => members().filter((pid) => procFile(pid, "cmdline").includes("ranks/main.js")),
    gone: () => until(() => members().length === 0),
  };
}

/** The environment in which the command meets these disturbances; see disturb.js. */
export const disturbed = (...plan) => ({
  NODE_OPTIONS: `--import ${pathToFileURL(join(ROOT, "test/programs/disturb.js"))}`,
  GELATO_TEST_DISTURB: JSON.stringify(plan),
});

/** A disturbance that holds a run before its `at`th step, and what lets it go on. */
export function holdAtStep(at, { hurry = false } = {}) {
  const holdUntil = join(scratch(), "released");
  return { env: disturbed({ on: "step", at, holdUntil, hurry }), release: () => writeFileSync(holdUntil, "") };
}

export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch {
    // It has just ended by itself.
  }
}

const named = (folder, ending) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
export const journalsIn = (folder) => named(folder, ".journal.jsonl");
export const logsIn = (folder) => named(folder, ".json").map(readJson);

/** The results in the folder's journals, whole lines only. */
export function journalled(folder) {
  const lines = (path) => {
    try {
      return readFileSync(path, "utf8").split("\n").slice(1, -1);
    } catch {
      return [];
    }
  };
  return journalsIn(folder)
    .flatMap(lines)
    .map((line) => JSON.parse(line).result);
}

/** Flags for a run that lasts long enough to be disturbed: the toy benchmark `times` over, in small batches. */
export function slowRun(times) {
  const rows = readJson(TOY_BENCHMARK.jsonFile);
  const repeated = Array.from({ length: times }, (_, round) =>
    rows.map((row) => ({ ...row, id: `${row.id}/${round}` })),
  );
  const files = ["-j", scratchFile("slow.json", repeated.flat()), "-i", TOY_BENCHMARK.imagesDir, "-m", toyModel()];
  return [
    ...files,
    ..."--prompt-mode gelato --include-refusal --device cpu --threads 1 --max-batch-tokens 48".split(" "),
  ];
}

/**
 * The same log, but for when and where it was made. Log-probabilities get a margin, because a matmul's last
 * bit depends on which rows share its batch.
 */
export function expectSameLog(log, undisturbed) {
  const essence = ({ metadata, sample_results, ...tables }) => ({
    tables,
    metadata: { ...metadata, run_id: 0, timestamp: 0, seconds: 0, layout: 0, devices: 0, ops: 0 },
    results: sample_results.map((result) => ({ ...result, timing_ms: 0, logprobs: result.logprobs.length })),
  });
  expect(essence(log)).toEqual(essence(undisturbed));
  const [ours, theirs] = [log, undisturbed].map(({ sample_results }) =>
    sample_results.flatMap(({ logprobs }) => logprobs),
  );
  expect(Math.max(...ours.map((logprob, index) => Math.abs(logprob - theirs[index])))).toBeLessThan(1e-4);
}
