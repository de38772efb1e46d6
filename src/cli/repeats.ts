/** A flag that takes one value keeps its last. Nobody should think that the others counted. */
import { configEntries } from "./config.js";
import { type Command, flagsOf } from "./flags.js";

/** Its query may hold a key. */
const SECRET_FLAGS = ["endpoint"];

function noticeOf(name: string, values: readonly unknown[], kept: unknown): string[] {
  const texts = new Set(values.map((value) => JSON.stringify(value)));
  if (texts.size < 2) return [];
  const last = JSON.stringify(kept);
  const dropped = [...texts].filter((text) => text !== last).join(" or ");
  const outcome = SECRET_FLAGS.includes(name) ? "Only the last counts" : `Only ${last} counts, not ${dropped}`;
  return [`--${name} is given more than once. ${outcome}.`];
}

const flagWords = (words: readonly string[]): readonly string[] =>
  words.includes("--") ? words.slice(0, words.indexOf("--")) : words;

/** yargs keeps no trace of a switch's earlier values. */
function switchValues(words: readonly string[], names: readonly string[]): boolean[] {
  return words.flatMap((word, index) => {
    const [, negation, name = "", text = words[index + 1]] = /^--?(no-)?([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    return names.includes(name) ? !negation && text !== "false" : [];
  });
}

export function repeatNotices(command: Command, words: readonly string[], argv: Record<string, unknown>): string[] {
  const typed = flagWords(words);
  return [...flagsOf(command)].flatMap(([name, { alias = [], type, takesList }]) => {
    if (takesList) return [];
    const names = [name, alias].flat();
    const given = type === "boolean" ? switchValues(typed, names) : [argv[name]].flat();
    // The command line is meant to win over a file.
    const isTyped = typed.some((word) => names.includes(/^--?(?:no-)?([\w-]+)/.exec(word)?.[1] ?? ""));
    const values = isTyped ? given : configEntries().flatMap(({ flag, value }) => (names.includes(flag) ? value : []));
    const advice = command.ifRepeated?.[name];
    return noticeOf(name, values, [argv[name]].flat().at(-1)).map((notice) =>
      advice ? `${notice} ${advice}` : notice,
    );
  });
}

/** yargs refuses a second `--config`, so the earlier ones are taken out before it looks. */
export function withLastConfig(words: readonly string[]): { words: string[]; notices: string[] } {
  const uses = flagWords(words).flatMap((word, index) => {
    if (word === "--config") return { indices: [index, index + 1], path: words[index + 1] };
    return word.startsWith("--config=") ? { indices: [index], path: word.slice("--config=".length) } : [];
  });
  const dropped = uses.slice(0, -1).flatMap(({ indices }) => indices);
  const paths = uses.map(({ path }) => path ?? "");
  return {
    words: words.filter((_, index) => !dropped.includes(index)),
    notices: noticeOf("config", paths, paths.at(-1)),
  };
}
