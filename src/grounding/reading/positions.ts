import { pairUp } from "../../geometry/shapes.js";
import { boxOfCorners } from "./corners.js";
import { ANSWER, AXES, AXIS_AFFIX, BOX, POINT, VERB } from "./names.js";
import { clipGap, type Node } from "./syntax.js";

export type Unit = "percent" | "thousandths";

/** A point or a box, with the name and the gaps of the nodes that write it. */
export interface Position extends Pick<Node, "name" | "before" | "after" | "cut"> {
  /** The numbers have brackets of their own, name their axes, or stand bare in a row. */
  kind: "tuple" | "axes" | "run";
  /** They are as written, with x first. There are two or four, unless it is cut. */
  numbers: string[];
  unit?: Unit;
  /** Its syntax tells which number is x. */
  namesAxes?: boolean;
  /** It continues a list of positions. */
  listed?: boolean;
}
export type NodeOrPosition = Node | Position;

const SEPARATOR = /^[\s,;*`\\]*$/;
const INTRODUCTION = /\b(?:at|click|tap|point|position|coordinates?|answer)(?: is| are)? $/i;
const AXIS_NAMES = new Set(AXES.flat());

const readAxis = ({ kind, name }: Node): string => (kind === "number" ? name.replace(AXIS_AFFIX, "") : "");
const continuesRun = ({ kind, name, before }: Node): boolean => kind === "number" && !name && SEPARATOR.test(before);
const isPosition = ({ numbers, cut }: Position): boolean => cut || numbers.length === 2 || numbers.length === 4;

/** Puts positions in place of the children that write one. `shape` is the nearest name of a point or box. */
export function findPositions(parent: Node, shape: string): NodeOrPosition[] {
  const parts = groupNumbers(parent.children).flatMap((nodes): NodeOrPosition[] => {
    const [first] = nodes as [Node];
    if (first.kind !== "number") return [fromTuple(first) ?? first];
    return AXIS_NAMES.has(readAxis(first)) ? fromAxes(nodes, parent, shape) : fromRun(nodes, parent);
  });
  return joinCorners(parts, parent, shape);
}

/** Groups the numbers that belong together. Any other node is alone. */
function groupNumbers(nodes: readonly Node[]): Node[][] {
  const groups: Node[][] = [];
  let axes: Node[] = [];
  for (const node of nodes) {
    const [axis, last] = [readAxis(node), groups.at(-1)];
    if (AXIS_NAMES.has(axis)) {
      if (axes.length === 0 || axes.some((other) => readAxis(other) === axis)) {
        axes = [];
        groups.push(axes);
      }
      axes.push(node);
    } else if (last !== axes && last?.[0]?.kind === "number" && continuesRun(node)) last.push(node);
    else groups.push([node]);
  }
  return groups;
}

function spanning(kind: Position["kind"], nodes: readonly Node[]): Position {
  const [{ name, before, cut }, { after }] = [nodes[0], nodes.at(-1)] as [Node, Node];
  return { kind, name, before, after, cut, numbers: nodes.map(({ text }) => text) };
}

function fromTuple(node: Node): Position | undefined {
  const { kind, name, children, text } = node;
  const hasOnlyNumbers =
    children.every(continuesRun) && /^(?:[\s,*`\\.-]|right)*$/.test(children.at(-1)?.after ?? text);
  const found = { ...spanning("tuple", [node]), numbers: children.map(({ text }) => text) };
  if ((kind !== "(" && kind !== "[") || !hasOnlyNumbers) return undefined;
  const bounds = boxOfCorners(pairUp(found.numbers.map(parseFloat)), name);
  if (bounds && found.numbers.length === 8 && !found.cut) return { ...found, numbers: bounds.map(String) };
  if (!isPosition(found)) return undefined;
  if (name !== "box_2d" || found.cut) return found;
  // Gemini's box has y first. GLM's has the same key and x first, but comes in a second pair of brackets.
  const numbers = found.numbers.map((_, index) => found.numbers[index ^ 1] ?? "");
  return { ...found, numbers, unit: "thousandths", namesAxes: true };
}

/** Bare numbers are a position only under a name, as all of their parent, or as a call's first arguments. */
function fromRun(nodes: readonly Node[], parent: Node): Position[] {
  const found = spanning("run", nodes);
  const { name, before, after, numbers } = found;
  const starts = nodes[0] === parent.children[0] && SEPARATOR.test(before);
  const ends = nodes.at(-1) === parent.children.at(-1) && /^[\s,.]*$/.test(after);
  const isNamed = [POINT, BOX, ANSWER].some((names) => names.test(name)) || INTRODUCTION.test(clipGap(before));
  if (!isNamed && !(starts && (ends || (parent.kind === "(" && parent.name)))) return [];
  // Where no bracket is open, only the answer's finish reason can tell that digits are missing.
  found.cut = ends && parent.kind !== "response" && parent.cut;
  // Molmo 2 numbers its image, and then each point.
  if (parent.name === "coords" && !found.cut && /^\d(?: \d\d? \d+ \d+)+$/.test(parent.text) && numbers[1] === "1") {
    const points = numbers.flatMap((_, index) => (index % 3 === 2 ? [numbers.slice(index, index + 2)] : []));
    return points.map((point, index) => ({ ...found, numbers: point, unit: "thousandths", listed: index > 0 }));
  }
  return isPosition(found) ? [found] : [];
}

