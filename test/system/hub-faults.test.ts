import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  watch,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { jest } from "@jest/globals";
import { scratch } from "../helpers/files";
import { commitOf, filesOf, HUB_VARIABLES, serveHub } from "../helpers/servers";

// Pauses are recorded rather than waited for. Each still yields, or a lock's waiter would starve its holder.
const pause = jest.fn(async (_ms) => {});
jest.unstable_mockModule("node:timers/promises", () => ({
  setTimeout: async (ms) => {
    await pause(ms);
    await new Promise((next) => setImmediate(next));
  },
}));
const { fetchModel } = await import("../../src/hub/models.js");
const { sha256 } = await import("../../src/support/disk/files.js");

const SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
const modelOf = (version) =>
  Object.fromEntries(
    ["config.json", "tokenizer.json", "preprocessor_config.json", ...SHARDS].map((name) => [
      name,
      Buffer.from(`${name}, version ${version}`),
    ]),
  );
const MODEL = modelOf(1);
const [SHARD] = SHARDS;

let notices = [];
const fetchPart = (part, source = { model: "acme/model" }) =>
  fetchModel(source, part, { notify: (message) => notices.push(message) });
const contentsOf = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
const inCache = (...names) => join(process.env.HF_HOME, "hub", ...names);
const blobs = (...names) => inCache("models--acme--model", "blobs", ...names);
const partsLeft = () => readdirSync(blobs()).filter((name) => name.endsWith(".incomplete"));

async function startHub(disturb = undefined, repositories = { "acme/model": MODEL }) {
  const hub = await serveHub(repositories, disturb);
  notices = [];
  pause.mockReset();
  Object.assign(process.env, HUB_VARIABLES, { HF_ENDPOINT: hub.url, HF_HOME: scratch() });
  return hub;
}

/** A Hub whose main branch goes to a second commit when `move` is called. */
async function startMovingHub() {
  const repositories = { "acme/model": MODEL, "acme/model@next": modelOf(2) };
  let hasMoved = false;
  const hub = await startHub(
    ({ url }, response) =>
      hasMoved && url.endsWith("/revision/main") && response.json({ sha: commitOf("acme/model@next") }),
    repositories,
  );
  return { hub, move: () => (hasMoved = true) };
}

describe("the rate limit", () => {
  const limited = (response, header) => response.json({ error: "Too many requests" }, 429, { ratelimit: header });

  test.each([
    ["resolvers", "/resolve/", 300],
    ["api", "/tree/", 55],
  ])("of the %s is waited out, with one notice that suggests a token", async (bucket, path, seconds) => {
    let hasWaited = false;
    await startHub(
      ({ url }, response) => !hasWaited && url.includes(path) && limited(response, `"${bucket}";r=0;t=${seconds}`),
    );
    pause.mockImplementation(async (ms) => {
      hasWaited ||= ms > seconds * 1000;
    });
    expect(contentsOf(await fetchPart("all"))).toEqual(MODEL);
    expect(new Set(pause.mock.calls.map(([ms]) => ms))).toEqual(new Set([(seconds + 1) * 1000]));
    expect(notices.filter((notice) => notice.startsWith("Waiting"))).toEqual([
      expect.stringMatching(`^Waiting ${seconds + 1} s for the rate limit. Set HF_TOKEN`),
    ]);
  });

  test("is not the cause of a 429 while requests remain", async () => {
    const hub = await startHub((_, response) => hub.requests.length === 1 && limited(response, '"api";r=499;t=290'));
    await fetchPart("config");
    expect(pause.mock.calls.map(([ms]) => ms < 1000)).toEqual([true]);
  });

  test("that never lifts suggests a token only to those who have none", async () => {
    await startHub((_, response) => limited(response, '"api";r=0;t=9'));
    await expect(fetchPart("config")).rejects.toThrow(/HTTP 429 .*in five minutes.*Set HF_TOKEN/);
    process.env.HF_TOKEN = "hf_mine";
    await expect(fetchPart("config")).rejects.toThrow(/in five minutes to go on from there.$/);
  });

  test("is not waited for when the cache has the whole model", async () => {
    let isLimited = false;
    await startHub((_, response) => isLimited && limited(response, '"api";r=0;t=200'));
    const folder = await fetchPart("all");
    isLimited = true;
    expect(await fetchPart("all")).toBe(folder);
    expect(pause).not.toHaveBeenCalled();
  });
});

