import { roundHalfToEven, wholePixel } from "../geometry/rounding.js";
import type { Point, Prediction, Size } from "../geometry/shapes.js";
import { type AnswerRules, readAnswer } from "../grounding/answers.js";
import { type Framing, type Pass, type Question, type Responses, shownSize, type View } from "../grounding/pass.js";
import { choosePenalty, type Draw, isSampled, seedSampling } from "../grounding/sampling.js";
import type { ImageSource } from "../images/decode.js";
import { GelatoError } from "../support/errors.js";
import { allEnded } from "../support/stopping.js";
import type { Decision, Method, PassesSoFar, ReadPass } from "./method.js";
import { chooseMethod, type MethodSettings } from "./registry.js";
import { vote } from "./vote.js";

export type Rules = AnswerRules & { method?: string | null };

export interface PlannedScreenshot {
  image: ImageSource;
  imageKey: string;
  size: Size;
  resized: Size;
  method?: Method;
  /** A crop is resized like a screenshot of its own. */
  resizeCrop(crop: Size): Size;
}

export interface Passes {
  size: Size;
  method?: Method;
  /** The first is on the whole screenshot. */
  passes: readonly Pass[];
  /** Where answers are sampled, each one after the first has its passes here. */
  others?: readonly (readonly Pass[])[];
}

/** A method needs only this part of a backend. */
export interface Answerer {
  /** It may have randomness of its own, and so is given a seed at any temperature. */
  readonly drawsItself?: boolean;
  answer(request: View & Pick<PlannedScreenshot, "image" | "imageKey"> & Question): Promise<Responses>;
  /** Keeps the screenshot decoded, once it has been, until the function that it returns is called. */
  hold(imageKey: string): () => void;
}

/** Plans how `model` will see the image called `name`. Throws if it cannot take the image, or a crop of it. */
export function planPasses(
  model: { resize(size: Size, name: string): Size },
  size: Size,
  settings: MethodSettings,
  name: string,
): Omit<PlannedScreenshot, "image" | "imageKey"> {
  const resizeCrop = ({ width, height }: Size): Size => model.resize({ width, height }, `The crop of ${name}`);
  const [resized, method] = [model.resize(size, name), chooseMethod(settings)];
  method?.extremeSizes(size).forEach(resizeCrop);
  return { size, resized, method, resizeCrop };
}

/** Without a `draw`, there is one greedy answer. Under a method, each answer follows its own chain of passes. */
export async function askPasses(
  backend: Answerer,
  { image, imageKey, size, resized, method, resizeCrop }: PlannedScreenshot,
  question: Question,
  rules: AnswerRules,
  draw?: Draw,
): Promise<Passes> {
  const sampled = draw !== undefined && isSampled(draw.settings);
  const repetitionPenalty = draw && choosePenalty(draw.settings);
  /** Asks for every answer, or only for the one at `firstAnswer`. */
  const ask = async (framing: Framing, pass: number, firstAnswer?: number): Promise<Pass[]> => {
    const view = { ...framing, resized: framing.crop ? resizeCrop(shownSize(framing, size)) : resized };
    const count = firstAnswer === undefined ? (draw?.settings.answers ?? 1) : 1;
    const drawn = draw &&
      (sampled || backend.drawsItself) && { sampling: seedSampling(draw, pass, firstAnswer, count), firstAnswer };
    const responses = await backend.answer({ image, imageKey, ...question, repetitionPenalty, ...drawn, ...view });
    if (responses.length !== count)
      throw new GelatoError("REQUEST_FAILED", `The model gave ${responses.length} of ${count} answers.`);
    return responses.map((response) => ({ ...view, response }));
  };
  const toPasses = ([passes = [], ...others]: Pass[][]): Passes => ({
    size,
    method,
    passes,
    others: sampled ? others : undefined,
  });
  if (!method) return toPasses((await ask({}, 0)).map((pass) => [pass]));
  const follow = async (passes: Pass[], answer: number): Promise<Pass[]> => {
    const framings = method.next(size, readPasses({ size, method, passes }, rules));
    if (framings.length === 0) return passes;
    const more = await allEnded(framings.map((framing, index) => ask(framing, passes.length + index, answer)));
    return follow([...passes, ...more.flat()], answer);
  };
  const release = backend.hold(imageKey);
  try {
    const opening = await allEnded(
      [{}, ...(method.besideFirst?.(size) ?? [])].map((framing, pass) => ask(framing, pass)),
    );
    const chains = (opening[0] ?? []).map((_, answer) => opening.map((passes) => passes[answer] as Pass));
    return toPasses(await allEnded(chains.map(follow)));
  } finally {
    release();
  }
}

/** Returns each answer, as if it were the only one. */
export function eachAnswer({ size, method, passes, others = [] }: Passes): Responses<Passes> {
  return [{ size, method, passes }, ...others.map((own) => ({ size, method, passes: own }))];
}

export function readPasses({ size, method, passes }: Passes, rules: AnswerRules): PassesSoFar {
  const rounds = method?.roundsPasses ?? rules.roundClicks ?? false;
  const read = (pass: Pass): ReadPass => ({ ...pass, prediction: predictionIn(pass, size, rules, rounds) });
  return passes.map(read) as unknown as PassesSoFar;
}

export function decide({ size, method }: Omit<Passes, "passes">, passes: PassesSoFar): Decision {
  return method?.decide(size, passes) ?? { prediction: passes[0].prediction, pass: passes[0] };
}

/** Returns what a sample's answers agree on. Unset unless the method is the vote. */
export function votedPrediction(passes: Passes, rules: Rules): Prediction | undefined {
  if (rules.method !== "vote") return undefined;
  const answers = eachAnswer(passes).map((answer) => readPasses(answer, rules)[0]);
  const voted = vote(passes.size, answers, rules);
  if (voted.kind !== "click" || !rules.roundClicks) return voted;
  return { kind: "click", point: voted.point.map(roundHalfToEven) as Point };
}

/** A click is rounded where the model made it, and again in the file's pixels, in KV-Ground's order of operations. */
function predictionIn(pass: Pass, size: Size, rules: AnswerRules, rounds: boolean): Prediction {
  const { response, crop, enlarged, resized, stated } = pass;
  if (stated === "refusal") return { kind: "refusal" };
  if (stated !== undefined) return stated ? { kind: "click", point: stated } : { kind: "unreadable" };
  const prediction = readAnswer(response.text, rules, shownSize(pass, size), resized, response.finishReason);
  if (prediction.kind !== "click") return prediction;
  const place = (value: number, start: number, side: keyof Size): number => {
    const shown = rounds ? wholePixel(value) : value;
    const inFile = start + (crop && enlarged ? (shown / enlarged[side]) * crop[side] : shown);
    return rounds ? roundHalfToEven(inFile) : inFile;
  };
  const [x, y] = prediction.point;
  const point: Point = [place(x, crop?.left ?? 0, "width"), place(y, crop?.top ?? 0, "height")];
  return { kind: "click", point };
}
