// @quick
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { basename, join } from "node:path";
import { checkOutput, writeOutput } from "../../src/support/disk/output.js";
import { clearAbandoned, openTempFile, tempPath, withTempFolder } from "../../src/support/disk/temporary.js";
import { writeWhole } from "../../src/support/disk/write.js";
import { ROOT, scratch } from "../helpers/files";

const text = (path) => fs.readFileSync(path, "utf8");

/** Starts a process that has a temporary folder in `folder`, and is halfway through replacing its file `a`. */
async function startWriter(folder) {
  const code = `import { withTempFolder } from "${ROOT}/dist/support/disk/temporary.js";
    import { writeWhole } from "${ROOT}/dist/support/disk/write.js";
    process.stdin.on("end", () => process.exit(1)).resume();
    async function* halfway() { yield "half"; console.log("ready"); await new Promise(() => {}); }
    await withTempFolder(async (own) => {
      await writeWhole(own + "/features", "x");
      await writeWhole(process.argv[1] + "/a", halfway());
    }, process.argv[1]);`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", code, folder]);
  await once(child.stdout, "data");
  return child;
}

test("what a killed process left is cleared by the next write, and a live one's is kept at any age", async () => {
  const folder = scratch();
  await writeWhole(join(folder, "a"), "old");
  const live = await startWriter(folder);
  const kept = fs.readdirSync(folder);
  for (const name of kept) fs.utimesSync(join(folder, name), 1, 1);
  const killed = await startWriter(folder);
  killed.kill("SIGKILL");
  await once(killed, "exit");
  expect(fs.readdirSync(folder)).toHaveLength(5);
  await writeWhole(join(folder, "b"), "new");
  expect(fs.readdirSync(folder).sort()).toEqual([...kept, "b"].sort());
  live.stdin.end();
  await once(live, "exit");
  expect(fs.readdirSync(folder).sort()).toEqual(["a", "b"]);
  expect(text(join(folder, "a"))).toBe("old");
});

test("another machine's file is kept until a week has passed, and a reused process id protects nothing", async () => {
  const folder = scratch();
  const [, machine] = basename(tempPath(folder)).split("-");
  const leave = (owner, days) => {
    const [name, time] = [`.gelato-${owner}-0123456789ab.tmp`, new Date(Date.now() - days * 86_400_000)];
    fs.writeFileSync(join(folder, name), "");
    fs.utimesSync(join(folder, name), time, time);
    return name;
  };
  const kept = [leave("000000000000-99999999-1", 6), leave("notes", 100)];
  leave("000000000000-99999998-1", 8);
  leave(`${machine}-${process.pid}-0`, 0);
  await clearAbandoned(folder);
  expect(fs.readdirSync(folder).sort()).toEqual(kept);
});

test("of several writers that may not overwrite, exactly one gets the name", async () => {
  const folder = join(scratch(), "new");
  const path = join(folder, "log");
  const won = await Promise.all([..."0123"].map((digit) => writeWhole(path, [digit, digit], { overwrite: false })));
  expect(won.filter(Boolean)).toHaveLength(1);
  expect(text(path)).toBe(String(won.indexOf(true)).repeat(2));
  expect(fs.readdirSync(folder)).toEqual(["log"]);
});

test("a failing source keeps its own error and the old file, and leaves nothing", async () => {
  const folder = scratch();
  const path = join(folder, "a");
  fs.writeFileSync(path, "old");
  const failure = new Error("bad row");
  async function* rows() {
    yield "first";
    throw failure;
  }
  await expect(writeOutput(path, rows())).rejects.toBe(failure);
  await expect(withTempFolder(() => Promise.reject(failure), folder)).rejects.toBe(failure);
  const descriptor = openTempFile(folder);
  fs.appendFileSync(descriptor, "abc");
  expect(fs.fstatSync(descriptor)).toMatchObject({ size: 3, nlink: 0 });
  fs.closeSync(descriptor);
  expect([fs.readdirSync(folder), text(path)]).toEqual([["a"], "old"]);
});

test("an output is written through its link, and keeps its permissions", async () => {
  const folder = scratch();
  const [file, link] = [join(folder, "file"), join(folder, "link")];
  fs.writeFileSync(file, "old");
  fs.chmodSync(file, 0o660);
  fs.symlinkSync(file, link);
  await writeOutput(link, "new");
  expect([text(file), fs.statSync(file).mode & 0o777, fs.readlinkSync(link)]).toEqual(["new", 0o660, file]);
});

test.each([
  ["data/a-0-of-2.csv", "data/a-0-of-2.csv", /which the command reads/],
  ["hard-link", "data/a-0-of-2.csv", /which the command reads/],
  ["linked/a-1-of-2.csv", "data/a-0-of-2.csv", /a shard of the same data/],
  ["linked/new/b.csv", "data", /a part of the data/],
  ["grounding_eval_a.json", "data", /it is a log/],
  ["grounding_eval_a.journal.jsonl", "data", /named like a journal/],
])("%s is refused as the output of %s", async (output, input, message) => {
  const folder = scratch();
  fs.mkdirSync(join(folder, "data"));
  fs.writeFileSync(join(folder, "data/a-0-of-2.csv"), "");
  fs.linkSync(join(folder, "data/a-0-of-2.csv"), join(folder, "hard-link"));
  fs.symlinkSync("data", join(folder, "linked"));
  await expect(checkOutput(join(folder, output), [join(folder, input)])).rejects.toThrow(message);
  await checkOutput(join(folder, "other.csv"), [join(folder, input)]);
});
