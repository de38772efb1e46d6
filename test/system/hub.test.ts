import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../src/support/disk/files.js";
import { cliWithVariables } from "../helpers/fake-machine";
import { readJson, scratch, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { logsIn, until } from "../helpers/processes";
import { cli, expectReferenceAnswers, expectRefusal, referenceAnswers, start } from "../helpers/runs";
import { commitOf, filesOf, HUB_VARIABLES, serve, serveHub } from "../helpers/servers";

const TOKEN = "hf_not_a_real_token";
const MODEL = filesOf(toyModel());
const rows = readJson(TOY_BENCHMARK.jsonFile).slice(0, 6);
const image = (name) => readFileSync(join(TOY_BENCHMARK.imagesDir, name));
const IMAGES = Object.fromEntries(rows.map(({ image_path }) => [`images/${image_path}`, image(image_path)]));
const DATASET = { "toy.json": Buffer.from(JSON.stringify(rows)), "README.md": Buffer.from("Not needed"), ...IMAGES };
const SCREENSHOT = "images/screen-00.png";

const envFor = (hub, more = {}) => ({
  ...{ ...HUB_VARIABLES, HF_ENDPOINT: hub.url, HF_HOME: scratch(), HF_TOKEN: TOKEN },
  ...more,
});
const snapshot = (env, name = "datasets--acme--toy", key = "acme/toy") =>
  join(env.HF_HOME, "hub", name, "snapshots", commitOf(key));
const check = (env, ...flags) =>
  cliWithVariables(["check", "--draw", "0", ...(flags.length ? flags : ["acme/toy"])], env);
const downloads = (hub) => hub.requests.filter(({ method, url }) => method === "GET" && url.includes("/resolve/"));

test("a known model and a dataset are the whole command, and the token stays with the Hub", async () => {
  const hub = await serveHub({ "mlfoundations/Gelato-30B-A3B": MODEL, "acme/toy": DATASET });
  const env = envFor(hub);
  const flags = ["-m", "mlfoundations/Gelato-30B-A3B", "-j", "acme/toy", "--dtype", "float32"];
  const { status, stdout, stderr, cwd } = await cli(flags, { env });
  expect(stderr).toMatch(/Using the preset gelato-30b: --prompt-mode gelato .*--max-pixels 10000000/);
  expect(stderr).toMatch(/Downloading mlfoundations\/Gelato-30B-A3B: \d+ files, [\d.]+ MiB/);
  const [log] = logsIn(cwd);
  expectReferenceAnswers(log, referenceAnswers().slice(0, 6));
  expect(log.metadata).toMatchObject({ dataset: "toy", model_commit: commitOf("mlfoundations/Gelato-30B-A3B") });
  expect(status).toBe(0);

  expect(new Set(hub.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${TOKEN}`]));
  expect(new Set(hub.storage.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
  expect(stdout + stderr + JSON.stringify(log)).not.toContain(TOKEN);
  expect(hub.requests.some(({ url }) => url.includes("cursor="))).toBe(true);
  expect(existsSync(join(snapshot(env), "README.md"))).toBe(false);

  const before = hub.requests.length;
  expect((await cli(flags, { env: { ...env, HF_HUB_OFFLINE: "1" } })).status).toBe(0);
  expect(hub.requests).toHaveLength(before);
});

test("download fetches an adapter, its base and a dataset, with which a run needs no network", async () => {
  const adapter = filesOf("test/fixtures/adapters/experts");
  const settings = { ...JSON.parse(adapter["adapter_config.json"]), base_model_name_or_path: "acme/base" };
  const lora = { ...adapter, "adapter_config.json": Buffer.from(JSON.stringify(settings)) };
  const hub = await serveHub({ "acme/lora": lora, "acme/base": MODEL, "acme/toy": DATASET });
  const [env, flags] = [envFor(hub), ["-m", "acme/lora", "-j", "acme/toy"]];
  const { downloads } = JSON.parse((await cliWithVariables(["download", ...flags, "--json"], env)).stdout);
  expect(downloads.map(({ name }) => name)).toEqual(["acme/toy", "acme/lora", "acme/base"]);

  const before = hub.requests.length;
  const offline = { ...env, HF_HUB_OFFLINE: "1", HF_HOME: scratch() };
  renameSync(env.HF_HOME, offline.HF_HOME);
  const { status, cwd } = await cli([...flags, "--prompt-mode", "gelato"], { env: offline });
  expect([status, logsIn(cwd)[0].sample_results.length, hub.requests.length]).toEqual([0, 6, before]);
  expectRefusal(await cliWithVariables(["download"], env), /Name what to download/);
  expectRefusal(await cliWithVariables(["download", "-j", TOY_BENCHMARK.jsonFile], env), /not a dataset on the Hub/);
});

test("no weight is fetched for plan, nor while anything else is wrong", async () => {
  const hub = await serveHub({ "acme/model": MODEL });
  const env = envFor(hub);
  expect((await cli(["plan", "-m", "acme/model", "--device", "cpu"], { env })).status).toBe(0);
  expectRefusal(await cli(["-m", "acme/model", "-j", "nowhere.json"], { env }), /nowhere.json/);
  expect(hub.storage.requests).toEqual([]);
});

test.each([
  [{ "tokenizer.json": Buffer.from("{}") }, /tokenizer.json/],
  [{ "adapter_config.json": Buffer.from("{}") }, /adapter_config.json: "r": is missing/],
  [{ "lora_adapter/adapter_config.json": Buffer.from("{}") }, /adapter_config.json: "r": is missing/],
])("no weight is fetched for a model that will be refused: %#", async (files, message) => {
  const hub = await serveHub({ "acme/model": { ...MODEL, ...files } });
  const flags = ["-m", "acme/model", "-j", TOY_BENCHMARK.jsonFile, "--prompt-mode", "gelato"];
  expectRefusal(await cliWithVariables(flags, envFor(hub)), message);
  expect(hub.storage.requests).toEqual([]);
});

test("--revision and id@revision choose a branch or a commit", async () => {
  const older = { ...DATASET, "toy.json": Buffer.from(JSON.stringify(rows.slice(0, 2))) };
  const hub = await serveHub({ "acme/toy": DATASET, "acme/toy@refs/pr/1": older });
  const env = envFor(hub);
  expect((await check(env)).stdout).toContain("6 samples");
  expect((await check(env, "acme/toy", "--revision", "refs/pr/1")).stdout).toContain("2 samples");
  const pinned = `acme/toy@${commitOf("acme/toy@refs/pr/1")}`;
  expect((await check({ ...env, HF_HUB_OFFLINE: "1" }, pinned)).stdout).toContain("2 samples");
  expect(hub.storage.requests).toHaveLength(Object.keys(IMAGES).length);
});

test.each([
  [401, /HTTP 401 .*set HF_TOKEN/],
  [404, /acme\/toy, which is not a path here either: HTTP 404 .*Check the name/],
])("a %i is not retried, and names its remedy without the token", async (status, message) => {
  const hub = await serveHub({}, ({ headers }, response) => response.json({ error: headers.authorization }, status));
  const result = await check(envFor(hub));
  expectRefusal(result, message);
  expect(result.stderr).not.toContain(TOKEN);
  expect(hub.requests).toHaveLength(1);
});

test("a 429 is retried no sooner than Retry-After says", async () => {
  const hub = await serveHub({ "acme/toy": DATASET }, (_, response) =>
    hub.requests.length === 1 ? response.json({}, 429, { "retry-after": "1" }) : false,
  );
  expect((await check(envFor(hub))).status).toBe(0);
  expect(hub.requests[1].at - hub.requests[0].at).toBeGreaterThan(990);
});

test("a connection that is cut again and again resumes where it ended", async () => {
  const piece = Math.ceil(DATASET[SCREENSHOT].length / 8);
  const storedBytes = () => {
    const blobs = join(env.HF_HOME, "hub/datasets--acme--toy/blobs");
    const part = readdirSync(blobs).find((name) => name.startsWith(sha256(DATASET[SCREENSHOT])));
    return part && statSync(join(blobs, part)).size;
  };
  const hub = await serveHub({ "acme/toy": DATASET }, ({ url, headers }, response, bytes) => {
    const from = Number(/\d+/.exec(headers.range) ?? 0);
    if (!url.endsWith(SCREENSHOT) || from + piece >= bytes.length) return false;
    response.writeHead(from ? 206 : 200, { "content-length": bytes.length - from });
    response.write(bytes.subarray(from, from + piece));
    void until(() => storedBytes() === from + piece).then(() => response.destroy());
    return true;
  });
  const env = envFor(hub);
  expect((await check(env)).status).toBe(0);
  expect(readFileSync(join(snapshot(env), SCREENSHOT))).toEqual(DATASET[SCREENSHOT]);
  const ranges = hub.storage.requests.filter(({ url }) => url.endsWith(SCREENSHOT)).map(({ headers }) => headers.range);
  expect(ranges).toContain(`bytes=${7 * piece}-`);
});

test("a file with a wrong hash, of either kind, never enters the cache", async () => {
  // They run side by side, since each spends its time waiting to try again.
  const refuseThenFetch = async (name) => {
    let isDamaged = true;
    const hub = await serveHub({ "acme/toy": DATASET }, ({ url }, response, bytes) =>
      isDamaged && url.endsWith(name) ? response.end(Buffer.from(bytes).fill(32, 50, 60)) : false,
    );
    const env = envFor(hub);
    const run = () => cli(["check", "--draw", "0", "acme/toy"], { env });
    expectRefusal(await run(), /its hash is not the one that the Hub lists/);
    expect(existsSync(join(snapshot(env), name))).toBe(false);
    isDamaged = false;
    expect((await run()).status).toBe(0);
    expect(readFileSync(join(snapshot(env), name))).toEqual(DATASET[name]);
  };
  await Promise.all([SCREENSHOT, "toy.json"].map(refuseThenFetch));
});

test("the cache serves when the Hub is down, and an empty one says that it is offline", async () => {
  const hub = await serveHub({ "acme/toy": DATASET });
  const env = envFor(hub);
  expectRefusal(await check({ ...env, HF_HUB_OFFLINE: "1" }), /HF_HUB_OFFLINE is set/);
  await check(env);
  hub.server.close().closeAllConnections();
  expect(await check(env)).toMatchObject({ status: 0, stderr: expect.stringMatching(/Using the cached acme\/toy/) });
});

test("a listed path cannot leave the cache, nor an annotated one its dataset", async () => {
  const outside = scratchFile("private.png", image("screen-00.png"));
  const hub = await serveHub({
    "acme/toy": { ...DATASET, "../../../../stray.json": Buffer.from("[]") },
    "acme/nosy": { "toy.json": Buffer.from(JSON.stringify([{ ...rows[0], image_path: outside }])) },
  });
  const env = envFor(hub);
  expectRefusal(await check(env), /stray.json" leaves its folder/);
  expect(readdirSync(env.HF_HOME)).toEqual([]);
  expectRefusal(await check(env, "acme/nosy"), /row 1: "image_path" leaves the images folder/);
});

test("--benchmark screenspot-pro fetches its authors' dataset", async () => {
  const native = rows.map(({ id, image_path, instruction, bbox_xyxy }) => ({
    ...{ id, instruction, img_filename: image_path, bbox: bbox_xyxy },
    ...{ application: "word", ui_type: "text", group: "Office" },
  }));
  const files = { "annotations/word_macos.json": Buffer.from(JSON.stringify(native)), ...IMAGES };
  const hub = await serveHub({ "likaixin/ScreenSpot-Pro": files });
  expect((await check(envFor(hub), "--benchmark", "screenspot-pro")).stdout).toMatch(
    /ScreenSpot-Pro's format\n {2}6 samples/,
  );
});

test("both OSWorld-G files come from their repository, once, with no token", async () => {
  const native = rows.map(({ bbox_xyxy: [x, y, right, bottom], source_file: _, ...row }) => ({
    ...row,
    box_coordinates: [x, y, right - x, bottom - y],
  }));
  const files = {
    ...IMAGES,
    "OSWorld-G.json": JSON.stringify(native),
    "OSWorld-G_refined.json": JSON.stringify(native.slice(1)),
    "classification_result.json": '{"classified": {}}',
  };
  const site = await serve(({ url }, response) => response.end(files[url.slice(1)]));
  const env = envFor(site, { GELATO_OSWORLD_URL: site.url, GELATO_CACHE: scratch() });
  const portal = await serve((_, response) => response.end("<html>Sign in"));
  expectRefusal(await check({ ...env, GELATO_OSWORLD_URL: portal.url }, "--benchmark", "osworld-g"), /a web page came/);
  const { stdout } = await check(env, "--benchmark", "osworld-g", "--benchmark", "osworld-g-refined");
  expect(stdout).toMatch(/6 samples[\s\S]*5 samples/);
  expect(site.requests.map(({ url }) => url.slice(1)).sort()).toEqual(Object.keys(files).sort());
  expect(site.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});

const PYTHON = process.env.HUB_PYTHON;
(PYTHON ? describe : describe.skip)("with Python's huggingface_hub", () => {
  const python = async (env) => {
    const code = `from huggingface_hub import scan_cache_dir, snapshot_download
print(snapshot_download("acme/toy", repo_type="dataset", allow_patterns=["*.json", "*.png"]))
assert not scan_cache_dir().warnings`;
    const variables = {
      ...env,
      HF_HUB_CACHE: join(env.HF_HOME, "hub"),
      HF_TOKEN_PATH: undefined,
      HF_HUB_DISABLE_TELEMETRY: "1",
    };
    const { status, stdout, stderr } = await start(PYTHON, ["-c", code], { env: variables }).ended;
    expect(status === 0 ? "" : stderr).toBe("");
    return stdout.trim();
  };

  test("it reads our cache, offline or not", async () => {
    const hub = await serveHub({ "acme/toy": DATASET });
    const env = envFor(hub);
    await check(env);
    const ours = downloads(hub).length + hub.storage.requests.length;
    expect(await python({ ...env, HF_HUB_OFFLINE: "1" })).toBe(snapshot(env));
    expect(await python(env)).toBe(snapshot(env));
    expect(downloads(hub).length + hub.storage.requests.length).toBe(ours);
  });

  test("we read its cache and its stored token", async () => {
    const hub = await serveHub({ "acme/toy": DATASET });
    const env = envFor(hub, { HF_TOKEN: "" });
    await python(env);
    const theirs = downloads(hub).length;
    writeFileSync(join(env.HF_HOME, "token"), `${TOKEN}\n`);
    for (const HF_HUB_OFFLINE of ["1", ""])
      expect((await check({ ...env, HF_HUB_OFFLINE })).stdout).toContain("6 samples");
    expect(downloads(hub)).toHaveLength(theirs);
    expect(hub.requests.at(-1).headers.authorization).toBe(`Bearer ${TOKEN}`);
  });
});
