/** One instruction, from its screenshot to its click. */
import type { Prediction, Region, Size } from "../geometry/shapes.js";
import { type AnswerRules, readAnswer } from "../grounding/answers.js";
import type { Pass, Response, View } from "../grounding/pass.js";
import type { ImageSource } from "../images/decode.js";
import type { Decision, MethodPlan, Read } from "./method.js";
import { METHODS, type MethodName, type MethodSettings, methodOf } from "./registry.js";

export interface Screenshot {
  image: ImageSource;
  imageKey: string;
  size: Size;
  resized: Size;
  /** Set if a method is on. A crop is resized like a screenshot of its own. */
  further?: MethodPlan & { method: MethodName; resizedCrops: Size[]; resize(crop: Size): Size };
}

export interface Passes {
  size: Size;
  first: Pass;
  method?: MethodName;
  further: Pass[];
}

/** How `model` will see the image called `name`. Throws if it cannot take the image, or a crop of it. */
export function planPasses(
  model: { resize(size: Size, name: string): Size },
  size: Size,
  settings: MethodSettings,
  name: string,
): Omit<Screenshot, "image" | "imageKey"> {
  const resize = ({ width, height }: Size): Size => model.resize({ width, height }, `The crop of ${name}`);
  const chosen = methodOf(settings);
  const plan = chosen?.method.plan(size, chosen.value);
  const further = chosen && plan && { ...plan, method: chosen.name, resize, resizedCrops: plan.cropSizes.map(resize) };
  return { size, resized: model.resize(size, name), further };
}

export async function askPasses(
  answer: (view: View) => Promise<Response>,
  { size, resized, further }: Screenshot,
  rules: AnswerRules,
): Promise<Passes> {
  const ask = async (crop?: Region): Promise<Pass> => {
    const view = crop && further ? { crop, resized: further.resize(crop) } : { resized };
    return { ...view, response: await answer(view) };
  };
  const read = readerOf(size, rules);
  const first = await ask();
  return { size, first, method: further?.method, further: (await further?.askFurther(read(first), ask, read)) ?? [] };
}

export function decide({ size, first, method, further }: Passes, rules: AnswerRules): Decision & { first: Prediction } {
  const read = readerOf(size, rules);
  const unaided = { prediction: read(first), pass: first };
  return { first: unaided.prediction, ...(method ? METHODS[method].decide(unaided, further, read) : unaided) };
}

function readerOf(size: Size, rules: AnswerRules): Read {
  return ({ response, crop, resized }) => {
    const prediction = readAnswer(response.text, rules, crop ?? size, resized, response.finishReason);
    if (!crop || prediction.kind !== "click") return prediction;
    return { ...prediction, point: [crop.left + prediction.point[0], crop.top + prediction.point[1]] };
  };
}
