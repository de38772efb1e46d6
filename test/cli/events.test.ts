import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BOX_ROWS, folderWith } from "../helpers/benchmarks";
import { readJson, readLines, scratch } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { until } from "../helpers/processes";
import { cli, expectRefusal, start, startCli } from "../helpers/runs";
import { serve } from "../helpers/servers";

const ROWS = BOX_ROWS.slice(0, 3).map((row, index) => ({ ...row, instruction: `number ${index}` }));
const answer = (response) => response.json({ choices: [{ message: { content: "(620,660)" } }] });
const parsed = (text) => text.match(/.+/g).map((line) => JSON.parse(line));
const typesOf = (events) => events.map(({ type }) => type).filter((type) => type !== "notice");
const WHOLE_RUN = ["begin", "start", "sample", "sample", "sample", "log", "end"];

/** A run against a server that hits the first row, and leaves the last to `last`. */
async function world(last = answer) {
  const { url } = await serve(({ body }, response) => (body.includes("number 2") ? last(response) : answer(response)));
  const flags = ["-m", "served", "--endpoint", url, "--retries", "0", "--concurrency", "1", "-j", "a.json"];
  flags.push("--prompt-mode", "gelato");
  return { cwd: folderWith({ "a.json": ROWS }, "images"), flags };
}

describe("run --json", () => {
  test.each([[[]], [["--stream"]]])("prints totals and no samples %j", async (more) => {
    const { cwd, flags } = await world();
    const { status, stdout } = await cliInProcess([...flags, ...more, "--json", "--step", "0", "-v"], { cwd });
    const { benchmarks, ...rest } = JSON.parse(stdout);
    const totals = { correct: 1, total: 3, accuracy: 1 / 3 };
    expect([status, rest]).toEqual([
      0,
      { model: "served", label: null, step: 0, average: { accuracy: 1 / 3, official: true } },
    ]);
    expect(benchmarks).toMatchObject([{ benchmark: "a", ...totals, official: totals, failed: 0 }]);
    expect(readJson(join(cwd, benchmarks[0].log))).toMatchObject(totals);
    expect(stdout).not.toContain("number");
  });

  test("a run with a failed sample is not official, and its events say so", async () => {
    const { cwd, flags } = await world((response) => response.json({ error: { message: "Too large" } }, 400));
    const { status, stdout, stderr } = await cliInProcess([...flags, "--json", "--events", "e.jsonl"], { cwd });
    expect([status, JSON.parse(stdout)]).toMatchObject([
      1,
      { average: { official: false }, benchmarks: [{ total: 2, failed: 1, official: null }] },
    ]);
    expect(stderr).toMatch(/--json --events e.jsonl --resume$/m);
    const events = readLines(join(cwd, "e.jsonl"));
    expect(events.find(({ type }) => type === "failure")).toMatchObject({
      id: ROWS[2].id,
      cause: expect.stringContaining("Too large"),
    });
    expect(events.at(-1)).toMatchObject({ type: "end", outcome: "failed", code: "INCOMPLETE" });
  });
});

