import { type Box, contains, type Point } from "../../geometry/shapes.js";
import { ANSWER, BOX, BOX_WITH_Y_FIRST, CLICK, FAILURE, NO_TARGET, POINT, STOP, VERB } from "./names.js";
import { type Position, positionsIn } from "./positions.js";
import { endOf, type Node } from "./syntax.js";

// How firmly a response puts something forward. The firmest is its answer, and of equals the last.
const [ASIDE, PROSE, DATA, ACTION] = [0, 1, 2, 3];

/** Something that could be a response's answer. */
export interface Offer {
  /** Unset where the response breaks off, or its action has no position. That is no reason to take an earlier remark. */
  answer?: Point | "refusal";
  unit?: "percent" | "thousandths";
  rank: number;
  box?: Box;
  position?: Position;
}

/** All that a node offers, with its answer first. */
export function offersOf(node: Node, includeRefusal: boolean, outerShape = ""): Offer[] {
  if (node.kind === "refusal") return includeRefusal ? [{ answer: "refusal", rank: PROSE }] : [];
  const stated = verbsOf(node);
  const verbs = [node.name, ...stated];
  if (verbs.some((verb) => NO_TARGET.test(verb))) return [];
  if (verbs.some((verb) => STOP.test(verb)) && node.kind !== "string" && FAILURE.test(node.text))
    return [{ answer: "refusal", rank: ACTION }];

  const shape = isShape(node.name) ? node.name : outerShape;
  const isData = node.kind === "[" || node.kind === "{" || (node.kind === "(" ? node.name !== "" : isShape(node.name));
  const all: Offer[] = [];
  let best: Offer | undefined;
  for (const [index, part] of positionsIn(node, shape).entries()) {
    const offers = "numbers" in part ? offerAt(part, node, shape) : offersOf(part, includeRefusal, shape);
    for (const offer of offers) all.push(offer);
    const [offer] = offers;
    if (!offer) continue;
    if (offer.position || offer.answer) offer.rank = rankAmongWords(offer.rank, part, node, index === 0);
    if (!best || beats(offer, best, isData)) best = offer;
  }

  const clicks = verbs.some((verb) => CLICK.test(verb));
  // What a model types is not where it clicks, and to act otherwise is not to click.
  const isOtherAction = node.kind !== "string" && !clicks && (verbs.some(isTyping) || (!best && isAction(node)));
  if (isOtherAction && (best?.rank ?? PROSE) < DATA) return [{ rank: PROSE }];
  if (!best) return clicks && node.cut && node.kind !== "response" ? [{ rank: PROSE }] : [];
  if (best.position || best.answer) best.rank = Math.max(best.rank, clicks ? ACTION : rankOfName(node.name));
  return [best, ...all.filter((offer) => offer !== best)];
}

const isShape = (name: string): boolean => POINT.test(name) || BOX.test(name);
const isTyping = (verb: string): boolean => /^(?:type|write|typewrite|input_text|key|hotkey)$/.test(verb);
const isAction = ({ name, before, text, cut, kind }: Node): boolean =>
  kind !== "number" && (ANSWER.test(name) || /action:\s*[\w.]+$/i.test(endOf(before))) && (cut || !/click/i.test(text));

function verbsOf({ children }: Node): string[] {
  return children
    .filter(({ name, children }) => VERB.test(name) && children.length === 0)
    .map(({ text }) => text.trim().toLowerCase())
    .filter((text) => /^[\w.]+$/.test(text));
}

function rankOfName(name: string): number {
  return CLICK.test(name) || ANSWER.test(name) ? ACTION : isShape(name) ? DATA : PROSE;
}

function offerAt(position: Position, parent: Node, shape: string): Offer[] {
  const { kind, name, numbers, cut, before } = position;
  if (NO_TARGET.test(name) || MEASURE.test(endOf(before))) return [];
  const isField = kind === "axes" && (parent.kind === "{" || parent.name !== "");
  const rank = isField ? DATA : rankOfName(name);
  if (cut) return [{ rank, position }];
  const values = numbers.map(parseFloat);
  const yFirst = kind !== "axes" && (name || shape) === BOX_WITH_Y_FIRST;
  const [left = 0, top = 0, right = left, bottom = top] = yFirst ? values.map((_, index) => values[index ^ 1]) : values;
  // Molmo writes percentages to one decimal, where Qwen writes whole pixels in the same attributes.
  const isMolmo = kind === "axes" && parent.kind === "tag" && numbers.every((text) => /^(?:\d\d?|100)\.\d$/.test(text));
  const unit = isMolmo || numbers.every((text) => text.endsWith("%")) ? "percent" : yFirst ? "thousandths" : undefined;
  const box: Box | undefined = values.length === 4 ? [left, top, right, bottom] : undefined;
  return [{ answer: [(left + right) / 2, (top + bottom) / 2], unit, rank, box, position }];
}

const MEASURE = /\b(?:size|resolution|dimensions)(?: is| are| of)? *$/i;
const ANNOUNCED = /\b(?:answer(?: is\b|\**:)|action\**:)[^\n]*\s*$/i;
/** A clause that only qualifies the position before it. */
const LANDMARK =
  /^[ ,;]*(?:which is |just |to the )*(?:not|rather than|instead of|next to|beside|near|(?:left|right) of|above|below)\b[^.,;\n]*$/i;

/** In prose, the words before a position and its place on the line say how firmly it is meant. */
function rankAmongWords(rank: number, { before, after }: Node | Position, parent: Node, isFirst: boolean): number {
  if (ANNOUNCED.test(endOf(before))) return ACTION;
  if (rank > PROSE) return rank;
  if (!isFirst && LANDMARK.test(before.slice(0, 80))) return ASIDE;
  const startsLine = /\n[ *`"]*$/.test(endOf(before)) || (isFirst && /^[ *`"]*$/.test(before));
  return parent.kind === "response" && startsLine && /^[ *`".]*(?:\r?\n|$)/.test(after) ? DATA : PROSE;
}

/** Whether a later offer takes the place of an earlier one. */
function beats(later: Offer, earlier: Offer, inData: boolean): boolean {
  if (later.rank !== earlier.rank) return later.rank > earlier.rank;
  if (!earlier.answer && !earlier.position) return true;
  // A point says where in its box to click.
  const refines = ({ answer, box }: Offer, other: Offer): boolean =>
    Array.isArray(answer) && !box && !!other.box && (inData || contains({ kind: "box", box: other.box }, answer));
  if (refines(later, earlier) || (later.rank < ACTION && refines(earlier, later))) return !later.box;
  // Steps come in order, but alternatives come with the best first.
  if (later.position?.listed || (inData && later.rank < ACTION)) return false;
  // A model that repeats itself until it is cut off has answered.
  return !(later.position?.cut && String(earlier.position?.numbers).startsWith(String(later.position.numbers)));
}
