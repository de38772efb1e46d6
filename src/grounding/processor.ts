import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Template } from "@huggingface/jinja";
import { z } from "zod";
import type { Size } from "../geometry/shapes.js";
import { sha256 } from "../support/disk/files.js";
import { checkAll, checkpointError, describeError } from "../support/errors.js";
import { readCheckpointJson } from "../support/json.js";
import { fillPrompt, mapTexts, type Prompt, splitPrefill } from "./prompts.js";
import { readSpecialTokens, type SpecialTokens } from "./special-tokens.js";
import type { TemplateThinking } from "./thinking.js";
import { openedThought } from "./thoughts.js";
import { TextTokenizer, tokenizerFile } from "./tokenizer.js";

const REMEDY = "Pass --processor with the folder of the base model, which has it.";
// Stands in for a user's text while the template is rendered and split at its special tokens.
const TEXT_MARK = "\u{10fffd}";
const MARK_AS_RENDERED = new RegExp(`( ?)${TEXT_MARK}(\\d+)${TEXT_MARK}( ?)`, "gu");
// biome-ignore lint/suspicious/noControlCharactersInRegex: what Python's strip takes for white space
const PYTHON_SPACE = /[\p{White_Space}\x1c-\x1f]/u;
// A prompt that states the resolution has a frame for each size.
const MOST_FRAMES = 256;
const MOST_TEXTS = 256;

const channels = z.tuple([z.number(), z.number(), z.number()]);
const preprocessorFile = z.object({
  patch_size: z.int().positive().default(14),
  merge_size: z.int().positive().default(2),
  do_rescale: z.boolean().default(true),
  rescale_factor: z
    .number()
    .positive()
    .default(1 / 255),
  do_normalize: z.boolean().default(true),
  image_mean: channels.default([0.48145466, 0.4578275, 0.40821073]),
  image_std: channels.default([0.26862954, 0.26130258, 0.27577711]),
});
type Preprocessor = z.infer<typeof preprocessorFile>;

/** The tokens before and after the image's own. */
export interface EncodedPrompt {
  head: number[];
  tail: number[];
  /** The answer starts with this, and `tail` ends with it. */
  prefill: string;
}

/** A prompt's tokens, around the pieces of text that await the user's. */
interface Frame {
  pieces: (number | string)[];
  prefill: string;
}

type Spaced = [before: string, words: string, after: string];

interface ChatTemplate {
  template: Template;
  source: string;
}

/** A checkpoint's tokenizer, chat template and pixel settings. */
export class Processor {
  readonly factor: number;
  /** A channel's input is (byte - mean) / deviation. */
  readonly pixelScale: { mean: number[]; deviation: number[] };
  /** The tokenizer and the template shape the answers as the weights do, so both are hashed. */
  readonly digest: string;
  private readonly frames = new Map<string, Frame>();
  private readonly recentTokens = new Map<string, number[]>();

  constructor(
    readonly folder: string,
    readonly tokenizer: TextTokenizer,
    private readonly chat: ChatTemplate,
    settings: Preprocessor,
    private readonly specialTokens: SpecialTokens,
  ) {
    const words = new Set(chat.source.match(/\w+/g));
    // It would render as nothing, and leave every turn open.
    if (words.has("eos_token") && !specialTokens.eos_token)
      throw checkpointError(`The chat template writes eos_token, which no file in ${folder} names. ${REMEDY}`);
    const written = Object.entries(specialTokens).filter(([name]) => words.has(name));
    this.digest = sha256(tokenizer.digest + chat.source + written.sort().join());
    this.factor = settings.patch_size * settings.merge_size;
    const unit = settings.do_rescale ? 1 / settings.rescale_factor : 1;
    this.pixelScale = {
      mean: settings.image_mean.map((mean) => (settings.do_normalize ? mean * unit : 0)),
      deviation: settings.image_std.map((deviation) => (settings.do_normalize ? deviation : 1) * unit),
    };
  }

