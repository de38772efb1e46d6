// What this process and its children hold, before and after long use. Needs --expose-gc.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const toy = (path) => fileURLToPath(new URL(`../../toy/${path}`, import.meta.url));
export const MODEL = { model: toy("checkpoints/qwen3-moe"), promptMode: "gelato" };
export const QUESTIONS = JSON.parse(readFileSync(toy("benchmark/toy-eval.json"), "utf8")).map(
  ({ image_path, instruction }) => [toy(`benchmark/images/${image_path}`), instruction],
);

async function holdings() {
  await sleep(200);
  globalThis.gc();
  const read = (path) => readFileSync(`/proc/${path}`, "utf8");
  const children = readdirSync("/proc/self/task").flatMap(
    (task) => read(`self/task/${task}/children`).match(/\d+/g) ?? [],
  );
  const total = (pids, measure) => pids.reduce((sum, pid) => sum + measure(pid), 0);
  const residentMb = (pid) => Math.round(Number(/VmRSS:\s+(\d+)/.exec(read(`${pid}/status`))[1]) / 1024);
  return {
    heapMb: Math.round(process.memoryUsage().heapUsed / 1e5) / 10,
    hostMb: residentMb("self"),
    ranksMb: total(children, residentMb),
    descriptors: total(["self", ...children], (pid) => readdirSync(`/proc/${pid}/fd`).length),
    processes: children.length,
  };
}

export async function measureLeaks(loadModel) {
  const model = await loadModel(MODEL);
  const call = async (count) => {
    for (let done = 0; done < count; done += 50) {
      const some = Array.from({ length: 50 }, (_, index) => QUESTIONS[(done + index) % QUESTIONS.length]);
      await Promise.all(
        some.map(([path, instruction]) => model.locate(done % 100 ? path : readFileSync(path), instruction)),
      );
    }
    return holdings();
  };
  const calls = [await call(1000), await call(5000)];
  await model.close();
  const cycle = async (count) => {
    for (let round = 0; round < count; round += 1) {
      const another = await loadModel(MODEL);
      await another.locate(...QUESTIONS[0]);
      await another.close();
    }
    return holdings();
  };
  return { calls, rounds: [await cycle(2), await cycle(20)] };
}
