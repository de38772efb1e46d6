// A score belongs to the weights that its log names.
import { cpSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { jest } from "@jest/globals";
import { sweep } from "../../src/index.js";
import { editJson, RELEASED_TOY, scratch, scratchCopy, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { opened } from "../helpers/layouts";
import { family, holdAtStep, journalled, logsIn, signal, until } from "../helpers/processes";
import { evaluateToy, expectReferenceAnswers, referenceAnswers, startCli, TOY_FLAGS } from "../helpers/runs";

const SHARD = "model-00002-of-00002.safetensors";
const SWEEP = { ...TOY_BENCHMARK, promptMode: "gelato", threads: 1, maxSamples: 6 };

/** Changes the last byte but one of the largest tensor, and leaves the file's size and time as they were. */
async function changeOneByte(model) {
  const { tensors } = (await opened(model)).files;
  const sizeOf = ({ shape, dtype }) => shape.reduce((a, b) => a * b) * (dtype === "float32" ? 4 : 2);
  const largest = tensors.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a));
  expect(sizeOf(largest)).toBeGreaterThan(8192);
  const [{ file, offset }] = largest.pieces;
  const [bytes, { atime, mtime }] = [readFileSync(file), statSync(file)];
  bytes[offset + sizeOf(largest) - 2] ^= 1;
  writeFileSync(file, bytes);
  utimesSync(file, atime, mtime);
}

function zeroHalf(model) {
  const bytes = readFileSync(join(model, SHARD));
  writeFileSync(join(model, SHARD), bytes.fill(0, bytes.length / 2), { flag: "r+" });
}

async function sweepNotices(options) {
  const notices = [];
  const result = await sweep({ ...SWEEP, ...options, onEvent: ({ message }) => message && notices.push(message) });
  return { ...result, notices: notices.join("\n") };
}

