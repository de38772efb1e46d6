/** One instruction, from its screenshot to its click. */
import type { Backend, BackendFactory } from "../backends/backend.js";
import type { Prediction, Region, Size } from "../geometry/shapes.js";
import { type AnswerRules, readAnswer } from "../grounding/answers.js";
import type { ImageSource } from "../images/decode.js";
import type { Decision, Method, MethodPlan, MethodSettings, Pass, Read } from "./method.js";
import { zoom } from "./zoom.js";

export const METHODS: readonly Method[] = [zoom];

export interface Screenshot {
  image: ImageSource;
  imageKey: string;
  size: Size;
  resized: Size;
  /** Set if a method is on. A crop is resized like a screenshot of its own. */
  further?: MethodPlan & { method: Method; resizedCrops: Size[]; resize(crop: Size): Size };
}

export interface Passes {
  size: Size;
  first: Pass;
  method?: Method;
  further: Pass[];
}

/** How `factory`'s model will see the image called `name`. Throws if it cannot take the image, or a crop of it. */
export function planPasses(
  factory: Pick<BackendFactory, "resize">,
  size: Size,
  settings: MethodSettings,
  name: string,
): Omit<Screenshot, "image" | "imageKey"> {
  const resize = ({ width, height }: Size): Size => factory.resize({ width, height }, `The crop of ${name}`);
  const [further] = METHODS.flatMap((method) => {
    const plan = method.plan(size, settings);
    return plan ? { ...plan, method, resize, resizedCrops: plan.cropSizes.map(resize) } : [];
  });
  return { size, resized: factory.resize(size, name), further };
}

export async function askPasses(
  backend: Pick<Backend, "answer">,
  { image, imageKey, size, resized, further }: Screenshot,
  instruction: string,
  rules: AnswerRules,
): Promise<Passes> {
  const ask = async (crop?: Region): Promise<Pass> => {
    const view = crop && further ? { crop, resized: further.resize(crop) } : { resized };
    return { ...view, response: await backend.answer({ image, imageKey, ...view, instruction }) };
  };
  const read = readerOf(size, rules);
  const first = await ask();
  return { size, first, method: further?.method, further: (await further?.askFurther(read(first), ask, read)) ?? [] };
}

export function decide({ size, first, method, further }: Passes, rules: AnswerRules): Decision & { first: Prediction } {
  const read = readerOf(size, rules);
  const unaided = { prediction: read(first), pass: first };
  return { first: unaided.prediction, ...(method?.decide(unaided, further, read) ?? unaided) };
}

function readerOf(size: Size, rules: AnswerRules): Read {
  return ({ response, crop, resized }) => {
    const prediction = readAnswer(response.text, rules, crop ?? size, resized);
    if (!crop || prediction.kind !== "click") return prediction;
    return { ...prediction, point: [crop.left + prediction.point[0], crop.top + prediction.point[1]] };
  };
}
