/** GUI-RC clicks where most of a sample's answers overlap; see `GUI-RC/evaluation.py` of ZJU-REAL/GUI-RCPO. */
import type { Box, Prediction, Size } from "../geometry/shapes.js";
import { type AnswerRules, parseResponse } from "../grounding/answers.js";
import { resolveCoordinates, toPixels } from "../grounding/coordinates.js";
import type { ReadPass } from "./method.js";

/** That script samples this way. */
export const VOTE_SAMPLING = { answers: 64, temperature: 0.7, topP: 0.95 };
/** A point votes for a square of 50 pixels. */
const REACH = 25;

interface Patch {
  area: number;
  bounds: Box;
}

/** Each answer is one pass, on the whole screenshot. */
export function vote(size: Size, answers: readonly ReadPass[], rules: AnswerRules): Prediction {
  const { votes, region } = consensus(
    size,
    answers.flatMap((answer) => castBallot(answer, size, rules)),
  );
  // GUI-RC knows no refusals. Here they are one more candidate, which loses a tie.
  if (answers.filter(({ prediction }) => prediction.kind === "refusal").length > votes) return { kind: "refusal" };
  if (!region) return { kind: "unreadable" };
  const [left, top, right, bottom] = region;
  return { kind: "click", point: [(left + right) / 2, (top + bottom) / 2] };
}

/** Returns the box that an answer gives, or the square around its point. None without a click. */
function castBallot({ prediction, response, resized, stated }: ReadPass, size: Size, rules: AnswerRules): Box[] {
  if (prediction.kind !== "click") return [];
  const [x, y] = prediction.point;
  const { answer, unit, box } = parseResponse(response.text, rules, response.finishReason);
  if (stated || !box || typeof answer !== "object") return [[x - REACH, y - REACH, x + REACH, y + REACH]];
  // The box is scaled by its middle, since a corner alone may look like a fraction.
  const middle = toPixels(answer, unit ?? resolveCoordinates(rules), size, resized);
  const inPixels = (value: number, index: number): number =>
    (value * (middle[index % 2] as number)) / (answer[index % 2] || 1);
  return [box.map(inPixels) as Box];
}

/** Returns the bounds of the largest connected region that most boxes cover. Of equals, the first in reading order. */
export function consensus({ width, height }: Size, boxes: readonly Box[]): { votes: number; region?: Box } {
  // Converting a unit can miss a whole number by its last bits.
  const cut = (value: number, side: number): number => Math.max(0, Math.min(side, Math.floor(value + 1e-8)));
  const ballots = boxes
    .map(
      ([left, top, right, bottom]): Box => [cut(left, width), cut(top, height), cut(right, width), cut(bottom, height)],
    )
    .filter(([left, top, right, bottom]) => left < right && top < bottom);
  if (ballots.length === 0) return { votes: 0 };
  // The grid has a cell between each two edges, not one for each pixel. Its last row and column stay empty.
  const edges = (axis: 0 | 1): number[] =>
    [...new Set(ballots.flatMap((box) => [box[axis], box[axis + 2] as number]))].sort((a, b) => a - b);
  const [xs, ys] = [edges(0), edges(1)];
  const grid = new Int16Array(xs.length * ys.length);
  const add = (cell: number, count = 0): void => {
    grid[cell] = (grid[cell] as number) + count;
  };
  // A box marks only its sides in each row, and a running sum fills it in.
  for (const [left, top, right, bottom] of ballots) {
    const [start, end] = [xs.indexOf(left), xs.indexOf(right)];
    for (let row = ys.indexOf(top); ys[row] !== bottom; row += 1) {
      add(row * xs.length + start, 1);
      add(row * xs.length + end, -1);
    }
  }
  for (let cell = 1; cell < grid.length; cell += 1) add(cell, grid[cell - 1]);
  const votes = grid.reduce((most, count) => Math.max(most, count));
  const patches: Patch[] = [];
  for (let cell = grid.indexOf(votes); cell >= 0; cell = grid.indexOf(votes, cell))
    patches.push(takePatch(grid, cell, xs, ys));
  return { votes, region: patches.sort((a, b) => b.area - a.area)[0]?.bounds };
}

/** Clears the cells that have the votes of `first` and are joined to it by their sides. */
function takePatch(grid: Int16Array, first: number, xs: readonly number[], ys: readonly number[]): Patch {
  const votes = grid[first];
  let [area, left, top, right, bottom] = [0, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY, 0, 0];
  for (const waiting = [first]; waiting.length > 0; ) {
    const cell = waiting.pop() as number;
    if (grid[cell] !== votes) continue;
    grid[cell] = 0;
    const [column, row] = [cell % xs.length, Math.floor(cell / xs.length)];
    const [x0, y0, x1, y1] = [xs[column], ys[row], xs[column + 1], ys[row + 1]] as Box;
    area += (x1 - x0) * (y1 - y0);
    [left, top, right, bottom] = [Math.min(left, x0), Math.min(top, y0), Math.max(right, x1), Math.max(bottom, y1)];
    waiting.push(cell - 1, cell + 1, cell - xs.length, cell + xs.length);
  }
  return { area, bounds: [left, top, right, bottom] };
}
