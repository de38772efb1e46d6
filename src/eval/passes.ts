/** One instruction, from its screenshot to its click: one pass, or with zoom two. */
import type { Prediction, Region, Size } from "../geometry/shapes.js";
import { type AnswerRules, readAnswer } from "../grounding/answers.js";
import { cropAround, cropSize, fromCrop } from "../grounding/zoom.js";
import type { ImageSource } from "../images/decode.js";
import type { Responder, Response, Subject } from "./responders/responder.js";

export interface Screenshot {
  image: ImageSource;
  imageKey: string;
  size: Size;
  resized: Size;
  zoom?: { share: number; resized: Size };
}

export interface Pass {
  resized: Size;
  response: Response;
}

export interface Passes {
  size: Size;
  first: Pass;
  second?: Pass & { crop: Region };
}

/** The sizes at which `subject` will see the image called `name`. A crop is resized like a screenshot of its own. */
export function sizesFor(
  subject: Pick<Subject, "resize">,
  size: Size,
  share: number | undefined,
  name: string,
): Pick<Screenshot, "size" | "resized" | "zoom"> {
  const zoom = share ? { share, resized: subject.resize(cropSize(size, share), `The crop of ${name}`) } : undefined;
  return { size, resized: subject.resize(size, name), zoom };
}

export async function askPasses(
  responder: Pick<Responder, "answer">,
  { image, imageKey, size, resized, zoom }: Screenshot,
  instruction: string,
  rules: AnswerRules,
): Promise<Passes> {
  const first = { resized, response: await responder.answer({ image, imageKey, resized, instruction }) };
  const prediction = zoom && readAnswer(first.response.text, rules, size, resized);
  if (!zoom || prediction?.kind !== "click") return { size, first };
  const view = { crop: cropAround(prediction.point, size, zoom.share), resized: zoom.resized };
  return {
    size,
    first,
    second: { ...view, response: await responder.answer({ image, imageKey, ...view, instruction }) },
  };
}

/** Where the second pass gives no click, the first one's stands. */
export function predictionsOf(
  { size, first, second }: Passes,
  rules: AnswerRules,
): { first: Prediction; final: Prediction } {
  const coarse = readAnswer(first.response.text, rules, size, first.resized);
  const fine =
    second && coarse.kind === "click" && readAnswer(second.response.text, rules, second.crop, second.resized);
  return {
    first: coarse,
    final: fine && fine.kind === "click" ? { ...fine, point: fromCrop(fine.point, second.crop) } : coarse,
  };
}
