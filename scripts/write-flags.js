// Writes docs/reference/flags.md from the options' declarations. With --print, it prints the page instead.
import { mkdirSync, writeFileSync } from "node:fs";
import { COMMAND_NAMES, COMMANDS } from "../dist/cli/catalog.js";
import { describeFlag, groupFlags, spellFlag, spellUsage } from "../dist/cli/help.js";

const INTRODUCTION = `# Flags

<!-- Generated from src/options and src/cli/catalog.ts by \`npm run schema\`. -->

This page lists what \`--help-all\` prints for each command. In the library, an option is its flag in camel case.

- A flag without a value is a switch. \`--no-resume\` or \`--resume=false\` turns \`--resume\` off, and so for the others.
- If a flag that takes one value is given several, the last counts, and a notice says so.
- Every command takes \`--help\`, \`--help-all\`, \`--version\` and \`--config\`.`;

/** @type {(text: string) => string} */
const withCodeMarks = (text) =>
  text
    .replace(/(?<=^|\s)--?[a-z][a-z-]*/g, "`$&`")
    .replace(/(?<=One of: |Default: ).+?(?=\. [A-Z]|$)/g, (list) => `\`${list.replaceAll(", ", "`, `")}\``);

/** The first command that has each row. Later ones only name the flag. @type {Map<string, string>} */
const homes = new Map();

/** @type {(name: import("../dist/cli/catalog.js").CommandName) => string[]} */
function describeCommand(name) {
  /** @type {import("../dist/cli/catalog.js").Command} */
  const command = COMMANDS[name];
  const { summary, operands, examples = [] } = command;
  /** @type {Map<string, string[]>} */
  const shared = new Map();
  const tables = [...(command.options ? groupFlags(command) : [])].flatMap(([heading, flags]) => {
    const rows = flags.flatMap((flag) => {
      const row = `| \`${spellFlag(flag)}\` | ${withCodeMarks(describeFlag(flag))} |`;
      const home = homes.get(row) ?? name;
      homes.set(row, home);
      if (home === name || heading === "Common flags") return row;
      shared.set(home, [...(shared.get(home) ?? []), `\`--${flag.name}\``]);
      return [];
    });
    return rows.length > 0 ? [`| ${heading} | |`, "|---|---|", ...rows].join("\n") : [];
  });
  const lines = [spellUsage(name), ...examples.map(([words, what]) => `\n# ${what}\ngelato-eval ${words}`)];
  return [
    `## ${name}`,
    `${summary}.${operands ? ` \`${operands[0]}\`: ${withCodeMarks(operands[1])}.` : ""}`,
    ["```text", ...lines, "```"].join("\n"),
    ...tables,
    ...[...shared].map(([home, names]) => `It also takes these flags of [\`${home}\`](#${home}): ${names.join(", ")}.`),
  ];
}

const page = `${[INTRODUCTION, ...COMMAND_NAMES.flatMap(describeCommand)].join("\n\n")}\n`;
if (process.argv.includes("--print")) process.stdout.write(page);
else {
  mkdirSync(new URL("../docs/reference", import.meta.url), { recursive: true });
  writeFileSync(new URL("../docs/reference/flags.md", import.meta.url), page);
}
