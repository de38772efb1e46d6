// What a release promises: programs written against it keep working, and what it stored still opens.
import { readFileSync } from "node:fs";
import { COMMAND_NAMES, COMMANDS, commandFlags } from "../../src/cli/catalog.js";
import * as library from "../../src/index.js";
import { findFlag, listFlags } from "../../src/options/flags.js";
import { evaluateOptions, loadOptions, locateOptions, sweepCallOptions } from "../../src/options/schemas.js";

describe("the public surface", () => {
  const LIBRARY_OPTIONS = {
    "evaluate()": evaluateOptions,
    "loadModel()": loadOptions,
    "locate()": locateOptions,
    "sweep()": sweepCallOptions,
  };
  const withDefault = (name, { fallback }) => [name, `${name}=${fallback}`];

  /** Gives the words that `owner` has in this version. See the fixture for both. */
  function currentWords(owner) {
    if (owner === "export") return Object.keys(library);
    if (owner === "code") return readFileSync("dist/support/errors.d.ts", "utf8").match(/(?<=")[A-Z_]+(?=")/g);
    if (owner === "command") return COMMAND_NAMES;
    if (owner in LIBRARY_OPTIONS)
      return listFlags(LIBRARY_OPTIONS[owner].shape).flatMap((flag) => withDefault(flag.option, flag));
    if (owner.startsWith("--")) return findFlag(commandFlags(COMMANDS.sweep), owner.slice(2))?.choices ?? [];
    return commandFlags(COMMANDS[owner] ?? {}).flatMap((flag) => [
      `-${flag.alias}`,
      ...withDefault(`--${flag.name}`, flag),
    ]);
  }

  /** A row of the changelog says that a name is "removed", or how to get an earlier default back. */
  function hasUpgradeStep(word, changelog) {
    const [name, value] = word.split("=");
    const [unreleased] = changelog.match(/^## Unreleased$.*?(?=^## |$(?!.))/ms) ?? [""];
    return [...unreleased.matchAll(/^\| (.+?) \| (.+) \|$/gm)].some(([, change, step]) =>
      value === undefined
        ? change.includes(`\`${name}\``) && change.includes("removed")
        : step.includes(`\`${name} ${value}\``),
    );
  }

  function listBreaks(released, changelog) {
    return [...released.replaceAll("\n  ", " ").matchAll(/^([^#\s]+): (.+)$/gm)].flatMap(([, owner, words]) => {
      const current = currentWords(owner);
      // A flag with a default promises both.
      const promised = new Set(words.split(" ").flatMap((word) => [word.replace(/=.*/, ""), word]));
      const removed = (word) => word.includes("=") && !current.includes(word.replace(/=.*/, ""));
      return [...promised]
        .filter((word) => !current.includes(word) && !removed(word) && !hasUpgradeStep(word, changelog))
        .map((word) => `${owner} ${word}`);
    });
  }

  test("has all that the release's user docs show, or the changelog has the upgrade step", () => {
    const released = readFileSync("test/fixtures/released-surface.txt", "utf8");
    expect(listBreaks(released, readFileSync("CHANGELOG.md", "utf8"))).toEqual([]);
  });

  test("is broken by a removal or a new default, until an unreleased row of the changelog covers it", () => {
    const released = "export: evaluate gone\nrun: -m --seed=7\n  --lost=1\n--device: cpu tpu";
    const rows = ["| `--lost` is removed | Leave it out |", "| The seed is 0 | Add `--seed 7` |"].join("\n");
    const breaks = ["export gone", "run --seed=7", "run --lost", "--device tpu"];
    expect(listBreaks(released, `## Unreleased\n\n## 0.1.0\n\n${rows}\n`)).toEqual(breaks);
    expect(listBreaks(released, `## Unreleased\n\n${rows}\n`)).toEqual(["export gone", "--device tpu"]);
  });
});
