import sharp from "sharp";
import { endpointFactory } from "../../src/backends/endpoint.js";
import { PROMPTS } from "../../src/grounding/prompt-modes.js";
import { serve } from "../helpers/servers";

const SIZE = { width: 28, height: 28 };
const image = await sharp({ create: { ...SIZE, channels: 3, background: "red" } })
  .png()
  .toBuffer();
const ANSWER = { choices: [{ message: { content: "(5,5)" } }] };

beforeEach(() => Object.assign(process.env, { OPENAI_API_KEY: "", AZURE_OPENAI_API_KEY: "" }));

/** A backend on a stand-in, without a run around it. */
async function connect(handle, { path = "", ...settings } = {}) {
  const server = await serve(handle);
  const notices = [];
  const factory = await endpointFactory(
    server.url + path,
    {
      ...{ model: "served", modelType: "qwen2.5", prompt: PROMPTS.gelato, maxPixels: 4e6, maxNewTokens: 32 },
      ...{ concurrency: 4, retries: 1, requestTimeout: 60, ...settings },
    },
    { notify: (message) => notices.push(message) },
  );
  const backend = await factory.create({ pixels: 0, instructionBytes: 0 });
  const ask = () =>
    backend.answer({ image, imageKey: "red", instruction: "Click it.", resized: SIZE }).then(([only]) => only);
  return { ask, notices, requests: server.requests };
}

const call = (name, values) => ({ type: "function", function: { name, arguments: values } });
const text = (words) => ({ type: "text", text: words });

test.each([
  ["a list of parts", { content: [text("(1,"), text("2)")] }, "stop", { text: "(1,2)", finishReason: "stop" }],
  ["null", { content: null }, "length", { text: "", finishReason: "length" }],
  ["an empty list", { content: [] }, null, { text: "" }],
  ["a refusal", { content: null, refusal: "I cannot." }, "stop", { text: "I cannot.", finishReason: "stop" }],
  [
    "SGLang's reasoning",
    { content: "(1,2)", reasoning_content: "(3,4)?" },
    null,
    { text: "(1,2)", reasoning: "(3,4)?" },
  ],
  ["vLLM's reasoning", { content: null, reasoning: "(3,4)?" }, null, { text: "", reasoning: "(3,4)?" }],
  ["reasoning under both names", { reasoning: "Hm", reasoning_content: "Hm" }, null, { text: "", reasoning: "Hm" }],
  [
    "Mistral's thinking parts",
    { content: [{ type: "thinking", thinking: [text("(3,4)"), { type: "reference" }] }, text("(1,2)")] },
    "model_length",
    { text: "(1,2)", reasoning: "(3,4)", finishReason: "length" },
  ],
  [
    "a reasoning part with a text",
    { content: [{ type: "reasoning", text: "(3,4)" }, text("(1,2)")] },
    null,
    { text: "(1,2)", reasoning: "(3,4)" },
  ],
  [
    "tool calls",
    { content: "Moving.", tool_calls: [call("move", '{"to": [3, 4]}'), call("click", { at: [1, 2] })] },
    "tool_calls",
    {
      text:
        'Moving.\n<tool_call>\n{"name": "move", "arguments": {"to": [3, 4]}}\n</tool_call>\n' +
        '<tool_call>\n{"name": "click", "arguments": {"at":[1,2]}}\n</tool_call>',
      finishReason: "stop",
    },
  ],
])("an answer may come as %s", async (_, message, finish_reason, expected) => {
  const { ask, requests } = await connect((_request, response) =>
    response.json({ choices: [{ message, finish_reason }] }),
  );
  const { text, reasoning, finishReason } = await ask();
  expect({ text, reasoning, finishReason }).toEqual(expected);
  expect(requests).toHaveLength(1);
});

test.each([
  ["nothing", { content: "" }, ""],
  [
    "a whole tool call",
    { tool_calls: [call("click", "{}")] },
    '<tool_call>\n{"name": "click", "arguments": {}}\n</tool_call>',
  ],
])("a prefill is not put before %s", async (_, message, expected) => {
  const prompt = PROMPTS["qwen2.5-vl"];
  const { ask } = await connect((_request, response) => response.json({ choices: [{ message }] }), { prompt });
  expect((await ask()).text).toBe(expected);
});

