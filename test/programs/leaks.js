// What this process and its children hold, before and after long use. Needs --expose-gc.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const toy = (path) => fileURLToPath(new URL(`../../toy/${path}`, import.meta.url));
export const MODEL = { model: toy("checkpoints/qwen3-moe"), promptMode: "gelato" };
export const QUESTIONS = JSON.parse(readFileSync(toy("benchmark/toy-eval.json"), "utf8")).map(
  ({ image_path, instruction }) => [toy(`benchmark/images/${image_path}`), instruction],
);

const read = (path) => readFileSync(`/proc/${path}`, "utf8");
const residentMb = (pid) => Math.round(Number(/VmRSS:\s+(\d+)/.exec(read(`${pid}/status`))[1]) / 1024);

async function holdings(memoryOf) {
  globalThis.gc();
  const children = readdirSync("/proc/self/task").flatMap(
    (task) => read(`self/task/${task}/children`).match(/\d+/g) ?? [],
  );
  const hostMb = await memoryOf(process.pid);
  let ranksMb = 0;
  for (const pid of children) ranksMb += await memoryOf(Number(pid));
  return {
    heapMb: Math.round(process.memoryUsage().heapUsed / 1e5) / 10,
    hostMb,
    ranksMb,
    descriptors: ["self", ...children].flatMap((pid) => readdirSync(`/proc/${pid}/fd`)).length,
    processes: children.length,
  };
}

export async function measureLeaks(loadModel, memoryOf = residentMb) {
  const model = await loadModel(MODEL);
  const folder = mkdtempSync(join(tmpdir(), "gelato-leaks-"));
  let made = 0;
  // Bytes after a PNG's end make another screenshot of it, so that no call finds its prefix cached.
  const unseen = (path, asFile) => {
    const bytes = Buffer.concat([readFileSync(path), Buffer.from(String(++made))]);
    if (asFile) writeFileSync(join(folder, `${made % 50}.png`), bytes);
    return asFile ? join(folder, `${made % 50}.png`) : bytes;
  };
  const call = async (count) => {
    for (let done = 0; done < count; done += 50) {
      const some = Array.from({ length: 50 }, (_, index) => QUESTIONS[(done + index) % QUESTIONS.length]);
      await Promise.all(some.map(([path, instruction]) => model.locate(unseen(path, done % 100), instruction)));
    }
    return holdings(memoryOf);
  };
  const calls = [await call(1000), await call(5000)];
  await model.close();
  rmSync(folder, { recursive: true });
  const cycle = async (count) => {
    for (let round = 0; round < count; round += 1) {
      const another = await loadModel(MODEL);
      await another.locate(...QUESTIONS[0]);
      await another.close();
    }
    return holdings(memoryOf);
  };
  return { calls, rounds: [await cycle(2), await cycle(20)] };
}