describe("--events", () => {
  test("come as things happen, end with a stop, and go on with the resumed run", async () => {
    let isHeld = true;
    const { cwd, flags } = await world((response) => isHeld || answer(response));
    const [words, file] = [[...flags, "--events", "new/e.jsonl"], join(cwd, "new/e.jsonl")];
    const { child, ended } = startCli(words, { cwd });
    await until(() => existsSync(file) && readFileSync(file, "utf8").match(/"sample".*\n/g)?.length === 2);
    child.kill("SIGTERM");
    expect((await ended).status).toBe(143);
    const first = readLines(file);
    expect(first.at(-1)).toEqual({ time: expect.stringMatching(/^\d{4}-.*Z$/), type: "end", outcome: "stopped" });
    expect(first.find(({ id }) => id === ROWS[0].id)).toMatchObject({ benchmark: "a", is_correct: true });

    isHeld = false;
    writeFileSync(file, '{"time":"20', { flag: "a" });
    await cliInProcess([...words, "--resume"], { cwd });
    const [before, after] = readFileSync(file, "utf8").split('{"time":"20\n').map(parsed);
    expect([before, typesOf(after)]).toEqual([first, ["begin", "start", "sample", "log", "end"]]);
    expect(after.slice(-2)).toMatchObject([{ correct: 1, total: 3 }, { outcome: "done" }]);
  });

  test("end with the code of an error", async () => {
    const { cwd, flags } = await world();
    await cliInProcess([...flags, "-j", "absent.json", "--events", "e.jsonl"], { cwd });
    const end = { type: "end", outcome: "failed", code: "INVALID_INPUT", message: expect.stringContaining("absent") };
    const events = readLines(join(cwd, "e.jsonl")).filter(({ type }) => type !== "notice");
    expect(events).toMatchObject([{ type: "begin", command: "run" }, end]);
  });

  test("have stdout to themselves", async () => {
    const { cwd, flags } = await world();
    const { stdout, stderr } = await cli([...flags, "--events", "/dev/stdout"], { cwd });
    expect([typesOf(parsed(stdout)), stderr]).toEqual([WHOLE_RUN, expect.stringContaining("Log: ")]);
  });

  test.each([
    ["stays", ["cat"], WHOLE_RUN],
    ["leaves", ["head", "-n", "1"], ["begin"]],
  ])("wait for a pipe's reader, who %s", async (_, [program, ...options], types) => {
    let reader: ReturnType<typeof start>;
    const { cwd, flags } = await world(async (response) => {
      if (program === "head") await reader.ended;
      answer(response);
    });
    execFileSync("mkfifo", [join(cwd, "pipe")]);
    const { output, ended } = startCli([...flags, "--events", "pipe"], { cwd });
    await until(() => output.stderr.includes("Waiting for a program to read pipe"));
    reader = start(program, [...options, "pipe"], { cwd });
    expect(typesOf(parsed((await reader.ended).stdout))).toEqual(types);
    const { status, stderr } = await ended;
    expect([status, stderr.includes("Nothing reads pipe")]).toEqual([0, program === "head"]);
  });

  test("wait for a pipe's reader only until a signal comes", async () => {
    const { cwd, flags } = await world();
    execFileSync("mkfifo", [join(cwd, "pipe")]);
    const { child, output, ended } = startCli([...flags, "--events", "pipe"], { cwd });
    await until(() => output.stderr.includes("Waiting for a program to read pipe"));
    child.kill("SIGINT");
    expect((await ended).signal).toBe("SIGINT");
  });

  test("may lie in the folder of the annotations", async () => {
    const { cwd, flags } = await world();
    const words = [...flags.map((word) => (word === "a.json" ? "." : word)), "-o", scratch(), "--events", "events.log"];
    expect((await cliInProcess(words, { cwd })).status).toBe(0);
    expect(typesOf(readLines(join(cwd, "events.log")))).toEqual(WHOLE_RUN);
  });

  test("that cannot be written fail the command, but not the run", async () => {
    const { cwd, flags } = await world();
    const { status, stdout, stderr } = await cliInProcess([...flags, "--events", "/dev/full"], { cwd });
    expect([status, stdout]).toEqual([1, expect.stringContaining("Log: ")]);
    expect(stderr).toMatch(/^gelato-eval: Cannot write \/dev\/full: the disk is full/m);
  });

  test("are left to node 0", async () => {
    const { cwd, flags } = await world();
    const env = { RANK: "1", WORLD_SIZE: "2", MASTER_ADDR: "127.0.0.1", MASTER_PORT: new URL(flags[3]).port };
    const words = [...flags, "-j", "absent.json", "--events", "e.jsonl"];
    expectRefusal(await cli(words, { cwd, env }), "absent.json");
    expect(existsSync(join(cwd, "e.jsonl"))).toBe(false);
  });
});

test.each([
  ["run --events a.json", "a.json: it is a.json, which the command reads. Choose another path for --events"],
  ["run --events link", "link: it is a.json, which the command reads"],
  ["run --events images/screen-00.png", "it holds something other than events"],
  ["run --events images", "it is a folder"],
  ["run --events a.json/e.jsonl", "Cannot write a.json/e.jsonl"],
  ["run --events=", "--events must be a path"],
  ["run --events /dev/stdout --json", "cannot both go to stdout"],
  ["sweep --table a.json", "it is a.json, which the command reads. Choose another path for --table"],
  ["sweep --table model/config.json", "a part of the data in model"],
  ["sweep --events out --table out", "it is out, which"],
  ["sweep --table a.svg --plot ./a.svg", "--plot and --table name one file"],
  ["sweep --table images", "it is a folder"],
])("%s is refused before loading", async (words, phrase) => {
  const cwd = folderWith({ "a.json": ROWS, "model/config.json": {} }, "images");
  symlinkSync("a.json", join(cwd, "link"));
  expectRefusal(await cliInProcess([...words.split(" "), "-m", "model", "-j", "a.json"], { cwd }), phrase);
  expect(readJson(join(cwd, "a.json"))).toEqual(ROWS);
});
