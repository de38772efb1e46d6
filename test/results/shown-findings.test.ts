// Whatever sets runs side by side shows their findings, and never ranks or draws an invalid one.
import { readFileSync } from "node:fs";
import { audit, compare, table } from "../../src/index.js";
import { tablePlot } from "../../src/report/plots.js";
import { finding } from "../../src/support/findings.js";
import { inBrowser, useBrowser } from "../helpers/browser";
import { logOf } from "../helpers/experiments";
import { readJson, scratchFile, testWithData } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { foundIn, published } from "../helpers/logs";

const FAULT = { ...finding("server-resizes", "The server shrinks images.", "Raise its limit."), rescore: ["--x"] };
const NOTE = finding("fallback", "It fell back.", "Look at the kernels.");

/** Without the copy in `metadata.notes`, so that only the findings can be the source. */
function found(log, ...findings) {
  return { ...foundIn(log, ...findings), metadata: log.metadata };
}
const INVALID = found(logOf("broken", "a", 40), FAULT);
const NOTED = found(logOf("noted", "a", 10), NOTE);
const ACCEPTED = found(logOf("accepted", "a", 30), { ...FAULT, accepted: true });
const TOLD = [
  "Invalid (server-resizes): The server shrinks images. Raise its limit.",
  "Note (fallback): It fell back. Look at the kernels.",
];
const run = (command, logs, ...flags) =>
  cliInProcess([command, ...logs.map((log) => scratchFile("log.json", log)), ...flags]);

test.each([
  ["table", [], "stdout"],
  ["table", ["--format", "json"], "stdout"],
  ["table", ["--format", "csv"], "stderr"],
  ["table", ["--format", "latex"], "stderr"],
  ...["compare", "audit"].flatMap((command) => [[], ["--json"]].map((flags) => [command, flags, "stdout"])),
])("%s %j has every finding on %s", async (command, flags, stream) => {
  const text = (await run(command, [INVALID, NOTED], ...flags))[stream];
  for (const line of TOLD) expect(text).toContain(line);
  expect(text).toMatch(/To rescore it, .*: gelato-eval score \S*log\.json --x/);
});

test.each([
  [
    "markdown",
    ["| broken | invalid |  |", "| noted | 25.00% | 25.00% |", "| **75.00% ‡** | **75.00% ‡** |", "\n‡ Acc"],
  ],
  ["csv", ["broken,invalid,,false,false,false,\n", "accepted,75.00,75.00,true,false,true,server-resizes"]],
  ["latex", ["broken & invalid &  \\\\", "\\textbf{75.00\\% $\\ddagger$}", "An invalid run has no figure"]],
])("in %s, an invalid run has no figure and an accepted one is marked", async (format, parts) => {
  const { stdout } = await run("table", [INVALID, NOTED, ACCEPTED], "--format", format);
  for (const part of parts) expect(stdout).toContain(part);
  expect(stdout).not.toContain("100.00");
});

test("an invalid run is not the best even alone, and takes its row's Average with it", async () => {
  const lost = { official: false, invalid: true, best: false };
  const unranked = { average: null, best: false, tied_with_best: false };
  expect((await table([INVALID])).rows).toMatchObject([{ ...unranked, cells: [lost] }]);
  const { rows, notes } = await table([INVALID, logOf("broken", "b"), logOf("m", "a", 1), logOf("m", "b", 1)]);
  expect(rows).toMatchObject([
    { ...unranked, cells: [lost, { best: true }] },
    { best: true, cells: [{ best: true }, { best: false }] },
  ]);
  expect(notes).toEqual([expect.stringMatching(/^broken on a: Invalid/)]);
});

test("a rescored log joins its model's other benchmarks in the place of the invalid one", async () => {
  const { rows } = await table([INVALID, logOf("broken", "b", 10), logOf("broken", "a", 30)]);
  expect(rows.map(({ average }) => average).sort()).toEqual([0.5, null]);
});

