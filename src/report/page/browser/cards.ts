import { type Address, formatHash } from "./address.js";
import { badge, element } from "./dom.js";
import { drawScreenshot } from "./drawing.js";
import { type Crop, chooseCrops, wholeRegion } from "./regions.js";
import { type Answer, hasOtherTargets, isOffScreenshot, type Sample, SIDES } from "./samples.js";

export const WHOLE = "The screenshot, with the target and the click";

function remarkOn({ click, unparsed }: Answer, { size }: Sample): HTMLElement | false {
  if (!click) return element("span", "remark", unparsed ? "no click in the response" : "refused");
  return isOffScreenshot(click, size) && element("span", "remark", "click off the screen");
}

function answerLine(sample: Sample, side: number): HTMLElement {
  const answer = sample.answers[side];
  const who = sample.answers.length > 1 && badge(SIDES[side] as string);
  if (!answer) return element("p", "answer", who, " ", element("span", "quiet", "not in this log"));
  const verdict = answer.correct ? "hit" : "miss";
  const response = element("code", "", answer.response);
  return element(
    "p",
    "answer",
    who,
    " ",
    element("strong", verdict, verdict),
    " ",
    response,
    " ",
    remarkOn(answer, sample),
  );
}

/** All that is said of a sample besides its instruction. */
export function describeSample(sample: Sample): (HTMLElement | false)[] {
  const { id, image, size, groups, outline, answers, screenshot } = sample;
  const facts = [image + (screenshot ? "" : " (not found)"), size[0] > 0 ? size.join("×") : "size unknown", ...groups];
  return [
    outline.length === 0 && element("p", "", "The target is not on the screen, so the right answer is to refuse."),
    hasOtherTargets(sample) && element("p", "remark", "A and B were judged by different targets. Only one is drawn."),
    ...answers.map((_, side) => answerLine(sample, side)),
    element(
      "p",
      "quiet facts",
      element("span", "id", id),
      ...facts.flatMap((fact) => [" ", element("span", "", fact)]),
    ),
  ];
}

function writeCaption({ of }: Crop, sample: Sample): string {
  if (of.length === 0) return "Target";
  const whose = sample.answers.length > 1 ? ` of ${of.map(({ side }) => side).join(" and ")}` : "";
  const isOff = of.every(({ click }) => click && isOffScreenshot(click, sample.size));
  return `${isOff ? "Edge nearest the click" : "Click"}${whose}`;
}

/** Its views link to the sample's own address. */
export function card(sample: Sample, address: Address): HTMLElement {
  const href = formatHash({ ...address, sample: sample.id });
  const view = (name: string, tabIndex: number, content: Element): HTMLElement =>
    Object.assign(element("a", `view ${name}`, content), { href, tabIndex, title: "Open the screenshot" });
  const crops = chooseCrops(sample).map((crop) => {
    const caption = writeCaption(crop, sample);
    const magnified = view("crop", -1, drawScreenshot(sample, crop.region, `${caption}, magnified`));
    return element("figure", "", magnified, element("figcaption", "", caption));
  });
  return element(
    "article",
    "",
    element("h3", "", sample.instruction),
    view("whole", 0, drawScreenshot(sample, wholeRegion(sample), WHOLE, false)),
    element("div", "crops", ...crops),
    element("div", "lines", ...describeSample(sample)),
  );
}
