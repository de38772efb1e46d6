/**
 * One test for every figure, of which the intervals are the inverse: Gaffke's test for a bounded mean, over clusters.
 * With one sample in each cluster it gives exactly the Clopper-Pearson interval and McNemar's exact test.
 */
import { sum } from "../support/units.js";
import { betaCdf } from "./beta.js";

export type Interval = [low: number, high: number];

/** The share of tests that may claim what is not so. */
export const ALPHA = 0.05;
const BISECTIONS = 44;

/** One sample's value, at most 1. Samples of a cluster, here a screenshot, are not taken to be independent. */
export interface Term {
  cluster: string;
  value: number;
}

/** The samples of one benchmark. A cluster may have some in several. */
export interface Stratum {
  terms: readonly Term[];
  /** Its figure is over so many samples. Any beyond the terms count as zero for certain. */
  total: number;
}

/** `count` clusters that are alike. */
interface Cluster {
  weight: number;
  /** The weighted sum of its values' deviations from their strata's means. */
  error: number;
  count: number;
}

/** The plain mean of some strata's figures, and what the clusters tell about its true value. */
export class Estimate {
  private readonly value: number;
  /** The weight is that of all the clusters. */
  private readonly weight: number;
  private readonly clusters: Cluster[];
  /** Each stratum has its mean, and the weight of the cluster that its average sample lies in. */
  private readonly typical: { mean: number; weight: number }[];

  /** `least` is the least value that a sample can have: 0 for a verdict, and -1 for a difference of two. */
  constructor(
    strata: readonly Stratum[],
    private readonly least = 0,
  ) {
    const byName = new Map<string, Cluster>();
    const members: { mean: number; homes: Cluster[] }[] = [];
    for (const { terms, total } of strata.filter(({ terms }) => terms.length > 0)) {
      const weight = 1 / (total * strata.length);
      const mean = sum(terms.map(({ value }) => value)) / terms.length;
      const homes = terms.map(({ cluster, value }) => {
        let home = byName.get(cluster);
        if (!home) {
          home = { weight: 0, error: 0, count: 1 };
          byName.set(cluster, home);
        }
        home.weight += weight;
        home.error += weight * (value - mean);
        return home;
      });
      members.push({ mean, homes });
    }
    const average = (part: (terms: readonly Term[]) => number): number =>
      sum(strata.map(({ terms, total }) => total && part(terms) / total)) / strata.length;
    this.value = average((terms) => sum(terms.map(({ value }) => value)));
    this.weight = average(({ length }) => length);
    this.typical = members.map(({ mean, homes }) => ({
      mean,
      weight: sum(homes.map(({ weight }) => weight)) / homes.length,
    }));
    this.clusters = joinAlike(byName.values());
  }

  /** The one-sided p-value for the claim that the true value is above `bound`, or with a `side` of -1, below it. */
  pBeyond(bound: number, side: 1 | -1): number {
    // One more cluster, in which every sample goes against the claim, stands for what too few clusters cannot show.
    const extreme = side === 1 ? this.least : 1;
    const [contrary] = this.typical
      .map(({ mean, weight }) => ({ weight, error: weight * (extreme - mean), count: 1 }))
      .sort((a, b) => side * (a.error - b.error));
    if (!contrary) return 1;
    const pro = { sum: 0, squares: 0 };
    const contra = { sum: 0, squares: 0 };
    for (const { weight, error, count } of [...this.clusters, contrary]) {
      const lead = side * (error + ((this.value - bound) * weight) / this.weight);
      const part = lead > 0 ? pro : contra;
      part.sum += count * Math.abs(lead);
      part.squares += count * lead ** 2;
    }
    if (pro.squares === 0) return 1;
    if (contra.squares === 0) return 0;
    // Under random exponential weights each part is about gamma (Satterthwaite), so their ratio is about beta.
    const [ofPro, ofContra] = [pro.squares / pro.sum, contra.squares / contra.sum];
    return betaCdf(ofContra / (ofPro + ofContra), pro.sum / ofPro, contra.sum / ofContra);
  }

  /** The two-sided p-value for a true value of zero. */
  get p(): number {
    return Math.min(1, 2 * this.pBeyond(0, 1), 2 * this.pBeyond(0, -1));
  }

  /** 95%. A difference's is first halved at zero, so it leaves that out just when `p` is below `ALPHA`. */
  get interval(): Interval {
    if (this.weight === 0) return [this.least, 1];
    const end = (side: 1 | -1, outer: number, inner: number): number => {
      for (let step = 0; step < BISECTIONS; step += 1) {
        const middle = (outer + inner) / 2;
        if (this.pBeyond(middle, side) < ALPHA / 2) outer = middle;
        else inner = middle;
      }
      return outer;
    };
    const [least, most] = [this.least * this.weight, this.weight];
    return [end(1, least, most), end(-1, most, least)];
  }
}

/** Few kinds are left even of a million clusters, and every step of a bisection goes through them. */
function joinAlike(clusters: Iterable<Cluster>): Cluster[] {
  const byWeight = new Map<number, Map<number, Cluster>>();
  for (const cluster of clusters) {
    const byError = byWeight.get(cluster.weight) ?? new Map<number, Cluster>();
    const alike = byError.get(cluster.error);
    if (alike) alike.count += 1;
    else byWeight.set(cluster.weight, byError.set(cluster.error, cluster));
  }
  return [...byWeight.values()].flatMap((byError) => [...byError.values()]);
}

/** McNemar's exact two-sided test, from the samples that only one of two runs got right. */
export function mcnemarP(onlyA: number, onlyB: number): number {
  if (Math.abs(onlyA - onlyB) <= 1) return 1;
  return 2 * betaCdf(0.5, Math.max(onlyA, onlyB), Math.min(onlyA, onlyB) + 1);
}

/** The geometric mean of the tokens' probabilities. */
export function computeConfidence(logprobs: readonly number[]): number {
  return Math.exp(sum(logprobs) / logprobs.length);
}
