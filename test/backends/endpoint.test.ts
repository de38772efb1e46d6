import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { evaluate, prepareImage } from "../../src/index.js";
import { readJson, scratch, scratchFile, TOY_BENCHMARK } from "../helpers/files";
import { journalled, logsIn, until } from "../helpers/processes";
import { cli, expectRefusal } from "../helpers/runs";
import { serve } from "../helpers/servers";

const KEY = "sk-not-a-real-key";
const rows = readJson(TOY_BENCHMARK.jsonFile);
const [{ image_path, bbox_xyxy, instruction }] = rows;

function reply(response, content = "(5,5)") {
  response.json({ choices: [{ message: { role: "assistant", content } }] });
}

async function ask(server, options = {}) {
  const notices = [];
  const [log] = await evaluate({
    ...{ ...TOY_BENCHMARK, model: "served", modelType: "qwen2.5", promptMode: "gelato", maxSamples: 1 },
    coordinates: "thousandths",
    endpoint: server.url,
    onEvent: ({ message }) => notices.push(message),
    ...options,
  });
  return { log, notices: notices.join("\n") };
}

const flagsFor = (server) => [
  "-j",
  TOY_BENCHMARK.jsonFile,
  "-m",
  "served",
  "--prompt-mode",
  "gelato",
  "--endpoint",
  `${server.url}/v1`,
];
const env = { OPENAI_API_KEY: KEY, LIBTORCH: "/no/such/folder" };

test("the server gets our exact pixels and the prompt, and its answer is judged", async () => {
  const centre = [(bbox_xyxy[0] + bbox_xyxy[2]) / 2 / 320, (bbox_xyxy[1] + bbox_xyxy[3]) / 2 / 192];
  const server = await serve((_, response) => reply(response, `(${centre.map((share) => Math.round(share * 1000))})`));
  const { log } = await ask(server, { promptMode: "gta1" });
  expect(log).toMatchObject({ correct: 1, metadata: { endpoint: `${server.url}/v1/chat/completions` } });

  const { messages, ...settings } = JSON.parse(server.requests[0].body);
  expect(settings).toEqual({ model: "served", temperature: 0, max_tokens: 32, stream: false });
  expect(messages[0].content).toContain("height 196 and width 308");
  expect(messages[1].content[1]).toEqual({ type: "text", text: instruction });
  const sent = Buffer.from(messages[1].content[0].image_url.url.split(",")[1], "base64");
  const { rgb } = await prepareImage(join(TOY_BENCHMARK.imagesDir, image_path), { factor: 28, maxPixels: 4e6 });
  expect((await sharp(sent).raw().toBuffer()).equals(rgb)).toBe(true);
});

test("a prefilled answer is continued", async () => {
  const server = await serve((_, response) => reply(response, "154, 98]}}"));
  const { log } = await ask(server, { promptMode: undefined, coordinates: undefined, preset: "qwen2.5-vl" });
  expect(JSON.parse(server.requests[0].body)).toMatchObject({
    continue_final_message: true,
    add_generation_prompt: false,
  });
  expect(log.sample_results[0]).toMatchObject({
    predicted_click: [160, 96],
    response: expect.stringMatching(/^<tool_call>/),
  });
});

test("it needs no libtorch, bounds its requests, and shows the key to that server alone", async () => {
  const load = { now: 0, most: 0 };
  const other = await serve(async (_, response) => {
    load.most = Math.max(load.most, ++load.now);
    await until(() => load.most >= 3);
    await sleep(20); // room for a fourth request, which must not come
    load.now -= 1;
    reply(response);
  });
  const redirect = ({ url }, response) => response.writeHead(307, { location: other.url + url }).end();
  const server = await serve(redirect, redirect);
  const { status, stdout, stderr, cwd } = await cli([...flagsFor(server), "--concurrency", "3", "-n", "20"], { env });
  expect([status, load.most, other.requests.length]).toEqual([0, 3, 20]);
  expect(server.requests.every(({ headers }) => headers.authorization === `Bearer ${KEY}`)).toBe(true);
  expect([...other.probes, ...other.requests].some(({ headers }) => headers.authorization)).toBe(false);
  expect(stdout + stderr + JSON.stringify(logsIn(cwd))).not.toContain(KEY);
});

test("requests go through HTTP_PROXY", async () => {
  const server = await serve((_, response) => reply(response));
  const proxy = await serve(() => {});
  const tunnels = new Set();
  proxy.server.on("connect", ({ url }, client) => {
    tunnels.add(`http://${url}`);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(server.server.address().port, "127.0.0.1"), client, () => {});
  });
  const variables = { ...env, http_proxy: proxy.url, no_proxy: "", NO_PROXY: "" };
  expect((await cli([...flagsFor(server), "-n", "1"], { env: variables })).status).toBe(0);
  expect([...tunnels]).toEqual([server.url]);
});

