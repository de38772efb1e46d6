import type { Question } from "../grounding/pass.js";
import { finding, type Notify } from "../support/findings.js";
import type { Completion } from "./completion.js";

/** These count only near a field's name, since a server that echoes the request names every field. */
const UNKNOWN = "(?:unrecognized|unknown|unsupported|unexpected|not (?:supported|permitted|allowed)|extra.forbidden)";
/** Some versions of llama.cpp send these words with a status of 500. */
const REFUSES_SEVERAL = /only one completion choice|n_cmpl/i;
/** After so many replies of copies, and none of another kind, `n` is only a waste. */
const MOST_COPIED_REPLIES = 32;
/** llama.cpp penalises only so many of the latest tokens, 64 unless it is told. */
const PENALISED_TOKENS = 65_536;

const FIELDS = ["temperature", "top_p", "top_k", "min_p", "repetition_penalty", "seed"] as const;
const LLAMA_CPP_FIELDS = ["repeat_penalty", "repeat_last_n"] as const;
type Field = (typeof FIELDS)[number];
type Fields = Partial<Record<Field | (typeof LLAMA_CPP_FIELDS)[number] | "n", number>>;

export type SamplingRequest = Pick<Question, "sampling" | "repetitionPenalty">;

export function refusesField(refusal: string, field: string): boolean {
  return new RegExp(`${UNKNOWN}.{0,50}${field}|${field}[^{]{0,50}${UNKNOWN}`, "is").test(refusal);
}

export function refusesSeveral(refusal: string): boolean {
  return REFUSES_SEVERAL.test(refusal);
}

export class ServedSampling {
  private readonly refused = new Set<keyof Fields>();
  private takesSeveral = true;
  private hasVaried = false;
  private copiedReplies = 0;

  constructor(private readonly notify: Notify) {}

  buildFields(drawing: SamplingRequest, several: boolean): Fields {
    const fields = buildAllFields(drawing);
    for (const field of this.refused) delete fields[field];
    const n = drawing.sampling?.seeds.length ?? 1;
    return { ...fields, ...(several && this.takesSeveral && n > 1 && { n }) };
  }

  /** Leaves out from now on what the server refuses and the user has not asked for. */
  learnFrom(refusal: string, drawing: SamplingRequest): void {
    const sent = buildAllFields(drawing);
    const isRefused = (field: keyof Fields): boolean => field in sent && refusesField(refusal, field);
    for (const field of LLAMA_CPP_FIELDS.filter(isRefused)) this.refused.add(field);
    for (const field of FIELDS.filter((one) => isRefused(one) && !isAskedFor(one, drawing))) {
      this.refused.add(field);
      const outcomes: Partial<Record<Field, string>> = {
        seed: "another run will give other answers",
        ...(!drawing.sampling && { temperature: "its answers are sampled, and scores will vary" }),
      };
      const outcome = outcomes[field] ?? "its own default applies";
      this.notify(finding("server-field", `The server refuses ${field}, so ${outcome}.`, ""));
    }
  }

  /** Finds the remedy where the server refuses what the user has asked for. */
  remedyFor(refusal: string, drawing: SamplingRequest): string | undefined {
    const field = FIELDS.find((one) => isAskedFor(one, drawing) && refusesField(refusal, one));
    if (field === "temperature") return "It does not take that temperature. Try --temperature 1.";
    return field && `It does not take ${field}. Leave out --${field.replace("_", "-")}.`;
  }

  /** Tells whether a request may have been refused for its `n`. */
  get isUnproven(): boolean {
    return !this.hasVaried;
  }

  askSingly(why: string): void {
    if (this.takesSeveral)
      this.notify(finding("server-field", `The server ${why}, so each answer is a request of its own.`, ""));
    this.takesSeveral = false;
  }

  /**
   * Returns the choices that are draws of their own, for the first seeds. SGLang's deterministic mode gives every
   * choice the request's seed, so equal choices count as one until the server has been seen to vary them.
   */
  drawsIn({ choices }: Completion, asked: number): Completion["choices"] {
    const [first, ...others] = choices
      .toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0))
      .slice(0, asked) as Completion["choices"];
    if (others.length === 0) return [first];
    const said = JSON.stringify(first.message);
    this.hasVaried ||= others.some(({ message }) => JSON.stringify(message) !== said);
    if (this.hasVaried) return [first, ...others];
    if (++this.copiedReplies === MOST_COPIED_REPLIES) this.askSingly("gives copies of one answer for n");
    return [first];
  }
}

/** Filters that are off are sent too, or the server would take its own from the model's generation_config. */
function buildAllFields({ sampling, repetitionPenalty: penalty }: SamplingRequest): Fields {
  const penalties = penalty !== undefined && {
    repetition_penalty: penalty,
    repeat_penalty: penalty,
    ...(penalty !== 1 && { repeat_last_n: PENALISED_TOKENS }),
  };
  if (!sampling) return { temperature: 0, ...penalties };
  // -1 is the one spelling of "every token" that vLLM, SGLang and llama.cpp all take.
  const { temperature, topP, topK = -1, seeds } = sampling;
  return { temperature, top_p: topP, top_k: topK, min_p: 0, ...penalties, seed: seeds[0] };
}

function isAskedFor(field: Field, { sampling, repetitionPenalty = 1 }: SamplingRequest): boolean {
  const { temperature = 1, topP = 1, topK } = sampling ?? {};
  const asked = {
    temperature: temperature !== 1,
    top_p: topP < 1,
    top_k: topK !== undefined,
    repetition_penalty: repetitionPenalty !== 1,
    min_p: false,
    seed: false,
  };
  return asked[field];
}
