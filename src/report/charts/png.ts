import { createRequire } from "node:module";
import { loadSharp } from "../../images/decode.js";

const SCALE = 4;
/** librsvg draws nothing larger. */
const LONGEST_SIDE = 32_000;

/** The PNG prints at the SVG's size, with 384 pixels to the inch. */
export async function renderPng(svg: string): Promise<Buffer> {
  const sharp = await loadSharp();
  // A machine may have no font. Drawing with a font's file makes the font known to later SVGs too.
  for (const name of ["DejaVuSans", "DejaVuSans-Bold"]) {
    const fontfile = createRequire(import.meta.url).resolve(`dejavu-fonts-ttf/ttf/${name}.ttf`);
    await sharp({ text: { text: "x", fontfile } }).metadata();
  }
  const { height } = await sharp(Buffer.from(svg)).metadata();
  const scale = Math.min(SCALE, LONGEST_SIDE / height);
  return sharp(Buffer.from(svg), { density: 72 * scale })
    .removeAlpha()
    .withDensity(96 * scale)
    .png()
    .toBuffer();
}
