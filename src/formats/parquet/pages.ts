/** One column of one row group, read a page at a time. hyparquet's own readers hold all of it. */
import type { FileHandle } from "node:fs/promises";
import { crc32 } from "node:zlib";
import type { ColumnMetaData, DecodedArray, Encoding } from "hyparquet";
import { MIB } from "../../support/units.js";
import { damaged, dataView, isCount, readRange, verify } from "../byte-ranges.js";
import { Lookup } from "../lookup.js";
import { BATCH } from "../rows.js";
import { decodeValues, Runs } from "./encodings.js";
import { locateChunk } from "./footer.js";
import { convert, DEFAULT_PARSERS, type PageHeader, parquetHeader } from "./hyparquet.js";
import { PageBody } from "./page-body.js";
import type { Leaf } from "./schema.js";
import { checkThrift } from "./thrift.js";

/** A larger page of byte arrays is read a value at a time. */
const WHOLE_PAGE_BYTES = 8 * MIB;
const CHUNK_BYTES = MIB / 4;
const MOST_ENTRIES_AT_ONCE = 1 << 16;

/** A page, or a part of one. Each entry has a level of each kind, whether it is a value, a null or an empty list. */
export interface Entries {
  values: unknown[];
  definitionLevels: Uint8Array;
  repetitionLevels: Uint8Array;
}

interface Page {
  header: PageHeader;
  start: number;
  end: number;
  entries: number;
  encoding: Encoding;
  isLarge: boolean;
}

/** The levels are still encoded. */
interface OpenPage extends Page {
  repetitions: Uint8Array;
  definitions: Uint8Array;
  body: PageBody;
}

type Dictionary = unknown[] | Lookup<unknown>;

export function measureValue(value: unknown): number {
  return typeof value === "string" ? value.length : ArrayBuffer.isView(value) ? value.byteLength : 8;
}

/** Bytes are copied, or each would keep its whole page in memory. */
const detach = (value: unknown): unknown => (ArrayBuffer.isView(value) ? new Uint8Array(value as Uint8Array) : value);
const readLevels = (bytes: Uint8Array, most: number): Runs => new Runs(bytes, 32 - Math.clz32(most));

export class ColumnChunk {
  constructor(
    private readonly file: FileHandle,
    private readonly metadata: ColumnMetaData,
    private readonly leaf: Leaf,
  ) {}

  async *entries(): AsyncGenerator<Entries> {
    let dictionary: Dictionary = [];
    try {
      for await (const page of this.pages()) {
        if (page.header.type === "DICTIONARY_PAGE") dictionary = await this.readDictionary(page);
        else yield* this.readData(page, dictionary);
      }
    } finally {
      if (dictionary instanceof Lookup) await dictionary.close();
    }
  }

  private async *pages(): AsyncGenerator<Page> {
    const { start, end } = locateChunk(this.metadata);
    for (let at = start, left = Number(this.metadata.num_values); left > 0; ) {
      const page = await this.readHeader(at, end);
      const { type, crc } = page.header;
      if (type === "DICTIONARY_PAGE") verify(at === start && isCount(page.entries));
      else verify(isCount(page.entries, left), "a page has more values than its column");
      if (crc !== undefined) {
        let found = 0;
        for await (const chunk of this.readChunks(page.start, page.end, CHUNK_BYTES)) found = crc32(chunk, found);
        verify((found | 0) === crc, "a page does not match its checksum");
      }
      if (type !== "INDEX_PAGE") yield page;
      if (type !== "DICTIONARY_PAGE") left -= page.entries;
      at = page.end;
    }
  }

  /** A header does not state its own length, and may hold a page's least and greatest values. */
  private async readHeader(at: number, last: number, guess = 1 << 14): Promise<Page> {
    const bytes = await readRange(this.file, at, Math.min(last, at + guess));
    try {
      checkThrift(bytes);
    } catch {
      if (at + guess >= last || guess >= 64 * MIB) throw damaged("a page's header is unreadable");
      return this.readHeader(at, last, guess * 16);
    }
    const reader = { view: dataView(bytes), offset: 0 };
    const header = parquetHeader(reader);
    const start = at + reader.offset;
    verify(isCount(header.compressed_page_size, last - start), "a page lies outside its column");
    const data = header.data_page_header ?? header.data_page_header_v2;
    const encoding = data ? data.encoding : "PLAIN";
    const isPlainBytes = this.metadata.type === "BYTE_ARRAY" && encoding === "PLAIN";
    return {
      ...{ header, start, end: start + header.compressed_page_size, encoding },
      entries: (data ?? header.dictionary_page_header)?.num_values ?? 0,
      isLarge: isPlainBytes && header.uncompressed_page_size > WHOLE_PAGE_BYTES,
    };
  }

  private async *readChunks(start: number, end: number, size: number): AsyncGenerator<Uint8Array> {
    for (let at = start; at < end; at += size) yield readRange(this.file, at, Math.min(end, at + size));
  }

  private openBody({ header, start, end, isLarge }: Page, skipped = 0): PageBody {
    const chunks = this.readChunks(start + skipped, end, isLarge ? CHUNK_BYTES : end);
    const isCompressed = header.data_page_header_v2?.is_compressed !== false && start + skipped < end;
    const codec = isCompressed ? this.metadata.codec : "UNCOMPRESSED";
    return new PageBody(chunks, codec, header.uncompressed_page_size - skipped);
  }

