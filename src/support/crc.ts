/** This is CRC-32's polynomial. As in every number here, x^0 is the highest bit. */
const POLYNOMIAL = 0xedb88320;
const X_TO_THE_8 = 1 << 23;

function multiply(a: number, b: number): number {
  let product = 0;
  for (let [bit, shifted] = [31, b]; bit >= 0; bit--) {
    if ((a >>> bit) & 1) product ^= shifted;
    shifted = (shifted >>> 1) ^ (shifted & 1 ? POLYNOMIAL : 0);
  }
  return product;
}

/** Returns the CRC-32 of two runs of bytes in turn, from that of each. zlib has this, but Node does not offer it. */
export function joinCrcs(first: number, second: number, secondLength: number): number {
  let [moved, power] = [first, X_TO_THE_8];
  for (let rest = secondLength; rest > 0 && moved !== 0; rest = Math.floor(rest / 2)) {
    if (rest % 2 === 1) moved = multiply(moved, power);
    power = multiply(power, power);
  }
  return (moved ^ second) >>> 0;
}
