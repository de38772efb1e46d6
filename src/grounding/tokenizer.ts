import { Tokenizer } from "@huggingface/tokenizers";
import { z } from "zod";
import { sha256 } from "../support/disk/files.js";

export const tokenizerFile = z.looseObject({
  added_tokens: z.array(z.looseObject({ id: z.int(), content: z.string(), special: z.boolean() })),
  model: z.custom<object>((model) => typeof model === "object" && model !== null, "is missing"),
});

type TokenizerFile = z.infer<typeof tokenizerFile>;

/** The part of the library's class that we use; its own declarations do not resolve under Node's module rules. */
interface Vocabulary {
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  decode(ids: number[], options: { clean_up_tokenization_spaces: boolean }): string;
  id_to_token(id: number): string | undefined;
}

/** Special tokens are kept apart, so that no user's text can become one. */
export class TextTokenizer {
  readonly digest: string;
  private readonly ordinary: Vocabulary;
  private readonly specialIds: Map<string, number>;
  private readonly specialTexts: Map<number, string>;
  private readonly specialPattern: RegExp;

  constructor(file: TokenizerFile) {
    this.digest = sha256(JSON.stringify(file));
    const special = file.added_tokens.filter((token) => token.special);
    this.ordinary = new Tokenizer({ ...file, added_tokens: file.added_tokens.filter((token) => !token.special) }, {});
    this.specialIds = new Map(special.map(({ content, id }) => [content, id]));
    this.specialTexts = new Map([...this.specialIds].map(([content, id]) => [id, content]));
    const longestFirst = [...this.specialIds.keys()].sort((a, b) => b.length - a.length);
    this.specialPattern = new RegExp(`(${longestFirst.map((name) => name.replace(/\W/g, "\\$&")).join("|")})`);
  }

  encodeText(text: string): number[] {
    return text === "" ? [] : this.ordinary.encode(text, { add_special_tokens: false }).ids;
  }

  /** Encodes a rendered template, but leaves as text each piece between special tokens that holds `mark`. */
  encodeTemplate(rendered: string, mark: string): (number | string)[] {
    return rendered
      .split(this.specialPattern)
      .flatMap<number | string>(
        (piece) => this.specialIds.get(piece) ?? (piece.includes(mark) ? piece : this.encodeText(piece)),
      );
  }

  specialsIn(rendered: string): number[] {
    return rendered.split(this.specialPattern).flatMap((piece) => this.specialIds.get(piece) ?? []);
  }

  /** Leaves out special tokens other than the `kept`, and ids that only pad the model's vocabulary. */
  decode(tokens: readonly number[], kept?: (special: string) => boolean): string {
    let [text, from] = ["", 0];
    for (const [at, id] of tokens.entries()) {
      const special = this.specialTexts.get(id);
      if (special === undefined || !kept?.(special)) continue;
      [text, from] = [text + this.decodeOrdinary(tokens.slice(from, at)) + special, at + 1];
    }
    return text + this.decodeOrdinary(tokens.slice(from));
  }

  private decodeOrdinary(tokens: readonly number[]): string {
    const known = tokens.filter((id) => !this.specialTexts.has(id) && this.ordinary.id_to_token(id) !== undefined);
    return known.length === 0 ? "" : this.ordinary.decode(known, { clean_up_tokenization_spaces: false });
  }
}
