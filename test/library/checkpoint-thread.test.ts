import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { jest } from "@jest/globals";
import { openCheckpoint } from "../../src/backends/checkpoint.js";
import { openCheckpointOffThread } from "../../src/backends/checkpoint-thread.js";
import { TextTokenizer } from "../../src/grounding/tokenizer.js";
import { loadModel } from "../../src/index.js";
import { modelOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { UNWATCHED } from "../../src/support/watcher.js";
import { ROOT, scratch, toyModel } from "../helpers/files";
import { start } from "../helpers/runs";
import { filesOf, HUB_VARIABLES, serveHub } from "../helpers/servers";
import { growTokenizer } from "../programs/long-listings.js";
import { writeToyStep } from "../programs/shards.js";

const TEXT = "Click “Save as…” in 文件, then <|im_end|> press 12 times.\n\n  The resolution cannot respond";
const settingsOf = (model, more = {}) => resolveSettings(modelOptions, { model, ...more }, UNWATCHED.notify);
const dataOf = (checkpoint) => JSON.parse(JSON.stringify(checkpoint));

function copied() {
  const folder = scratch();
  cpSync(toyModel(), folder, { recursive: true });
  return folder;
}

function grown() {
  const folder = copied();
  growTokenizer(folder, 9000);
  return folder;
}

function sharded() {
  const step = scratch();
  writeToyStep(step);
  return step;
}

afterEach(() => jest.restoreAllMocks());

test.each([
  ["a large tokenizer", grown],
  ["FSDP shards", sharded],
  ["a model that thinks", () => toyModel("qwen3.5"), { thinking: true }],
])("%s: the checkpoint is the one that the calling thread would open", async (_, make, more = {}) => {
  const settings = await settingsOf(make(), more);
  const [there, here] = [await openCheckpointOffThread(settings, UNWATCHED), await openCheckpoint(settings, UNWATCHED)];
  expect(dataOf(there)).toEqual(dataOf(here));
  expect(await there.fingerprint()).toBe(await here.fingerprint());
  expect(await there.guard.stampWeights()).toEqual(await here.guard.stampWeights());
  const ids = Array.from({ length: 9100 }, (_, id) => id);
  expect(there.decode(ids)).toBe(here.decode(ids));
  const size = { width: 64, height: 64 };
  for (const text of [TEXT, here.decode(ids.slice(-1000))])
    expect(there.encode(text, size)).toEqual(here.encode(text, size));
  await there.close();
});

test("a tokenizer keeps its unknown token and its added ones", () => {
  const file = JSON.parse(readFileSync(join(toyModel(), "tokenizer.json"), "utf8"));
  file.added_tokens.push({ id: 477, content: "<think>", special: false });
  file.model.unk_token = "?";
  delete file.model.vocab["~"];
  const tokenizer = new TextTokenizer(file);
  expect(tokenizer.encodeText("<think>~")).toEqual([477, file.model.vocab["?"]]);
  expect(tokenizer.decode([477])).toBe("<think>");
});

test("loadModel parses no tokenizer on the calling thread", async () => {
  const model = grown();
  const parse = jest.spyOn(JSON, "parse");
  const parsedTokenizer = () => parse.mock.calls.some(([text]) => text.includes('"merges"'));
  await (await loadModel({ model, promptMode: "gelato", threads: 1 })).close();
  expect(parsedTokenizer()).toBe(false);
  await openCheckpoint(await settingsOf(model), UNWATCHED);
  expect(parsedTokenizer()).toBe(true);
});

test("its notices and its problems reach the caller", async () => {
  const model = copied();
  for (const name of ["tokenizer.json", "chat_template.json"]) writeFileSync(join(model, name), "{");
  const [settings, notices] = [await settingsOf(model, { preset: "gta1" }), []];
  const { code, problems } = await openCheckpoint(settings, UNWATCHED).catch((error) => error);
  const opened = openCheckpointOffThread(settings, { notify: (notice) => notices.push(notice) });
  await expect(opened).rejects.toMatchObject({ name: "GelatoError", code, problems });
  expect([problems.length, notices]).toEqual([2, [expect.objectContaining({ code: "preset-family" })]]);
});

test("a download tells of its progress, and one that was aborted leaves no lock behind", async () => {
  const hub = await serveHub({ "acme/model": filesOf(toyModel()) });
  const script = `
    import { loadModel } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
    const [stop, options] = [new AbortController(), { model: "acme/model", promptMode: "gelato", threads: 1 }];
    const onEvent = ({ type }) => type === "download" && stop.abort();
    console.log(await loadModel({ ...options, onEvent, signal: stop.signal }).catch(({ code }) => code));
    await loadModel(options);`;
  const env = { ...HUB_VARIABLES, HF_ENDPOINT: hub.url, HF_HOME: scratch() };
  const { ended } = start(process.execPath, ["--input-type=module", "-e", script], { env });
  expect(await ended).toMatchObject({ status: 0, stdout: "ABORTED\n", stderr: "" });
});

test("a load that is refused after its checkpoint was opened ends that thread", async () => {
  const terminate = jest.spyOn(Worker.prototype, "terminate");
  await expect(loadModel({ model: toyModel("qwen2.5"), promptMode: "gta1" })).rejects.toThrow(/--pixel-space-output/);
  expect(terminate).toHaveBeenCalledTimes(1);
});

test("a load is aborted while the thread reads", async () => {
  const stop = new AbortController();
  const onEvent = ({ message }) => /is not meant for/.test(message) && stop.abort();
  const loading = loadModel({ model: grown(), preset: "gta1", signal: stop.signal, onEvent });
  await expect(loading).rejects.toMatchObject({ code: "ABORTED" });
});
