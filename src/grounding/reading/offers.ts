import { type Box, contains, type Point } from "../../geometry/shapes.js";
import { boxOfCorners } from "./corners.js";
import * as names from "./names.js";
import { findPositions, type NodeOrPosition, type Position, type Unit } from "./positions.js";
import { clipGap, type Node } from "./syntax.js";

// A response puts things forward more or less firmly. The firmest is its answer, and of equals the last.
const [ASIDE, PROSE, DATA, ACTION] = [0, 1, 2, 3];

/** An offer is something that could be a response's answer. */
export interface Offer {
  /** A response that breaks off, or an action without a position, has none. That does not revive an earlier remark. */
  answer?: Point | "refusal";
  unit?: Unit;
  rank: number;
  box?: Box;
  position?: Position;
  /** It does not take the place of an equal before it. */
  yields?: boolean;
}

const isShape = (name: string): boolean => names.POINT.test(name) || names.BOX.test(name);
const isEmpty = ({ answer, position }: Offer): boolean => !answer && !position;

/** Lists all that a node offers, with its answer first. */
export function listOffers(node: Node, includeRefusal: boolean, outerShape = ""): Offer[] {
  if (node.kind === "refusal") return includeRefusal ? [{ answer: "refusal", rank: PROSE }] : [];
  const verbs = listVerbs(node);
  const does = (verb: RegExp): boolean => verbs.some((name) => verb.test(name));
  if (givesUp(node, verbs)) return [{ answer: "refusal", rank: ACTION }];
  // Its coordinates are only placeholders. Another element of a list may still have been found.
  if (isNotFound(node)) return [{ answer: "refusal", rank: PROSE }];
  const clicks = does(names.CLICK);
  if (!clicks && (does(names.LOOK) || (node.kind === "{" && names.MEASURE.test(node.name)))) return [];

  const shape = isShape(node.name) ? node.name : outerShape;
  const isData = node.kind === "[" || node.kind === "{" || (node.kind === "(" ? node.name !== "" : isShape(node.name));
  const all: Offer[] = [];
  let best: Offer | undefined;
  const parts = findPositions(node, shape).map((part): Offering => {
    return { part, offers: "numbers" in part ? offerAt(part, node) : listOffers(part, includeRefusal, shape) };
  });
  for (const [index, { part, offers }] of withCornersJoined(parts, node).entries()) {
    for (const offer of offers) all.push(offer);
    const [offer] = offers;
    if (!offer) continue;
    if (!isEmpty(offer)) offer.rank = rankAmongWords(offer.rank, part, node, index === 0);
    if (names.CAPTION.test(part.name)) offer.rank = ASIDE;
    if (!best || beats(offer, best, isData)) best = offer;
  }

  // What a model types is not where it clicks.
  if (!clicks && does(names.TYPE) && (best?.rank ?? PROSE) < DATA) return [{ rank: PROSE }];
  if (!best) return actsWithoutClicking(node, clicks) ? [{ rank: PROSE }] : [];
  if (!isEmpty(best)) best.rank = Math.max(best.rank, clicks ? ACTION : rankOfName(node.name));
  if (does(names.FOLLOW_UP)) best.yields = true;
  return [best, ...all.filter((offer) => offer !== best)];
}

interface Offering {
  part: NodeOrPosition;
  offers: Offer[];
}

/** Four corners are one box. Four clicks are not, wherever they lie. */
function withCornersJoined(parts: Offering[], { name }: Node): Offering[] {
  const corners = parts.filter(({ offers }) => offers.length > 0);
  const points = corners.flatMap(({ offers }) =>
    offers.map(({ answer, box, rank }) => (Array.isArray(answer) && !box && rank < ACTION ? answer : undefined)),
  );
  const box = corners.length === 4 && points.every((point) => point !== undefined) && boxOfCorners(points, name);
  if (!box) return parts;
  const [{ part, offers }] = corners as [Offering];
  const answer: Point = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
  return [{ part, offers: [{ ...(offers[0] as Offer), answer, box }] }];
}

/** `false` is no node, so it stands in a gap or in a string. */
function isNotFound({ kind, text, children }: Node): boolean {
  if (kind !== "{") return false;
  const fields = children.map((child) => child.before + (child.kind === "string" ? child.text : ""));
  return [...fields, children.at(-1)?.after ?? text].some((field) => names.NOT_FOUND.test(field));
}

const readWord = ({ text }: Node): string => /^\s*([\w.]+)\s*$/.exec(text)?.[1]?.toLowerCase() ?? "";

