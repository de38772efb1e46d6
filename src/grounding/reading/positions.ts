import { ANSWER, AXES, BOX, POINT } from "./names.js";
import { endOf, type Node } from "./syntax.js";

/** A point or a box as it is written, with the name and the gaps of the nodes that make it. */
export interface Position extends Pick<Node, "name" | "before" | "after" | "cut"> {
  /** Bare numbers in order, numbers that name their axes, or a pair of brackets with nothing else in them. */
  kind: "run" | "axes" | "tuple";
  /** Two or four, unless it is cut. */
  numbers: string[];
  /** It continues a list of positions. */
  listed?: boolean;
}

const SEPARATOR = /^[\s,;*`\\]*$/;
const isAxis = new Set(AXES.flat());
const axisOf = ({ kind, name }: Node): string => (kind === "number" ? name.replace(/_|coord\w*/g, "") : "");

/** A node's children, with positions in place of those that write one. `shape` is the nearest name of a point or box. */
export function positionsIn(parent: Node, shape: string): (Node | Position)[] {
  const parts = groupsOf(parent.children).flatMap((nodes): (Node | Position)[] => {
    const [first] = nodes as [Node];
    if (first.kind !== "number") return [tuple(first) ?? first];
    return isAxis.has(axisOf(first)) ? byAxes(nodes, parent, shape) : run(nodes, parent);
  });
  return joinCorners(parts, parent, shape);
}

/** Numbers that belong together. Any other node is alone. */
function groupsOf(nodes: readonly Node[]): Node[][] {
  const groups: Node[][] = [];
  let axes: Node[] = [];
  for (const node of nodes) {
    const [axis, last] = [axisOf(node), groups.at(-1)];
    if (isAxis.has(axis)) {
      if (axes.length === 0 || axes.some((other) => axisOf(other) === axis)) {
        axes = [];
        groups.push(axes);
      }
      axes.push(node);
    } else if (last !== axes && last?.[0]?.kind === "number" && follows(node)) last.push(node);
    else groups.push([node]);
  }
  return groups;
}

const follows = ({ kind, name, before }: Node): boolean => kind === "number" && !name && SEPARATOR.test(before);

function position(kind: Position["kind"], nodes: readonly Node[], cut: boolean): Position {
  const [{ name, before }, { after }] = [nodes[0], nodes.at(-1)] as [Node, Node];
  return { kind, name, before, after, cut, numbers: nodes.map(({ text }) => text) };
}

const isWhole = ({ numbers, cut }: Position): boolean => cut || numbers.length === 2 || numbers.length === 4;

function tuple(node: Node): Position | undefined {
  const { kind, name, before, after, cut, children, text } = node;
  if (kind !== "(" && kind !== "[") return undefined;
  if (!children.every(follows) || !/^(?:[\s,;*`\\.-]|right)*$/.test(children.at(-1)?.after ?? text)) return undefined;
  const found: Position = { kind: "tuple", name, before, after, cut, numbers: children.map(({ text }) => text) };
  return isWhole(found) ? found : undefined;
}

/** Without brackets, numbers are a position only under a name, as all of their parent, or as a call's first arguments. */
function run(nodes: readonly Node[], parent: Node): Position[] {
  const found = position("run", nodes, false);
  const ends = nodes.at(-1) === parent.children.at(-1) && /^[\s,.]*$/.test(found.after);
  const starts = nodes[0] === parent.children[0] && SEPARATOR.test(found.before);
  const isNamed = [POINT, BOX, ANSWER].some((names) => names.test(found.name));
  // Bare numbers that end a response may be the rest of a prefilled call, so they are as doubtful as an open bracket.
  found.cut = ends && parent.cut && !(parent.kind === "response" && isNamed);
  return isWhole(found) && (isNamed || (starts && (ends || (parent.kind === "(" && parent.name)))) ? [found] : [];
}

function byAxes(nodes: readonly Node[], parent: Node, shape: string): Position[] {
  const last = parent.children.at(-1) as Node;
  const isOpen = parent.cut && parent.kind !== "response" && nodes.includes(last);
  const values = new Map(nodes.map((node) => [axisOf(node), node.text]));
  const axes = AXES.find((names) => names.every((name) => values.has(name)));
  const found = { ...position("axes", nodes, false), name: "" };
  if (!axes) return isOpen ? [{ ...found, cut: true }] : [];
  const numbers = axes.map((name) => values.get(name) as string);
  const isCorner = axes[0] === "x1" && axes.length === 2 && !POINT.test(shape);
  const cut = isOpen && (isCorner || /^\.?$/.test(last.after));
  if (!POINT.test(shape) || numbers.length === 2) return [{ ...found, numbers, cut }];
  return [
    { ...found, numbers: numbers.slice(0, 2) },
    { ...found, numbers: numbers.slice(2), cut, listed: true },
  ];
}

const isTuple = (part?: Node | Position): part is Position => part?.kind === "tuple";

/** Exactly two pairs in a row are a box's corners, if they are in that order. More are a list. */
function joinCorners(parts: (Node | Position)[], parent: Node, shape: string): (Node | Position)[] {
  const linked = (first?: Node | Position, second?: Node | Position): boolean => {
    if (!isTuple(first) || !isTuple(second)) return false;
    if (BOX.test(shape) && SEPARATOR.test(second.before)) return true;
    const gaps = `${endOf(first.before)}\0${endOf(second.before)}`;
    return /\0(?:\s*(?:,|-|–|to)\s*)?$|between *\0 *and *$|(?:top|upper).left.*\0.*(?:bottom|lower).right/is.test(gaps);
  };
  const joined: (Node | Position)[] = [];
  for (const [index, part] of parts.entries()) {
    const previous = parts[index - 1];
    if (!isTuple(part)) joined.push(part);
    else if (!isTuple(previous) || !linked(previous, part)) {
      const lacksCorner = parent.cut && parent.kind !== "response" && part.numbers.length === 2 && !parts[index + 1];
      const cut = lacksCorner && part.after.trim() === "," && !POINT.test(part.name || shape);
      joined.push(cut ? { ...part, cut } : part);
    } else if (
      linked(parts[index - 2], previous) ||
      linked(part, parts[index + 1]) ||
      !areCorners(previous, part, shape)
    )
      joined.push({ ...part, listed: true });
    else
      joined.splice(-1, 1, {
        ...previous,
        numbers: [...previous.numbers, ...part.numbers],
        after: part.after,
        cut: part.cut,
      });
  }
  return joined;
}

function areCorners(first: Position, second: Position, shape: string): boolean {
  if (first.numbers.length !== 2 || /point/.test(first.name || shape)) return false;
  if (second.cut || second.numbers.length !== 2) return second.cut;
  const inOrder = first.numbers.every((number, axis) => parseFloat(number) <= parseFloat(second.numbers[axis] ?? ""));
  return inOrder || BOX.test(shape);
}
