// Preloaded into the command under test, so that a disturbance comes at a point of its work and not of the clock.
// GELATO_TEST_DISTURB lists them. Each happens just before the `at`th time of `on`, which is "call" for any call to a
// rank, the name of one such call, or "append" for a line of the journal.
//
//   { kill: "parent" } or { kill: N }   SIGKILL, for the Nth of the live ranks
//   { freeze: N, beats: B }             SIGSTOP for that rank, after which B heartbeats pass for all the ranks
//   { holdUntil: PATH }                 this and later such calls wait until the file exists
//   { ..., hurry: true }                once it does, the nodes poll without a pause, so that silence is soon counted out
import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { POLL_MS } from "../../dist/eval/nodes/messages.js";

const plan = JSON.parse(process.env.GELATO_TEST_DISTURB ?? "[]");
const [{ fork }, { appendFileSync }, { setInterval }] = [childProcess, fs, globalThis];
const counts = new Map();
const watches = new Map();
const ranks = new Set();
let unwatched;

function reach(event) {
  counts.set(event, (counts.get(event) ?? 0) + 1);
  for (const { kill, freeze, beats = 0 } of plan.filter(({ on, at }) => on === event && at === counts.get(event))) {
    const rank = [...ranks][(kill ?? freeze) % ranks.size];
    if (kill === "parent") process.kill(process.pid, "SIGKILL");
    else rank?.kill(kill === undefined ? "SIGSTOP" : "SIGKILL");
    for (let beat = 0; beat < beats; beat += 1) for (const live of ranks) watches.get(live)();
  }
}

const isHeld = (event) =>
  plan.some(({ on, at, holdUntil }) => on === event && at <= counts.get(on) && holdUntil && !fs.existsSync(holdUntil));

function disturbedFork(...args) {
  const rank = fork(...args);
  const send = rank.send.bind(rank);
  const sendWhenFree = (call, done) =>
    isHeld(call.method) ? setTimeout(sendWhenFree, 10, call, done).unref() : send(call, done);
  rank.send = (call, done) => {
    reach("call");
    reach(call.method);
    sendWhenFree(call, done);
  };
  ranks.add(rank.once("exit", () => ranks.delete(rank)));
  unwatched = rank;
  return rank;
}

// A rank's watch is the interval that is set right after its fork. Where a test gives the beats, the clock gives none.
function watchedInterval(callback, ms) {
  const rank = unwatched;
  unwatched = undefined;
  if (rank) watches.set(rank, callback);
  return setInterval(rank && plan.some(({ beats }) => beats) ? () => {} : callback, ms);
}

const sleep = timers.setTimeout;
const isHurried = () => plan.some(({ hurry, holdUntil }) => hurry && fs.existsSync(holdUntil));

if (!process.send) {
  timers.setTimeout = (ms, ...rest) => sleep(ms === POLL_MS && isHurried() ? 0 : ms, ...rest);
  childProcess.fork = disturbedFork;
  globalThis.setInterval = watchedInterval;
  fs.appendFileSync = (...args) => {
    reach("append");
    appendFileSync(...args);
  };
  syncBuiltinESMExports();
}
