/**
 * JSON, Python, calls and tags all nest named values, so one forgiving reader makes a tree of any of them, wherever in
 * a text they stand and wherever they break off. Words are not nodes: they stay in the gaps between them.
 */
export interface Node {
  kind: "response" | "number" | "refusal" | "string" | "tag" | "(" | "[" | "{";
  /** Its key, its tag or the function that it calls, in lower case. Otherwise empty. */
  name: string;
  /** Without its brackets, quotes or tags. */
  text: string;
  /** The gaps that part it from its neighbours, or from the ends of its parent. */
  before: string;
  after: string;
  children: Node[];
  /** The response ends inside it. */
  cut: boolean;
}

const TOKEN = new RegExp(
  [
    String.raw`(?<number>(?<![\w.])-?(?:\d+(?:\.\d+)?|\.\d+)(?:%|px)?)`,
    String.raw`<\|?(?<slash>/)?(?<tag>[a-z][\w:.-]*)(?<attributes>[\s=|/][^<>]*)?>`,
    String.raw`(?<refusal>refusal(?=[ .!*"'\x60]*(?:[\n<}]|$)))`, // as the last word of a statement
    String.raw`[()[\]{}"']`,
  ].join("|"),
  "gi",
);
const STRINGS = { '"': /([^"\\]*(?:\\.?[^"\\]*)*)("?)(\s*:)?/sy, "'": /([^'\\]*(?:\\.?[^'\\]*)*)('?)(\s*:)?/sy };
const KEY = /\b([a-z_]\w*)["'*\s]*[:=][\s*`]*$/i;
const CALLEE = /\b([a-z_]\w*)$/i;
// No answer nests deeper. The limit keeps the time linear on a model that repeats a bracket.
const MAX_DEPTH = 24;

const isBracket = ({ kind }: Node): boolean => kind.length === 1;

/** Enough of a gap to hold the words that introduce what follows it. */
export const endOf = (gap: string): string => gap.slice(-80);

export function parse(text: string, depth = 0): Node {
  const root: Node = { kind: "response", name: "", text, before: "", after: "", children: [], cut: true };
  const open = [{ node: root, start: 0, tag: "" }];
  const innermost = (): Node => open.at(-1)?.node ?? root;
  let [from, at, end] = [0, 0, 0]; // where the gap starts, and where the token after it starts and ends

  const endGap = (): string => {
    const [gap, previous] = [text.slice(from, at), innermost().children.at(-1)];
    if (previous) previous.after = gap;
    from = end;
    return gap;
  };
  const add = (kind: Node["kind"], fields: Partial<Node>): Node => {
    const before = endGap();
    const callee = kind.length === 1 ? CALLEE.exec(endOf(before)) : null;
    const name = (callee ?? KEY.exec(endOf(before)))?.[1]?.toLowerCase() ?? "";
    const node = { kind, name, text: "", before, after: "", children: [], cut: false, ...fields };
    innermost().children.push(node);
    return node;
  };
  const closeDownTo = (level: number, cut = false): void => {
    endGap();
    for (const { node, start } of open.splice(level)) settle(Object.assign(node, { text: text.slice(start, at), cut }));
  };
  const enter = (node: Node, tag = ""): void => {
    if (depth + open.length >= MAX_DEPTH) open.length = 1;
    open.push({ node, start: end, tag });
  };
  const close = (level: number): void => {
    if (level > 0) closeDownTo(level);
    else if (depth === 0 && open.length === 1 && beginsInsideCall(root)) {
      // The prompt has opened this call, and perhaps named its x.
      endGap();
      const [x, y] = root.children as [Node, Node];
      if (y.name === "y") x.name = "x";
      root.children = [{ ...root, kind: "(", name: "click", cut: false }];
    }
  };

  for (;;) {
    TOKEN.lastIndex = end;
    const match = TOKEN.exec(text);
    if (!match) break;
    const [token, { number, refusal, slash, tag, attributes = "" } = {}] = [match[0], match.groups];
    [at, end] = [match.index, TOKEN.lastIndex];
    if (number) add("number", { text: number });
    else if (refusal) add("refusal", {});
    else if (tag) {
      const id = tag.toLowerCase().replace(/^(begin|end)_of_|_(start|begin|end)$/, "");
      if (slash || /^end_of_|_end$/i.test(tag)) close(open.findLastIndex((frame) => frame.tag === id));
      else {
        // <parameter=coordinate> and <parameter name="coordinate"> are called by their argument.
        const name = /^(?:\s+name)?=["']?([\w.]+)/.exec(attributes)?.[1]?.toLowerCase() ?? id;
        const node = add("tag", {
          name,
          children: attributes.includes("=") ? parse(attributes, depth + 1).children : [],
        });
        if (!attributes.endsWith("/")) enter(node, id);
      }
    } else if (token === "(" || token === "[" || token === "{") enter(add(token, {}));
    else if (token !== '"' && token !== "'") close(open.findLastIndex(({ node }) => isBracket(node)));
    else if (
      depth < MAX_DEPTH / 4 &&
      startsValue(text.slice(Math.max(from, at - 80), at), from > at - 80, innermost())
    ) {
      STRINGS[token].lastIndex = end;
      const [whole = "", content = "", quote, colon] = STRINGS[token].exec(text) ?? [];
      end += whole.length;
      if (colon) continue; // a key, which stays in the gap
      const inner = content.replace(/\\(.)/gs, (_, letter) => ("nt".includes(letter) ? "\n" : letter));
      settle(add("string", { text: inner, children: parse(inner, depth + 1).children, cut: !quote }));
    }
  }
  at = text.length;
  closeDownTo(1, true);
  return root;
}

/** Elsewhere a quote is an apostrophe, or belongs to prose. */
function startsValue(gap: string, isWholeGap: boolean, parent: Node): boolean {
  const last = gap.trimEnd().at(-1);
  if (last === ":" || last === "=") return true;
  return isBracket(parent) && (last === "," || (!last && isWholeGap && parent.children.length === 0));
}

/** "400" and <x>400</x> are numbers. */
function settle(node: Node): void {
  const [only] = node.children;
  if (isBracket(node) || node.cut || only?.kind !== "number" || only.text !== node.text.trim()) return;
  Object.assign(node, { kind: "number", text: only.text, children: [] });
}

function beginsInsideCall({ children }: Node): boolean {
  const isPair = children.length === 2 || children.length === 4;
  return isPair && children.every(({ kind, name, before }) => kind === "number" && (name || /^[\s,]*$/.test(before)));
}
