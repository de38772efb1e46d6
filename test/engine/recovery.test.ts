import { openCheckpoint } from "../../src/backends/checkpoint.js";
import { EngineBackend } from "../../src/backends/engine.js";
import { openHost } from "../../src/backends/host.js";
import { modelOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { UNWATCHED } from "../../src/support/watcher.js";
import { readJson, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { referenceAnswers } from "../helpers/runs";
import { wrapAddon } from "../helpers/toy-engine";

const rows = readJson(TOY_BENCHMARK.jsonFile).slice(0, 15);
const expected = referenceAnswers().slice(0, 15);
const card = { name: "a pretended card", hasBfloat16: true, totalBytes: 2 ** 36, freeBytes: 2 ** 36 };

/** Asks the real engine, behind a wrapper whose `step` first runs `fault`. Gives each response, or its error. */
async function answersWith(fault, gpus = [], options = {}) {
  const settings = await resolveSettings(
    modelOptions,
    {
      model: toyModel(),
      promptMode: "gelato",
      device: "cpu",
      dtype: "float32", // the reference's, which a card would not choose
      threads: 1,
      maxBatchTokens: 1024,
      ...options,
    },
    () => {},
  );
  const host = await openHost(settings, { notify() {} });
  host.gpus = gpus;
  wrapAddon(
    host,
    `open: (given) => engine.open({ ...given, ops: (ops = given.ops), device: "cpu" }),
     start: (given) => engine.start((options = given)),
     async step({ screenshots }) { ${fault}; return engine.step({ screenshots }); }`,
    `let options, ops;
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
  expect(notices.match(/--ops (?!fell)\w+/g)).toEqual(["--ops eager", "--ops flash", "--ops plain"]);
  expect(new Set(Object.values(ops))).toEqual(new Set(["plain"]));
  expect([op_set, notices]).toEqual(["plain", expect.stringMatching(/^fallback: --ops fell from \w+ to plain/m)]);
});

test("a screenshot that fails on every set of ops fails alone, and the others keep the fast ones", async () => {
  const fault = 'if (screenshots.some((s) => s.rows === s.columns)) throw new Error("an illegal memory access")';
  const { answers, op_set } = await answersWith(fault, [card]);
  const failure = expect.objectContaining({ message: expect.stringContaining("an illegal memory access") });
  expect(answers).toEqual(expected.map(({ response, resized }) => (resized[0] === resized[1] ? failure : response)));
  expect(op_set).toBe("fast");
});

describe("in a rehearsal", () => {
  const rehearse = async (fault, options = {}, wrapped = "") => {
    process.env.GELATO_REHEARSAL_FAULT = fault;
    const outcome = await answersWith(wrapped, [], { ops: "rehearsal", ...options });
    delete process.env.GELATO_REHEARSAL_FAULT;
    expect(outcome.answers).toEqual(expected.map(({ response }) => response));
    return { ...outcome, restarts: outcome.notices.match(/^Restarting/gm)?.length ?? 0 };
  };

  test("memory that runs out in the tower is taken from the cache, and the batch stays", async () => {
    // The tower finds room only if the cache leaves it, whatever the batch.
    const tower = `if (screenshots.length > 0 && options.cacheTokens > 1500)
      await engine.start({ ...options, cacheTokens: 2 ** 46 })`;
    const { notices, ...outcome } = await rehearse("", {}, tower);
    expect(notices).toContain("with half the KV cache");
    expect(outcome).toMatchObject({ restarts: 1, op_set: "rehearsal", max_batch_tokens: 1024 });
  });

  test.each([
    ["dense segfault", {}, "flash", 3],
    ["dense hang", { tensorParallel: 2, stepTimeout: 3 }, "flash", 2],
    ["graph segfault", {}, "eager", 2],
    ["packed segfault", { dataParallel: 2 }, "plain", expect.any(Number)],
  ])("%s with %j ends on --ops %s", async (fault, options, op_set, restarts) => {
    expect(await rehearse(fault, options)).toMatchObject({ op_set, restarts });
  });

  test("a crash that does not come again costs no op", async () => {
    const flag = JSON.stringify(scratchFile("crash", ""));
    const once = `if (fs.existsSync(${flag})) { fs.rmSync(${flag}); process.kill(process.pid, "SIGSEGV"); }`;
    expect(await rehearse("", {}, `const fs = require("fs"); ${once}`)).toMatchObject({
      op_set: "rehearsal",
      restarts: 1,
    });
  });

  test("an error of cuDNN's that passes costs nothing, and one that stays costs only cuDNN", async () => {
    const [passing, staying] = [await rehearse("dense hiccup"), await rehearse("dense error")];
    expect(passing).toMatchObject({ restarts: 0, ops: { attend_patches: "dense stand-in" } });
    expect(passing.notices).not.toContain("fallback");
    expect(staying).toMatchObject({ restarts: 0, op_set: "rehearsal" });
    expect(staying.ops.attend_patches).toMatch(/^packed stand-in; dense stand-in failed/);
  });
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
