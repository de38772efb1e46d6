/** A library call's shape is checked here, for callers whom no compiler warns. */
import { GelatoError } from "./errors.js";
import { suggestName } from "./spelling.js";

const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

/** With `names`, it may have no other key. */
export function checkOptionsObject(options: unknown, names?: readonly string[]): void {
  if (!isRecord(options)) {
    const example = `{ ${(names ?? ["model"]).slice(0, 2).join(", ")} }`;
    throw new GelatoError("INVALID_OPTION", `The options must be an object, such as ${example}.`);
  }
  const { signal, onEvent } = options;
  const problems = [
    ...Object.keys(options).map(
      (key) => names && !names.includes(key) && `There is no option "${key}".${suggestName(key, names)}`,
    ),
    signal &&
      !(typeof signal === "object" && "aborted" in signal) &&
      "signal must be an AbortSignal, such as a controller's .signal.",
    onEvent && typeof onEvent !== "function" && "onEvent must be a function.",
  ].filter((problem) => typeof problem === "string");
  if (problems.length > 0) throw new GelatoError("INVALID_OPTION", problems);
}
