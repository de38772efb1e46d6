import { REFUSAL } from "./names.js";

/**
 * JSON, Python, calls and tags all nest named values, so one forgiving reader makes a tree of any of them, wherever in
 * a text they stand and wherever they break off. Words are not nodes: they stay in the gaps between them.
 */
export interface Node {
  kind: "response" | "number" | "refusal" | "string" | "tag" | "(" | "[" | "{";
  /** This is its key, its tag or the function that it calls, in lower case, or else empty. */
  name: string;
  /** The text lacks its brackets, quotes or tags. */
  text: string;
  /** These gaps part it from its neighbours, or from the ends of its parent. */
  before: string;
  after: string;
  children: Node[];
  /** The response ends inside it. */
  cut: boolean;
}

const TOKEN = new RegExp(
  [
    String.raw`((?<![\w.])-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,2}\b)?(?:%|px)?)`,
    String.raw`<\|?(/)?([a-z][\w:.-]*)([\s=|/][^<>]*)?>`,
    // A refusal opens a response or ends a sentence. Elsewhere the word is only mentioned.
    String.raw`(^(?:${REFUSAL.source})(?! ?\w)|(?:${REFUSAL.source})(?=[ *"'\x60]*(?:[.!\n<}]|$)))`,
    String.raw`[()[\]{}"']`,
  ].join("|"),
  "gi",
);
const STRINGS = { '"': /([^"\\]*(?:\\.?[^"\\]*)*)("?)(\s*:)?/sy, "'": /([^'\\]*(?:\\.?[^'\\]*)*)('?)(\s*:)?/sy };
const KEY = /\b([a-z_]\w*)["'*\s]*[:=][\s*`]*$/i;
const AXIS_IN_WORDS = /\b([xy])(?:[ -]coord\w*)?\**(?: is|:)[ *]*$/i;
const CALLEE = /\b([a-z_]\w*)$/i;
// No answer nests deeper. The limits keep the time linear on a model that repeats a bracket or a quote.
const MAX_DEPTH = 32;
const MAX_STRING_DEPTH = 4;

const isBracket = ({ kind }: Pick<Node, "kind">): boolean => kind.length === 1;

/** Keeps enough of a gap to hold the words that introduce what follows it. */
export const clipGap = (gap: string): string => gap.slice(-80);

export function parse(text: string): Node {
  return { ...new Parser(text, 0).parse(), kind: "response" };
}

class Parser {
  private readonly root: Node;
  /** These brackets and tags have not closed. Each has the place where its text starts. */
  private readonly open: { node: Node; start: number; tag?: string }[] = [];
  /** The present gap starts here, and the token after it lies from `start` to `end`. */
  private gapStart = 0;
  private start = 0;
  private end = 0;

  constructor(
    private readonly text: string,
    private readonly depth: number,
  ) {
    this.root = { kind: "string", name: "", text, before: "", after: "", children: [], cut: false };
  }

  parse(): Node {
    for (let match = this.next(); match; match = this.next()) {
      const [token, number, slash, tag, attributes = "", refusal] = match;
      if (number) this.add("number", { text: number });
      else if (refusal) this.add("refusal");
      else if (tag) this.readTag(tag.toLowerCase(), attributes, Boolean(slash));
      else if (token === '"' || token === "'") this.readString(STRINGS[token]);
      else if (token === "(" || token === "[" || token === "{") this.enter(this.add(token));
      else this.close(this.open.findLastIndex(({ node }) => isBracket(node)));
    }
    this.start = this.text.length;
    this.leave(0, true);
    return this.root;
  }

  private next(): RegExpExecArray | null {
    TOKEN.lastIndex = this.end;
    const match = TOKEN.exec(this.text);
    if (match) [this.start, this.end] = [match.index, TOKEN.lastIndex];
    return match;
  }

  private get parent(): Node {
    return this.open.at(-1)?.node ?? this.root;
  }

  private endGap(): string {
    const [gap, previous] = [this.text.slice(this.gapStart, this.start), this.parent.children.at(-1)];
    if (previous) previous.after = gap;
    this.gapStart = this.end;
    return gap;
  }

  private add(kind: Node["kind"], fields?: Partial<Node>): Node {
    if (this.open.length === MAX_DEPTH) this.open.length = 0;
    const before = this.endGap();
    const words = clipGap(before);
    const named = (isBracket({ kind }) ? CALLEE : AXIS_IN_WORDS).exec(words) ?? KEY.exec(words);
    const name = named?.[1]?.toLowerCase() ?? "";
    const node = { kind, name, text: "", before, after: "", children: [], cut: false, ...fields };
    this.parent.children.push(node);
    return node;
  }

  private enter(node: Node, tag?: string): void {
    this.open.push({ node, start: this.end, tag });
  }

  private leave(level: number, cut: boolean): void {
    this.endGap();
    for (const { node, start } of this.open.splice(level))
      settle(Object.assign(node, { text: this.text.slice(start, this.start), cut }));
  }

  private close(level: number): void {
    const { root } = this;
    if (level >= 0) this.leave(level, false);
    else if (this.depth === 0 && this.open.length === 0 && areArguments(root.children)) {
      // The prompt has opened this call, and perhaps named its x.
      this.endGap();
      const [x, y] = root.children as [Node, Node];
      if (y.name === "y") x.name = "x";
      root.children = [{ ...root, kind: "(", name: "click" }];
    }
  }

  private readTag(tag: string, attributes: string, closes: boolean): void {
    // Special tokens pair up as <|box_start|> and <|box_end|>, or <|begin_of_box|> and <|end_of_box|>.
    const id = tag.replace(/^(?:begin|end)_of_|_(?:start|begin|end)$/, "");
    if (closes || /^end_of_|_end$/.test(tag)) {
      this.close(this.open.findLastIndex((frame) => frame.tag === id));
      return;
    }
    // <parameter=coordinate> and <parameter name="coordinate"> are called by their argument.
    const name = /^(?:\s+name)?=["']?([\w.]+)/.exec(attributes)?.[1]?.toLowerCase() ?? id;
    const node = this.add("tag", { name, children: this.parseNested(attributes) });
    if (!attributes.endsWith("/")) this.enter(node, id);
  }

  private readString(pattern: RegExp): void {
    if (!startsValue(clipGap(this.text.slice(this.gapStart, this.start)), this.parent)) return;
    pattern.lastIndex = this.end;
    const [whole = "", content = "", quote, colon] = pattern.exec(this.text) ?? [];
    this.end += whole.length;
    if (colon) return; // a key, which stays in the gap
    const text = content.replace(/\\(.)/gs, (_, letter) => ("nt".includes(letter) ? "\n" : letter));
    settle(this.add("string", { text, children: this.parseNested(text), cut: !quote }));
  }

  /** Strings and attributes may hold more syntax. */
  private parseNested(text: string): Node[] {
    return this.depth < MAX_STRING_DEPTH ? new Parser(text, this.depth + 1).parse().children : [];
  }
}

/** Elsewhere a quote is an apostrophe, or belongs to prose. */
function startsValue(gap: string, parent: Node): boolean {
  const last = gap.trimEnd().at(-1);
  if (last === ":" || last === "=") return true;
  return isBracket(parent) && (last === "," || (!last && parent.children.length === 0));
}

/** "400" and <x>400</x> are numbers. */
function settle(node: Node): void {
  const [only] = node.children;
  if (isBracket(node) || node.cut || only?.kind !== "number" || only.text !== node.text.trim()) return;
  Object.assign(node, { kind: "number", text: only.text, children: [] });
}

function areArguments(nodes: readonly Node[]): boolean {
  const isNumber = ({ kind, name, before }: Node) => kind === "number" && (name || !/[^\s,]/.test(clipGap(before)));
  return (nodes.length === 2 || nodes.length === 4) && nodes.every(isNumber);
}
