// @quick
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { resumeAdvice } from "../../src/cli/resume-command.js";
import { TOY_ROWS } from "../helpers/benchmarks";
import { scratch, scratchFile, TOY_BENCHMARK, testWithEngine } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { madeLog } from "../helpers/logs";
import { expectRefusal, start, TOY_FLAGS } from "../helpers/runs";
import { serve } from "../helpers/servers";

const CHECK = ["check", TOY_BENCHMARK.jsonFile, "--draw", "0"];
const noticesOf = async (...words) => (await cliInProcess(words)).stderr.match(/^--.* more than once.*/gm) ?? [];

describe("a repeated flag", () => {
  const log = () => scratchFile("log.json", madeLog([1, 0]));

  test("keeps its last value, and says so", async () => {
    const { stdout, stderr } = await cliInProcess([...CHECK, "--draw=1", "-o", "a", "--output-dir", "b", "--json"]);
    expect(JSON.parse(stdout).benchmarks[0].drawings).toMatchObject([{ path: "b/toy-eval-1.png" }]);
    expect(stderr.split("\n")).toEqual([
      "--draw is given more than once. Only 1 counts, not 0.",
      '--output-dir is given more than once. Only "b" counts, not "a".',
      "",
    ]);
  });

  test.each([
    [["score", "--include-refusal", "--no-include-refusal"], /^--include-refusal .* Only false counts, not true\.$/],
    [["score", "--json=false", "--json"], /^--json .* Only true counts/],
    [["table", "--format", "json", "--format", "csv"], /^--format .* Only "csv" counts/],
    [["report", "-o", "a.html", "-o", "b.html"], /^--output .* Only "b.html" counts/],
  ])("%j", async ([command, ...flags], notice) => {
    expect(await noticesOf(command, log(), ...flags)).toEqual([expect.stringMatching(notice)]);
  });

  test("of run points to sweep, and shows no endpoint", async () => {
    const endpoints = ["--endpoint", "a?api-key=SECRET1", "--endpoint", "b?api-key=SECRET2"];
    const { stderr } = await cliInProcess(["-m", "a", "--model", "b", "-v", "--no-verbose", ...endpoints]);
    expect(stderr).toContain('Only "b" counts, not "a". For several, use: gelato-eval sweep\n');
    expect(stderr).toMatch(/^--endpoint is given more than once.*\n--verbose is given more than once/m);
    expect(stderr).not.toContain("SECRET");
  });

  test("is no news if it takes a list, has one value, or overrides a file", async () => {
    const config = ["--config", scratchFile("a.json", { draw: 2, json: true })];
    const lists = ["--filter", "box_type=bbox", "--filter", "box_type=polygon"];
    expect(await noticesOf(...CHECK, "--draw", "0", "--no-json", ...lists, ...config)).toEqual([]);
    expect(await noticesOf("sweep", "-m", "./a", "-m", "./b")).toEqual([]);
  });

  test("may be --config, or within its file", async () => {
    const [first, last] = [{ json: true }, { language: ["cn", "en"], outputDir: "a", output_dir: "b" }].map((flags) =>
      scratchFile("a.json", flags),
    );
    const { stdout, stderr } = await cliInProcess([...CHECK, "--config", first, `--config=${last}`]);
    expect(stdout).toMatch(/^\S+ is in /);
    expect(stderr.match(/^--\S+|Only \S+/gm)).toEqual([
      ...["--language", 'Only "en"', "--output-dir", 'Only "b"'],
      ...["--config", `Only "${last}"`],
    ]);
  });
});

describe("the command that resumes a run", () => {
  /** What the program is given when the command is pasted. */
  async function pasted(advice, env = {}) {
    const command = advice.split("\n").at(-1).replace("gelato-eval", "printf '%s\\0'");
    const { status, stdout } = await start("bash", ["-c", command], { env: { LC_ALL: "C", ...env } }).ended;
    return status === 0 ? stdout.split("\0").slice(0, -1) : "refused";
  }

  test("gives back every word, and holds no control character", async () => {
    const paths = ["a\x1b[2J\n'b\\n!\u009bé1", "it's $(a) `b`", "-c\td", "=ls"];
    const advice = resumeAdvice({ resume: false, jsonFile: paths, pixelSpaceOutput: false });
    expect(advice.replace("\n", "")).not.toMatch(/\p{Cc}/u);
    expect(await pasted(advice)).toEqual([
      ...["--json-file", paths[0], "--json-file", paths[1], `--json-file=${paths[2]}`, "--json-file", paths[3]],
      ...["--no-pixel-space-output", "--resume"],
    ]);
  });

  test.each([
    ["http://h/v1?api-version=2024-10-21", "http://h/v1?api-version=2024-10-21"],
    ["http://h/v1?code=SECRET&api-version=1&SECRET==", "http://h/v1?api-version=1&rest"],
    ["http://me:SECRET@h/v1#SECRET", "http://h/v1"],
  ])("shows no key of %s", async (endpoint, expected) => {
    const advice = resumeAdvice({ endpoint });
    expect(advice).not.toContain("SECRET");
    expect(await pasted(advice, { ENDPOINT_QUERY: "rest" })).toEqual(["--endpoint", expected, "--resume"]);
  });

  testWithEngine("finishes a run behind an endpoint, once its key is filled in", async () => {
    let isOpen = false;
    const { url, requests } = await serve((_, response) =>
      isOpen ? response.json({ choices: [{ message: { content: "(500,500)" } }] }) : response.json({}, 401),
    );
    const { stderr, cwd } = await cliInProcess([
      ...["-j", TOY_BENCHMARK.jsonFile, "-m", "GTA1-7B-2507", "-n", "1", "--no-pixel-space-output", "--alone"],
      ...["--endpoint", `${url}/v1?api-key=SECRET&api-version=1`],
    ]);
    expect(stderr).not.toContain("SECRET");
    expect(stderr).toContain("first fill in and run:\n  ENDPOINT_QUERY='api-key=…'\nTo go on, run:");
    expect(await pasted(stderr.trim())).toBe("refused");
    const words = await pasted(stderr.trim(), { ENDPOINT_QUERY: "api-key=SECRET" });
    expect(words).toEqual(expect.arrayContaining(["--no-pixel-space-output", "--alone", "--resume"]));
    isOpen = true;
    expect((await cliInProcess(words, { cwd })).status).toBe(0);
    expect(requests.at(-1).url).toBe("/v1/chat/completions?api-version=1&api-key=SECRET");
  });
});

