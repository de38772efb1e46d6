import { readFileSync, statSync } from "node:fs";
import { fieldsOf } from "../datasets/columns.js";
import { flagName } from "../options/settings.js";
import { causeOf, GelatoError, OptionError } from "../support/errors.js";
import { overLimit } from "../support/files.js";
import { parseJson } from "../support/json.js";
import { LIMITS } from "../support/limits.js";
import { decodeText } from "../support/text.js";

/** For each flag that a file gives: its spelling there with the file's name, and its value. */
const origins = new Map<string, { place: string; value: unknown }>();

/** In the file's order, with a flag that it spells in two ways twice. */
const entries: { flag: string; value: unknown }[] = [];

export function configEntries(): readonly { flag: string; value: unknown }[] {
  return entries;
}

export function forgetConfig(): void {
  entries.length = 0;
  origins.clear();
}

/** The flags in a `--config` file. yargs wants a failure returned, and would put its own words on a thrown one. */
export function readConfig(path: string): object {
  try {
    if (statSync(path).size > LIMITS.settingsBytes) throw overLimit(LIMITS.settingsBytes);
    const flags = parseJson(decodeText(readFileSync(path)));
    if (flags?.constructor !== Object) throw new Error('it must be a JSON object, such as {"max-pixels": 10000000}');
    const given = Object.entries(flags).filter(([, value]) => value !== null);
    return Object.fromEntries(
      given.map(([name, written]) => {
        const flag = flagName(name.replace(/^-+/, "")).replaceAll("_", "-");
        // yargs would make a flag of each key.
        const isObject = written?.constructor === Object;
        const value =
          isObject && flag === "field" ? fieldsOf(written) : isObject && flag === "vary" ? [written] : written;
        origins.set(flag, { place: `${JSON.stringify(name)} in ${path}`, value });
        entries.push({ flag, value });
        return [flag, value];
      }),
    );
  } catch (error) {
    return new Error(`Cannot read --config ${path}: ${causeOf(error)}`);
  }
}

/** The values in the files that are text, before yargs has made something else of them. */
export function configTexts(): { flag: string; text: string; place: string }[] {
  return [...origins].flatMap(([flag, { place, value }]) =>
    [value].flat().flatMap((text) => (typeof text === "string" ? { flag, text, place } : [])),
  );
}

/** yargs lists unknown flags without saying which of them came from a file. */
export function withConfigOrigins(complaint: string): string {
  return complaint.replace(/(?<=^Unknown arguments?: ).+/, (list) =>
    list
      .split(", ")
      .map((flag) => (origins.has(flag) ? `${flag} (${origins.get(flag)?.place})` : flag))
      .join(", "),
  );
}

/** A refusal of options, with each problem pointing to the file that gave its flags. Other errors are unchanged. */
export function withConfigPlaces(
  error: unknown,
  argv: Record<string, unknown>,
  aliases: Record<string, string[]>,
): unknown {
  if (!(error instanceof OptionError)) return error;
  const placesOf = (flag: string) =>
    [flag, ...(aliases[flag] ?? [])].flatMap((name) => {
      const origin = origins.get(name);
      // Another value came from the command line, which wins.
      return origin && JSON.stringify([origin.value].flat()) === JSON.stringify([argv[flag]].flat())
        ? origin.place
        : [];
    });
  const problems = error.problems.map((problem) => {
    const places = new Set(error.flagsOf(problem).flatMap(placesOf));
    return places.size > 0 ? `${problem} See ${[...places].join(" and ")}.` : problem;
  });
  return new GelatoError(error.code, problems);
}
