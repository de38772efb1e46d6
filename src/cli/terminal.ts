/** Paths, names and servers' words go into many messages, so all that a command prints is made harmless here. */
import { pipeline } from "node:stream/promises";
import { format } from "node:util";
import { GelatoError, systemCode, writeError } from "../support/errors.js";
import { printable } from "../support/text.js";

/** These words of the command line hold a line break, which would pass for a message's own. */
let brokenWords: readonly string[] = [];

/** Escapes as `printable` does, but keeps the line breaks. JSON stays valid, and keeps its values. */
function printableLines(text: string): string {
  return text.replace(/[^\n -~]+/g, printable);
}

export function printableMessage(text: string): string {
  return printableLines(brokenWords.reduce((rest, word) => rest.replaceAll(word, () => printable(word)), text));
}

/** Prints a command's result, as JSON if that was asked for. */
export function show<T>({ json }: { json?: boolean }, result: T, asText: (result: T) => string): void {
  console.log(json ? JSON.stringify(result, null, 2) : asText(result));
}

/** Prints a text that may be longer than a string can be. */
export async function printChunks(chunks: Iterable<string> | AsyncIterable<string>): Promise<void> {
  async function* pieces(): AsyncGenerator<string> {
    for await (const chunk of chunks) yield printableLines(chunk);
  }
  await pipeline(pieces(), process.stdout, { end: false }).catch((error) => {
    if (systemCode(error) !== "EPIPE") throw writeError("the output", error, "Send it elsewhere");
  });
}

/** Runs the command line `words` with a console that nothing can steer the terminal through. */
export async function withGuardedConsole<T>(words: readonly string[], run: () => Promise<T>): Promise<T> {
  const { log, error } = console;
  brokenWords = words
    .map((word) => word.replace(/^--[\w-]+=/, ""))
    .filter((word) => word.includes("\n") && word.trim());
  console.log = (...parts) => log(printableLines(format(...parts)));
  console.error = (...parts) => error(printableMessage(format(...parts)));
  try {
    return await run();
  } finally {
    Object.assign(console, { log, error });
  }
}

/** A failure with some lines to print below it. */
export class AdvisedError extends GelatoError {
  constructor(
    error: GelatoError,
    readonly advice: string,
  ) {
    super(error.code, error.problems);
  }
}

export function errorText(error: GelatoError): string {
  // An error about input has a line break only inside a name. The others quote a compiler's or a rank's lines.
  const isAboutInput = error.code.startsWith("INVALID_");
  const { message } = isAboutInput ? new GelatoError(error.code, error.problems.map(printable)) : error;
  return error instanceof AdvisedError ? `${message}\n${error.advice}` : message;
}
