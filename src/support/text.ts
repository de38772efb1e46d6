/** Users' text on one line, unable to steer a terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** The first few of `names`, for a message. */
export function someOf(names: Iterable<string>, most = 12): string {
  const all = [...names];
  return `${all.slice(0, most).map(printable).join(", ")}${all.length > most ? ", …" : ""}`;
}

/** Decodes UTF-8 or UTF-16, as editors on any system save them. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  const little = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const big = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  try {
    return new TextDecoder(little ? "utf-16le" : big ? "utf-16be" : "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is neither UTF-8 nor UTF-16 text; save it as UTF-8");
  }
}
