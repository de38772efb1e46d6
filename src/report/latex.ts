/** Users' text as ASCII that LaTeX sets in any font encoding, with no package. */

/** The macro for a character that pdfLaTeX may not have. A document with other fonts can define its own. */
export const CHARACTER_MACRO = "\\gelatochar";
export const CHARACTER_DEFINITION = `\\providecommand{${CHARACTER_MACRO}}[1]{{\\footnotesize[U+#1]}}`;

const SYMBOLS: Record<string, string> = {
  ...Object.fromEntries([..."#$%&_{}"].map((sign) => [sign, `\\${sign}`])),
  // After the \\ or the rule that ends a row, these would be taken for its arguments.
  ...Object.fromEntries([..."[]*"].map((sign) => [sign, `{${sign}}`])),
  "\\": "\\textbackslash{}",
  "^": "\\textasciicircum{}",
  "~": "\\textasciitilde{}",
  "`": "\\textasciigrave{}",
  "<": "\\textless{}",
  ">": "\\textgreater{}",
  "|": "\\textbar{}",
  '"': "\\texttt{\\symbol{34}}", // LaTeX's default encoding has it only in this font
  "†": "$\\dagger$",
  "‡": "$\\ddagger$",
  "≈": "$\\approx$",
  "×": "$\\times$",
  "−": "$-$",
  "–": "\\textendash{}",
  "—": "\\textemdash{}",
  "‘": "\\textquoteleft{}",
  "’": "\\textquoteright{}",
  "“": "\\textquotedblleft{}",
  "”": "\\textquotedblright{}",
  "…": "\\dots{}",
  ß: "\\ss{}",
  æ: "\\ae{}",
  Æ: "\\AE{}",
  œ: "\\oe{}",
  Œ: "\\OE{}",
  ø: "\\o{}",
  Ø: "\\O{}",
  ł: "\\l{}",
  Ł: "\\L{}",
  ı: "\\i{}",
};

/** The keys are combining marks. */
const ACCENTS: Record<string, string> = {
  "\u0300": "`",
  "\u0301": "'",
  "\u0302": "^",
  "\u0303": "~",
  "\u0304": "=",
  "\u0306": "u",
  "\u0307": ".",
  "\u0308": '"',
  "\u030a": "r",
  "\u030b": "H",
  "\u030c": "v",
  "\u0327": "c",
};

/** Pairs that a font would join into a dash, a quotation mark or an inverted sign. */
const LIGATURE = /^([-–]-|['’]['’]|[!?‘]‘|,,|<<|>>)$/;

function latexCharacter(character: string): string {
  const symbol = SYMBOLS[character];
  if (symbol) return symbol;
  if (/[ -~]/.test(character)) return character;
  const [, letter, mark = ""] = /^([a-zA-Z])(.)$/.exec(character.normalize("NFD")) ?? [];
  if (ACCENTS[mark]) return `\\${ACCENTS[mark]}{${letter}}`;
  return `${CHARACTER_MACRO}{${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}}`;
}

export function asLatexText(text: string): string {
  const characters = [...text.normalize("NFC").replace(/[\p{Cc}\p{Z}]+/gu, " ")];
  // An italic correction parts a pair in every engine, whereas LuaTeX ignores {}.
  return characters
    .map(
      (character, index) => latexCharacter(character) + (LIGATURE.test(character + characters[index + 1]) ? "\\/" : ""),
    )
    .join("");
}
