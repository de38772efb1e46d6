import { isDeepStrictEqual } from "node:util";
import type { Mapping } from "../../options/columns.js";
import { listSome, printable } from "../../support/text.js";
import type { StoredImage } from "../images/image-store.js";
import {
  asJsonCell,
  cellAt,
  decodeCell,
  emptyImages,
  foldName,
  isRecord,
  parseNested,
  type RowImage,
  readImageCell,
} from "./cells.js";

export { foldName };

/** The names that a field goes by, the most telling first. */
export const IMAGE_FIELDS = [
  "image_path",
  "img_filename",
  "file_name",
  "image_file",
  "img_path",
  "image",
  "screenshot",
  "img",
];
export const INSTRUCTION_FIELDS = [
  "instruction",
  "prompt_to_evaluate",
  "instructions",
  "query",
  "prompt",
  "description",
  "question",
];
export const CHINESE_FIELDS = ["instruction_cn", "instruction_zh"];
/** Gelato's configuration, verl and EasyR1's examples keep a whole prompt in these. */
export const PROMPT_FIELDS = ["easyr1_prompt", "prompt", "problem"];
export const SHAREGPT_FIELDS = ["conversations", "conversation", "messages"];

const IMAGE_CELLS = [...IMAGE_FIELDS, "image.bytes"];
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
// 1,234 could be either a fraction or a thousand, and so is not here.
const DECIMAL_COMMA = /^-?(0,\d+|\d+,(\d{1,2}|\d{4,}))$/;

/** A message about a missing field ends with this. */
export function fieldsText(names: Iterable<string>): string {
  return `Its fields are: ${listSome(names, 40)}`;
}

/** Two fields of a row whose names fold to one. */
interface Twins {
  names: [earlier: string, later: string];
  /** Both are filled in, and not alike. The later one is then the value. */
  differ: boolean;
  /** Something has asked for its value. */
  isRead?: boolean;
}

const NO_TWINS: ReadonlyMap<string, Twins> = new Map();

export function twinsText({ names: [earlier, later] }: Twins): string {
  return printable(`"${earlier}" and "${later}" are read as one field`);
}

const isBlank = (value: unknown): boolean => (value ?? "") === "";

/** A row's fields, however their names are spelt and their numbers written. What is unreadable goes to `faults`. */
export class Fields {
  readonly faults: string[] = [];
  /** The keys are folded names. An object's fields come under its name and theirs, as `metadata.ui_type` would in a CSV. */
  readonly values = new Map<string, unknown>();
  private foundTwins?: Map<string, Twins>;
  private readonly spellings = new Map<string, string>();
  private foundImage?: RowImage;
  private isStrict = false;

  constructor(
    readonly row: object,
    readonly mapping: Mapping = {},
    readonly storedImage?: StoredImage,
  ) {
    let innerSpellings: Map<string, string> | undefined; // `image.path` is no misspelling of `image_path`
    for (const [name, value] of Object.entries(row)) {
      if (name === "images" && Array.isArray(value) && value.length === 1) this.setImage(value[0]);
      if (!isRecord(value)) this.set(name, asJsonCell(value), this.spellings);
      else {
        innerSpellings ??= new Map();
        for (const inner of Object.keys(value)) this.set(`${name}.${inner}`, asJsonCell(value[inner]), innerSpellings);
      }
    }
  }

  /** The keys are folded names. */
  get twins(): ReadonlyMap<string, Twins> {
    return this.foundTwins ?? NO_TWINS;
  }

  /** Runs `read`, for which a field with two different values is a fault. */
  strictly<T>(read: () => T): T {
    this.isStrict = true;
    const result = read();
    this.isStrict = false;
    return result;
  }

  /** Whether the row has this field, even if empty. */
  mentions(name: string): boolean {
    return this.spellings.has(foldName(name));
  }

  /** See `cellAt`. */
  cell(column: string): unknown {
    return cellAt(this.row, column);
  }

  get isEmpty(): boolean {
    for (const value of this.values.values()) if (value !== "") return false;
    return true;
  }

  has(name: string): boolean {
    return !isBlank(this.get(name));
  }

  /** The first of `names` that the row has. */
  which(names: readonly string[]): string | undefined {
    return names.find((name) => this.has(name));
  }

  /** Gives the text as it is written, spaces and all. */
  verbatim(name: string): string | undefined {
    return this.toText(this.get(name), name);
  }

  /** This is `verbatim` for a column that the user named. An empty cell gives "". */
  textAt(column: string): string | undefined {
    const cell = this.cell(column);
    return cell === null ? "" : this.toText(cell, column);
  }

  text(...names: string[]): string | undefined {
    const name = this.which(names);
    return (name && this.verbatim(name)?.trim()) || undefined;
  }

  /** A hint only tells where the row is from, and so is never a fault. Only text and numbers count. */
  hint(name: string): string {
    const value = this.values.get(foldName(name));
    return ["string", "number", "bigint"].includes(typeof value) ? String(value).trim() : "";
  }

  /** This is like `text`, but a list is joined. */
  label(...names: string[]): string | undefined {
    const name = this.which(names);
    return name && this.isList(name) ? this.words(name).join(", ") || undefined : this.text(...names);
  }

