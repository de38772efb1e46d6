import { existsSync } from "node:fs";
import type { z } from "zod";
import { readBounded } from "./disk/files.js";
import { describeError, type ErrorCode, GelatoError } from "./errors.js";
import { LIMITS } from "./limits.js";
import { decodeText } from "./text.js";

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === "\\") backslashes += 1;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

/** This comes before parsing, which would spend gigabytes on a file of nothing but brackets. */
function checkNesting(text: string): void {
  const marks = /["[\]{}]/g;
  for (let depth = 0; marks.test(text); ) {
    const mark = text[marks.lastIndex - 1];
    if (mark === '"') marks.lastIndex = endOfString(text, marks.lastIndex - 1) + 1;
    else if (mark === "]" || mark === "}") depth -= 1;
    else if (++depth > LIMITS.nesting) throw new Error(`it is nested beyond the limit of ${LIMITS.nesting} levels`);
  }
}

/** Unlike that of `JSON.parse`, its error gives a line. */
export function parseJson(text: string): unknown {
  checkNesting(text);
  try {
    return JSON.parse(text);
  } catch (error) {
    const findLine = (position: string): number => text.slice(0, Number(position)).split("\n").length;
    const cause = describeError(error).replace(
      / (?:in JSON )?at position (\d+).*/,
      (_, at) => ` on line ${findLine(at)}`,
    );
    throw new Error(`it is not valid JSON (${cause.replace(/\s+/g, " ")})`);
  }
}

/** The result is undefined for a text that is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function describeIssue(issue: z.core.$ZodIssue): string {
  const message = issue.message.replace(/^Invalid (input|option): /, "").replace(/.*received undefined$/, "is missing");
  return issue.path.length > 0 ? `"${issue.path.join(".")}": ${message}` : message;
}

/** Checks `value`, which came from `path`. */
export function conform<T>(value: unknown, schema: z.ZodType<T>, path: string, code: ErrorCode): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) => `${path}: ${describeIssue(issue)}`);
  throw new GelatoError(code, problems);
}

async function readParsed(path: string, code: ErrorCode): Promise<unknown> {
  try {
    return parseJson(decodeText(await readBounded(path, LIMITS.jsonBytes)));
  } catch (error) {
    throw new GelatoError(code, `Cannot read ${path}: ${describeError(error)}`);
  }
}

export async function readJson<T>(path: string, schema: z.ZodType<T>, code: ErrorCode): Promise<T> {
  return conform(await readParsed(path, code), schema, path, code);
}

export async function readCheckpointJson<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  return existsSync(path) ? readJson(path, schema, "INVALID_CHECKPOINT") : undefined;
}
