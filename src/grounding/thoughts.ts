// Models mark a thought in three ways: with tags, as a field of their answer, or with a heading.
const THOUGHT = "think|thought|reason|analysis|observation|reflection|scratchpad";

const TAG = new RegExp(
  [
    // Examples are <think>, </grounding_think>, <seed:think>, ◁think▷ and <|begin_of_thought|>.
    String.raw`[<◁]\|?(?!no_)/?(?:[a-z_]{1,20}[_:])?(${THOUGHT})\w{0,60} ?\|?[>▷]`,
    String.raw`\[/?THINK\]`,
    String.raw`<\|channel\|?>(?:thought|analysis|final|commentary)|<channel\|>`, // Gemma and gpt-oss
  ].join("|"),
  "gi",
);
const CLOSING = /\/|\|end_|<channel|final$|commentary$/i;

const FIELD = new RegExp(
  String.raw`((?:${THOUGHT})\w{0,10}(?:["']\s*:|=)\s*)(?:"[^"\\]*(?:\\.?[^"\\]*)*"?|'[^'\\]*(?:\\.?[^'\\]*)*'?)`,
  "gis",
);

const HEADING = new RegExp(String.raw`^[ \t#*]*(?:${THOUGHT}|思考)(?:s|ing)?(?: process)?[ *]*(?:[:：]|$)`, "im");
/** These end the thought under a heading, the surest first. */
const ANSWER_MARKS = [
  /(?<=\n)[ \t#*]*(?:final )?(?:actions?|answer|code|output|result)[ *]*(?:[:：]|$)/im,
  /\b(?:Action|Answer|Final answer):|<(?:answer|action|tool_call)>/,
];
/** Failing those, a whole response's answer may be a line of data or code, a last call, or a last line. */
const ANSWER_LINES = [
  /(?<=\n)[ \t]*(?:[<([{`]|[\w.]+\(|[\w *]{1,30}[:=][ *]*[<([{\d])/,
  /\b\w+\(\w+=.{0,200}\)$/,
  /(?<=[^\s*]\s{0,4}\n).+$/,
];

/** Returns the response without its reasoning. A thought that never ends takes all that follows. */
export function withoutThoughts(response: string): string {
  const [start, ...sections] = outsideTags(response).replace(FIELD, '$1""').split(HEADING);
  const answers = sections.map((section, index) => {
    const text = section.trimEnd();
    const endsWhole = index === sections.length - 1 && /[.)\]}>`*\d]/.test(text.slice(-1));
    const marks = endsWhole ? [...ANSWER_MARKS, ...ANSWER_LINES] : ANSWER_MARKS;
    const end = marks.map((mark) => text.search(mark)).find((at) => at >= 0);
    return end === undefined ? "" : section.slice(end);
  });
  return start + answers.join("");
}

/** Returns the tag, with its white space, by which a chat template has begun a thought, or else "". */
export function openedThought(prompt: string): string {
  const last = [...prompt.matchAll(TAG)].at(-1);
  if (!last || CLOSING.test(last[0])) return "";
  const rest = prompt.slice(last.index);
  return rest.trimEnd() === last[0] ? rest : "";
}

export function isThoughtTag(text: string): boolean {
  return text.match(TAG)?.[0] === text;
}

export function endsThought(response: string): boolean {
  return [...response.matchAll(TAG)].some(([tag]) => CLOSING.test(tag));
}

/** Returns what a response says outside its tagged thoughts. */
export function outsideTags(response: string, isCutOff = false): string {
  let [kept, from] = ["", 0];
  let open: string | undefined;
  for (const { 0: tag, 1: name = "think", index } of response.matchAll(TAG)) {
    const [word, closes] = [name.toLowerCase(), CLOSING.test(tag)];
    // A thought may have parts with tags of their own.
    if (open && !(closes && (word === open || word === "think"))) continue;
    // One that ends without having begun was opened by the chat template.
    if (!open) kept = closes ? "" : kept + response.slice(from, index);
    [open, from] = [closes ? undefined : word, index + tag.length];
  }
  const rest = response.slice(from);
  if (!open) return kept + rest;
  // A model that ends on a whole <answer> has only forgotten to close its thought.
  const answer = !isCutOff && rest.trimEnd().endsWith("</answer>") ? rest.lastIndexOf("<answer>") : -1;
  return answer < 0 ? kept : kept + rest.slice(answer);
}
