/** Reads the words after a command's name, and the `--config` file that they name. */
import { parseArgs } from "node:util";
import { z } from "zod";
import { spellMapping } from "../options/columns.js";
import { castValue, type Flag, findFlag, kebabCase } from "../options/flags.js";
import { parseOptions } from "../options/parse.js";
import { readBounded } from "../support/disk/files.js";
import { describeError, GelatoError, OptionError } from "../support/errors.js";
import { parseJson } from "../support/json.js";
import { LIMITS } from "../support/limits.js";
import { suggestName } from "../support/spelling.js";
import { decodeText } from "../support/text.js";
import { COMMAND_NAMES, COMMANDS, type Command, type CommandName, commandFlags, config } from "./catalog.js";

/** One mention of a flag. `place` is set if a file made it. */
interface Use {
  flag: Flag;
  value: unknown;
  place?: string;
}

export class CommandLine {
  private readonly command: Command;
  private readonly flags: Flag[];
  private readonly operands: string[] = [];
  private readonly uses: Use[] = [];
  private readonly problems: string[] = [];

  constructor(private readonly name: CommandName) {
    this.command = COMMANDS[name];
    this.flags = commandFlags(this.command);
  }

  /** Gives the command's `Call`, or throws with all that is wrong. */
  async parse(words: readonly string[]): Promise<object> {
    this.readWords(words);
    const path = this.uses.findLast(({ flag }) => flag.name === "config")?.value;
    if (path) this.readConfig(await readConfigFile(String(path)), String(path));
    if (this.problems.length === 0) this.checkOperands();
    if (this.problems.length > 0) throw new GelatoError("INVALID_OPTION", this.problems);
    const own = z.object({ ...this.command.own, config });
    const options = this.collect(this.command.options?.shape ?? {});
    return { operands: this.operands, options, own: parseOptions(own, this.collect(own.shape)) };
  }

  /** Adds the file's name to each problem with a flag that the file gave. Other errors are unchanged. */
  locateError(error: GelatoError): GelatoError {
    if (!(error instanceof OptionError)) return error;
    const problems = error.problems.map((problem) => {
      const uses = this.uses.filter(({ flag }) => error.findFlags(problem).includes(flag.name));
      const places = new Set(uses.flatMap(({ place }) => place ?? []));
      return places.size > 0 ? `${problem} See ${[...places].join(" and ")}.` : problem;
    });
    return new GelatoError(error.code, problems);
  }

  private readWords(words: readonly string[]): void {
    const valued = this.flags
      .filter(({ type }) => type !== "boolean")
      .flatMap(({ name, alias = name }) => [name, alias]);
    const { tokens } = parseArgs({
      // With one dash, the Python script's -bs would be taken for -b and -s.
      args: words.map((word) => word.replace(/^-(?=[a-z])/i, "--")),
      options: Object.fromEntries(valued.map((name) => [name, { type: "string" }])),
      strict: false,
      tokens: true,
    });
    let bareSwitch: Use | undefined;
    for (const token of tokens) {
      const word = words[token.index] ?? "";
      if (token.kind === "option") this.readFlag(word.replace(/=.*/s, ""), token);
      // If it were taken for a checkpoint, the "false" of `--include-refusal false` would leave that switch on.
      else if (bareSwitch && /^(true|false)$/i.test(word)) bareSwitch.value = word;
      else if (token.kind === "positional") this.operands.push(word);
      bareSwitch = token.kind === "option" && this.uses.at(-1)?.value === true ? this.uses.at(-1) : undefined;
    }
  }

  private readFlag(written: string, token: { name: string; value?: string; inlineValue?: boolean }): void {
    const { name, value, inlineValue } = token;
    const flag = findFlag(this.flags, name);
    const negated = findFlag(this.flags, name.replace(/^no-/, ""));
    if (flag?.type === "boolean") this.uses.push({ flag, value: value ?? true });
    else if (flag && value !== undefined && (inlineValue || !value.startsWith("--"))) this.uses.push({ flag, value });
    else if (flag)
      this.problems.push(`${written} needs a value. Write one that starts with a dash as ${written}=VALUE.`);
    else if (negated?.type !== "boolean") this.refuseFlag(written, "");
    else if (value === undefined) this.uses.push({ flag: negated, value: false });
    else this.problems.push(`${written} takes no value.`);
  }

