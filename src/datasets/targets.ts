/** Gives a file's samples their targets, which takes all of its rows. */
import { isInverted } from "../geometry/shapes.js";
import { type ImageSource, measureImages } from "../images/decode.js";
import {
  adviceOnInverted,
  areSlips,
  type BoxFormat,
  conventionNamed,
  type Marked,
  nameOfReading,
  needsSizes,
  targetOf,
  tellConvention,
} from "./boxes.js";
import type { Format } from "./formats.js";
import type { Oddities } from "./oddities.js";
import type { Benchmark, Sample } from "./sample.js";

export type Draft = Omit<Sample, "target" | "bbox"> & Marked;

async function measure(drafts: readonly Draft[]): Promise<void> {
  const sizes = await measureImages(drafts.flatMap(({ image }): ImageSource[] => (image ? [image] : [])));
  for (const draft of drafts) {
    const size = draft.image && sizes.get(draft.image);
    if (size && !(size instanceof Error)) draft.size = size;
  }
}

/** Some spreadsheets write 1231 as 1.231. A file that really has parts of pixels has others too. */
function noteGroupedThousands(drafts: readonly Draft[], oddities: Oddities): void {
  const couldBeGrouped = (value: number): boolean => /^[1-9]\.\d{1,3}$/.test(String(value));
  if (
    !drafts.every(({ outline }) => outline.numbers.every((value) => Number.isInteger(value) || couldBeGrouped(value)))
  )
    return;
  for (const { place, outline } of drafts) {
    const value = outline.numbers.find(couldBeGrouped)?.toFixed(3);
    if (value)
      oddities.add("grouped", place, `${value} is read as under ten pixels. If its point marks thousands, remove it`);
  }
}

/** Faulty rows go to `problems`. */
export async function withTargets(
  drafts: Draft[],
  format: Format,
  boxFormat: BoxFormat,
  problems: string[],
  oddities: Oddities,
): Promise<Pick<Benchmark, "samples" | "boxFormat">> {
  if (needsSizes(drafts, boxFormat)) await measure(drafts);
  const convention = boxFormat === "auto" ? tellConvention(drafts, format) : conventionNamed(boxFormat);
  if (!convention.side) noteGroupedThousands(drafts, oddities);
  const inverted = new Map<Sample, string>();
  let samples = drafts.flatMap((draft) => {
    const { id, place, imagePath, image, statedSize, instruction, labels, tags, fields, outline } = draft;
    const target = targetOf(draft, convention, format);
    if (typeof target === "string") {
      problems.push(`${place}: ${target}`);
      return [];
    }
    const bbox =
      target.kind === "box" ? target.box : target.kind === "polygon" ? target.corners.flat() : outline.numbers;
    const sample = { id, place, imagePath, image, statedSize, instruction, target, bbox, labels, tags, fields };
    if (outline.kind === "box" && target.kind === "box" && isInverted(target.box))
      inverted.set(sample, `"${outline.field}" [${outline.numbers.join(", ")}] ends before it starts`);
    return sample;
  });

  const boxes = drafts.filter(({ outline }) => outline.kind === "box");
  if (areSlips(inverted.size, boxes.length)) {
    for (const [{ place }, fault] of inverted) oddities.add("inverted", place, `${fault}, so it counts as a miss`);
  } else {
    await measure(boxes);
    const advice = adviceOnInverted(boxes, inverted.size, convention, format);
    for (const [{ place }, fault] of inverted) problems.push(`${place}: ${fault}. ${advice}`);
    samples = samples.filter((sample) => !inverted.has(sample));
  }
  return { samples, boxFormat: nameOfReading(drafts, convention, format) };
}
