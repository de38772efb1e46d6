import { GelatoError } from "../support/errors.js";
import { VERSION } from "../support/package.js";
import { suggestName } from "../support/spelling.js";
import { COMMAND_NAMES } from "./catalog.js";
import { CommandLine } from "./command-line.js";
import { helpText } from "./help.js";
import { errorText, withGuardedConsole } from "./terminal.js";

const FIRST_STEPS = `gelato-eval evaluates a GUI-grounding model on a benchmark.

  gelato-eval demo                        Try it on the built-in toy model
  gelato-eval -m MODEL -j ANNOTATIONS     Evaluate your own
  gelato-eval --help                      See the commands and the common flags`;

/** Runs the command line `words`, and resolves to its exit status. */
export function main(words: string[]): Promise<number> {
  return withGuardedConsole(words, () =>
    runCommand(words).catch((error) => {
      if (!(error instanceof GelatoError)) throw error;
      console.error(`gelato-eval: ${errorText(error)}`);
      return error.code === "INVALID_OPTION" ? 2 : 1;
    }),
  );
}

async function runCommand(words: string[]): Promise<number> {
  if (words.length === 0) {
    console.error(FIRST_STEPS);
    return 2;
  }
  const typed = words[0] === "help" ? [...words.slice(1), "--help"] : words;
  const [first = "", ...rest] = typed[0]?.startsWith("-") ? ["run", ...typed] : typed;
  const name = COMMAND_NAMES.find((known) => known === first);
  if (!name) {
    const remedy = suggestName(first, COMMAND_NAMES) || " See: gelato-eval --help";
    throw new GelatoError("INVALID_OPTION", `There is no command "${first}".${remedy}`);
  }
  const question = rest.find((word) => ["--", "-h", "--help", "--help-all", "--version"].includes(word));
  if (question && question !== "--") {
    console.log(question === "--version" ? VERSION : helpText(name, question !== "--help-all"));
    return 0;
  }
  const line = new CommandLine(name);
  try {
    const call = await line.parse(rest);
    // V8 lets garbage grow to three times the live heap, which would double the memory that large logs take.
    // It also takes parsed samples for long-lived once a few are kept, and then frees them late.
    if (["score", "table", "compare", "audit", "report"].includes(name))
      (await import("node:v8")).setFlagsFromString("--heap-growing-percent=30 --no-allocation-site-pretenuring");
    const { run } = await import(`./commands/${name}.js`);
    return await run(call);
  } catch (error) {
    throw error instanceof GelatoError ? line.locateError(error) : error;
  }
}
