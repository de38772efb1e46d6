// Preloaded into a program and its ranks. Unlike resident memory, the bytes in use do not depend on which pages the
// allocator has touched. GELATO_TEST_MEMORY is a folder that holds malloc-addon.cpp, compiled.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep, setImmediate as turn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const folder = process.env.GELATO_TEST_MEMORY;
const mallocBytes = createRequire(import.meta.url)(`${folder}/malloc.node`);
setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

process.on("SIGUSR2", async () => {
  // A finalizer runs a turn after its collection, and may free more.
  for (let round = 0; round < 4; round += 1) await turn(gc());
  writeFileSync(`${folder}/draft`, String(mallocBytes() + process.memoryUsage().heapUsed));
  renameSync(`${folder}/draft`, `${folder}/${process.pid}`);
});

export async function inUseMb(pid) {
  const path = `${folder}/${pid}`;
  process.kill(pid, "SIGUSR2");
  while (!existsSync(path)) await sleep(10);
  const bytes = Number(readFileSync(path, "utf8"));
  rmSync(path);
  return bytes / 2 ** 20;
}
