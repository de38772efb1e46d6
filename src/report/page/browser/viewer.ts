/** The dialog with a sample's whole screenshot. */
import { findBounds, type Point } from "../../../geometry/shapes.js";
import { describeSample, WHOLE } from "./cards.js";
import { byId, fill, setEnabled } from "./dom.js";
import { drawScreenshot } from "./drawing.js";
import { wholeRegion } from "./regions.js";
import { type Sample, unpackAnswers } from "./samples.js";
import type { Selection } from "./selection.js";

export const viewer = byId<HTMLDialogElement>("viewer");
const stage = byId("stage");
let shown: Sample | undefined;

const isFullSize = (): boolean => stage.classList.contains("full");

/** The middle of the target, or else a click, in shares of the screenshot's sides. */
function findFocus(sample: Sample): Point {
  const { width, height } = wholeRegion(sample);
  const click = unpackAnswers(sample).find((answer) => answer.click)?.click ?? [0, 0];
  const [left, top, right, bottom] = findBounds(sample.outline.length > 0 ? sample.outline : [click]);
  return [(left + right) / 2 / width, (top + bottom) / 2 / height];
}

function setFullSize(isFull: boolean, [x, y]: Point = shown ? findFocus(shown) : [0, 0]): void {
  stage.classList.toggle("full", isFull);
  byId("full-size").setAttribute("aria-pressed", String(isFull));
  stage.scrollTo(x * stage.scrollWidth - stage.clientWidth / 2, y * stage.scrollHeight - stage.clientHeight / 2);
}

export function toggleFullSize(): void {
  setFullSize(!isFullSize());
}

/** Closes it if no sample is open. */
export function showViewer({ open, found }: Selection): void {
  if (!open) {
    shown = undefined;
    fill(stage).classList.remove("full");
    viewer.close();
    return;
  }
  const position = found.indexOf(open);
  setEnabled("viewer-previous", position > 0);
  setEnabled("viewer-next", position >= 0 && position < found.length - 1);
  if (open === shown && viewer.open) return;
  shown = open;
  fill(byId("viewer-title"), open.instruction);
  fill(stage, drawScreenshot(open, wholeRegion(open), WHOLE));
  fill(byId("viewer-text"), ...describeSample(open));
  if (!viewer.open) viewer.showModal();
  setFullSize(isFullSize());
}

byId("full-size").addEventListener("click", toggleFullSize);
stage.addEventListener("click", ({ target, clientX, clientY }) => {
  const bounds = (target as Element).closest(".drawing")?.getBoundingClientRect();
  if (bounds) setFullSize(!isFullSize(), [(clientX - bounds.x) / bounds.width, (clientY - bounds.y) / bounds.height]);
});
