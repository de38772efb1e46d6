// Runs gelato-eval and each installed peer in turn on the same work, compares their log-probabilities, and prints the
// ratios. Starting and loading are timed apart on every side.
//
//   npm run bench:peers -- -m MODEL -j ANNOTATIONS [-j ...] -i IMAGES --python PYTHON [--python ...] [--runs 3]
//
// A -j that is given as FILE:N has its own --max-new-tokens. A peer keeps its caches from one -j to the next.
//
// Each --python is an environment: it runs the first of vLLM, OpenVINO GenAI and transformers that it has. Peers
// take our dtype, or each --peer-dtype in turn. One that is given as PYTHON:bfloat16 or PYTHON:float32 takes only that.
//
// With --answers N, we and vLLM sample N answers at temperature 1, each of exactly --max-new-tokens tokens. We are also
// timed with one such answer.
//
// With --library, we are also timed through `evaluate` and `locate`.
import { describeError } from "../../dist/support/errors.js";
import { benchmarks, flags } from "./peers/flags.js";
import { runOurs, timeCli } from "./peers/ours.js";
import { report } from "./peers/report.js";
import { peersIn, runPeer } from "./peers/theirs.js";

/** @typedef {import("./peers/process.js").Run} Run */
/** @typedef {import("./peers/ours.js").OurRun} OurRun */
/** @typedef {import("./peers/theirs.js").Peer} Peer */

process.chdir(process.env.INIT_CWD ?? ".");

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
    for (const benchmark of benchmarks) ourRuns.push(await runOurs(benchmark));
    ours.push(ourRuns);
    for (const name of Object.keys(ourRuns[0].others))
      tell(
        name,
        ourRuns.map(({ others }) => others[name]),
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

try {
  const peers = (await Promise.all(flags.python.map(peersIn))).flat();
  if (peers.length === 0) throw new Error("No peer is left. Name a Python that has one with --python.");
  await timeCli("setup"); // a build is no part of the start-up
  const { ours, theirs } = await runRounds(peers);
  for (const index of benchmarks.keys()) {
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
}
