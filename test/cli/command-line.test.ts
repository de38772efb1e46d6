// @quick
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { COMMAND_NAMES, COMMANDS, commandFlags } from "../../src/cli/catalog.js";
import { CommandLine } from "../../src/cli/command-line.js";
import { parseOptions } from "../../src/options/parse.js";
import { locateOptions, runOptions } from "../../src/options/schemas.js";
import { readJson, scratchFile } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectRefusal } from "../helpers/runs";

const printed = async (...words) => (await cliInProcess(words)).stdout;
const flagsIn = (help) => help.match(/(?<=^ {2}(-\w+, )?)--[\w-]+/gm) ?? [];

describe("the help", () => {
  test("starts with -m and -j, and names every command", async () => {
    const help = await printed("--help");
    expect(flagsIn(help).slice(0, 2)).toEqual(["--model", "--json-file"]);
    expect(help.match(/(?<=^ {2})[a-z]+(?= {2})/gm)).toEqual(COMMAND_NAMES.slice(1));
  });

  test.each(COMMAND_NAMES)("of %s is short, and --help-all has the rest", async (name) => {
    const [short, whole] = [await printed(name, "--help"), await printed(name, "--help-all")];
    expect(short.split("\n").length).toBeLessThanOrEqual(name === "run" ? 52 : 30);
    expect(flagsIn(short)).toEqual(COMMANDS[name].common?.split(" ").map((flag) => `--${flag}`) ?? []);
    const flags = commandFlags(COMMANDS[name]);
    expect(flagsIn(whole).sort()).toEqual(flags.map((flag) => `--${flag.name}`).sort());
    expect(flags.filter(({ description }) => !description)).toEqual([]);
    expect(whole).not.toMatch(/rehearsal|undefined/);
    expect([await printed("help", name), await printed(name, "--typo", "-h")]).toEqual([short, short]);
    expect(await printed(name, "--version")).toBe(`${readJson("package.json").version}\n`);
  });

  test("has only examples whose flags are right", async () => {
    for (const [name, { examples = [], options }] of Object.entries(COMMANDS)) {
      for (const [words] of examples) {
        const call = await new CommandLine(name).parse(words.split(" ").slice(name === "run" ? 0 : 1));
        expect(options.safeParse(call.options).error).toBeUndefined();
      }
    }
  });

  test("without arguments points to the demo", async () => {
    const stderr = expect.stringContaining("gelato-eval demo");
    expect(await cliInProcess([])).toMatchObject({ status: 2, stdout: "", stderr });
  });

  test("is in the committed reference, which `npm run schema` writes", () => {
    const page = execFileSync(process.execPath, ["scripts/write-flags.js", "--print"], { encoding: "utf8" });
    expect(readFileSync("docs/reference/flags.md", "utf8")).toBe(page);
  });
});

test.each([
  ["-bs 8 -dm dp -ng=4 --mpx 5e5", { batchSize: 8, distributedMode: "dp", numGpus: 4, maxPixels: 5e5 }],
  ["--top-k -1 --label=-a=b --revision 007", { topK: -1, label: "-a=b", revision: "007" }],
  ["--watch=false --no-thinking --include-refusal=true", { watch: false, thinking: false, includeRefusal: true }],
  ["--include-refusal false a --round-clicks b", { includeRefusal: false, roundClicks: true }, ["a", "b"]],
  ["-j a --json-file=b c -- -d --help", { jsonFile: ["a", "b"] }, ["c", "-d", "--help"]],
  ["--watch -- false", { watch: true }, ["false"]],
  ["-o json false", { outputDir: "json" }, ["false"]],
])("%s is read as it is meant", async (words, options, operands = []) => {
  const call = await new CommandLine("sweep").parse(words.split(" "));
  const label = options.label && { label: [options.label] };
  expect([call.options, call.operands]).toEqual([{ ...options, ...label }, operands]);
});

