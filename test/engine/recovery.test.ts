import { openCheckpoint } from "../../src/backends/checkpoint.js";
import { EngineBackend } from "../../src/backends/engine.js";
import { openHost } from "../../src/backends/host.js";
import { modelOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { UNWATCHED } from "../../src/support/watcher.js";
import { readJson, readLines, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { referenceAnswers } from "../helpers/runs";

const rows = readJson(TOY_BENCHMARK.jsonFile).slice(0, 15);
const expected = referenceAnswers().slice(0, 15);
const card = { name: "a pretended card", hasBfloat16: true, totalBytes: 2 ** 36, freeBytes: 2 ** 36 };

/** Asks the real engine, behind a wrapper whose `step` first runs `fault`. Gives each response, or its error. */
async function answersWith(fault, gpus = [], maxBatchTokens = 1024) {
  const settings = await resolveSettings(
    modelOptions,
    {
      model: toyModel(),
      promptMode: "gelato",
      device: "cpu",
      dtype: "float32", // the reference's, which a card would not choose
      threads: 1,
      maxBatchTokens,
    },
    () => {},
  );
  const host = await openHost(settings, { notify() {} });
  host.gpus = gpus;
  host.installation.engineAddon = scratchFile(
    "faulty.cjs",
    `const engine = require(${JSON.stringify(host.installation.engineAddon)});
     let options, ops;
     // The screenshots that this rank has not yet reported ready. It reports them in the order in which they came.
     const preparing = new Map();
     const send = process.send.bind(process);
     process.on("message", ({ id, method }) => method === "prepare" && preparing.set(id, undefined));
     process.send = (reply, done) => {
       if (!preparing.has(reply.id)) return send(reply, done);
       preparing.set(reply.id, reply);
       for (const [id, ready] of preparing) {
         if (!ready) break;
         preparing.delete(id);
         send(ready, done);
       }
     };
     module.exports = {
       open: (given) => engine.open({ ...given, ops: (ops = given.ops), device: "cpu" }),
       load: (given) => engine.load(given),
       start: (given) => engine.start((options = given)),
       async step({ screenshots }) { ${fault}; return engine.step({ screenshots }); },
     };`,
  );
  const notices = [];
  const inputLimits = { pixels: 400 * 256, instructionBytes: 40 };
  const model = new EngineBackend(await openCheckpoint(settings, UNWATCHED), settings, host, inputLimits, (notice) =>
    notices.push(notice.code ? `${notice.code}: ${notice.message}` : notice),
  );
  await model.load();
  const asked = rows.map(({ image_path, instruction }, index) => {
    const [width, height] = expected[index].resized;
    const image = `${TOY_BENCHMARK.imagesDir}/${image_path}`;
    return model.answer({ image, imageKey: image, resized: { width, height }, instruction }).then(([only]) => only);
  });
  const answers = await Promise.all(
    asked.map((answer) =>
      answer.then(
        ({ text }) => text,
        (error) => error,
      ),
    ),
  );
  await model.close();
  return { answers, notices: notices.join("\n"), ...model.placement };
}

test("running out of memory shrinks the batch and retries", async () => {
  // A real failure of libtorch's allocator.
  const { answers, notices, ...placement } = await answersWith(
    "if (options.batchTokens > 256) await engine.start({ ...options, cacheTokens: 2 ** 46 })",
  );
  expect(answers).toEqual(expected.map(({ response }) => response));
  expect(notices.match(/batches of \d+/g)).toEqual(["batches of 512", "batches of 256"]);
  expect(placement.max_batch_tokens).toBe(256);
  expect(notices).toMatch(/^fallback: --max-batch-tokens fell from \d+ to 256/m);
});

test("a screenshot that crashes the engine fails alone, with the cause", async () => {
  const { answers } = await answersWith(
    'if (screenshots.some((s) => s.rows === s.columns)) process.kill(process.pid, "SIGKILL")',
  );
  const crash = expect.objectContaining({
    code: "ENGINE_CRASHED",
    message: expect.stringMatching(/failed 3 times.* ended by SIGKILL/),
  });
  expect(answers).toEqual(expected.map(({ response, resized }) => (resized[0] === resized[1] ? crash : response)));
});

test("a replica that never works is given up, and every sample still ends", async () => {
  const { answers, notices } = await answersWith('throw new Error("the card fell off the bus")');
  expect(answers.map(({ message }) => message)).toEqual(Array(15).fill(expect.stringContaining("fell off the bus")));
  expect(notices.match(/^(Restarting|Gave up)/gm)).toEqual([...Array(8).fill("Restarting"), "Gave up"]);
});

test("an error on a GPU is met with safer ops", async () => {
  const { answers, notices, ops, op_set } = await answersWith(
    'if (ops !== "plain") throw new Error("an illegal memory access")',
    [card],
  );
  expect(answers).toEqual(expected.map(({ response }) => response));
  expect(notices.match(/--ops (?!fell)\w+/g)).toEqual(["--ops eager", "--ops plain"]);
  expect(new Set(Object.values(ops))).toEqual(new Set(["plain"]));
  expect([op_set, notices]).toEqual(["plain", expect.stringMatching(/^fallback: --ops fell from \w+ to plain/m)]);
});

test.each([
  ["a GPU's step takes only prefixes that fit", [card], false],
  ["a CPU's step is filled, and cuts a prefix", [], true],
])("%s", async (_, gpus, cuts) => {
  const steps = scratchFile("steps.jsonl", "");
  // The wait lets the next screenshots become ready together.
  const { answers } = await answersWith(
    `const tokens = screenshots.reduce((sum, s) => sum + s.prefixes[0].head.length + s.rows * s.columns, 0);
     require("fs").appendFileSync(${JSON.stringify(steps)}, tokens + "\\n");
     while (preparing.size > 0) await new Promise((resolve) => setTimeout(resolve, 5))`,
    gpus,
    256,
  );
  expect(answers).toEqual(expected.map(({ response }) => response));
  expect(Math.max(...readLines(steps)) > 256).toBe(cuts);
});

test("a kernel that is given up during a run is told once, and recorded", async () => {
  const { answers, notices, ops } = await answersWith(`
    const kernels = [
      { op: "attend_patches", kernel: "cuDNN", failure: "on queries of [8160, 16, 72]: no plan" },
      { op: "attend_patches", kernel: "flash" },
    ];
    return { ...(await engine.step({ screenshots })), kernels }`);
  expect(answers).toEqual(expected.map(({ response }) => response));
  expect(notices.match(/attend_patches: cuDNN failed .* no plan/g)).toHaveLength(1);
  expect(ops.attend_patches).toBe("flash; cuDNN failed on queries of [8160, 16, 72]: no plan");
});
