/** Python rounds this way. */
export function roundHalfToEven(value: number): number {
  return (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value)) + 0; // no negative zero
}

/** Returns the nearest pixel, halves to even. Dividing before multiplying can miss an exact half by its last bits. */
export function wholePixel(position: number): number {
  return roundHalfToEven(Math.round(position * 1e8) / 1e8);
}
