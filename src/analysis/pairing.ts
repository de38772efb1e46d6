import { pairBy, pairQuestions } from "../runs/judging/pairing.js";
import type { StoredRun, StoredSample } from "../runs/stored-run.js";

export type Pair = [a: StoredSample, b: StoredSample];

/**
 * Pairs the samples that two runs share by id, else by image and instruction. An id counts only if the question is the
 * same too, for OSWorld-G and its refined version have the same ids.
 */
export function pairSamples(a: StoredRun, b: StoredRun): Pair[] {
  const key = ({ id, instruction }: StoredSample): string => `${id} ${instruction}`;
  const isAlike = ({ id, instruction }: StoredSample, index: number): boolean =>
    id !== undefined && id === b.samples[index]?.id && instruction === b.samples[index]?.instruction;
  if (a.samples.every(isAlike)) return a.samples.map((sample, index) => [sample, b.samples[index] as StoredSample]);
  const byId = pairBy(a.samples, b.samples, key, key).filter(([{ id }]) => id !== undefined);
  if (byId.length === Math.min(a.samples.length, b.samples.length)) return byId;
  const byQuestion = pairQuestions(a.samples, b.samples);
  return byId.length >= byQuestion.length ? byId : byQuestion;
}

/** One run may leave out refusal samples or stop early, so it is the smaller that must be found in the other. */
export function sameBenchmark(a: StoredRun, b: StoredRun, pairs: readonly Pair[]): boolean {
  if (a.known && b.known) return a.known === b.known;
  return pairs.length > 0 && pairs.length >= 0.9 * Math.min(a.samples.length, b.samples.length);
}
