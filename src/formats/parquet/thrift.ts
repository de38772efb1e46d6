import { dataView, verify } from "../byte-ranges.js";

const [BYTE, I64, DOUBLE, BINARY, LIST, STRUCT] = [3, 6, 7, 8, 9, 12];

/**
 * Throws unless `bytes` start with a whole struct in Thrift's compact protocol, as a footer and a page's header do.
 * hyparquet would allocate a list of whatever length is claimed.
 */
export function checkThrift(bytes: Uint8Array): void {
  const view = dataView(bytes);
  let at = 0;
  function readInteger(): number {
    for (let value = 0, shift = 0; ; shift += 7) {
      const byte = view.getUint8(at++);
      value += (byte & 127) * 2 ** shift;
      if (byte < 128) return value;
      verify(shift < 63);
    }
  }
  function skip(type: number): void {
    if (type === STRUCT) {
      for (let head = view.getUint8(at++); head & 15; head = view.getUint8(at++)) {
        if (head >> 4 === 0) readInteger();
        skip(head & 15);
      }
    } else if (type === LIST) {
      const head = view.getUint8(at++);
      for (let left = head >> 4 === 15 ? readInteger() : head >> 4; left > 0; left -= 1)
        skip(Math.max(head & 15, BYTE)); // a boolean takes a byte only in a list
    } else if (type > BYTE && type <= I64) readInteger();
    else {
      const length = type === BINARY ? readInteger() : type === DOUBLE ? 8 : Number(type === BYTE);
      at += length;
      verify(type < LIST && at <= bytes.length);
    }
  }
  skip(STRUCT);
}
