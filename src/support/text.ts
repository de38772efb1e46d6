import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

/** Users' text on one line, unable to steer a terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** The first few of `names`, for a message. */
export function someOf(names: Iterable<string>, most = 12): string {
  const all = [...names];
  return `${all.slice(0, most).map(printable).join(", ")}${all.length > most ? ", …" : ""}`;
}

/** Decodes UTF-8, or UTF-16 with a byte-order mark. */
export function decodeText(bytes: Uint8Array): string {
  try {
    const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text; // no text has one, but other encodings pass for UTF-8 with them
  } catch {
    // Refused below.
  }
  throw new Error("it is neither UTF-8 nor UTF-16 text with a byte-order mark; save it as UTF-8");
}