test.each([
  ["a 429", (response) => response.json({}, 429, { "retry-after": "1" }), 990],
  [
    "a 503 with a date",
    (response) => response.json({}, 503, { "retry-after": new Date(Date.now() + 2500).toUTCString() }),
    1400,
  ],
  ["a cut connection", (response) => response.writeHead(200).write("{", () => response.destroy()), 0],
  ["silence", () => {}, 0],
])("%s is retried, after the pause that it asks for", async (_, fail, pause) => {
  const server = await serve((_request, response) => (server.requests.length === 1 ? fail(response) : reply(response)));
  const { log } = await ask(server, { requestTimeout: 2 });
  expect(log).toMatchObject({ total: 1, failed: [] });
  expect(server.requests[1].at - server.requests[0].at).toBeGreaterThan(pause);
});

test.each([
  [401, /HTTP 401 .*Set OPENAI_API_KEY/],
  [404, /HTTP 404 .*Check --endpoint/],
])("a %i ends the run at once", async (status, message) => {
  const refuse = ({ headers }, response) => response.json({ error: headers.authorization }, status);
  const server = await serve(refuse, refuse);
  const result = await cli([...flagsFor(server), "--concurrency", "2"], { env });
  expectRefusal(result, message);
  expect(result.stderr).not.toContain(KEY);
  expect([server.probes.length, server.requests.length]).toEqual([1, 0]);
});

test("a sample that the server cannot answer fails alone", async () => {
  const server = await serve(({ body }, response) => {
    if (body.includes("too long")) response.json({ error: "context length" }, 400);
    else if (body.includes("garbled")) response.end("<html>");
    else if (body.includes("dropped"))
      response.json({ choices: [{ finish_reason: "abort", message: { content: "" } }] });
    else reply(response);
  });
  const samples = ["too long", "fine", "garbled", "dropped"].map((text) => ({
    ...rows[0],
    id: text,
    instruction: text,
  }));
  const { log } = await ask(server, { jsonFile: scratchFile("four.json", samples), maxSamples: 4 });
  expect(log.failed.map(({ cause }) => cause)).toEqual([
    expect.stringMatching(/context length/),
    expect.stringMatching(/not JSON/),
    expect.stringMatching(/"abort"/),
  ]);
  expect(log).toMatchObject({ total: 1, official: null });
});

test("the same 400 for every request ends the run early, and it can be resumed", async () => {
  const refuse = ({ body }, response) =>
    response.json({ error: `Not a multimodal model (request a${body.length}f)` }, 400);
  const first = await serve((request, response) =>
    first.requests.length <= 3 ? reply(response) : refuse(request, response),
  );
  const options = { outputDir: scratch(), maxSamples: 20, concurrency: 1, resume: true, modelName: "mine" };
  await expect(ask(first, options)).rejects.toMatchObject({
    code: "ENDPOINT_UNUSABLE",
    message: expect.stringMatching(/Not a multimodal model.*no sample can succeed/),
  });
  expect(first.requests).toHaveLength(8);
  const second = await serve((_, response) => reply(response));
  expect((await ask(second, options)).log).toMatchObject({ total: 20, failed: [] });
  expect(second.requests).toHaveLength(17);
});

test("a run goes on when only its first samples get a 400, however alike", async () => {
  const samples = Array.from({ length: 12 }, (_, id) => ({
    ...rows[0],
    id,
    instruction: id < 10 ? "too long" : "fine",
  }));
  const server = await serve(({ body }, response) =>
    body.includes("too long") ? response.json({ error: "Bad request" }, 400) : reply(response),
  );
  const { log, notices } = await ask(server, {
    jsonFile: scratchFile("a.json", samples),
    maxSamples: 12,
    concurrency: 1,
  });
  expect([log.total, log.failed.length]).toEqual([2, 10]);
  expect(notices).toMatch(/answers a small image, but refuses some samples/);
});

test("when the server goes away, the journal lets another finish", async () => {
  const first = await serve((_, response) =>
    first.requests.length <= 10 ? reply(response) : first.server.close().closeAllConnections(),
  );
  const options = {
    outputDir: scratch(),
    maxSamples: undefined,
    concurrency: 1,
    retries: 1,
    resume: true,
    modelName: "mine",
  };
  await expect(ask(first, options)).rejects.toMatchObject({ code: "ENDPOINT_UNUSABLE" });
  expect(journalled(options.outputDir)).toHaveLength(10);
  const second = await serve((_, response) => reply(response));
  expect((await ask(second, options)).log).toMatchObject({ total: 66, failed: [] });
  expect(second.requests).toHaveLength(56);
});