  /** `base` gives each part that an adapter's `folder` lacks. */
  static async open(folder: string, base = folder): Promise<Processor> {
    const first = async <T>(what: string, read: (from: string) => Promise<T | undefined>): Promise<T> => {
      const part = (await read(folder)) ?? (await read(base));
      if (!part) throw checkpointError(`${base} has no ${what}. ${REMEDY}`);
      return part;
    };
    const parts = await checkAll<[TextTokenizer, ChatTemplate, Preprocessor]>([
      () => first("tokenizer.json", readTokenizer),
      () => first("chat template", readTemplate),
      () => first("preprocessor_config.json", readPreprocessor),
    ]);
    const own = existsSync(join(folder, "tokenizer.json")) ? folder : base;
    const inherited = own === base ? {} : await readSpecialTokens(base);
    return new Processor(own, ...parts, { ...inherited, ...(await readSpecialTokens(own)) });
  }

  /** `thinking` sets the template's switch, which is otherwise left as the template has it. */
  encode(prompt: Prompt, instruction: string, resized: Size, imageToken: number, thinking?: boolean): EncodedPrompt {
    const texts: Spaced[] = [];
    return this.complete(fillPrompt(prompt, markFor(instruction, texts), resized), texts, imageToken, thinking);
  }

  /** Encodes a row's own prompt, all of which is the user's text. Prompts of one shape share a frame. */
  encodeWhole(prompt: Prompt, imageToken: number, thinking?: boolean): EncodedPrompt {
    const texts: Spaced[] = [];
    const marked = mapTexts(prompt, (text) => markFor(text, texts));
    return this.complete(marked, texts, imageToken, thinking);
  }

  private complete(marked: Prompt, texts: Spaced[], imageToken: number, thinking?: boolean): EncodedPrompt {
    const { pieces, prefill } = this.renderFrame(marked, thinking);
    const complete = (piece: string): string =>
      piece.replace(MARK_AS_RENDERED, (_, left, index, right) => {
        const [before, words, after] = texts[index] ?? ["", "", ""];
        return (left && before) + words + (right && after);
      });
    const tokens = pieces.flatMap((piece) => (typeof piece === "string" ? this.tokenize(complete(piece)) : piece));
    const image = tokens.indexOf(imageToken);
    if (image < 0 || tokens.lastIndexOf(imageToken) !== image || image === tokens.length - 1) {
      throw checkpointError(
        `The chat template and tokenizer in ${this.folder} do not place the model's image token (${imageToken}) ` +
          "once in the prompt. Pass --processor with the folder of the base model.",
      );
    }
    return { head: tokens.slice(0, image), tail: tokens.slice(image + 1), prefill: complete(prefill) };
  }

  /** It renders the template, since a template may mention the switch and not heed it. */
  probeThinking(prompt: Prompt): TemplateThinking {
    const { messages } = splitPrefill(prompt);
    const [unset = "", on, off] = [undefined, true, false].map((thinking) => this.render(messages, thinking));
    return { hasSwitch: on !== off, byDefault: on === off ? openedThought(unset) !== "" : unset !== off };
  }

  /**
   * Returns the token that the template writes after an answer, or else the tokenizer's `eos_token`. The model was
   * trained to end with it, though its settings may name only the end of a document.
   */
  endOfTurn(): number | undefined {
    const afterAnswer = (wrapText: (text: string) => unknown): string => {
      const messages = [
        { role: "user", content: wrapText("Click.") },
        { role: "assistant", content: wrapText(TEXT_MARK) },
      ];
      try {
        const rendered = this.chat.template.render({ ...this.specialTokens, messages, add_generation_prompt: false });
        return rendered.split(TEXT_MARK)[1] ?? "";
      } catch {
        return ""; // a template may take only one form of content
      }
    };
    const [written] = [afterAnswer((text) => text), afterAnswer((text) => [{ type: "text", text }])].flatMap((text) =>
      this.tokenizer.specialsIn(text),
    );
    const named = this.tokenizer.encodeTemplate(String(this.specialTokens.eos_token ?? ""), TEXT_MARK);
    return written ?? (named.length === 1 ? Number(named[0]) : undefined);
  }

