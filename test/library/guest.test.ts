// The library inside someone else's process.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { family, signal, until } from "../helpers/processes";
import { referenceAnswers, start } from "../helpers/runs";

const [{ response: ANSWER }] = referenceAnswers();
const PRELUDE = `
  const library = require(${JSON.stringify(ROOT)});
  const options = ${JSON.stringify({ model: toyModel(), promptMode: "gelato", dtype: "float32", threads: 1 })};
  const ask = (model, more) => model.locate(${JSON.stringify(join(TOY_BENCHMARK.imagesDir, "screen-00.png"))}, "Click the purple button.", more);
  const say = (value) => console.log(JSON.stringify(value));`;

function host(body, env = {}) {
  const processes = family();
  const script = scratchFile("host.cjs", `${PRELUDE}\n(async () => { ${body} })();`);
  const started = start(process.execPath, ["--expose-gc", script], { env: { ...processes.env, ...env } });
  const said = started.ended.then(async ({ status, stdout, stderr, cwd }) => {
    expect({ status, stderr, files: readdirSync(cwd) }).toEqual({ status: 0, stderr: "", files: [] });
    await processes.gone();
    return JSON.parse(stdout.trim().split("\n").at(-1));
  });
  return { ...started, processes, said };
}

test("it prints and writes nothing, handles no signal, and lets the process end with a model left open", async () => {
  const { said, output } = host(`
    const events = process.eventNames();
    const model = await library.loadModel(options);
    const { signal } = new AbortController();
    const [{ response }] = await Promise.all(Array.from({ length: 20 }, () => ask(model, { signal })));
    await library.evaluate({ model, ...${JSON.stringify(TOY_BENCHMARK)} });
    const { GelatoError } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
    say([response, process.eventNames().filter((name) => !events.includes(name)), GelatoError === library.GelatoError]);`);
  expect(await said).toEqual([ANSWER, [], true]);
  expect(output.stdout.split("\n")).toHaveLength(2);
});

test("an engine crash rejects the pending calls, and the next ones are answered", async () => {
  const { said, output, processes } = host(`
    const model = await library.loadModel(options);
    const calls = Array.from({ length: 3000 }, () => ask(model));
    await calls[0];
    say("busy");
    const codes = new Set((await Promise.allSettled(calls)).flatMap(({ reason }) => reason?.code ?? []));
    say([...codes, (await ask(model)).response]);`);
  await until(() => output.stdout.includes("busy"));
  for (const rank of processes.ranks()) signal(rank, "SIGKILL");
  expect(await said).toEqual(["ENGINE_CRASHED", ANSWER]);
});

test("it works from worker threads, and their ranks end with them", async () => {
  const worker = `${PRELUDE}
    library.loadModel(options).then(ask).then(({ response }) => require("node:worker_threads").parentPort.postMessage(response));
    setInterval(() => {}, 1000);`;
  const { said } = host(`
    const { Worker } = require("node:worker_threads");
    const { once } = require("node:events");
    const children = () => require("node:fs").readdirSync("/proc/self/task").flatMap((task) =>
      require("node:fs").readFileSync("/proc/self/task/" + task + "/children", "utf8").match(/\\d+/g) ?? [])
      .filter((pid) => require("node:fs").readFileSync("/proc/" + pid + "/cmdline").length > 0);
    const answers = [];
    for (let round = 0; round < 2; round += 1) {
      const worker = new Worker(${JSON.stringify(worker)}, { eval: true });
      answers.push(...(await once(worker, "message")));
      await worker.terminate();
    }
    while (children().length > 0) await new Promise((go) => setTimeout(go, 50));
    say(answers);`);
  expect(await said).toEqual([ANSWER, ANSWER]);
});
