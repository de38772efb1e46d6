import { closestMatch } from "leven";

const fold = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, "");

/** Gives a question to append to a message, or "" if no name is near `written`. */
export function suggestName(written: string, names: readonly string[]): string {
  const [word, folded] = [fold(written), names.map(fold)];
  const nearest =
    closestMatch(word, folded, { maxDistance: Math.ceil(word.length / 3) }) ??
    folded.find((name) => word.length > 2 && name.includes(word));
  return nearest ? ` Did you mean ${names[folded.indexOf(nearest)]}?` : "";
}