  private readConfig(entries: [string, unknown][], path: string): void {
    const typed = new Set(this.uses.map(({ flag }) => flag));
    for (const [key, written] of entries) {
      const flag = findFlag(this.flags, kebabCase(key));
      if (!flag) this.refuseFlag(JSON.stringify(key), ` in ${path}`);
      if (flag?.name === "config") this.problems.push(`${path} names another --config. Put all the flags in one file.`);
      if (!flag || typed.has(flag) || written === null) continue;
      const values =
        flag.name === "field" && written?.constructor === Object ? spellMapping(written) : [written].flat();
      this.uses.push(...values.map((value) => ({ flag, value, place: `${JSON.stringify(key)} in ${path}` })));
    }
  }

  private refuseFlag(written: string, where: string): void {
    const names = this.flags.flatMap(({ name, type }) => [
      `--${name}`,
      ...(type === "boolean" ? [`--no-${name}`] : []),
    ]);
    const hint = suggestName(written.replaceAll('"', ""), [...names, "--help", "--help-all", "--version"]);
    const remedy = hint || ` See: gelato-eval ${this.name} --help-all`;
    this.problems.push(`There is no flag ${written}${where} for ${this.name}.${remedy}`);
  }

  private checkOperands(): void {
    const [usage = ""] = this.command.operands ?? [];
    const least = usage.split("<").length - 1;
    const extra = usage.includes("...") ? undefined : this.operands[least];
    const remedy = COMMAND_NAMES.some((name) => name === extra)
      ? "A command must come before its flags."
      : "A flag takes one value, so repeat the flag for more.";
    if (extra !== undefined) this.problems.push(`${this.name} has no place for "${extra}". ${remedy}`);
    if (this.operands.length < least)
      this.problems.push(`Something is missing. Use: gelato-eval ${this.name} ${usage}`);
  }

  /** Gives the values of the options in `shape`. Of a repeated flag the last counts, unless it takes a list. */
  private collect(shape: z.ZodRawShape): Record<string, unknown> {
    const given: Record<string, unknown> = {};
    for (const flag of this.flags.filter(({ option }) => option in shape)) {
      const values = this.uses.filter((use) => use.flag === flag).map(({ value }) => castValue(flag, value));
      if (values.length > 0) given[flag.option] = flag.takesList ? values : values.at(-1);
      if (!flag.takesList) warnOfDropped(flag.name, values);
    }
    return given;
  }
}

/** Nobody should think that the earlier values of a flag counted. */
function warnOfDropped(name: string, values: readonly unknown[]): void {
  const last = JSON.stringify(values.at(-1));
  const dropped = new Set(values.map((value) => JSON.stringify(value)).filter((text) => text !== last));
  if (dropped.size === 0) return;
  // An endpoint's query may hold a key.
  const outcome =
    name === "endpoint" ? "Only the last counts" : `Only ${last} counts, not ${[...dropped].join(" or ")}`;
  const advice = name === "model" ? " For several, use: gelato-eval sweep" : "";
  console.error(`--${name} is given more than once. ${outcome}.${advice}`);
}

async function readConfigFile(path: string): Promise<[string, unknown][]> {
  try {
    const flags = parseJson(decodeText(await readBounded(path, LIMITS.settingsBytes)));
    if (flags?.constructor !== Object) throw new Error('it must be a JSON object, such as {"max-pixels": 10000000}');
    return Object.entries(flags);
  } catch (error) {
    throw new GelatoError("INVALID_OPTION", `Cannot read --config ${path}: ${describeError(error)}.`);
  }
}