describe("a partly cached model", () => {
  test("is completed in spite of a few 503s", async () => {
    let failures = 0;
    await startHub((_, response) => failures-- > 0 && response.json({}, 503));
    await fetchPart("config");
    failures = 3;
    expect(contentsOf(await fetchPart("all"))).toEqual(MODEL);
  });

  test("is a failed download, not a broken checkpoint, while the Hub is down or forbidden", async () => {
    let isDown = false;
    await startHub((_, response) => isDown && response.json({}, 503));
    const folder = await fetchPart("all");
    rmSync(join(folder, SHARD));
    isDown = true;
    expect(await fetchPart("config")).toBe(folder);
    const failure = (message) => ({ code: "DOWNLOAD_FAILED", message: expect.stringMatching(message) });
    await expect(fetchPart("all")).rejects.toMatchObject(failure("HTTP 503"));
    process.env.HF_HUB_OFFLINE = "1";
    await expect(fetchPart("all")).rejects.toMatchObject(failure("Only part of acme/model"));
  });
});

describe("when the branch moves", () => {
  test.each(["config", "settings"])("fetching its %s leaves the whole older model in use offline", async (part) => {
    const { move } = await startMovingHub();
    await fetchPart("all");
    move();
    expect(basename(await fetchPart(part))).toBe(commitOf("acme/model@next"));
    const offline = async () => {
      process.env.HF_HUB_OFFLINE = "1";
      return contentsOf(await fetchPart("all").finally(() => (process.env.HF_HUB_OFFLINE = "")));
    };
    expect(await offline()).toEqual(MODEL);
    await fetchPart("all");
    expect(await offline()).toEqual(modelOf(2));
  });

  test("a run keeps the commit that it began with", async () => {
    const { move } = await startMovingHub();
    const source = { model: "acme/model" };
    await fetchPart("settings", source);
    move();
    expect(contentsOf(await fetchPart("all", source))).toEqual(MODEL);
  });

  test("a tokenizer that is fetched alone follows it", async () => {
    const { move } = await startMovingHub();
    await fetchPart("settings");
    move();
    const newer = await fetchPart("settings");
    process.env.HF_HUB_OFFLINE = "1";
    expect(await fetchPart("settings")).toBe(newer);
  });
});

test("an adapter's configuration comes before any weight", async () => {
  const adapter = { "adapter_config.json": Buffer.from("{}") };
  await startHub(undefined, { "acme/model": { ...adapter, "adapter_model.safetensors": Buffer.from("weights") } });
  for (const part of ["config", "settings"]) expect(contentsOf(await fetchPart(part))).toEqual(adapter);
});

test.each([
  ["alone", "", {}],
  ["in a folder of its own", "lora_adapter/", { "model.safetensors": Buffer.from("base") }],
])("an adapter %s is downloaded, and is whole offline only with its weights", async (_, folder, base) => {
  const files = {
    ...base,
    [`${folder}adapter_config.json`]: Buffer.from("{}"),
    [`${folder}adapter_model.safetensors`]: Buffer.from("weights"),
  };
  await startHub(undefined, { "acme/model": files });
  const snapshot = await fetchPart("all");
  expect(filesOf(snapshot)).toEqual(files);
  process.env.HF_HUB_OFFLINE = "1";
  expect(await fetchPart("all")).toBe(snapshot);
  rmSync(join(snapshot, folder, "adapter_model.safetensors"));
  await expect(fetchPart("all")).rejects.toThrow(/Only part of/);
});

test("a local name that does not exist is not asked of the Hub", async () => {
  const hub = await startHub();
  await expect(fetchPart("all", { model: "acme/model", local: true })).rejects.toThrow("does not exist");
  expect(hub.requests).toEqual([]);
});

test("a mirror is asked for the next page, whichever host its link names", async () => {
  const main = await serveHub({});
  const mirror = await serveHub({ "acme/model": MODEL }, undefined, main.url);
  Object.assign(process.env, HUB_VARIABLES, { HF_ENDPOINT: mirror.url, HF_HOME: scratch() });
  expect(contentsOf(await fetchPart("all"))).toEqual(MODEL);
  expect(main.requests).toEqual([]);
});

test("the older names of the variables are read, and the newer ones win", async () => {
  const hub = await startHub();
  const [older, newer] = [scratch(), scratch()];
  Object.assign(process.env, { HUGGINGFACE_HUB_CACHE: older, HUGGING_FACE_HUB_TOKEN: "hf_older" });
  expect(await fetchPart("config")).toContain(older);
  expect(hub.requests.at(-1).headers.authorization).toBe("Bearer hf_older");
  Object.assign(process.env, { HF_HUB_CACHE: newer, HF_TOKEN: "hf_newer", TRANSFORMERS_OFFLINE: "1" });
  await expect(fetchPart("config")).rejects.toThrow("TRANSFORMERS_OFFLINE is set");
  process.env.HF_HUB_OFFLINE = "0";
  expect(await fetchPart("config")).toContain(newer);
  expect(hub.requests.at(-1).headers.authorization).toBe("Bearer hf_newer");
});

