/** Which sampling options go together. */
import { SAMPLING_OPTIONS, type SamplingSettings } from "../grounding/sampling.js";
import { VOTE_SAMPLING } from "../methods/vote.js";
import { optionError } from "../support/errors.js";
import type { Notify } from "../support/watcher.js";

type Given = Partial<SamplingSettings> & { method?: string };

/** Below this, vLLM too takes the likeliest token. */
const LEAST_VARYING_TEMPERATURE = 1e-5;

export function pickSampling(options: Given): Partial<SamplingSettings> {
  return Object.fromEntries(
    SAMPLING_OPTIONS.flatMap((name) => (options[name] === undefined ? [] : [[name, options[name]]])),
  );
}

/** A call's sampling options win over those of its model. A temperature of 0 sets the model's aside. */
export function mergeSampling(loaded: Given, call: Given): Partial<SamplingSettings> {
  return { ...(call.temperature !== 0 && pickSampling(loaded)), ...pickSampling(call) };
}

/** A vote takes GUI-RC's sampling where the user has left it out. */
export function withVoteSampling<Options extends Given>(given: Options, notify: Notify): Options {
  const taken = Object.entries(VOTE_SAMPLING).filter(([name]) => given.method === "vote" && !(name in given));
  const flags = taken.map(([name, value]) => `--${name === "topP" ? "top-p" : name} ${value}`);
  if (flags.length > 0) notify(`Voting as GUI-RC does: ${flags.join(" ")}`);
  return { ...Object.fromEntries(taken), ...given };
}

/**
 * Refuses what would do nothing, or give copies of one answer, and spells one distribution in one way. `given` has
 * valid values, and only the options that the user gave. A model that `drawsItself` may vary at any temperature.
 */
export function checkSampling(given: Given, notify: Notify, drawsItself = false): Partial<SamplingSettings> {
  const { temperature, topP = 1, seed, answers = 1 } = given;
  const topK = given.topK !== undefined && given.topK > 0 ? given.topK : undefined;
  if (given.method === "vote" && answers < 2)
    throw optionError("--method vote needs two answers or more. Raise --answers.", "method", "answers");
  if (drawsItself) return { topK };
  const copies = `--answers ${answers} would give ${answers} copies of one answer`;
  if (answers > 1 && (temperature ?? 0) < LEAST_VARYING_TEMPERATURE) {
    const fault = `At temperature ${temperature ?? 0}, ${copies}`;
    throw optionError(`${fault}. Sample them, as with --temperature 1.`, "answers", "temperature");
  }
  if (answers > 1 && topK === 1)
    throw optionError(`With --top-k 1, ${copies}. Raise --top-k, or leave it out.`, "answers", "top-k");
  if (temperature) return { topK };
  const filters = [...(topP < 1 ? ["top-p"] : []), ...(topK ? ["top-k"] : [])];
  if (temperature === undefined && filters[0])
    throw optionError(
      `--${filters[0]} does nothing to a greedy answer. Add --temperature, as in --temperature 1.`,
      filters[0],
    );
  // Trainers' settings keep these beside a temperature of 0, and the answers are as their users expect.
  const idle = [...filters, ...(seed ? ["seed"] : [])].map((flag) => `--${flag}`);
  if (idle.length > 0) notify(`At temperature 0 the answers are greedy, whatever the value of ${idle.join(" and ")}.`);
  return { topP: 1, topK: undefined, seed: 0 };
}
