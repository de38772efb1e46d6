import type { Flag } from "../options/flags.js";
import { COMMAND_NAMES, COMMANDS, type Command, type CommandName, commandFlags } from "./catalog.js";

const WIDTH = Math.min(process.stdout.columns || 110, 110);
const INDENT = 30;
const MOST_CHOICES_IN_SHORT_HELP = 5;
const PLACEHOLDERS: Record<string, string> = { integer: "N", number: "X", string: "TEXT" };

export function spellUsage(name: CommandName): string {
  const { operands, options }: Command = COMMANDS[name];
  if (name === "run") return "gelato-eval -m MODEL -j ANNOTATIONS [flags]";
  return ["gelato-eval", name, operands?.[0], options && "[flags]"].filter(Boolean).join(" ");
}

export function spellFlag({ name, alias, type = "", format, choices }: Flag): string {
  const placeholder = choices ? "NAME" : (format?.toUpperCase() ?? PLACEHOLDERS[type]);
  return `${alias ? `-${alias}, ` : ""}--${name}${placeholder ? ` ${placeholder}` : ""}`;
}

export function describeFlag(flag: Flag, isShort = false): string {
  const { description, choices, type, fallback = "" } = flag;
  const showsChoices = choices && !(isShort && choices.length > MOST_CHOICES_IN_SHORT_HELP);
  const sentences = [
    isShort ? description.replace(/\. .*/, "") : description,
    showsChoices && `One of: ${choices.join(", ")}`,
    type !== "boolean" && String(fallback) !== "" && `Default: ${fallback}`,
    flag.takesList && !isShort && "May be repeated",
    flag.isRequired && !isShort && "Required",
  ];
  return sentences.filter(Boolean).join(". ");
}

/** Gives each heading with its flags. The command's common flags come first, and those without a group last. */
export function groupFlags(command: Command): Map<string, Flag[]> {
  const flags = commandFlags(command);
  const common = command.common?.split(" ").flatMap((name) => flags.filter((flag) => flag.name === name)) ?? [];
  const groups = new Map([["Common flags", common]]);
  const others = flags.filter((flag) => !common.includes(flag)).sort((a, b) => Number(!a.group) - Number(!b.group));
  for (const flag of others) {
    const heading = flag.group ?? "Other flags";
    groups.set(heading, [...(groups.get(heading) ?? []), flag]);
  }
  return groups;
}

function row(term: string, text: string, indent = INDENT): string {
  const lines = text.match(new RegExp(`\\S.{0,${Math.max(WIDTH - indent, 30) - 1}}(?= |$)`, "g")) ?? [];
  return `  ${term}  `.padEnd(indent) + lines.join(`\n${" ".repeat(indent)}`);
}

export function helpText(name: CommandName, isShort: boolean): string {
  const command: Command = COMMANDS[name];
  const { summary, operands, examples = [] } = command;
  const groups = [...groupFlags(command)].slice(0, isShort ? 1 : undefined);
  const others = name === "run" ? COMMAND_NAMES.slice(1) : [];
  const footer = isShort
    ? `For every flag, use: gelato-eval ${name === "run" ? "[COMMAND]" : name} --help-all`
    : "--no-resume turns off --resume, and so for every switch. Every command also takes --help and --version.";
  const sections = [
    [`Usage: ${spellUsage(name)}`, `${summary}.`, ...(operands ? [row(...operands, operands[0].length + 4)] : [])],
    ...groups.map(([heading, flags]) => [
      `${heading}:`,
      ...flags.map((flag) => row(spellFlag(flag), describeFlag(flag, isShort))),
    ]),
    ["Examples:", ...examples.flatMap(([words, what]) => [`  # ${what}`, `  gelato-eval ${words}`])],
    ["Other commands:", ...others.map((other) => row(other, COMMANDS[other].summary, 14))],
  ];
  const filled = sections.filter((lines) => lines.length > 1).map((lines) => lines.join("\n"));
  return [...filled, ...(command.options ? [footer] : [])].join("\n\n");
}