test("compare has no winner with an invalid run, though it has with an accepted one", async () => {
  expect(await compare(NOTED, INVALID)).toMatchObject({ winner: null, invalid: { a: false, b: true }, groups: [] });
  const { stdout } = await run("compare", [NOTED, INVALID]);
  expect(stdout).toMatch(/B: invalid .*B is invalid, so there is no winner/s);
  expect(stdout).not.toMatch(/100\.00|points/);
  expect(await compare(NOTED, ACCEPTED)).toMatchObject({
    winner: "b",
    notes: [`A: ${TOLD[1]}`, "B: Accepted (server-resizes): The server shrinks images."],
  });
});

test("an invalid run is no witness in an audit", async () => {
  const missing = found(logOf("broken", "a", 0), FAULT);
  expect((await audit([missing, NOTED])).benchmarks).toMatchObject([{ witnesses: [["noted"]] }]);
  const { status, stdout } = await run("audit", [missing]);
  expect([status, stdout]).toEqual([0, expect.stringContaining("broken is invalid, so it is left out.")]);
});

test("a plot is the same with invalid runs as without them", async () => {
  const plotOf = async (logs) => tablePlot(await table(logs));
  for (const name of [(at) => `run/step-${at}`, (at) => "wxyz"[at]]) {
    const [first, second, third] = [1, 2, 3].map((at) => logOf(name(at), "a", 10 * at));
    expect(await plotOf([first, found(second, FAULT), third])).toBe(await plotOf([first, third]));
  }
  expect(await plotOf([INVALID])).toContain("no valid results");
});

testWithData("an invalid run is no leaderboard entry, and an entry's findings are told", async () => {
  const log = readJson(published("screenspot-pro-gelato-30b"));
  const submit = (one) => run("table", [{ ...log, findings: [one] }], "--format", "leaderboard");
  expect(await submit(FAULT)).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(TOLD[0]) });
  expect(await submit(NOTE)).toMatchObject({ status: 0, stderr: expect.stringContaining(TOLD[1]) });
});

const HOSTILE = "<img src=x onerror=alert(1)> **b** \\input{x} \u001b[2J\u202e";
const HOSTILE_LOGS = [
  found(logOf(`# ${HOSTILE}`, HOSTILE), { ...FAULT, code: `=${HOSTILE}`, message: HOSTILE, remedy: HOSTILE }),
  found(logOf(`1. ${HOSTILE}`, HOSTILE), { ...FAULT, code: `=${HOSTILE}`, message: HOSTILE, accepted: true }),
];

test("a finding's text stays text", async () => {
  const table = (format) => run("table", HOSTILE_LOGS, "--format", format);
  const [markdown, csv, latex] = [await table("markdown"), await table("csv"), await table("latex")];
  const others = [await run("compare", HOSTILE_LOGS), await run("audit", HOSTILE_LOGS)];
  for (const { status, stdout, stderr } of [markdown, csv, latex, ...others])
    expect([status, /[^\P{Cc}\n]|\u202e/u.test(stdout + stderr)]).toEqual([0, false]);
  expect(markdown.stdout).not.toMatch(/(?<!\\)<img|\*\*b|^#|^1\./m);
  expect(csv.stdout).toContain(",'=<img");
  expect(latex.stdout).not.toContain("\\input");
  const { cwd } = await run("report", HOSTILE_LOGS, "-o", "r.html");
  expect(readFileSync(`${cwd}/r.html`, "utf8")).not.toContain("<img src=x");
});

inBrowser("the report", () => {
  const { open } = useBrowser();

  test("shows every finding, and neither ranks nor draws an invalid run", async () => {
    const page = await open([INVALID, NOTED]);
    for (const place of [".overview .notes", "#comparison"])
      for (const line of TOLD) expect(await page.innerText(place)).toContain(line);
    expect(await page.locator(".overview .best").allTextContents()).toEqual(["25.00%", "25.00%"]);
    expect(await page.textContent(".margin")).toBe("A is invalid, so there is no winner.");
    const charts = (await page.locator("svg[aria-label^='Accuracy by']").allTextContents()).join();
    expect([charts.includes("noted"), charts.includes("broken")]).toEqual([true, false]);
  });

  test("of one invalid run shows its samples and why it has no figure", async () => {
    const page = await open([INVALID]);
    expect(await page.innerText(".overview")).toMatch(/Invalid \(server-resizes\).*Invalid runs are not drawn/s);
    expect(await page.textContent("#count")).toMatch(/^40 of 40/);
  });
});
