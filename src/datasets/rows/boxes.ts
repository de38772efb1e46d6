/** Tells how a file's boxes are meant. A wrong guess is a silently wrong score, so where there is doubt it stops. */
import { type Box, findBounds, isInverted, pairUp, type Size, type Target } from "../../geometry/shapes.js";
import type { BoxFormat } from "../../options/names.js";
import type { Format } from "./formats.js";
import { cornersIn, ORDERS, type Order, type RawBox, type RawTarget } from "./raw-target.js";

export interface Convention {
  /** This is the order of the rows whose field does not tell it. */
  order?: Order;
  /** The order holds for the other rows too. */
  overrides?: boolean;
  /** This number stands for a whole side. Pixels have none. */
  side?: number;
}

export interface SizedTarget {
  raw: RawTarget;
  size?: Size;
}

const MEANINGS = { xyxy: "two corners", xywh: "a corner and a size" };

/** Real annotations have a few boxes that run off the image. */
const MOST_MISFITS = 0.05;
const MARGIN = 1.02;
/** This many boxes within 1000, on images well beyond it, are no accident. */
const TELLING_COUNT = 12;

export function parseBoxFormat(format: Exclude<BoxFormat, "auto">): Convention {
  const [order, side] = format.split("-");
  return { order: order as Order, overrides: true, side: side ? Number(side) : undefined };
}

const isSmall = ({ raw }: SizedTarget): boolean => raw.numbers.every((value) => Math.abs(value) <= 1.5);
const hasFraction = ({ raw }: SizedTarget): boolean => !raw.numbers.every(Number.isInteger);

function isFractional(marks: readonly SizedTarget[]): boolean {
  const targets = marks.filter(({ raw }) => raw.kind !== "refusal");
  return targets.every(isSmall) && targets.some(hasFraction);
}

/** Whether the images' sizes have a part in reading these boxes. */
export function needsSizes(marks: readonly SizedTarget[]): boolean {
  return isFractional(marks) || marks.some(({ raw, size }) => raw.kind === "box" && !raw.order && !size);
}

/** Whether nearly all of these boxes end on their images, and most have a positive size. */
function fit(marks: readonly SizedTarget[], order: Order, side: number | undefined, format: Format): boolean {
  let [inverted, offImage] = [0, 0];
  for (const { raw, size } of marks) {
    const box = cornersIn(raw.numbers, order);
    const { width = Infinity, height = Infinity } = side ? { width: side, height: side } : (size ?? {});
    if (isInverted(box) && !(format.swapsCorners && format.order)) inverted += 1;
    else if (box[2] > MARGIN * width || box[3] > MARGIN * height) offImage += 1;
  }
  // Sizes read as corners are nearly all inverted, so a minority is no sign of sizes.
  return offImage <= MOST_MISFITS * marks.length && 2 * inverted < marks.length;
}

/** Throws if the numbers allow several readings, or none. */
export function tellConvention(marks: readonly SizedTarget[], format: Format): Convention {
  const side = isFractional(marks) ? 1 : undefined;
  const stray = side
    ? undefined
    : marks.find((mark) => mark.raw.kind !== "refusal" && isSmall(mark) && hasFraction(mark));
  if (stray) {
    const fault = `some boxes, such as [${stray.raw.numbers.join(", ")}], are fractions and others pixels`;
    throw new Error(`${fault}. Write them all one way, or pass --box-format if they are all pixels`);
  }
  const [example] = marks.filter(({ raw }) => raw.kind !== "refusal");
  if (format.boxColumn?.isShare && !side && example) {
    const fault = `its "${format.boxColumn.field}", such as [${example.raw.numbers.join(", ")}], is not in fractions`;
    throw new Error(`${fault}. Pass --box-format xyxy-1000 for thousandths, xyxy-100 for percent or xyxy for pixels`);
  }
  const unnamed = marks.filter(({ raw }) => raw.kind === "box" && !raw.order);
  if (unnamed.length === 0) return { side };

  const suited = ORDERS.filter((order) => fit(unnamed, order, side, format));
  // The copies in fractions hold corners, whatever the original does.
  const customary = format.order && (side ? "xyxy" : format.order);
  if (customary && (suited.includes(customary) || suited.length === 0)) return { order: customary, side };

  const [only, other] = suited;
  const inThousandths = !side && couldBeThousandths(unnamed, format);
  if (only && !other && !inThousandths && (!customary || side)) return { order: only, side };
  const suffix = side ? "-1" : "";
  const choices = (only ? suited : ORDERS).map((order) => `${order}${suffix} for ${MEANINGS[order]}`);
  throw new Error(
    `its boxes, such as [${unnamed[0]?.raw.numbers.join(", ")}], ${describeDoubt(suited, customary, inThousandths)}. ` +
      `Pass --box-format ${choices.join(" or ")}` +
      (side ? "" : ", with -1000 added if they are thousandths of a side") +
      (!side && format.isShareGpt ? ". GTA1's training rows are xyxy-1000" : ""),
  );
}

