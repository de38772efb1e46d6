/**
 * Seeded simulations on made-up benchmarks, whose true accuracies are known. They run as a program, since Jest is many
 * times slower at them: `node test/programs/simulation.js [NAME...]` prints their rates.
 */
import { fileURLToPath } from "node:url";
import { computeAccuracy } from "../../dist/analysis/accuracy.js";
import { bestSubset } from "../../dist/scoring/best.js";
import { measureGain, pairedFigures } from "../../dist/scoring/paired.js";
import { Estimate } from "../../dist/scoring/statistics.js";
import { sum } from "../../dist/support/units.js";
import { seeded } from "./random.js";

/** How many samples a screenshot has, and the correlation of two of their verdicts. */
const DESIGNS = {
  "one sample each": { size: () => 1, correlation: 0 },
  "1 to 8 samples, loosely correlated": { size: (random) => 1 + Math.floor(8 * random()), correlation: 0.3 },
  "1 to 8 samples, all alike": { size: (random) => 1 + Math.floor(8 * random()), correlation: 1 },
  "a few with 20 samples": { size: (random) => (random() < 0.15 ? 20 : 1), correlation: 0.7 },
};

/** Each screenshot's name, once for each of its samples. It ends at whichever limit comes first. */
function layoutOf(random, { size }, { screenshots = Infinity, samples = Infinity }) {
  const clusters = [];
  for (let screen = 0; screen < screenshots && clusters.length < samples; screen += 1)
    clusters.push(...Array(size(random)).fill(`${screen}.png`));
  return clusters.slice(0, samples);
}

/** Uniform, one for each sample. A sample takes its screenshot's own draw often enough to give the correlation. */
function drawsOf(random, clusters, correlation) {
  const share = Math.sqrt(correlation);
  let common = 0;
  return clusters.map((cluster, at) => {
    if (cluster !== clusters[at - 1]) common = random();
    return share > 0 && random() < share ? common : random();
  });
}

/**
 * Half of the samples are easy, and a fifth are left to each checkpoint's luck, so that two checkpoints of equal
 * quality differ on a tenth. Each has an accuracy of 60%, less its handicap.
 */
function checkpointsOf(random, clusters, correlation, handicaps) {
  const ease = drawsOf(random, clusters, correlation);
  return handicaps.map((handicap) => {
    const luck = drawsOf(random, clusters, correlation);
    return ease.map((draw, at) => draw < 0.5 || (draw < 0.7 && luck[at] < 0.5 - 5 * handicap));
  });
}

function rateOf(trials, happens) {
  let count = 0;
  for (let trial = 0; trial < trials; trial += 1) if (happens()) count += 1;
  return count / trials;
}

const covers = ([low, high], truth) => low <= truth && truth <= high;
const pairsOf = (clusters, a, b) => clusters.map((cluster, at) => ({ cluster, a: a[at], b: b[at] }));
const tableOf = (keys, value) => Object.fromEntries(keys.map((key) => [key, value(key)]));

/** By the number of screenshots, the least rate of any design and case. Each trial draws its own screenshots. */
function leastRates(sizes, cases, holds) {
  return tableOf(sizes, (screenshots) => {
    const random = seeded(screenshots);
    const trial = (design, one) => {
      const clusters = layoutOf(random, design, { screenshots });
      return holds(one, clusters, () => drawsOf(random, clusters, design.correlation), random);
    };
    // A thousand trials measure a rate of 95% to 0.7 points.
    const ratesOf = (design) => cases.map((one) => rateOf(1000, () => trial(design, one)));
    return Math.min(...Object.values(DESIGNS).flatMap(ratesOf));
  });
}

const [ALONE, CLUSTERED] = Object.values(DESIGNS);

/** The number of samples and the design of each benchmark. */
export const SWEEPS = {
  "1,581 screenshots": [[1581, ALONE]],
  "1,581 samples in clusters": [[1581, CLUSTERED]],
  "three benchmarks": [1581, 510, 510].map((samples, at) => [samples, at === 0 ? ALONE : CLUSTERED]),
};
export const EQUAL = Array(30).fill(0);

/** The later benchmarks have the same screenshots, as OSWorld-G and its refined version do. */
export function sweepOf(random, benchmarks, handicaps) {
  return benchmarks.map(([samples, design], at) => {
    const clusters = layoutOf(seeded(samples), design, { samples }).map((name) => (at > 0 ? `g${name}` : name));
    return { clusters, verdicts: checkpointsOf(random, clusters, design.correlation, handicaps) };
  });
}

/** The checkpoints that are not excluded. */
export function subsetOf(sweep) {
  const rows = [...sweep[0].verdicts.keys()];
  const averages = rows.map((row) => sum(sweep.map(({ verdicts }) => sum(verdicts[row]) / verdicts[row].length)));
  const gainsOf = (highest, other) =>
    sweep.map(({ clusters, verdicts }) => ({
      terms: pairsOf(clusters, verdicts[other], verdicts[highest]).map(measureGain),
      total: clusters.length,
    }));
  return bestSubset(rows, (row) => averages[row] / sweep.length, gainsOf);
}

function sweepRates(seed, trials, handicaps, happens) {
  return tableOf(Object.keys(SWEEPS), (name) => {
    const random = seeded(seed);
    return rateOf(trials, () => happens(subsetOf(sweepOf(random, SWEEPS[name], handicaps))));
  });
}

const SIMULATIONS = {
  "accuracy-covered": () =>
    leastRates([8, 60, 1000], [0.02, 0.1, 0.3, 0.5, 0.8, 0.95, 0.98], (accuracy, clusters, draw) => {
      const samples = draw().map((value, at) => ({ img_filename: clusters[at], is_correct: value < accuracy }));
      return covers(computeAccuracy({ samples, officialTotal: null }).evaluated.interval, accuracy);
    }),
  "average-covered": () =>
    leastRates([8, 60], [0.02, 0.5, 0.98], (accuracy, clusters, draw, random) => {
      const own = draw().map((value, at) => ({ cluster: clusters[at], value: Number(value < accuracy) }));
      const larger = Array.from({ length: 200 }, (_, at) => ({ cluster: `${at}`, value: Number(random() < 0.9) }));
      const { interval } = new Estimate([own, larger].map((terms) => ({ terms, total: terms.length })));
      return covers(interval, (accuracy + 0.9) / 2);
    }),
  "difference-covered": () => {
    const cases = [0.02, 0.5, 0.9].flatMap((ofA) => [0, 0.08].map((gain) => [ofA, ofA + gain]));
    return leastRates([8, 60], cases, ([ofA, ofB], clusters, draw) => {
      const [a, b] = [ofA, ofB].map((accuracy) => draw().map((value) => value < accuracy));
      const { interval, p_value, winner } = pairedFigures(pairsOf(clusters, a, b));
      const shown = interval[0] > 0 ? "b" : interval[1] < 0 ? "a" : null;
      if (winner !== shown || p_value < 0.05 !== (shown !== null))
        throw new Error(`The winner ${winner}, p = ${p_value} and the interval ${interval} disagree`);
      return covers(interval, ofB - ofA);
    });
  },
  "equal-excluded": () => sweepRates(2, 300, EQUAL, (subset) => subset.length < EQUAL.length),
  "worse-excluded": () => sweepRates(3, 150, EQUAL.with(0, 0.05), (subset) => !subset.includes(0)),
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SIMULATIONS);
  console.log(
    JSON.stringify(
      tableOf(names, (name) => SIMULATIONS[name]()),
      null,
      2,
    ),
  );
}
