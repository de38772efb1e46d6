import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { tryLock } from "../../src/support/disk/lock.js";
import { ROOT, scratch, scratchFile } from "../helpers/files";

/** Prints `expression` in another process. */
function inOtherProcess(expression, env = process.env) {
  const code = `import { openSync } from "node:fs";
    import { tryLock } from ${JSON.stringify(join(ROOT, "dist/support/disk/lock.js"))};
    console.log(${expression});`;
  return spawnSync(process.execPath, ["--input-type=module", "-e", code], { env, encoding: "utf8" });
}

test("a lock excludes until its file is closed", () => {
  const path = scratchFile("a.lock", "");
  const attempt = `tryLock(openSync(${JSON.stringify(path)}, "a"))`;
  const descriptor = openSync(path, "a");
  expect(tryLock(descriptor)).toBe(true);
  expect(inOtherProcess(attempt)).toMatchObject({ stdout: "false\n", stderr: "" });
  closeSync(descriptor);
  expect(inOtherProcess(`${attempt}, ${attempt}`)).toMatchObject({ stdout: "true false\n", stderr: "" });
});

test("without the flock program the run goes on, with one warning that names it", () => {
  const attempt = `tryLock(openSync(${JSON.stringify(scratchFile("a.lock", ""))}, "a"))`;
  const { stdout, stderr } = inOtherProcess(`${attempt}, ${attempt}`, { PATH: scratch() });
  expect(stdout).toBe("true true\n");
  expect(stderr.match(/flock program, of util-linux, does not run .* nothing keeps two runs apart/g)).toHaveLength(1);
});

test("the lock is the one that flock(1) and huggingface_hub take", () => {
  const path = scratchFile("a.lock", "");
  const descriptor = openSync(path, "a");
  tryLock(descriptor);
  expect(spawnSync("flock", ["-n", path, "true"]).status).toBe(1);
  closeSync(descriptor);
  expect(spawnSync("flock", ["-n", path, "true"]).status).toBe(0);
});

test("a lock that the system refuses lets the run go on, with one warning", () => {
  const O_PATH = 0o10000000; // flock fails on such a descriptor, as on a file system without locks
  const attempt = `tryLock(openSync(${JSON.stringify(scratchFile("a.lock", ""))}, ${O_PATH}))`;
  const { stdout, stderr } = inOtherProcess(`${attempt}, ${attempt}`);
  expect(stdout).toBe("true true\n");
  expect(stderr.match(/refuses locks \(.*Bad file descriptor\), so nothing keeps two runs apart/g)).toHaveLength(1);
});
