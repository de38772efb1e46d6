/** A part of a screenshot with its marks. */
import type { Region } from "../../../geometry/shapes.js";
import { byId, drawn } from "./dom.js";
import { onScreen, wholeOf } from "./regions.js";
import { type Answer, answersOf, isOffScreen, type Sample } from "./samples.js";

// For each EXIF orientation, the matrix that undoes it on the unit square.
const UNTURN = [
  "1 0 0 1 0 0",
  "-1 0 0 1 1 0",
  "-1 0 0 -1 1 1",
  "1 0 0 -1 0 1",
  "0 1 1 0 0 0",
  "0 -1 1 0 0 1",
  "0 -1 -1 0 1 1",
  "0 1 -1 0 1 0",
];
/** In the page's pixels. They differ so that two clicks on one spot are both seen. */
const RADIUS = { A: 8, B: 12 };
/** Where there is room, a ring goes around an icon and does not cover it. */
const WIDE_RADIUS = { A: 14, B: 19 };

function imageOf({ screenshot, size }: Sample): SVGElement | undefined {
  if (!screenshot || size[0] === 0) return undefined;
  const [href = "", ...others] = screenshot.addresses;
  const transform = `scale(${size.join(" ")}) matrix(${UNTURN[screenshot.orientation - 1] ?? UNTURN[0]})`;
  const image = drawn("image", { href, width: 1, height: 1, preserveAspectRatio: "none", transform });
  image.addEventListener("error", () => {
    const next = others.shift();
    if (next) return image.setAttribute("href", next);
    if (image.isConnected) byId("unloaded").hidden = false;
    image.remove();
  });
  return image;
}

function haloed(tag: string, className: string, attributes: Record<string, string | number>): SVGElement[] {
  return ["halo", className].map((style) => drawn(tag, { ...attributes, class: style }));
}

/** Placed in shares of the picture, so that it has one size at every scale. */
function ringOf({ click, side }: Answer, sample: Sample, region: Region, isWide: boolean): SVGElement | undefined {
  if (!click) return undefined;
  const [x, y] = onScreen(click, wholeOf(sample));
  const at = { cx: `${(100 * (x - region.left)) / region.width}%`, cy: `${(100 * (y - region.top)) / region.height}%` };
  const isOff = isOffScreen(click, sample.size);
  return drawn(
    "g",
    { class: `click side-${side}${isOff ? " off" : ""}` },
    ...haloed("circle", "ring", { ...at, r: (isWide && !isOff ? WIDE_RADIUS : RADIUS)[side] }),
    !isOff && drawn("circle", { ...at, class: "centre", r: 2.5 }),
  );
}

export function picture(sample: Sample, region: Region, label: string, isWide = true): SVGElement {
  const { left, top, width, height } = region;
  const whole = wholeOf(sample);
  const screen = drawn(
    "svg",
    { viewBox: [left, top, width, height].join(" "), preserveAspectRatio: "none" },
    drawn("rect", { class: "screen", width: whole.width, height: whole.height }),
    imageOf(sample),
    ...(sample.outline.length > 0 ? haloed("polygon", "target", { points: sample.outline.flat().join(" ") }) : []),
  );
  const rings = answersOf(sample).map((answer) => ringOf(answer, sample, region, isWide));
  const style = `--shape: ${width / height}; --width: ${width}px`;
  return drawn("svg", { class: "picture", role: "img", "aria-label": label, style }, screen, ...rings.reverse());
}