function fromAxes(nodes: readonly Node[], parent: Node, shape: string): Position[] {
  const found = { ...spanning("axes", nodes), name: "", namesAxes: true };
  const values = new Map(nodes.map((node) => [readAxis(node), node.text]));
  const axes = AXES.find((names) => names.every((name) => values.has(name)));
  const isLast = parent.cut && nodes.at(-1) === parent.children.at(-1);
  if (!axes) return isLast ? [{ ...found, cut: true }] : [];
  found.numbers = axes.map((name) => values.get(name) as string);
  const lacksCorner = axes.join() === "x1,y1" && !POINT.test(shape);
  found.cut = (parent.cut && lacksCorner) || (isLast && /^\.?$/.test(found.after));
  // Molmo writes percentages to one decimal, where Qwen writes whole pixels in the same attributes.
  if (parent.kind === "tag" && found.numbers.every((text) => /^(?:\d\d?|100)\.\d$/.test(text))) found.unit = "percent";
  if (axes.length === 2) return [withSize(found, parent, shape)];
  if (!POINT.test(shape)) return [found];
  return [0, 2].map((start) => ({ ...found, numbers: found.numbers.slice(start, start + 2), listed: start > 0 }));
}

/** With a width and a height, x and y are a box's first corner, unless they are a point by name or an action's. */
function withSize(corner: Position, { kind, children, cut }: Node, shape: string): Position {
  const isRecord = kind === "{" && !POINT.test(shape) && children.length <= 8;
  if (!isRecord || children.some(({ name }) => VERB.test(name))) return corner;
  const sides = [/^w(?:idth)?$/, /^h(?:eight)?$/].map((side) => children.find(({ name }) => side.test(name)));
  const far = sides.map((side, axis) => Number(side?.text) + Number(corner.numbers[axis]));
  const numbers = far.some(Number.isNaN) ? corner.numbers : [...corner.numbers, ...far.map(String)];
  return { ...corner, numbers, cut: corner.cut || (cut && (BOX.test(shape) || sides.some(Boolean))) };
}

const isTuple = (part?: NodeOrPosition): part is Position => part?.kind === "tuple";
/** This matches the gaps before two pairs, with a bar between, when the second pair goes with the first. */
const LINK = /\|(?:\s*(?:,|-|–|to)\s*)?$|between *\| *and *$|(?:top|upper).left.*\|.*(?:bottom|lower).right/is;

/** Exactly two pairs in a row are a box's corners, if they are in that order. Otherwise they are a list. */
function joinCorners(parts: readonly NodeOrPosition[], parent: Node, shape: string): NodeOrPosition[] {
  const links = parts.map((part, index) => {
    const previous = parts[index - 1];
    if (!isTuple(previous) || !isTuple(part)) return false;
    const gaps = [previous, part].map(({ before }) => clipGap(before).replaceAll("|", "/"));
    return LINK.test(gaps.join("|")) || (BOX.test(shape) && SEPARATOR.test(part.before));
  });
  const joined: NodeOrPosition[] = [];
  for (const [index, part] of parts.entries()) {
    const first = parts[index - 1] as Position;
    if (!isTuple(part)) joined.push(part);
    else if (!links[index]) {
      const isLast = parent.cut && index === parts.length - 1;
      const lacksCorner = isLast && part.numbers.length === 2 && !POINT.test(part.name || shape);
      joined.push(lacksCorner && part.after.trim() === "," ? { ...part, cut: true } : part);
    } else if (!links[index - 1] && !links[index + 1] && areCorners(first, part, shape)) {
      const { numbers, after, cut } = part;
      joined.splice(-1, 1, { ...first, numbers: [...first.numbers, ...numbers], after, cut });
    } else joined.push({ ...part, listed: true });
  }
  return joined;
}

function areCorners({ numbers: first }: Position, { numbers: second, cut }: Position, shape: string): boolean {
  if (first.length !== 2 || /point/.test(shape)) return false;
  const inOrder = first.every((number, axis) => parseFloat(number) <= parseFloat(second[axis] ?? ""));
  return cut || (second.length === 2 && (inOrder || BOX.test(shape)));
}