test.each([
  ["swep", 'There is no command "swep". Did you mean sweep?'],
  ["frobnicate", 'There is no command "frobnicate". See: gelato-eval --help'],
  ["-m a sweep", 'run has no place for "sweep". A command must come before its flags.'],
  ["-m a -j b c", 'run has no place for "c".'],
  ["compare a", "Use: gelato-eval compare <a> <b>"],
  ["table", "Use: gelato-eval table <logs...>"],
  ["-m a --max_pixels 5", "There is no flag --max_pixels for run. Did you mean --max-pixels?"],
  ["-m a --no-thinkin", "Did you mean --no-thinking?"],
  ["-m a --images x", "Did you mean --images-dir?"],
  ["table a --zoom 0.5", "There is no flag --zoom for table. See: gelato-eval table --help-all"],
  ["-m", "-m needs a value."],
  ["-m --json", "-m needs a value."],
  ["-m a --no-resume=false", "--no-resume takes no value."],
  ["-m a --no-zoom", "There is no flag --no-zoom"],
  ["-m a --json=maybe", '--json must be true or false, not "maybe".'],
  ["-m a --include-refusal False", '--include-refusal must be true or false, not "False".'],
  ["-m a --preset gelato30b", 'not "gelato30b". Did you mean gelato-30b?'],
  ["-m a --prompt-mode Gelato", "Did you mean gelato?"],
  ["-m a --method zoomin", "Did you mean zoom-in?"],
  ["-m a --benchmark OSWorld-G --benchmark screenspot", 'not "screenspot". Did you mean screenspot-pro?'],
  ["check --field id=a --field foo", 'or id=COLUMN, not "foo".'],
  ["-m a --ops quick", /one of fast, eager, flash, plain, not "quick"\.$/m],
  ["table a --format markdwon", "Did you mean markdown?"],
  ["sweep -m a --vary zom=0.5", "Did you mean zoom?"],
  ["sweep -m a --vary preset=gta-1,holo2", "Did you mean gta1?"],
])("%s is refused", async (words, message) => {
  const ended = await cliInProcess(words.split(" "));
  expectRefusal(ended, message);
  expect(ended.status).toBe(2);
});

test("a misspelt name gets the nearest one in --config and in the library too", async () => {
  const config = scratchFile("a.json", { model: "a", preset: "holo-2" });
  expectRefusal(await cliInProcess(["--config", config]), /Did you mean holo2\? See "preset" in /);
  expectRefusal(await cliInProcess(["--config", scratchFile("b.json", { config })]), "names another --config");
  expect(() => parseOptions(locateOptions, { top_p: 1 })).toThrow('There is no option "top_p". Did you mean topP?');
  expect(() => parseOptions(locateOptions, { method: "voting" })).toThrow(/not "voting"\.$/);
  expect(() => parseOptions(locateOptions, { zoomEdge: "clipp" })).toThrow("Did you mean clip?");
});

test("a benchmark may be spelt as its paper spells it", () => {
  const { benchmark } = parseOptions(runOptions, { model: "a", benchmark: ["ScreenSpot-Pro", "OSWorld-G_refined"] });
  expect(benchmark).toEqual(["screenspot-pro", "osworld-g-refined"]);
});

test.each([
  [{ threads: 0 }, "--threads must be 1 or more, not 0."],
  [{ threads: 1025 }, "--threads must be 1024 or less, not 1025."],
  [{ threads: 1.5 }, "--threads must be a whole number, not 1.5."],
  [{ topP: 0 }, "--top-p must be above 0, not 0."],
  [{ requestTimeout: "long" }, '--request-timeout must be a number of seconds, not "long".'],
  [{ repetitionPenalty: 0 }, "--repetition-penalty must be 0.01 or more, and 1 for none, not 0."],
])("%j is refused by the rule that it breaks", (options, message) => {
  expect(() => parseOptions(runOptions, { model: "a", ...options })).toThrow(message);
});