  /** A list as Python prints it into a CSV counts too. */
  isList(name: string): boolean {
    const value = this.get(name);
    return Array.isArray(value) || (typeof value === "string" && /^\[(["'].*["'])?\]$/.test(value));
  }

  /** The cell may be a list, or text such as `[1, 2]`, `1 2` or `1920x1080`. */
  numbers(name: string): number[] | undefined {
    return this.numbersIn(this.get(name), name);
  }

  /** Reads a cell that was found another way. `name` is for the fault. */
  numbersIn(value: unknown, name: string): number[] | undefined {
    if (isBlank(value)) return undefined;
    if (Array.isArray(value))
      return (Array.isArray(value[0]) ? value.flat() : value).map((item) => this.toNumber(item, name));
    const bare = String(value)
      .replace(/[[\]()"']/g, " ")
      .trim();
    const items = bare ? bare.split(bare.includes(";") ? ";" : /\s*[,x×]\s*|\s+/) : [];
    return items.map((item) => this.toNumber(item, name));
  }

  number(name: string): number | undefined {
    return this.has(name) ? this.toNumber(this.get(name), name) : undefined;
  }

  /** The cell may be a list, or text such as `['a', 'b']` or `a; b`. */
  words(name: string): string[] {
    const value = this.get(name) ?? [];
    const items = Array.isArray(value)
      ? value
      : String(value)
          .replace(/[[\]"']/g, "")
          .split(/[,;]/);
    return items.map((item) => String(item).trim()).filter(Boolean);
  }

  /** Gives the image's name, with forward slashes, and its bytes where the row holds them. */
  image(): RowImage {
    if (this.storedImage) return { name: this.storedImage.name };
    // Twin fields are read anew, since a strict reading makes a fault of them.
    if (!this.foundImage || this.foundTwins) this.foundImage = this.findImage();
    return this.foundImage;
  }

  private findImage(): RowImage {
    if (this.mapping.image) return readImageCell(parseNested(this.cell(this.mapping.image)));
    let name: string | undefined;
    let bytes: Uint8Array | undefined;
    for (const field of IMAGE_CELLS) {
      const cell = decodeCell(this.get(field));
      if (typeof cell === "string" && cell.trim() !== "") name ??= cell;
      else if (ArrayBuffer.isView(cell)) bytes ??= cell as Uint8Array;
    }
    if (name === undefined && !bytes) return readImageCell(this.imageList());
    return { name: name?.trim().replace(/\\/g, "/"), bytes };
  }

  /** Gives the row with this in place of its embedded image. */
  withStoredImage(image: StoredImage): Fields {
    const fields = new Fields(emptyImages(this.row), this.mapping, image);
    fields.faults.push(...this.faults);
    return fields;
  }

  /** How many images the row lists, where it has a list of them. */
  imageCount(): number {
    return this.imageList()?.length ?? 0;
  }

  private imageList(): unknown[] | undefined {
    const { image } = this.mapping;
    const list = parseNested(image ? this.cell(image) : (this.values.get("images") ?? this.values.get("image")));
    return Array.isArray(list) ? list : undefined;
  }

  /** verl stores an image as the one item of `images`. */
  private setImage(cell: unknown): void {
    for (const [name, value] of isRecord(cell) ? Object.entries(cell) : [["", cell]]) {
      if (value !== undefined && value !== null) this.values.set(foldName(`image${name}`), value);
    }
  }

  private set(name: string, value: unknown, spellings: Map<string, string>): void {
    const key = foldName(name);
    const earlier = spellings.get(key);
    if (earlier !== undefined && key !== "" && !this.twins.get(key)?.differ) {
      const held = this.values.get(key);
      const differ = !isBlank(held) && !isBlank(value) && !isDeepStrictEqual(held, value);
      this.foundTwins ??= new Map();
      this.foundTwins.set(key, { names: [earlier, name], differ });
    }
    spellings.set(key, name);
    if (!isBlank(value) || (value === "" && !this.values.has(key))) this.values.set(key, value);
  }

  private get(name: string): unknown {
    const key = foldName(name);
    const twins = this.foundTwins?.get(key);
    if (twins) twins.isRead = true;
    if (this.isStrict && twins?.differ) this.faults.push(`${twinsText(twins)}, but their values differ. Remove one`);
    return this.values.get(key);
  }

  private toText(value: unknown, name: string): string | undefined {
    if (value === undefined || typeof value === "string") return value;
    if (typeof value === "number" || typeof value === "bigint") return String(value);
    this.faults.push(`"${printable(name)}": expected text`);
    return "";
  }

  private toNumber(value: unknown, name: string): number {
    if (Number.isFinite(value)) return value as number;
    const text = String(value).trim();
    const number = NUMBER.test(text) || DECIMAL_COMMA.test(text) ? Number(text.replace(",", ".")) : Number.NaN;
    if (Number.isFinite(number)) return number;
    this.faults.push(`"${name}": "${printable(text.slice(0, 40))}" is not a number. Write it like 1234.5`);
    return 0;
  }
}
