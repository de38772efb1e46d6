import { GelatoError } from "../support/errors.js";
import { configTexts } from "./config.js";

/** yargs takes any text but "true" for off, so `--include-refusal=True` would silently change a score. */
export function refuseUnclearSwitches(words: readonly string[], argv: Record<string, unknown>): void {
  const typed = words.flatMap((word) => {
    const [, flag, text] = /^--([\w-]+)=(.*)$/s.exec(word) ?? [];
    return flag === undefined || text === undefined ? [] : { flag, text, where: "" };
  });
  const filed = configTexts().map(({ flag, text, place }) => ({ flag, text, where: ` See ${place}.` }));
  const problems = [...typed, ...filed]
    .filter(({ flag, text }) => typeof argv[flag] === "boolean" && text !== "true" && text !== "false")
    .map(({ flag, text, where }) => `--${flag} must be true or false, not ${JSON.stringify(text)}.${where}`);
  if (problems.length > 0) throw new GelatoError("INVALID_OPTION", problems);
}
