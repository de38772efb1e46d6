import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

/** These are controls, line separators, marks that reorder a line, and what XML forbids. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu;
/** It is made on first use, since every process loads this file. */
let collator: Intl.Collator | undefined;

/** Users' text on one line, unable to steer a terminal or break XML. What JSON leaves raw is escaped as JSON would. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (letter) => {
    const code = letter.charCodeAt(0).toString(16);
    return letter < " " ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

/** Users' text as a part of a file's name, of at most `bytes` bytes. */
export function fileNamePart(text: string, bytes: number): string {
  const plain = text.replace(UNPRINTABLE, "_").replaceAll("/", "_");
  return plain.slice(0, new TextEncoder().encodeInto(plain, new Uint8Array(bytes)).read);
}

/** Users' text in HTML or SVG, as content or as an attribute's value. */
export function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** Sorts "step-20" before "step-100". */
export function naturalOrder(a: string, b: string): number {
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(a, b);
}

export function listSome(names: Iterable<string>, most = 12): string {
  const all = [...names];
  return `${all.slice(0, most).map(printable).join(", ")}${all.length > most ? ", …" : ""}`;
}

export const NOT_TEXT = "it is neither UTF-8 nor UTF-16 text with a byte-order mark; save it as UTF-8";

/**
 * Returns a function that decodes one chunk after another, as UTF-8 or as UTF-16 with a byte-order mark. A call without
 * a chunk ends the text.
 */
export function createDecoder(): (bytes?: Uint8Array) => string {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let head: Uint8Array = new Uint8Array();
  return (bytes) => {
    let chunk = bytes;
    if (!decoder) {
      chunk = head.length > 0 ? Buffer.concat([head, bytes ?? new Uint8Array()]) : (bytes ?? head);
      if (bytes && chunk.length < 2) {
        head = Uint8Array.from(chunk); // a pipe may deliver half of the mark
        return "";
      }
      decoder = new TextDecoder(getBOMEncoding(chunk) ?? "utf-8", { fatal: true });
    }
    try {
      const text = decoder.decode(chunk, { stream: bytes !== undefined });
      if (!text.includes("\0")) return text; // no text has one, but other encodings pass for UTF-8 with them
    } catch {
      // It is refused below.
    }
    throw new Error(NOT_TEXT);
  };
}

export function decodeText(bytes: Uint8Array): string {
  const decode = createDecoder();
  return decode(bytes) + decode();
}