  /** Frames are cached, or a burst of calls would hold the event loop to render the same text again and again. */
  private renderFrame(filled: Prompt, thinking: boolean | undefined): Frame {
    const { messages, prefill } = splitPrefill(filled);
    const key = JSON.stringify([messages, prefill, thinking]);
    const known = this.frames.get(key);
    if (known) return known;
    const rendered = this.render(messages, thinking);
    // Without the tag that a template opens for the model, a thought that is cut off would pass for an answer.
    const pieces = this.tokenizer.encodeTemplate(rendered + prefill, TEXT_MARK);
    const frame = { pieces, prefill: prefill || openedThought(rendered) };
    if (this.frames.size >= MOST_FRAMES) this.frames.clear();
    this.frames.set(key, frame);
    return frame;
  }

  /** Tokens are cached, because most rows of a training file have the same long text before their image. */
  private tokenize(text: string): number[] {
    const tokens = this.recentTokens.get(text) ?? this.tokenizer.encodeText(text);
    if (this.recentTokens.size >= MOST_TEXTS) this.recentTokens.clear();
    this.recentTokens.set(text, tokens);
    return tokens;
  }

  private render(messages: Prompt, thinking: boolean | undefined): string {
    const context = { ...this.specialTokens, messages, add_generation_prompt: true };
    // Holo2's template has its own name for the switch.
    return orInvalid(`The chat template in ${this.folder} fails`, () =>
      this.chat.template.render(thinking === undefined ? context : { ...context, enable_thinking: thinking, thinking }),
    );
  }
}

/** Adds `text` to `texts`. A space on each side of its mark shows whether the template trims that side. */
function markFor(text: string, texts: Spaced[]): string {
  const spaced = splitSpaces(text);
  // Trimming runs on through a blank text, into the one beside it.
  return spaced[1] ? ` ${TEXT_MARK}${texts.push(spaced) - 1}${TEXT_MARK} ` : text;
}

function splitSpaces(text: string): Spaced {
  let [start, end] = [0, text.length];
  while (start < end && PYTHON_SPACE.test(text.charAt(start))) start++;
  while (start < end && PYTHON_SPACE.test(text.charAt(end - 1))) end--;
  return [text.slice(0, start), text.slice(start, end), text.slice(end)];
}

function orInvalid<T>(what: string, make: () => T): T {
  try {
    return make();
  } catch (error) {
    throw checkpointError(`${what}: ${describeError(error)}`);
  }
}

async function readTokenizer(folder: string): Promise<TextTokenizer | undefined> {
  const file = await readCheckpointJson(join(folder, "tokenizer.json"), tokenizerFile);
  if (!file) return undefined;
  return orInvalid(`Cannot use ${join(folder, "tokenizer.json")}`, () => new TextTokenizer(file));
}

async function readTemplate(folder: string): Promise<ChatTemplate | undefined> {
  const holder = z.object({ chat_template: z.string().nullish() });
  const source =
    (await readCheckpointJson(join(folder, "chat_template.json"), holder))?.chat_template ??
    (await readFile(join(folder, "chat_template.jinja"), "utf8").catch(() => undefined)) ??
    (await readCheckpointJson(join(folder, "tokenizer_config.json"), holder))?.chat_template;
  if (!source) return undefined;
  return orInvalid(`Cannot parse the chat template in ${folder}`, () => ({ template: new Template(source), source }));
}

async function readPreprocessor(folder: string): Promise<Preprocessor | undefined> {
  const nested = z.object({ image_processor: preprocessorFile.optional() });
  return (
    (await readCheckpointJson(join(folder, "processor_config.json"), nested))?.image_processor ??
    (await readCheckpointJson(join(folder, "preprocessor_config.json"), preprocessorFile))
  );
}
