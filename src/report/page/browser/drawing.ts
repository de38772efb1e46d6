/** A part of a screenshot with its marks. */
import { findBounds, type Point, type Region } from "../../../geometry/shapes.js";
import { byId, drawn } from "./dom.js";
import { clampToScreenshot, wholeRegion } from "./regions.js";
import { type Answer, isOffScreenshot, type Sample, unpackAnswers } from "./samples.js";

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
/** The radii are in the page's pixels. They differ so that two clicks on one spot are both seen. */
const RADIUS = { A: 8, B: 12 };
/** Where there is room, a ring goes around an icon and does not cover it. */
const WIDE_RADIUS = { A: 14, B: 19 };
/** This is a share of the drawing's width. */
const SMALL_TARGET = 0.02;

function drawImage({ screenshot, size }: Sample): SVGElement | undefined {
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

/** Positions are shares of the drawing, so that a mark has one size at every scale. */
function locate([x, y]: Point, { left, top, width, height }: Region): [string, string] {
  return [`${(100 * (x - left)) / width}%`, `${(100 * (y - top)) / height}%`];
}

/** Four corners around a target that is too small to be found in the drawing. */
function drawFinder(sample: Sample, region: Region): SVGElement | undefined {
  const { outline } = sample;
  const [left, top, right, bottom] = findBounds(outline);
  if (outline.length === 0 || Math.max(right - left, bottom - top) > SMALL_TARGET * region.width) return undefined;
  const [x, y] = locate(clampToScreenshot([(left + right) / 2, (top + bottom) / 2], wholeRegion(sample)), region);
  const d = "M-15-9v-6h6M9-15h6v6M15 9v6h-6M-9 15h-6v-6";
  return drawn("svg", { x, y, class: "finder", overflow: "visible" }, ...haloed("path", "target", { d }));
}

function drawRing({ click, side }: Answer, sample: Sample, region: Region, isWide: boolean): SVGElement | undefined {
  if (!click) return undefined;
  const [cx, cy] = locate(clampToScreenshot(click, wholeRegion(sample)), region);
  const at = { cx, cy };
  const isOff = isOffScreenshot(click, sample.size);
  return drawn(
    "g",
    { class: `click side-${side}${isOff ? " off" : ""}` },
    ...haloed("circle", "ring", { ...at, r: (isWide && !isOff ? WIDE_RADIUS : RADIUS)[side] }),
    !isOff && drawn("circle", { ...at, class: "centre", r: 2.5 }),
  );
}

export function drawScreenshot(sample: Sample, region: Region, label: string, isWide = true): SVGElement {
  const { left, top, width, height } = region;
  const whole = wholeRegion(sample);
  const backdrop = drawn(
    "svg",
    { viewBox: [left, top, width, height].join(" "), preserveAspectRatio: "none" },
    drawn("rect", { class: "blank", width: whole.width, height: whole.height }),
    drawImage(sample),
    ...(sample.outline.length > 0 ? haloed("polygon", "target", { points: sample.outline.flat().join(" ") }) : []),
  );
  const rings = unpackAnswers(sample).map((answer) => drawRing(answer, sample, region, isWide));
  const style = `--shape: ${width / height}; --width: ${width}px`;
  return drawn(
    "svg",
    { class: "drawing", role: "img", "aria-label": label, style },
    backdrop,
    drawFinder(sample, region),
    ...rings.reverse(),
  );
}