/** Returns what a node does: the name of a call or tag, and the values of fields such as `action`. */
function listVerbs({ kind, name, children }: Node): string[] {
  const isCall = children.some((child) => names.ARGUMENTS.test(child.name));
  const fields = children.filter((child) => names.VERB.test(child.name) || (isCall && child.name === "name"));
  return [kind === "[" || kind === "string" ? "" : name, ...fields.map(readWord)];
}

function givesUp(node: Node, verbs: readonly string[]): boolean {
  if (node.kind === "(" && names.FAILURE.test(node.name)) return true;
  const stops = [node.name, ...verbs].some((verb) => names.STOP.test(verb));
  return stops && [node, ...node.children].some((part) => names.FAILURE.test(readWord(part)));
}

/** A click whose position stands beside it, as in <action>click</action>, is not such an action. */
function actsWithoutClicking({ name, before, text, cut }: Node, clicks: boolean): boolean {
  const isAction = clicks || names.ANSWER.test(name) || /action:\s*[\w.]+$/i.test(clipGap(before));
  return isAction && (cut || !(clicks || /click/i.test(text)));
}

function rankOfName(name: string): number {
  return names.CLICK.test(name) || names.ANSWER.test(name) ? ACTION : isShape(name) ? DATA : PROSE;
}

function offerAt(position: Position, parent: Node): Offer[] {
  const { kind, name, numbers, cut } = position;
  const isMeasure = names.MEASURE.test(name) || names.LOOK.test(name);
  // In prose such a word may be the target's own name, as in "font size[[1, 2, 3, 4]]".
  if (isMeasure && parent.kind !== "response") return [];
  const isField = kind === "axes" && (parent.kind === "{" || parent.name !== "");
  const rank = isMeasure ? ASIDE : isField ? DATA : rankOfName(name);
  const yields = position.listed || names.FOLLOW_UP.test(name);
  if (cut) return [{ rank, position, yields }];
  const [left = 0, top = 0, right = left, bottom = top] = numbers.map(parseFloat);
  const unit = numbers.every((text) => text.endsWith("%")) ? "percent" : position.unit;
  const box: Box | undefined = numbers.length === 4 ? [left, top, right, bottom] : undefined;
  return [{ answer: [(left + right) / 2, (top + bottom) / 2], unit, rank, box, position, yields }];
}

/** This matches "Answer:" and the like, with any words between it and the position. */
const ANNOUNCEMENT = /.*\b(?:answer(?: is\b|\**:)|action\**:)([^\n]*)[\s`]*(?:(?<=`)\w+\s*)?$/is;
/** These words make a position a landmark for the one before it, or a measure. */
const LANDMARK =
  /^[ ,;*`]*(?:which is |just |to the )*(?:not|rather than|instead of|next to|beside|near|(?:left|right) of|above|below)\b[^.,;\n]*$/i;
const MEASURED = /\b(?:size|resolution|dimensions)(?: is| are| of)? $/i;

/** The words before a position, and its place on the line, also say how firmly it is meant. */
function rankAmongWords(rank: number, { before, after }: NodeOrPosition, parent: Node, isFirst: boolean): number {
  const words = clipGap(before);
  const between = /answer|action/i.test(words) ? ANNOUNCEMENT.exec(words)?.[1] : undefined;
  if (between !== undefined) return /\w\W+\w/.test(between) ? Math.max(rank, DATA) : ACTION;
  if (rank !== PROSE) return rank;
  if (MEASURED.test(words) || (!isFirst && words === before && LANDMARK.test(words))) return ASIDE;
  const opens = isFirst && /^[\s*`"]*$/.test(before);
  const hasOwnLine = /\n[ *`"]*$/.test(words) && /^[ *`".]*(?:\r?\n|$)/.test(after);
  return parent.kind === "response" && (opens || hasOwnLine) ? DATA : PROSE;
}

/** Tells whether a later offer takes the place of an earlier one. */
function beats(later: Offer, earlier: Offer, inData: boolean): boolean {
  if (later.rank !== earlier.rank) return later.rank > earlier.rank;
  if (isEmpty(earlier)) return true;
  // A point says where in its box to click.
  const refines = ({ answer, box }: Offer, other: Offer): boolean =>
    Array.isArray(answer) && !box && !!other.box && (inData || contains({ kind: "box", box: other.box }, answer));
  if (refines(later, earlier) || (later.rank < ACTION && refines(earlier, later))) return !later.box;
  // Steps come in order, but alternatives come with the best first.
  if (later.yields || (inData && later.rank < ACTION)) return false;
  // A model that repeats itself until it is cut off has answered.
  return !(later.position?.cut && String(earlier.position?.numbers).startsWith(String(later.position.numbers)));
}
