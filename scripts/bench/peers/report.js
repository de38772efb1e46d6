import { cpus } from "node:os";
import { isDeepStrictEqual } from "node:util";
import { textTable } from "../../../dist/report/text-table.js";
import { percentiles } from "../../../dist/scoring/percentiles.js";
import { sum } from "../../../dist/support/units.js";
import { logprobGaps } from "../../logprob-gaps.js";
import { flags } from "./flags.js";
import { ONE_ANSWER } from "./ours.js";

/** @typedef {import("./process.js").Run} Run */
/** @typedef {import("./ours.js").OurRun} OurRun */
/** @typedef {import("./theirs.js").Peer} Peer */

/** The largest gap in float32, and the mean one in bfloat16, where two sound engines also part at near ties. */
const MOST_GAP = { float32: 0.001, bfloat16: 0.1 };
/** The share by which the answers of a peer that gives only text may be longer or shorter than ours, in all. */
const MOST_LENGTH_GAP = 0.05;

const OTHER_LENGTH = "wrote another number of tokens";

/** @type {(ours: Run, theirs: Run) => { fault?: string, cells: string[] }} */
function agreement(ours, theirs) {
  const pairs = ours.answers.map((answer, index) => ({ answer, other: theirs.answers[index] }));
  if (!theirs.answers[0].logprobs) {
    // OpenVINO gives only text, and its weights are float16, so random ones may part from ours.
    const alike = pairs.filter(({ answer, other }) => answer.response === other.response).length;
    const lengths =
      sum(theirs.answers.map(({ token_count = 0 }) => token_count)) /
      sum(ours.answers.map(({ tokens }) => tokens.length));
    const agrees = Math.abs(lengths - 1) <= MOST_LENGTH_GAP;
    return { fault: agrees ? undefined : OTHER_LENGTH, cells: [`${alike}/${pairs.length}`] };
  }
  const same = pairs.filter(({ answer, other }) => isDeepStrictEqual(answer.tokens, other.tokens)).length;
  const gaps = pairs.flatMap(({ answer, other }) => logprobGaps(answer, other));
  if (gaps.length === 0) {
    const fault = "begins every answer with another token, so no log-probabilities can be compared. Add samples";
    return { fault, cells: [`0/${pairs.length}`] };
  }
  const [mean, largest] = [sum(gaps) / gaps.length, gaps.reduce((a, b) => Math.max(a, b), 0)];
  const exact = ours.dtype === "float32" && theirs.dtype === "float32";
  const agrees = exact ? same === pairs.length && largest <= MOST_GAP.float32 : mean <= MOST_GAP.bfloat16;
  return {
    fault: agrees ? undefined : "disagrees with us by more than rounding explains",
    cells: [`${same}/${pairs.length}`, mean.toExponential(1), largest.toExponential(1)],
  };
}

/** Each side draws its own tokens, so only their number can be compared. @type {typeof agreement} */
function equalWork(ours, theirs) {
  const [own, other] = [ours, theirs].map((run) =>
    sum(run.answers.flatMap(({ answers = [] }) => answers.map(({ tokens }) => tokens.length))),
  );
  return { fault: own === other ? undefined : OTHER_LENGTH, cells: [String(own), String(other)] };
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

/** Of one benchmark. A ratio is within one round, since a machine's speed drifts. @type {(ours: OurRun[], theirs: [Peer, Run[]][]) => string} */
export function report(ours, theirs) {
  /** @type {string[]} */
  const remarks = [];
  const rows = theirs
    .sort(([, a], [, b]) => perSample(a) - perSample(b))
    .map(([{ name }, runs]) => {
      const ratios = runs.map(({ seconds }, round) => seconds / ours[round].seconds);
      const checks = runs.map((run, round) => (flags.answers ? equalWork : agreement)(ours[round], run));
      const { fault, cells } = checks.find((check) => check.fault) ?? checks[0];
      if (fault) remarks.push(`${name} ${fault}.`);
      const speedUps = [median(ratios).toFixed(2), ratios.map((ratio) => ratio.toFixed(2)).join(" ")];
      return [...timeCells(name, runs), ...speedUps, ...cells];
    });
  if (remarks.length > 0) process.exitCode = 1;
  const { dataset, devices = [] } = ours[0].metadata;
  const where = devices[0] === "cpu" ? `${cpus()[0]?.model} with --threads ${flags.threads}` : devices[0];
  const compared = flags.answers ? ["our tokens", "its tokens"] : ["same tokens", "mean logprob gap", "largest"];
  const heads = ["s a sample", "start-up, s", "our speed-up", "in each run", ...compared];
  const costs = ours.map(({ seconds, others }) => seconds / others[ONE_ANSWER]?.seconds);
  const eachCost = costs.map((cost) => cost.toFixed(3)).join(" ");
  const otherRows = Object.keys(ours[0].others).map((name) =>
    timeCells(
      name,
      ours.map(({ others }) => others[name]),
    ),
  );
  return [
    textTable([[dataset, ...heads], ...otherRows, timeCells("gelato-eval", ours), ...rows]),
    ...(flags.answers
      ? [`${flags.answers} answers take ${median(costs).toFixed(3)} times as long as one (${eachCost})`]
      : []),
    ...rows.slice(0, 1).map(([name, , , ratio]) => `${ratio} times as fast as the fastest peer (${name}), on ${where}`),
    ...remarks,
  ].join("\n");
}
