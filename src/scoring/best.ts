/** Which of many figures is the best, and which others the data cannot tell from it. */
import { percent } from "../support/units.js";
import { ALPHA, Estimate, type Stratum } from "./statistics.js";

/** A table's legend quotes this. */
export const BEST_METHOD =
  "multiple comparisons with the best (paired tests clustered by screenshot, Bonferroni over all pairs of rows, 95%)";

/** Several rivals are highest where they are equal as printed, since a reader could not see why one had won. */
export function findHighest<T>(rivals: readonly T[], readFigure: (rival: T) => number): T[] {
  const printed = (share: number): string => percent(Number(share.toFixed(12)));
  const highest = printed(Math.max(...rivals.map(readFigure)));
  return rivals.filter((rival) => printed(readFigure(rival)) === highest);
}

/**
 * Multiple comparisons with the best: the rivals that are not shown to be worse than the highest, with those included.
 * Any rival could have come out highest, so the paired tests are corrected for all ordered pairs (Bonferroni). Gupta's
 * and Hsu's constant would protect only one best rival, and exclude some of 30 equal ones in most tables.
 */
export function bestSubset<T>(
  rivals: readonly T[],
  readFigure: (rival: T) => number,
  pairGains: (highest: T, other: T) => Stratum[],
): T[] {
  const highest = findHighest(rivals, readFigure);
  const level = ALPHA / (rivals.length * (rivals.length - 1));
  const isWorse = (rival: T): boolean =>
    highest.some((top) => new Estimate(pairGains(top, rival), -1).pBeyond(0, 1) < level);
  return rivals.filter((rival) => highest.includes(rival) || !isWorse(rival));
}
