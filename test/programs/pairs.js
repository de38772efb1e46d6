/**
 * Few combinations of the settings, in which each value of one meets each value of every other. It takes
 * `{ name: values }`, and gives a list of `{ name: value }`.
 */
export function pairwise(settings) {
  const names = Object.keys(settings);
  const combinations = names.reduce(
    (partial, name) => partial.flatMap((indices) => settings[name].map((_, index) => [...indices, index])),
    [[]],
  );
  const listPairs = (indices) => indices.flatMap((a, i) => indices.slice(0, i).map((b, j) => `${i}=${a} ${j}=${b}`));
  const unmet = new Set(combinations.flatMap(listPairs));
  const countUnmet = (indices) => listPairs(indices).filter((pair) => unmet.has(pair)).length;
  const chosen = [];
  while (unmet.size > 0) {
    const best = combinations.reduce((a, b) => (countUnmet(b) > countUnmet(a) ? b : a));
    for (const pair of listPairs(best)) unmet.delete(pair);
    chosen.push(Object.fromEntries(names.map((name, i) => [name, settings[name][best[i]]])));
  }
  return chosen;
}