test("two fetches at once take turns at each file's lock", async () => {
  const hub = await startHub();
  for (const folder of await Promise.all([fetchPart("all"), fetchPart("all")]))
    expect(contentsOf(folder)).toEqual(MODEL);
  expect(hub.storage.requests.filter(({ url }) => url.endsWith(SHARD))).toHaveLength(1);
});

describe("unfinished downloads", () => {
  const hash = sha256(MODEL[SHARD]);
  const rangesAsked = (hub) =>
    hub.storage.requests.filter(({ url }) => url.endsWith(SHARD)).map(({ headers }) => headers.range);
  function leavePart(suffix, length) {
    mkdirSync(blobs(), { recursive: true });
    writeFileSync(blobs(hash + suffix), MODEL[SHARD].subarray(0, length));
    return blobs(hash + suffix);
  }

  test("of two nodes whose locks do not exclude go to two files", async () => {
    const held = [];
    let bothAsked = () => {};
    const hub = await startHub(({ url }, response, bytes) => {
      if (!url.endsWith(SHARD)) return false;
      response.writeHead(200, { "content-length": bytes.length }).write(bytes.subarray(0, 10));
      held.push(() => response.end(bytes.subarray(10)));
      rmSync(inCache(".locks/models--acme--model", `${hash}.lock`)); // the next node then locks another file
      bothAsked();
      return true;
    });
    const start = async (count) => {
      const fetching = fetchPart("all");
      const sizes = () =>
        partsLeft().filter((name) => name.startsWith(hash) && readFileSync(blobs(name)).length === 10);
      await new Promise((asked) => (bothAsked = asked));
      for (let turn = 0; turn < 500 && sizes().length < count; turn += 1)
        await new Promise((next) => setTimeout(next, 10));
      expect(sizes()).toHaveLength(count);
      return { fetching };
    };
    const first = await start(1);
    // The first node's part grows while the second looks at it.
    const theirs = blobs(partsLeft().find((name) => name.startsWith(hash)));
    pause.mockImplementation(async (ms) => ms === 2000 && appendFileSync(theirs, MODEL[SHARD].subarray(10, 11)));
    const second = await start(1);
    for (const finish of held) finish();
    for (const { fetching } of [first, second]) expect(contentsOf(await fetching)).toEqual(MODEL);
    expect([rangesAsked(hub), partsLeft()]).toEqual([[undefined, undefined], []]);
  });

  test.each([".gelato-0a1b.incomplete", ".incomplete"])("that were left as HASH%s are resumed", async (suffix) => {
    const hub = await startHub();
    for (const part of [leavePart(suffix, 20), leavePart(".gelato-ff.incomplete", 5)]) utimesSync(part, 1, 1);
    expect(contentsOf(await fetchPart("all"))).toEqual(MODEL);
    expect([rangesAsked(hub), partsLeft()]).toEqual([["bytes=20-"], []]);
  });

  test("that another program is writing are left to it", async () => {
    const hub = await startHub();
    const [shared, unique] = [leavePart(".incomplete", 20), leavePart(".0a1b2c3d.incomplete", 20)];
    pause.mockImplementation(async () => appendFileSync(shared, "more"));
    expect(contentsOf(await fetchPart("all"))).toEqual(MODEL);
    expect(rangesAsked(hub)).toEqual([undefined]);
    expect(partsLeft().sort()).toEqual([basename(unique), basename(shared)]);
  });
});

test("a snapshot never holds a name but its files', since another node may be reading it", async () => {
  await startHub();
  const folder = await fetchPart("config");
  const seen = new Set(readdirSync(folder));
  const watcher = watch(folder);
  const allSeen = new Promise((done) =>
    watcher.on("change", (_, name) => {
      seen.add(name);
      if (Object.keys(MODEL).every((file) => seen.has(file))) done();
    }),
  );
  await Promise.all([fetchPart("all"), allSeen]).finally(() => watcher.close());
  expect([...seen].sort()).toEqual(Object.keys(MODEL).sort());
});

test("a snapshot's file of the wrong size is replaced", async () => {
  await startHub();
  writeFileSync(join(await fetchPart("config"), SHARD), "short");
  expect(contentsOf(await fetchPart("all"))).toEqual(MODEL);
});
