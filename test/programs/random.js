/** A repeatable source of numbers in [0, 1): the Lehmer generator with multiplier 48271. */
export function seeded(seed) {
  let state = (seed * 2654435761) % 2147483647 || 1;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

export function shuffled(items, seed) {
  const random = seeded(seed);
  return items
    .map((item) => [random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);
}
