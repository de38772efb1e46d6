/** Rows that give one thing under two names, with two values. Only the user knows which is meant. */
import { existsSync } from "node:fs";
import type { Box } from "../../geometry/shapes.js";
import { quoted } from "../../support/shell.js";
import type { ImageFinder } from "../images/image-files.js";
import { type Fields, foldName, IMAGE_FIELDS } from "./fields.js";
import { cornersIn, listBoxes, ORDERS, type RawBox } from "./raw-target.js";
import type { RowFinding, RowFindings } from "./row-findings.js";
import type { PartialSample } from "./targets.js";

const IMAGE_KEYS = IMAGE_FIELDS.map((name) => ({ name, key: foldName(name) }));

function rivalry(role: "box" | "image", taken: string, other: string): RowFinding {
  const flag = (column: string): string => `--field ${quoted(`${role}=${column.replaceAll(", ", ",")}`)}`;
  return {
    code: "ambiguous-rows",
    text: `"${taken}" and "${other}" differ, and the first would be taken`,
    remedy: `Pass ${flag(taken)} or ${flag(other)}.`,
  };
}

const isFractional = (box: Box): boolean => box.every((value) => Math.abs(value) <= 1.5);

/** Boxes must agree to a pixel, or to the two decimals that fractions may be rounded to. */
function areAlike(a: Box, b: Box): boolean {
  if (isFractional(a) === isFractional(b))
    return a.every((value, at) => Math.abs(value - (b[at] ?? 0)) <= (isFractional(a) ? 0.01 : 1));
  const [shares, pixels] = isFractional(a) ? [a, b] : [b, a];
  // The far edge tells the image's side, by which the near edge must then agree.
  const agrees = (near: 0 | 1, far: 2 | 3): boolean =>
    Math.abs(pixels[near] * shares[far] - shares[near] * pixels[far]) <= 0.01 * pixels[far] + shares[far];
  return agrees(0, 2) && agrees(1, 3);
}

export function noteRivalBox(row: Fields, { place, raw: taken }: PartialSample, rowFindings: RowFindings): void {
  if (taken.kind !== "box") return;
  const readings = ({ numbers, order }: RawBox): Box[] =>
    (order ? [order] : ORDERS).map((one) => cornersIn(numbers, one));
  const isRival = (box: RawBox): boolean =>
    box.field !== taken.field &&
    box.numbers.length === 4 &&
    box.numbers.some(Boolean) &&
    !readings(box).some((one) => readings(taken).some((other) => areAlike(one, other)));
  const rival = [...listBoxes(row)].find(isRival);
  if (rival) rowFindings.add(place, rivalry("box", taken.field, rival.field));
}

/** A name that no file has is no rival: converted rows often keep their old one. */
export function noteRivalImage(
  { place, image, fields }: PartialSample,
  finder: ImageFinder,
  rowFindings: RowFindings,
): void {
  const [taken, ...others] = IMAGE_KEYS.filter(({ key }) => typeof fields.get(key) === "string" && fields.get(key));
  const rival = others.find(({ key }) => {
    const file = finder.find(String(fields.get(key)).trim().replaceAll("\\", "/"));
    return file !== undefined && file !== image && existsSync(file);
  });
  if (taken && rival) rowFindings.add(place, rivalry("image", taken.name, rival.name));
}