describe("control characters", () => {
  const NAME = "a\x1b]0;b\x07\r\u009b\u202e\uffff\nz";
  const SHOWN = "a\\x1b]0;b\\x07\\x0d\\u009b\\u202e\\uffff\\x0az";
  const expectHarmless = (text) => expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e\uffff]/u);
  const log = () => scratchFile(`${NAME}.json`, madeLog([1, 0], { model: NAME, dataset: NAME }));

  test.each([
    ["a missing file", () => ["score", NAME]],
    ["an unknown command", () => [NAME]],
    ["a checkpoint", () => ["plan", "-m", `./${NAME}`]],
    ["an image", () => ["check", scratchFile("a.json", [{ ...TOY_ROWS[0], image_path: NAME }]), "-i", "."]],
    ["a page", () => ["report", log(), "-o", NAME]],
    ["a page that cannot be written", () => ["report", log(), "-o", join(scratchFile("file", ""), NAME)]],
    ["a comparison", () => ["compare", log(), log()]],
    ["CSV", () => ["table", log(), "--format", "csv"]],
  ])("are escaped in the name of %s", async (_, words) => {
    const { stdout, stderr } = await cliInProcess(words());
    expectHarmless(stdout + stderr);
    expect(stdout + stderr).toContain(SHOWN);
  });

  test("are escaped in a notice", async () => {
    const { url } = await serve((_, response) => response.json({ choices: [{ message: { content: "(1,1)" } }] }));
    const flags = ["--endpoint", url, "-j", TOY_BENCHMARK.jsonFile, "--prompt-mode", "gelato", "-n", "1"];
    const { stderr } = await cliInProcess(["-m", NAME, ...flags]);
    expectHarmless(stderr);
    expect(stderr).toContain(`Asking ${SHOWN} at`);
  });

  test("keep their values in JSON, and stay out of SVG", async () => {
    const { stdout, cwd } = await cliInProcess(["table", log(), "--json", "--plot", "a.svg"]);
    const svg = readFileSync(join(cwd, "a.svg"), "utf8");
    expectHarmless(stdout + svg);
    expect(JSON.parse(stdout).benchmarks).toEqual([NAME]);
    expect(svg.split(SHOWN)).toHaveLength(3); // the series and the model
  });

  test.each([
    [NAME, "a_]0;b______z-1.png"],
    ["é".repeat(125), `${"é".repeat(100)}-1.png`],
  ])("stay out of the names of drawings, which are never too long: %#", async (name, drawing) => {
    const path = scratchFile(`${name}.json`, TOY_ROWS.slice(0, 1));
    const { stdout, cwd } = await cliInProcess(["check", path, "-i", TOY_BENCHMARK.imagesDir]);
    expectHarmless(stdout);
    expect(readdirSync(join(cwd, "targets"))).toEqual([drawing]);
  });
});

describe("a file that is written last", () => {
  const LONG = "n".repeat(300);

  test.each([
    [`new/${LONG}.svg`, /the name is too long/],
    [`${LONG}/a.svg`, /the name is too long/],
    ["file/a.svg", /is not a folder/],
    ["folder.svg", /it is a folder/],
  ])("is refused before a sweep: %#", async (plot, cause) => {
    const cwd = scratch();
    writeFileSync(join(cwd, "file"), "");
    mkdirSync(join(cwd, "folder.svg"));
    expectRefusal(await cliInProcess(["sweep", ...TOY_FLAGS, "--plot", plot], { cwd }), /Cannot write /, cause);
    expect(readdirSync(cwd).sort()).toEqual(["file", "folder.svg"]);
  });

  test("is refused before bench fetches or opens its model", async () => {
    const result = await cliInProcess(["bench", "-m", "./nowhere", "--trace", LONG]);
    expectRefusal(result, /Cannot write the trace n+: the name is too long/);
  });

  test("is neither made nor emptied by a command that fails", async () => {
    const cwd = scratch();
    writeFileSync(join(cwd, "trace.json"), "earlier");
    expectRefusal(await cliInProcess(["sweep", "-m", "./nowhere", "--plot", "new/a.svg"], { cwd }));
    expectRefusal(await cliInProcess(["bench", "-m", "./nowhere", "--trace", "trace.json"], { cwd }));
    expect([readdirSync(cwd), readFileSync(join(cwd, "trace.json"), "utf8")]).toEqual([["trace.json"], "earlier"]);
  });
});
