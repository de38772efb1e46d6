import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch, scratchCopy, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { expectSameLog, family, journalled, journalsIn, logsIn, slowRun, until } from "../helpers/processes";
import { CLI, cli, expectRefusal, start, startCli, TOY_ROWS_FLAGS } from "../helpers/runs";

const FLAGS = slowRun(1);
let undisturbed: unknown;
let stoppedFolder: string;

async function stopMidway(name, flags = FLAGS) {
  const { env, gone } = family();
  const cwd = scratch();
  const { child, ended } = startCli(flags, { env, cwd });
  await until(() => journalled(cwd).length >= 10);
  child.kill(name);
  const result = await ended;
  await gone();
  return result;
}

beforeAll(async () => {
  [undisturbed] = logsIn((await cli(FLAGS)).cwd);
  stoppedFolder = (await stopMidway("SIGKILL")).cwd;
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("%s keeps the journal, and the command that it prints finishes the run", async (name, expectedStatus) => {
  const { status, stderr, cwd } = await stopMidway(name);
  expect([status, logsIn(cwd)]).toEqual([expectedStatus, []]);
  const kept = journalled(cwd);
  const [, flags] = stderr.match(/To go on, run:\n {2}gelato-eval (.* --resume)\n$/);
  expect(
    (await start("sh", ["-c", `"$NODE" "$CLI" ${flags}`], { cwd, env: { NODE: process.execPath, CLI } }).ended).status,
  ).toBe(0);
  const [log] = logsIn(cwd);
  expectSameLog(log, undisturbed);
  expect(log.sample_results).toEqual(expect.arrayContaining(kept)); // with their timings, so not run again
  expect(journalsIn(cwd)).toEqual([]);
});

test("a run resumes on another layout, past a torn last line, and then is only said to be finished", async () => {
  const cwd = scratchCopy(stoppedFolder);
  appendFileSync(journalsIn(cwd)[0], '{"benchmark":0,"result":{"id":"scr');
  expect((await cli([...FLAGS, "--resume", "--tensor-parallel", "2"], { cwd })).status).toBe(0);
  const again = await cli([...FLAGS, "--resume"], { cwd });
  expect([again.status, again.stderr]).toEqual([
    0,
    expect.stringMatching(/^(Note .*\n)*This run is already finished.\n$/),
  ]);
  expect(logsIn(cwd)).toHaveLength(1);
  expectSameLog(logsIn(cwd)[0], undisturbed);
});

test("one seed gives the same answers after a kill, on two ranks and on two replicas", async () => {
  const flags = [...slowRun(1), "--temperature", "1.5", "--top-p", "0.95", "--seed", "3", "--answers", "4"];
  const answersIn = (folder) =>
    logsIn(folder)[0].sample_results.map(({ answers }) => answers.map(({ tokens }) => tokens));
  const expected = answersIn((await cli(flags)).cwd);
  expect(expected.filter((answers) => new Set(answers.map(String)).size > 1).length).toBeGreaterThan(30);
  const killed = (await stopMidway("SIGKILL", flags)).cwd;
  expect(journalled(killed).length).toBeLessThan(50);
  for (const layout of [
    ["--tensor-parallel", "2"],
    ["--data-parallel", "2"],
  ]) {
    const cwd = scratchCopy(killed);
    await cli([...flags, ...layout, "--resume"], { cwd });
    expect(answersIn(cwd)).toEqual(expected);
  }
});

test("a run killed between its log and the removal of its journal ends with one log", async () => {
  const cwd = scratchCopy(stoppedFolder);
  await cli([...FLAGS, "--resume"], { cwd });
  cpSync(stoppedFolder, cwd, { recursive: true });
  await cli([...FLAGS, "--resume"], { cwd });
  expect([logsIn(cwd).length, journalsIn(cwd).length]).toEqual([1, 0]);
});

function otherWeights() {
  const model = scratchCopy(toyModel());
  const shard = join(model, "model-00002-of-00002.safetensors");
  const bytes = readFileSync(shard);
  writeFileSync(shard, bytes.fill(0, bytes.length - 64));
  return model;
}

test.each([
  [/the checkpoint was .*qwen3-moe \[\w+\] and is now .*copy \[\w+\]\./, () => [...FLAGS, "-m", otherWeights()]],
  [/the annotations were .*slow.json/, () => ["-j", TOY_BENCHMARK.jsonFile, ...FLAGS.slice(2)]],
  [/the prompt was gelato and is now gta1\./, () => [...FLAGS, "--prompt-mode", "gta1"]],
  [/--max-pixels was 4000000 and is now 50000\./, () => [...FLAGS, "-mpx", "50000"]],
])("--resume is refused when %s", async (difference, flags) => {
  const cwd = scratchCopy(stoppedFolder);
  expectRefusal(await cli([...flags(), "--resume"], { cwd }), /Cannot resume/, difference);
  expect(journalled(cwd)).toEqual(journalled(stoppedFolder));
});

test("without --resume, an unfinished run is mentioned and left intact", async () => {
  const cwd = scratchCopy(stoppedFolder);
  const { status, stderr } = await cli([...FLAGS, "-n", "2"], { cwd });
  expect([status, stderr]).toEqual([0, expect.stringMatching(/is an unfinished run with \d+ samples/)]);
  expect(journalled(cwd)).toEqual(journalled(stoppedFolder));
});

test("--resume with nothing begun starts afresh, and a second run cannot write its journal", async () => {
  const cwd = scratch();
  const first = startCli([...FLAGS, "--resume"], { cwd });
  await until(() => journalled(cwd).length > 0);
  first.child.kill("SIGSTOP");
  const second = await cli([...FLAGS, "--resume"], { cwd });
  first.child.kill("SIGCONT");
  expectRefusal(second, /Another run is writing/);
  expect((await first.ended).status).toBe(0);
  expectSameLog(logsIn(cwd)[0], undisturbed);
});

function finishedJournal() {
  const cwd = scratchCopy(stoppedFolder);
  const lines = undisturbed.sample_results.map((result) => `\n${JSON.stringify({ benchmark: 0, result })}\n`);
  appendFileSync(journalsIn(cwd)[0], lines.join(""));
  return cwd;
}

test.each([
  ["journal", () => scratch(), "To go on, run:"],
  // This journal has every sample already, so only the log remains to be written.
  ["log", finishedJournal, "Make room, then resume"],
])("a disk that fills up under the %s is a clear error, and the run resumes", async (file, makeFolder, advice) => {
  const blocks = Math.round((0.1 * JSON.stringify(undisturbed).length) / 512);
  const cwd = makeFolder();
  const limited = `trap "" XFSZ; ulimit -f ${blocks}; exec "$@"`;
  expectRefusal(
    await start("sh", ["-c", limited, "sh", process.execPath, CLI, ...FLAGS, "--resume"], { cwd }).ended,
    new RegExp(`Cannot write the ${file} .*limit is reached[^]*${advice}`),
  );
  expect(logsIn(cwd)).toEqual([]);
  await cli([...FLAGS, "--resume"], { cwd });
  expectSameLog(logsIn(cwd)[0], undisturbed);
});

test("--resume retries the samples that failed, and replaces their log", async () => {
  const images = scratchCopy(TOY_BENCHMARK.imagesDir);
  const screen = join(images, "screen-01.png");
  const sound = readFileSync(screen);
  writeFileSync(screen, Buffer.from(sound).fill(7, 400, 800));
  const flags = [...TOY_ROWS_FLAGS, "-i", images, "--resume"];
  const { status, cwd } = await cli(flags);
  expect([status, logsIn(cwd)[0].failed.length]).toEqual([1, 3]);
  writeFileSync(screen, sound);
  expect((await cli(flags, { cwd })).status).toBe(0);
  expect(logsIn(cwd)).toMatchObject([{ failed: [], official: { total: 72 } }]);
});
