import type { Argv, Options } from "yargs";
import { z } from "zod";
import { flagName } from "../options/settings.js";

/** A subcommand. `run` gets the options in camel case, and resolves to the exit status. */
export interface Command {
  usage: string | string[];
  summary: string;
  /** For --help: what follows the program's name, and what that does. */
  examples?: [words: string, what: string][];
  /** What to add to the notice that a flag was repeated, by its name. */
  ifRepeated?: Record<string, string>;
  define?(parser: Argv): Argv;
  run(argv: Record<string, unknown>): Promise<number>;
}

/** `offered` is for completion only: the schema does the checking. */
export type Flag = Options & { offered?: readonly string[]; takesList?: boolean };

interface Property {
  type?: string;
  enum?: string[];
  anyOf?: Property[];
  default?: unknown;
  description?: string;
  alias?: string;
  group?: string;
  format?: string;
}

const TYPE_NAMES: Record<string, string> = { boolean: "switch", integer: "whole number", string: "text" };

const takesList = ({ anyOf }: Property): boolean => anyOf?.some(({ type }) => type === "array") ?? false;

function propertiesOf(schema: z.ZodObject): [string, Property, boolean][] {
  const { properties = {}, required = [] } = z.toJSONSchema(schema, { io: "input" });
  return Object.entries(properties).map(([name, property]) => [name, property as Property, required.includes(name)]);
}

/** Declares a flag for each option. Checks and defaults stay with the schema, so the library has the same. */
export function withFlags(parser: Argv, schema: z.ZodObject): Argv {
  for (const [name, property, required] of propertiesOf(schema)) {
    const isSwitch = property.type === "boolean";
    const { enum: choices, format, type = "" } = property.anyOf?.[0] ?? property;
    const kind = choices ? "" : ` [${format ?? TYPE_NAMES[type] ?? type}]`;
    const notes = [choices && `One of: ${choices.join(", ")}`, required && "Required"];
    const fallback = !isSwitch && String(property.default ?? "") !== "" && `Default: ${property.default}`;
    const flag: Flag = {
      offered: choices,
      takesList: takesList(property),
      alias: property.alias ?? [],
      group: property.group && `${property.group}:`,
      describe: [property.description, ...notes, fallback].filter(Boolean).join(". ") + kind,
      type: isSwitch ? "boolean" : "string",
      requiresArg: !isSwitch,
    };
    parser.option(flagName(name), flag);
  }
  return parser;
}

/** The flags that a command declares, by name. */
export function flagsOf({ define }: Command): Map<string, Flag> {
  const flags = new Map<string, Flag>([
    ["help", {}],
    ["config", {}],
  ]);
  const recorder = {
    option: (name: string, flag: Flag) => flags.set(name, flag) && recorder,
    positional: () => recorder,
    check: () => recorder,
  };
  define?.(recorder as unknown as Argv);
  return flags;
}

/** The schema's options among the parsed flags. Of a repeated flag the last counts, unless it takes a list. */
export function optionsFrom<Schema extends z.ZodObject>(
  argv: Record<string, unknown>,
  schema: Schema,
): z.input<Schema> {
  const given = propertiesOf(schema).flatMap(([name, property]) => {
    const { type } = property;
    const values = [argv[flagName(name)]].flat();
    const last = values.at(-1);
    if (last === undefined) return [];
    if (takesList(property)) return [[name, values]];
    // Text only: a `true` from --config must not become 1.
    const isNumeral = typeof last === "string" && last.trim() !== "" && !Number.isNaN(Number(last));
    return [[name, isNumeral && (type === "integer" || type === "number") ? Number(last) : last]];
  });
  return Object.fromEntries(given);
}

export function withExamples(parser: Argv, { examples = [] }: Command): Argv {
  return parser.example(examples.map(([words, what]) => [`# ${what}\n$0 ${words}`, ""]));
}

export function withJson(parser: Argv, describe = "Print JSON"): Argv {
  return parser.option("json", { type: "boolean", describe });
}

/** Prints a command's result, as JSON if that was asked for. */
export function show<T>(argv: Record<string, unknown>, result: T, asText: (result: T) => string): void {
  console.log(argv.json ? JSON.stringify(result, null, 2) : asText(result));
}

/** Of a flag that may have been repeated. */
export function lastOf(value: unknown): string | undefined {
  return [value].flat().at(-1)?.toString();
}
