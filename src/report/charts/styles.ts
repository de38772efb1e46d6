import type { SymbolName } from "@observablehq/plot";

/** A series differs from every other in colour, and from its neighbours in shape too. */
export interface Style {
  colour: string;
  symbol: SymbolName;
  dashes?: string;
}

/** The colours that are not a series'. */
export interface Theme {
  ink: string;
  paper: string;
}

export const ON_PAPER: Theme = { ink: "#1b1f24", paper: "#ffffff" };
export const ON_PAGE: Theme = { ink: "currentColor", paper: "var(--page)" };

// All are legible on white and black. The colour-blind tell the first six apart, and the others by dashes and shapes.
const COLOURS = [
  ...["#0089d6", "#e08a00", "#009e73", "#cc79a7", "#d5420b", "#8a8a8a"],
  ...["#8461e8", "#98a600", "#22b8cf", "#e0218a", "#a0693a", "#4f6f9f"],
];
const SYMBOLS: SymbolName[] = ["circle", "square", "triangle", "diamond", "cross", "star", "wye"];
const DASHES = [undefined, "6 3", "1.5 3", "9 3 1.5 3", "3 3", "12 4"];

export function pickDashes(index: number): string | undefined {
  return DASHES[index % DASHES.length];
}

export function pickStyle(index: number): Style {
  return {
    // The golden angle keeps the hues apart, however many there are.
    colour: COLOURS[index] ?? `hsl(${Math.round(index * 137.508) % 360}, 55%, ${index % 2 ? 42 : 56}%)`,
    symbol: SYMBOLS[index % SYMBOLS.length] ?? "circle",
    dashes: pickDashes(Math.floor(index / 6)),
  };
}
