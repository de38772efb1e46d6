const THOUGHT = "think|thought|reason|analysis|observation|reflection|scratchpad";

// As in <think>, </grounding_think>, <seed:think>, ◁think▷, [THINK] and <|begin_of_thought|>.
const TAG = new RegExp(
  String.raw`[<◁]\|?(/|end_(?:of_)?)?(?!no_)(?:[a-z_]{1,20}[_:])?(${THOUGHT})\w{0,60}\|?[>▷]|\[(/)?(THINK)\]`,
  "gi",
);
const HEADING = new RegExp(String.raw`^[ \t#*]*(?:${THOUGHT}|思考)(?:s|ing)?(?: process)?[ *]*(?:[:：]|$)`, "im");
const FIELD = new RegExp(
  String.raw`((?:${THOUGHT})\w{0,10}(?:["']\s*:|=)\s*)(?:"[^"\\]*(?:\\.?[^"\\]*)*"?|'[^'\\]*(?:\\.?[^'\\]*)*'?)`,
  "gis",
);

const ANSWER = "(?:final )?(?:actions?|answer|code|output|result)";
/** What ends a thought that has a heading in place of tags, the surest first. */
const ENDINGS = [
  new RegExp(String.raw`^[ \t#*]*${ANSWER}[ *]*(?:[:：]|$)`, "im"),
  /\b(?:Action|Answer|Final answer):|<(?:answer|action|tool_call)>/,
  /(?<=\n)[ \t]*(?:[<([{`]|[\w.]+\(|[\w *]{1,30}[:=][ *]*[<([{\d])/, // a line of data or code
  /(?<=\n\n).*[.)\]]\n*$/, // a last paragraph that is whole
];

/** The response without its reasoning. A thought that never ends takes all that follows. */
export function withoutThoughts(response: string): string {
  const [start, ...sections] = outsideTags(response).replace(FIELD, '$1""').split(HEADING);
  const rests = sections.map((section, index) => {
    const endings = index === sections.length - 1 ? ENDINGS : ENDINGS.slice(0, 2);
    const end = endings.map((ending) => section.search(ending)).find((at) => at >= 0);
    return end === undefined ? "" : section.slice(end);
  });
  return start + rests.join("");
}

/** The tag with which a chat template has begun a thought for the model, and its white space. Otherwise empty. */
export function openedThought(prompt: string): string {
  const last = [...tagsOf(prompt)].at(-1);
  return last && !last.closes && !prompt.slice(last.end).trim() ? prompt.slice(last.start) : "";
}

function* tagsOf(text: string) {
  for (const { 0: tag, 1: slash, 2: word, 3: squareSlash, 4: squareWord, index } of text.matchAll(TAG)) {
    const closes = Boolean(slash ?? squareSlash);
    yield { word: (word ?? squareWord)?.toLowerCase(), closes, start: index, end: index + tag.length };
  }
}

function outsideTags(response: string): string {
  let [kept, from] = ["", 0];
  let open: string | undefined;
  for (const { word, closes, start, end } of tagsOf(response)) {
    if (open && !(closes && word === open)) continue;
    // A thought that ends without having begun was opened by the chat template.
    if (!open) kept = closes ? "" : kept + response.slice(from, start);
    [open, from] = [closes ? undefined : word, end];
  }
  const rest = response.slice(from);
  if (!open) return kept + rest;
  // A model that ends on a whole <answer> has only forgotten to close its thought.
  return kept + (rest.trimEnd().endsWith("</answer>") ? (/<answer>(?!.*?<answer>).*/s.exec(rest)?.[0] ?? "") : "");
}
