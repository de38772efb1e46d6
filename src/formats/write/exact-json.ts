/**
 * JSON whose numbers keep their spelling, which `JSON.parse` loses: 1.0 is no integer to Python, and 2 ** 60 + 1 is no
 * double. A number is held as a string that starts with a NUL. A string that really does so has a second one.
 */
const MARK = "\0";
const ESCAPED_MARK = '"\\u0000';
const TOKEN = /"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*(?:"|\\?$)|(?:-?Infinity|NaN|-?\d[\d.eE+-]*)/g;

/** Gives undefined for any value but a number. */
export function numberSpelling(value: unknown): string | undefined {
  return typeof value === "string" && value.startsWith(MARK) && value[1] !== MARK ? value.slice(1) : undefined;
}

/** Gives a string or a key as it really is. */
export function plainString(text: string): string {
  return text.startsWith(MARK) ? text.slice(1) : text;
}

/** Gives the JSON text that parses to the exact form of `text`. */
export function markNumbers(text: string): string {
  return text.replace(TOKEN, (token) => {
    if (token[0] !== '"') return `${ESCAPED_MARK}${token}"`;
    return token.startsWith(ESCAPED_MARK) ? ESCAPED_MARK + token.slice(1) : token;
  });
}

/** No token is cut in two just after the last comma that is outside any string. */
function findCut(text: string): number {
  let cut = 0;
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?$)|,/gs))
    if (token === ",") cut = index + 1;
  return cut;
}

export async function* markChunks(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let [pending, searched] = ["", 0];
  for await (const chunk of chunks) {
    pending += chunk;
    if (pending.length < 2 * searched) continue; // or a long string would be searched once for each chunk
    const cut = findCut(pending);
    yield markNumbers(pending.slice(0, cut));
    pending = pending.slice(cut);
    searched = pending.length;
  }
  yield markNumbers(pending);
}

export function asBuffer(value: unknown): Buffer {
  const { buffer, byteOffset, byteLength } = value as Uint8Array;
  return Buffer.from(buffer, byteOffset, byteLength);
}

/** Bytes become base64. */
export function exactText(value: unknown): string {
  if (typeof value === "string") return numberSpelling(value) ?? JSON.stringify(plainString(value));
  if (ArrayBuffer.isView(value)) return `"${asBuffer(value).toString("base64")}"`;
  if (Array.isArray(value)) return `[${value.map(exactText).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const members = Object.entries(value).map(([key, cell]) => `${JSON.stringify(plainString(key))}:${exactText(cell)}`);
  return `{${members.join(",")}}`;
}
