/** Text in SVG neither wraps nor tells its width before it is drawn. */
import stringWidth from "string-width";
import { escaped, printable } from "../../support/text.js";
import { sum } from "../../support/units.js";

/** The first three have the same widths. */
export const FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif";
export const FONT_SIZE = 12;
export const LINE_HEIGHT = 15;

/** These widths, in ems, are no less than in DejaVu Sans, which is the widest of `FONTS`. */
const WIDTHS: [letters: RegExp, ems: number][] = [
  [/^[ijl.,' ]$/, 0.32],
  [/^[frtIJ:;|!()[\]/\\-]$/, 0.42],
  [/^[csz_*?]$/, 0.55],
  [/^[a-ln-vx-z\d]$/, 0.64],
  [/^[A-LN-VX-Zw]$/, 0.82],
];

const segmenter = new Intl.Segmenter("en");
const splitLetters = (text: string): string[] => Array.from(segmenter.segment(text), ({ segment }) => segment);

export function measureText(text: string, isBold = false): number {
  const ems = splitLetters(text).map(
    (letter) => WIDTHS.find(([letters]) => letters.test(letter))?.[1] ?? (stringWidth(letter) > 1 ? 1.25 : 1),
  );
  return sum(ems) * FONT_SIZE * (isBold ? 1.14 : 1);
}

/** A line may end, the best first: between settings, between words, within a path, and anywhere. */
const BREAKS = [/(?<=, )|(?<= )(?=\()/, /(?<= )/, /(?<=[-_/=])/].map((at) => (text: string) => text.split(at));

/** Users' text as printable lines of at most `width`. Nothing is left out. */
export function wrap(text: string, width: number, isBold = false): string[] {
  const fits = (line: string): boolean => measureText(line.trimEnd(), isBold) <= width;
  const pieces = (part: string, level: number): string[] => {
    if (fits(part)) return [part];
    return BREAKS[level]?.(part).flatMap((piece) => pieces(piece, level + 1)) ?? splitLetters(part);
  };
  const lines: string[] = [];
  for (const piece of pieces(printable(text), 0)) {
    if (lines.length > 0 && fits(lines.at(-1) + piece)) lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  return lines.map((line) => line.trimEnd());
}

export interface TextStyle {
  anchor?: "start" | "middle" | "end";
  isBold?: boolean;
}

/** `top` is that of the first line. */
export function renderText(
  lines: readonly string[],
  x: number,
  top: number,
  { anchor, isBold }: TextStyle = {},
): string {
  const texts = lines.map((line, at) => `<text x="${x}" y="${top + 11 + at * LINE_HEIGHT}">${escaped(line)}</text>`);
  return `<g class="label" text-anchor="${anchor ?? "start"}"${isBold ? ' font-weight="bold"' : ""}>${texts.join("")}</g>`;
}
