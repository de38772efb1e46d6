/** Finds the annotated sample that each stored answer belongs to. */
import { group } from "d3-array";
import { questionKey } from "../../scoring/benchmarks.js";
import { type Finding, finding } from "../../support/findings.js";
import { counted } from "../../support/units.js";
import type { AnnotatedSample, Annotations } from "./annotations.js";
import { pairQuestions } from "./pairing.js";

/** What a log's sample or a tool's row tells of its question. */
export interface StoredAnswer {
  id?: string;
  image?: string;
  instruction?: string;
  /** A row has a number in its file, and may have a position in the benchmark. */
  number?: number;
  position?: number;
}

/** There is an item for each answer: its sample, where it has one. */
type Found = (AnnotatedSample | undefined)[];

export interface Matching {
  /** Of several answers to one sample, only the first has it here. */
  found: Found;
  /** For each sample, this has the index of its answer, or -1. */
  answers: Int32Array;
  unmatched: { repeated: string[]; unknown: string[] };
}

const MOST_TIDIED = 0.1;

/**
 * The ids of plain rows decide. A log's lead, if the instruction agrees, since OSWorld-G and its refined version share
 * theirs. A tool's own ids may mean anything, so they follow its image and instruction.
 */
export function matchAnswers(
  answers: readonly StoredAnswer[],
  samples: readonly AnnotatedSample[],
  ids: "decide" | "lead" | "follow" = "follow",
): Matching {
  const goesById = ({ id, instruction }: StoredAnswer): boolean =>
    id !== undefined && (ids === "decide" || instruction === undefined);
  const named = findById(answers, samples).map((sample, index) => {
    const answer = answers[index] as StoredAnswer;
    return goesById(answer) || sample?.instruction.trim() === answer.instruction?.trim() ? sample : undefined;
  });
  const settled = answers.map((answer, index) => goesById(answer) || (ids === "lead" && !!named[index]));
  const isOpen = settled.includes(false);
  const asked = isOpen ? findByQuestion(answers, samples) : [];
  const told = isOpen && ids !== "lead" && !asked.some(Boolean) ? findByInstruction(answers, samples) : [];
  const bySample = new Int32Array(samples.length).fill(-1);
  const [repeated, unknown]: [string[], string[]] = [[], []];
  const found = answers.map(({ id, image, instruction, number }, index) => {
    const sample = settled[index] ? named[index] : (asked[index] ?? named[index] ?? told[index]);
    if (!sample) unknown.push(id ?? `${number ? `row ${number}` : image}: ${instruction}`);
    else if (bySample[sample.index] !== -1) repeated.push(sample.id);
    else bySample[sample.index] = index;
    return sample && bySample[sample.index] === index ? sample : undefined;
  });
  return { found, answers: bySample, unmatched: { repeated, unknown } };
}

function findById(answers: readonly StoredAnswer[], samples: readonly AnnotatedSample[]): Found {
  let byId: Map<string, AnnotatedSample> | undefined;
  return answers.map(({ id }, index) => {
    if (id === undefined) return undefined;
    // Answers in the annotations' order need no index.
    if (samples[index]?.id === id) return samples[index];
    byId ??= new Map(samples.map((sample) => [sample.id, sample]));
    return byId.get(id);
  });
}

/** An answer beyond those that the samples can take repeats the one before it. */
function findByQuestion(answers: readonly StoredAnswer[], samples: readonly AnnotatedSample[]): Found {
  const asked = answers.map(({ image = "", instruction = "" }) => ({ img_filename: image, instruction }));
  const questions = samples.map((sample) => ({
    img_filename: sample.imagePath,
    instruction: sample.instruction,
    sample,
  }));
  const pairs = pairQuestions(asked, questions);
  if (asked.every((one, index) => one === pairs[index]?.[0])) return pairs.map(([, { sample }]) => sample);
  const [own, alike] = [new Map(pairs), new Map(pairs.map(([one, other]) => [questionKey(one), other]))];
  return asked.map((one) => (own.get(one) ?? alike.get(questionKey(one)))?.sample);
}

/**
 * This is for rows that name no image of the benchmark. Where several samples have one instruction, the row must stand as far
 * from its nearest sure neighbour as the sample does. Otherwise it is left unmatched, since a guess could be wrong.
 */
function findByInstruction(rows: readonly StoredAnswer[], samples: readonly AnnotatedSample[]): Found {
  const order = rows.map(({ position, instruction }, index) => ({
    index,
    at: position ?? index,
    text: instruction?.trim(),
  }));
  order.sort((a, b) => a.at - b.at);
  const places = group(samples.keys(), (place) => samples[place]?.instruction.trim());
  const asks = (place: number, text?: string): boolean =>
    place in samples && samples[place]?.instruction.trim() === text;
  const isInOrder = order.every(({ at, text }) => asks(at, text));
  const shiftsAlong = (some: typeof order): number[] => {
    let shift = Number.NaN;
    return some.map(({ at, text }) => {
      const [only, other] = places.get(text) ?? [];
      if (only !== undefined && other === undefined) shift = only - at;
      return shift;
    });
  };
  const [before, after] = [shiftsAlong(order), shiftsAlong(order.toReversed()).reverse()];
  const found: Found = [];
  for (const [rank, { index, at, text }] of order.entries()) {
    const shifts = isInOrder ? [0] : [before[rank], after[rank]];
    const [place, rival] = [...new Set(shifts)]
      .map((shift = Number.NaN) => at + shift)
      .filter((one) => asks(one, text));
    found[index] = place !== undefined && rival === undefined ? samples[place] : undefined;
  }
  return found;
}

/** OSWorld-G and its refined version share their ids. A row may hold a whole prompt around its instruction. */
export function findOtherInstructions(
  stored: readonly StoredAnswer[],
  { facts: { path }, samples }: Annotations,
): Finding[] {
  const named = findById(stored, samples);
  const others = stored.filter(
    ({ instruction }, index) => instruction?.includes(named[index]?.instruction.trim() ?? "") === false,
  );
  if (others.length === 0) return [];
  const fault = `${counted(others.length, "response")}, such as ${others[0]?.id}, answered another instruction than ${path} has under that id.`;
  // A tool may have tidied a few.
  const code = others.length < MOST_TIDIED * stored.length ? "odd-rows" : "other-instructions";
  return [finding(code, fault, "Check that these are the right annotations.")];
}
