import { printable } from "./text.js";

/** Quotes one word for bash and zsh. */
export function quoted(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  // The escapes are bytes, which mean the same in every locale.
  const spelt = (letter: string): string =>
    /['\\!]/.test(letter) || printable(letter) !== letter
      ? Buffer.from(letter).toString("hex").replace(/../g, "\\x$&")
      : letter;
  return `$'${[...word].map(spelt).join("")}'`;
}