/** Also gives the offsets at which the sweep read files of weights, and how often it decoded the start of a log. */
async function watchedSweep(options) {
  const handle = await open(TOY_BENCHMARK.jsonFile);
  const prototype = Object.getPrototypeOf(handle);
  await handle.close();
  const { read } = prototype;
  const weightReads = new Set();
  const spies = [
    jest.spyOn(TextDecoder.prototype, "decode"),
    jest.spyOn(prototype, "read").mockImplementation(function (...given) {
      if (readlinkSync(`/proc/self/fd/${this.fd}`).endsWith(".safetensors")) weightReads.add(given[3]);
      return read.apply(this, given);
    }),
  ];
  try {
    const result = await sweepNotices(options);
    const logReads = spies[0].mock.calls.filter(([bytes]) => String(bytes).includes('"sample_results"')).length;
    return { ...result, weightReads, logReads };
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

test("the fingerprint follows any byte, the tokenizer and the template, and not the folder", async () => {
  const models = [toyModel(), ...Array.from({ length: 4 }, () => scratchCopy(toyModel()))];
  await changeOneByte(models[2]);
  editJson(join(models[3], "tokenizer.json"), ({ model }) => void model.merges.pop());
  writeFileSync(join(models[4], "chat_template.jinja"), "{# #}", { flag: "a" });
  const [first, copy, ...others] = await Promise.all(models.map(async (model) => (await opened(model)).fingerprint));
  expect(copy).toBe(first);
  expect(new Set([first, ...others]).size).toBe(4);
});

test("a plain checkpoint keeps the fingerprint that stored journals have for it", async () => {
  expect((await opened(RELEASED_TOY)).fingerprint).toBe(
    "7300ee2cbff8ecaee7616ef29726e46ee1228eaa694070c0db265c0dcc0ad4be",
  );
});

test("a finished sweep reads no weights and each log a fixed number of times, until a byte changes", async () => {
  const [run, outputDir] = [scratch(), scratch()];
  const models = [1, 2, 3, 4].map((step) => join(run, `step_${step}`));
  for (const model of models) cpSync(toyModel(), model, { recursive: true });
  const first = await sweepNotices({ model: models, outputDir });

  const again = await watchedSweep({ model: models, outputDir });
  expect(again.logs).toEqual(first.logs);
  expect(again.weightReads).toEqual(new Set([0, 8])); // the length of a shard's header, and the header
  const alone = { model: models[0], outputDir: scratch() };
  await sweepNotices(alone);
  const { logReads } = await watchedSweep(alone);
  expect(logReads).toBeGreaterThan(0);
  expect(again.logReads).toBe(models.length * logReads);

  await changeOneByte(models[2]);
  rmSync(models.pop(), { recursive: true });
  const changed = await sweepNotices({ model: models, outputDir });
  expect(changed.notices).toMatch(/also has the logs of 1 checkpoint that cannot be found/);
  expect(changed.notices.match(/^Loading \S+/gm)).toEqual([`Loading ${models[2]}`]);
  expect(changed.notices).toMatch(/step_3 has changed since an earlier run, which is now in \S+superseded/);
  expect([logsIn(outputDir).length, logsIn(join(outputDir, "superseded")).length]).toEqual([4, 1]);
});

test.each([
  ["other weights", zeroHalf, 1],
  ["the same weights", (model) => cpSync(toyModel(), model, { recursive: true }), 0],
])("a rank that dies after its files were overwritten with %s", async (_, overwrite, status) => {
  const [model, cwd, processes, hold] = [scratchCopy(toyModel()), scratch(), family(), holdAtStep(20)];
  const flags = [...TOY_FLAGS, "-m", model, ..."--include-refusal --threads 1 --max-batch-tokens 48".split(" ")];
  const { ended } = startCli(flags, { cwd, env: { ...processes.env, ...hold.env } });
  await until(() => journalled(cwd).length > 0);
  overwrite(model);
  for (const rank of processes.ranks()) signal(rank, "SIGKILL");
  hold.release();
  const result = await ended;
  const [log] = logsIn(cwd);
  const answered = new Set(log.sample_results.map(({ id }) => id));
  expectReferenceAnswers(
    { ...log, failed: [] },
    referenceAnswers().filter(({ id }) => answered.has(id)),
  );
  expect([result.status, log.official === null, /weights in .* have changed/.test(result.stderr)]).toEqual([
    status,
    status === 1,
    status === 1,
  ]);
});

test("--watch waits for a shard that has its full size and is half written", async () => {
  const [run, outputDir, stop] = [scratch(), scratch(), new AbortController()];
  const model = join(run, "step_1");
  cpSync(toyModel(), model, { recursive: true });
  zeroHalf(model);
  const onEvent = ({ type, message }) => {
    if (/^Waiting for .* only zeros/.test(message)) cpSync(toyModel(), model, { recursive: true });
    if (type === "table") stop.abort();
  };
  await sweep({
    ...SWEEP,
    model: join(run, "*"),
    outputDir,
    watch: true,
    watchInterval: 0.05,
    signal: stop.signal,
    onEvent,
  });
  expect([readdirSync(outputDir).length, logsIn(outputDir)[0].correct]).toEqual([1, 6]);
});

test("a checkpoint that vanishes during a sweep is not looked for on the Hub", async () => {
  const [home, cwd] = [process.cwd(), scratch()];
  for (const step of [1, 2]) cpSync(toyModel(), join(cwd, `run/step_${step}`), { recursive: true });
  const onEvent = ({ type }) => type === "start" && rmSync(join(cwd, "run/step_2"), { recursive: true });
  process.env.HF_HUB_OFFLINE = "1";
  process.chdir(cwd);
  const { failures } = await sweep({ ...SWEEP, model: "run/step_*", onEvent }).finally(() => {
    process.chdir(home);
    delete process.env.HF_HUB_OFFLINE;
  });
  expect(failures).toEqual([{ model: "run/step_2", cause: "The checkpoint folder run/step_2 does not exist." }]);
});

test("with no end token configured, the tokenizer's ends an answer", async () => {
  const model = scratchCopy(toyModel(), (path) => !path.endsWith("generation_config.json"));
  editJson(join(model, "config.json"), (config) => {
    for (const part of [config, config.text_config]) part.eos_token_id = null;
  });
  const [log] = await evaluateToy({ model, maxSamples: 6 });
  expectReferenceAnswers(log, referenceAnswers().slice(0, 6));
  expect(log.sample_results.map(({ finish_reason }) => finish_reason)).toEqual(Array(6).fill("stop"));
});

test("a thought that the template opens is part of the response, and is counted if it never ends", async () => {
  const model = scratchCopy(toyModel());
  writeFileSync(join(model, "chat_template.jinja"), "{{ '<think>\\n' }}", { flag: "a" });
  const [log] = await evaluateToy({ model, maxSamples: 2, maxNewTokens: 2, answerFormat: "auto", thinking: true });
  expect(log.sample_results[0]).toMatchObject({ response: expect.stringMatching(/^<think>\n/), predicted_click: null });
  expect(log.responses.only_reasoning).toBe(2);
});
