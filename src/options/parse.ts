import { inspect } from "node:util";
import { isPromise } from "node:util/types";
import { z } from "zod";
import { OptionError } from "../support/errors.js";
import { suggestName } from "../support/spelling.js";
import { printable } from "../support/text.js";
import { flagName, listFlags } from "./flags.js";

const ONLY_IN_CODE = ["prompt", "parseAnswer", "samples", "samplesOnDisk", "maxPending", "prefixCache"];

/** A message names an option by its flag, where it has one. */
export function spellOption(option: string): string {
  return ONLY_IN_CODE.includes(option) ? option : `--${flagName(option)}`;
}

/** Fills in the defaults, or throws with every option that is wrong. */
export function parseOptions<T>(schema: z.ZodType<T> & { shape: z.ZodRawShape }, options: unknown): T {
  const result = schema.safeParse(options, { reportInput: true });
  if (result.success) return result.data;
  throw new OptionError(
    result.error.issues.flatMap((issue) => {
      const flags = issue.path.slice(0, 1).map(String).map(flagName);
      return describeIssue(issue, schema.shape).map((problem): [string, string[]] => [problem, flags]);
    }),
  );
}

function describeIssue(issue: z.core.$ZodIssue, shape: z.ZodRawShape): string[] {
  if (issue.code === "unrecognized_keys")
    return issue.keys.map((key) => `There is no option "${key}".${suggestName(key, Object.keys(shape))}`);
  if (issue.path.length === 0) return ["The options must be an object."];
  const option = String(issue.path[0]);
  const name = spellOption(option);
  if (isPromise(issue.input)) return [`${name} is a promise. Await it first.`];
  if (issue.input === undefined) return [`${name} is required.`];
  const { choices, takesList } = listFlags(shape).find((flag) => flag.option === option) ?? {};
  // Of a list, the message shows the first item that is wrong by itself.
  const isWrong = (item: unknown): boolean => !z.safeParse(shape[option] as z.ZodType, item).success;
  const wrong = (takesList && Array.isArray(issue.input) ? issue.input.find(isWrong) : undefined) ?? issue.input;
  const rule = choices ? `must be one of ${choices.join(", ")}` : issue.message;
  const hint = choices && typeof wrong === "string" ? suggestName(wrong, choices) : "";
  return [`${name} ${rule}, not ${showValue(wrong)}.${hint}`];
}

function showValue(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  return printable(inspect(value, { depth: 0, maxArrayLength: 5, breakLength: Number.POSITIVE_INFINITY }));
}