/** Says what is wrong with a row whose numbers are not in the unit that the first rows have told. */
export function describeOtherUnit(mark: SizedTarget, { side }: Convention): string | undefined {
  if (mark.raw.kind === "refusal" || (side ? isSmall(mark) : !(isSmall(mark) && hasFraction(mark)))) return undefined;
  const [own, usual] = side ? ["pixels", "fractions"] : ["fractions", "pixels"];
  return `its box [${mark.raw.numbers.join(", ")}] is in ${own}, and those of the first rows are in ${usual}`;
}

function describeDoubt(suited: readonly Order[], customary: Order | undefined, inThousandths: boolean): string {
  if (customary) return `do not fit their images as ${customary}, which this format uses`;
  if (suited.length === 0) return "do not fit their images in pixels";
  return inThousandths ? "could be pixels or thousandths" : "could be two corners, or a corner and a size";
}

function couldBeThousandths(marks: readonly SizedTarget[], { isShareGpt }: Format): boolean {
  // GTA1's are thousandths, so any image will do on which thousandths could pass for pixels.
  const least = isShareGpt ? 800 : 1250;
  const isLarge = ({ size }: SizedTarget): boolean => size !== undefined && Math.max(size.width, size.height) >= least;
  return (
    marks.every(({ raw }) => raw.numbers.every((value) => value <= 1000)) &&
    marks.filter(isLarge).length >= Math.min(TELLING_COUNT, marks.length)
  );
}

function chooseOrder(raw: RawBox, { order, overrides }: Convention): Order {
  return (overrides ? order : (raw.order ?? order)) ?? "xyxy";
}

/** Gives the `--box-format` that reads all these boxes as they are read, if there is one. */
export function nameBoxFormat(
  marks: readonly SizedTarget[],
  convention: Convention,
  format: Format,
): Exclude<BoxFormat, "auto"> | undefined {
  const boxes = marks.flatMap(({ raw }) => (raw.kind === "box" ? raw : []));
  const [order, other] = new Set(boxes.map((box) => chooseOrder(box, convention)));
  if (!order || other) return undefined;
  if (format.swapsCorners && boxes.some(({ numbers }) => isInverted(cornersIn(numbers, order)))) return undefined;
  return (convention.side ? `${order}-${convention.side}` : order) as Exclude<BoxFormat, "auto">;
}

/** Gives the target in the image's pixels, or what is wrong with it. */
export function toTarget({ raw, size }: SizedTarget, convention: Convention, format: Format): Target | string {
  const { side } = convention;
  if (raw.kind === "refusal") return { kind: "refusal" };
  if (side && !size) return "its box is a share of the image, whose size is not known. Check --images-dir";
  const inPixels = (numbers: number[]): number[] =>
    side && size ? numbers.map((value, index) => (value / side) * (index % 2 ? size.height : size.width)) : numbers;
  if (raw.kind !== "box") return { kind: "polygon", corners: pairUp(inPixels(raw.numbers)) };
  const box = inPixels(cornersIn(raw.numbers, chooseOrder(raw, convention))) as Box;
  return { kind: "box", box: format.swapsCorners ? findBounds(pairUp(box)) : box };
}

/** Whether so many inverted boxes are an annotator's slips, rather than a sign that all are misread. */
export function areSlips(inverted: number, boxes: number): boolean {
  return inverted <= Math.max(MOST_MISFITS * boxes, Math.min(3, boxes / 4));
}

/** Says what to do about a file with many inverted boxes. A flag is named only if the boxes bear it out. */
export function adviseOnInverted(
  boxes: readonly SizedTarget[],
  inverted: number,
  { side }: Convention,
  format: Format,
): string {
  const sides = side ? [side] : [undefined, 1000];
  const fitting = 2 * inverted < boxes.length ? [] : sides.filter((one) => fit(boxes, "xywh", one, format));
  // Pixels on a small image fit within 1000 too.
  const likely = couldBeThousandths(boxes, format) ? fitting : fitting.slice(0, 1);
  const flags = likely.map((one) => (one ? `xywh-${one}` : "xywh"));
  return flags.length > 0
    ? `If it holds a width and height, pass --box-format ${flags.join(" or ")}`
    : `${inverted} of the ${boxes.length} boxes do. Correct them`;
}