test.each([
  ["is empty", (response) => response.end()],
  ["is cut short", (response) => response.end(JSON.stringify(ANSWER).slice(0, -3))],
  ["has no choices", (response) => response.json({ choices: [] })],
  ["holds only an error", (response) => response.json({ error: { message: "The provider is gone" } })],
])("a 200 that %s is retried", async (_, fail) => {
  const { ask, requests } = await connect((_request, response) =>
    requests.length === 1 ? fail(response) : response.json(ANSWER),
  );
  expect((await ask()).text).toBe("(5,5)");
});

test("a reply that drips meets the deadline", async () => {
  const drip = (_, response) => {
    const timer = setInterval(() => response.write(" "), 20);
    response.on("close", () => clearInterval(timer));
  };
  const { ask } = await connect(drip, { requestTimeout: 0.2, retries: 0 });
  await expect(ask()).rejects.toMatchObject({
    code: "REQUEST_FAILED",
    message: expect.stringContaining("no whole reply came in 0.2 s"),
  });
}, 20_000);

test("OpenAI's reasoning models get max_completion_tokens, and no temperature but a note", async () => {
  const { ask, requests, notices } = await connect(({ body }, response) => {
    const refuse = (message) => response.json({ error: { message, type: "invalid_request_error" } }, 400);
    if (body.includes('"max_tokens"'))
      refuse(
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      );
    else if (body.includes('"temperature"'))
      refuse("Unsupported value: 'temperature' does not support 0 with this model.");
    else response.json(ANSWER);
  });
  expect((await Promise.all([ask(), ask(), ask()])).map(({ text }) => text)).toEqual(Array(3).fill("(5,5)"));
  const before = requests.length;
  await ask();
  expect(requests.slice(before).map(({ body }) => JSON.parse(body).max_completion_tokens)).toEqual([32]);
  expect(notices).toContainEqual(
    expect.objectContaining({ code: "server-field", message: expect.stringContaining("answers are sampled") }),
  );
});

test("a program's own parser gets a tool call's bare arguments", async () => {
  const message = { tool_calls: [call("click", '{"x": 1, "y": 2}')] };
  const { ask } = await connect((_, response) => response.json({ choices: [{ message }] }), {
    parseAnswer: JSON.parse,
  });
  expect((await ask()).text).toBe('{"x": 1, "y": 2}');
});

test("vLLM's complaint of a long prompt does not change the limit's name", async () => {
  const message = "'max_tokens' or 'max_completion_tokens' is too large: 32.";
  const { ask, requests } = await connect((_, response) => response.json({ message }, 400));
  await expect(ask()).rejects.toThrow(message);
  expect(requests).toHaveLength(1);
});

const AZURE = "/openai/deployments/mine?api-version=2024-10-21";
test.each([
  [AZURE, { OPENAI_API_KEY: "one" }, "one", "Bearer one"],
  [AZURE, { OPENAI_API_KEY: "one", AZURE_OPENAI_API_KEY: "two" }, "two", "Bearer two"],
  [AZURE, { OPENAI_API_KEY: "eyJ.entra.token" }, undefined, "Bearer eyJ.entra.token"],
  ["/v1", { AZURE_OPENAI_API_KEY: "two" }, undefined, undefined],
])("%s with %j gets the api-key %s", async (path, keys, apiKey, authorization) => {
  Object.assign(process.env, keys);
  const other = await serve((_, response) => response.json(ANSWER));
  const redirect = (_, response) => response.writeHead(307, { location: other.url }).end();
  const { ask, requests } = await connect(redirect, { path });
  await ask();
  const keysOf = ([{ headers }]) => [headers["api-key"], headers.authorization];
  expect(keysOf(requests)).toEqual([apiKey, authorization]);
  expect(keysOf(other.requests)).toEqual([undefined, undefined]);
  expect(requests[0].url).toBe(path.replace(/\?|$/, "/chat/completions$&"));
});

test.each([200, 401, 400, 503])("a server that quotes the keys in a %i does not get them printed", async (status) => {
  process.env.OPENAI_API_KEY = "SECRET-header";
  const echo = ({ url, headers }, response) =>
    response.json({ error: [url, decodeURIComponent(url), headers.authorization] }, status);
  const { ask, notices } = await connect(echo, {
    path: "/v1?api-version=2024-10-21&api-key=SECRET%2Fquery&sig=SECRET",
  });
  const { message } = await ask().catch((error) => error);
  expect(message).toContain("api-version=2024-10-21&api-key=***&sig=***");
  expect(message + JSON.stringify(notices)).not.toMatch(/SECRET|query/);
});
