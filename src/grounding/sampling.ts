import { hash } from "node:crypto";

/** As in transformers, the temperature applies first, then top-k, then top-p. */
export interface Sampling {
  /** At 0 the likeliest token is taken. */
  temperature: number;
  topP: number;
  topK?: number;
  /** Each answer has a seed below 2 ** 31. An answer follows from its prompt and its seed alone. */
  seeds: readonly number[];
}

export const MOST_ANSWERS = 256;
export const SAMPLING_OPTIONS = ["temperature", "topP", "topK", "seed", "answers"] as const;

export interface SamplingSettings extends Omit<Sampling, "seeds"> {
  seed: number;
  answers: number;
  /** It also applies to greedy answers. */
  repetitionPenalty?: number;
}

/** A sample's seeds follow from the run's settings and the sample's `id`. */
export interface Draw {
  settings: SamplingSettings;
  id: string;
}

export function isSampled({ temperature = 0, answers = 1 }: Partial<SamplingSettings>): boolean {
  return temperature > 0 || answers > 1;
}

/** Returns nothing where the model keeps its own penalty. Trainers sample without one, whatever the checkpoint says. */
export function choosePenalty({ repetitionPenalty, temperature }: Partial<SamplingSettings>): number | undefined {
  return repetitionPenalty ?? (temperature ? 1 : undefined);
}

/**
 * Seeds `count` of a sample's answers in one pass, from the one at `first`. The seeds are consecutive, as are those
 * that vLLM gives to the answers of one request. Stored journals rely on this rule.
 */
export function seedSampling({ settings, id }: Draw, pass: number, first = 0, count = settings.answers): Sampling {
  const { temperature, topP, topK, seed } = settings;
  const start = Number.parseInt(hash("sha256", `${seed} ${pass} ${id}`).slice(0, 12), 16) % (2 ** 31 - MOST_ANSWERS);
  const seeds: number[] = [];
  for (let index = first; index < first + count; index += 1) seeds.push(start + index);
  return { temperature, topP, topK, seeds };
}
