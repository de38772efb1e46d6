import sharp from "sharp";
import { GelatoError } from "../../support/errors.js";
import { FONTS } from "./lettering.js";

const SCALE = 4;
/** librsvg draws nothing larger. */
const LONGEST_SIDE = 32_000;

/** Without a font, every letter is drawn as a box of one size. */
export async function requireFont(): Promise<void> {
  const heightOf = async (letter: string): Promise<number> => {
    const text = `<text x="20" y="70" font-size="60" font-family="${FONTS}">${letter}</text>`;
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="100" height="100">${text}</svg>`;
    return (await sharp(Buffer.from(svg)).trim().toBuffer({ resolveWithObject: true })).info.height;
  };
  if (2 * (await heightOf(".")) < (await heightOf("H"))) return;
  throw new GelatoError(
    "INVALID_OPTION",
    "This machine has no font with which to letter a PNG. Install one, such as the package fonts-liberation, or give " +
      "--plot a name that ends in .svg.",
  );
}

/** It prints at the SVG's size, with 384 pixels to the inch. */
export async function pngOf(svg: string): Promise<Buffer> {
  await requireFont();
  const { height } = await sharp(Buffer.from(svg)).metadata();
  const scale = Math.min(SCALE, LONGEST_SIDE / height);
  return sharp(Buffer.from(svg), { density: 72 * scale })
    .removeAlpha()
    .withDensity(96 * scale)
    .png()
    .toBuffer();
}
