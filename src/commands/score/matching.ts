import type { Benchmark, Sample } from "../../datasets/sample.js";
import { numbered } from "../../runs/pairing.js";
import { questionKey } from "../../scoring/benchmarks.js";
import { counted } from "../../support/units.js";
import type { StoredResponse } from "./responses.js";

export interface Matching {
  /** By the sample's id. Of repeated responses, the first. */
  responses: Map<string, StoredResponse>;
  repeated: string[];
  unknown: string[];
}

/** Finds each response's sample: by id, or by image and instruction where it has none. */
export function matchResponses(stored: readonly StoredResponse[], samples: readonly Sample[]): Matching {
  const byId = new Map(samples.map((sample) => [sample.id, sample]));
  const matching: Matching = { responses: new Map(), repeated: [], unknown: [] };
  const named = stored.map(({ id, logged }) => {
    const sample = id === undefined ? undefined : byId.get(id);
    // OSWorld-G and its refined version share their ids, so a log's own instruction must agree.
    return !logged || logged.instruction === sample?.instruction ? sample : undefined;
  });
  const byQuestion = stored.some(({ logged }, index) => logged && !named[index]) ? matchQuestions(stored, samples) : [];
  for (const [index, response] of stored.entries()) {
    const { id, logged } = response;
    const sample = named[index] ?? byQuestion[index];
    if (!sample) matching.unknown.push(id ?? `${logged?.img_filename}: ${logged?.instruction}`);
    else if (matching.responses.has(sample.id)) matching.repeated.push(sample.id);
    else matching.responses.set(sample.id, response);
  }
  return matching;
}

/** OSWorld-G and its refined version share their ids. A row may hold a whole prompt around its instruction. */
export function otherInstructions(stored: readonly StoredResponse[], { path, samples }: Benchmark): string[] {
  const asked = new Map(samples.map(({ id, instruction }) => [id, instruction.trim()]));
  const others = stored.filter((response) => {
    const own = response.logged ? response.logged.instruction : response.instruction;
    return own !== undefined && !own.includes(asked.get(response.id ?? "") ?? "");
  });
  if (others.length === 0) return [];
  return [
    `${counted(others.length, "response")}, such as ${others[0]?.id}, answered another instruction than ${path} has ` +
      "under that id. Check that these are the right annotations.",
  ];
}

function matchQuestions(stored: readonly StoredResponse[], samples: readonly Sample[]): (Sample | undefined)[] {
  const byKey = numbered(samples, ({ imagePath, instruction }) =>
    questionKey({ img_filename: imagePath, instruction }),
  );
  return [...numbered(stored, ({ logged }) => (logged ? questionKey(logged) : "")).keys()].map((key) => byKey.get(key));
}
