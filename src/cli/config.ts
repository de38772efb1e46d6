import { readFileSync, statSync } from "node:fs";
import { flagName } from "../eval/settings.js";
import { causeOf } from "../support/errors.js";
import { overLimit } from "../support/files.js";
import { parseJson } from "../support/json.js";
import { LIMITS } from "../support/limits.js";
import { decodeText } from "../support/text.js";

/** For each flag that came from a file, its spelling there and the file. */
const origins = new Map<string, string>();

/** The flags in a `--config` file. yargs wants a failure returned, and would put its own words on a thrown one. */
export function readConfig(path: string): object {
  try {
    if (statSync(path).size > LIMITS.settingsBytes) throw overLimit(LIMITS.settingsBytes);
    const flags = parseJson(decodeText(readFileSync(path)));
    if (flags?.constructor !== Object) throw new Error('it must be a JSON object, such as {"max-pixels": 10000000}');
    const given = Object.entries(flags).filter(([, value]) => value !== null);
    return Object.fromEntries(
      given.map(([name, value]) => {
        const flag = flagName(name.replace(/^-+/, "")).replaceAll("_", "-");
        origins.set(flag, `${JSON.stringify(name)} in ${path}`);
        return [flag, value];
      }),
    );
  } catch (error) {
    return new Error(`Cannot read --config ${path}: ${causeOf(error)}`);
  }
}

/** yargs lists unknown flags without saying which of them came from a file. */
export function withConfigOrigins(complaint: string): string {
  return complaint.replace(/(?<=^Unknown arguments?: ).+/, (list) =>
    list
      .split(", ")
      .map((flag) => (origins.has(flag) ? `${flag} (${origins.get(flag)})` : flag))
      .join(", "),
  );
}