  private async openData(page: Page): Promise<OpenPage> {
    const second = page.header.data_page_header_v2;
    if (second) {
      // The second version keeps its levels uncompressed, before the rest.
      const middle = second.repetition_levels_byte_length;
      const length = middle + second.definition_levels_byte_length;
      verify(isCount(middle, length) && length <= page.end - page.start);
      const levels = await readRange(this.file, page.start, page.start + length);
      const body = this.openBody(page, length);
      return { ...page, repetitions: levels.subarray(0, middle), definitions: levels.subarray(middle), body };
    }
    const body = this.openBody(page);
    const repetitions = this.leaf.mostRepeated > 0 ? await body.byteArray() : new Uint8Array();
    const definitions = this.leaf.mostDefined > 0 ? await body.byteArray() : new Uint8Array();
    return { ...page, repetitions, definitions, body };
  }

  private convert(values: DecodedArray): DecodedArray {
    const { node, ancestry: schemaPath } = this.leaf;
    const { type, codec } = this.metadata;
    const column = { type, codec, element: node.element, pathInSchema: node.path, schemaPath };
    return convert(values, { ...column, parsers: DEFAULT_PARSERS, utf8: false });
  }

  private async readRest(body: PageBody, encoding: Encoding, count: number): Promise<ArrayLike<unknown>> {
    return this.convert(decodeValues(await body.rest(), encoding, count, this.leaf.node.element));
  }

  private async readValue(body: PageBody): Promise<unknown> {
    return this.convert([await body.byteArray()])[0];
  }

  private async readDictionary(page: Page): Promise<Dictionary> {
    if (page.isLarge) return new Lookup(this.readLargeDictionary(page), await this.countUses());
    return Array.from(await this.readRest(this.openBody(page), "PLAIN", page.entries), detach);
  }

  private async *readLargeDictionary(page: Page): AsyncGenerator<[number, unknown]> {
    const body = this.openBody(page);
    try {
      for (let index = 0; index < page.entries; index += 1) yield [index, await this.readValue(body)];
    } finally {
      await body.close();
    }
  }

  /** Counts how often each value of the dictionary is used. A writer that gives up a dictionary never returns to it. */
  private async countUses(): Promise<Map<number, number>> {
    const uses = new Map<number, number>();
    for await (const page of this.pages()) {
      if (page.header.type === "DICTIONARY_PAGE") continue;
      if (!page.encoding.endsWith("_DICTIONARY")) break;
      const opened = await this.openData(page);
      const indices = await readIndices(opened);
      for (let left = this.countValues(opened); left > 0; left -= 1) {
        const index = indices.next();
        uses.set(index, (uses.get(index) ?? 0) + 1);
      }
    }
    return uses;
  }

  private countValues({ entries, definitions }: OpenPage): number {
    const levels = readLevels(definitions, this.leaf.mostDefined);
    let count = 0;
    for (let left = entries; left > 0; left -= 1) if (levels.next() === this.leaf.mostDefined) count += 1;
    return count;
  }

  /** Resolves to a function that gives the page's next value, or a promise of it. */
  private async openValues(page: OpenPage, dictionary: Dictionary): Promise<() => unknown> {
    if (page.isLarge) return () => this.readValue(page.body);
    if (page.encoding.endsWith("_DICTIONARY")) {
      const indices = await readIndices(page);
      return dictionary instanceof Lookup ? () => dictionary.take(indices.next()) : () => dictionary[indices.next()];
    }
    const values = await this.readRest(page.body, page.encoding, this.countValues(page));
    let index = 0;
    return () => detach(values[index++]);
  }

  private async *readData(place: Page, dictionary: Dictionary): AsyncGenerator<Entries> {
    const { mostDefined, mostRepeated } = this.leaf;
    const page = await this.openData(place);
    try {
      const nextValue = await this.openValues(page, dictionary);
      const definitions = readLevels(page.definitions, mostDefined);
      const repetitions = readLevels(page.repetitions, mostRepeated);
      for (let left = page.entries, end = 0; left > 0; left -= end) {
        const size = Math.min(left, MOST_ENTRIES_AT_ONCE);
        const [defined, repeated] = [new Uint8Array(size), new Uint8Array(size)];
        const values: unknown[] = [];
        end = 0;
        for (let bytes = 0; end < size && bytes < BATCH.bytes; end += 1) {
          const [definition, repetition] = [definitions.next(), repetitions.next()];
          verify(definition <= mostDefined && repetition <= mostRepeated);
          defined[end] = definition;
          repeated[end] = repetition;
          if (definition < mostDefined) continue;
          const next = nextValue();
          const value: unknown = next instanceof Promise ? await next : next;
          verify(value !== undefined, "a value is missing from its dictionary");
          values.push(value);
          bytes += measureValue(value);
        }
        if (page.isLarge && end === left) await page.body.rest();
        yield { values, definitionLevels: defined.subarray(0, end), repetitionLevels: repeated.subarray(0, end) };
      }
    } finally {
      await page.body.close();
    }
  }
}

async function readIndices({ body }: OpenPage): Promise<Runs> {
  const bytes = await body.rest();
  return new Runs(bytes.subarray(1), bytes[0] ?? 1);
}
