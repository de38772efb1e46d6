import { questionKey } from "../scoring/benchmarks.js";
import type { StoredRun, StoredSample } from "./stored-run.js";

export type Pair = [a: StoredSample, b: StoredSample];

/** Each item under its key. The nth item with one key meets the nth of another list. */
export function numbered<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T> {
  const uses = new Map<string, number>();
  return new Map(
    items.map((item) => {
      const key = keyOf(item);
      uses.set(key, (uses.get(key) ?? 0) + 1);
      return [`${uses.get(key)} ${key}`, item];
    }),
  );
}

/**
 * The samples that two runs share: by id, else by image and instruction. An id counts only if the question is the
 * same too, for OSWorld-G and its refined version have the same ids.
 */
export function pairSamples(a: StoredRun, b: StoredRun): Pair[] {
  const pairBy = (keyOf: (sample: StoredSample) => string): Pair[] => {
    const others = numbered(b.samples, keyOf);
    return [...numbered(a.samples, keyOf)].flatMap(([key, sample]): Pair[] => {
      const other = others.get(key);
      return other ? [[sample, other]] : [];
    });
  };
  const byId = pairBy(({ id, instruction }) => `${id} ${instruction}`).filter(([{ id }]) => id !== undefined);
  const byQuestion = pairBy(questionKey);
  return byId.length >= byQuestion.length ? byId : byQuestion;
}

/** One run may leave out refusal samples or stop early, so it is the smaller that must be found in the other. */
export function sameBenchmark(a: StoredRun, b: StoredRun, pairs: readonly Pair[]): boolean {
  if (a.known && b.known) return a.known === b.known;
  return pairs.length > 0 && pairs.length >= 0.9 * Math.min(a.samples.length, b.samples.length);
}
