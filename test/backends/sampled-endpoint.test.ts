import { responsesIn, sampled, seedsIn } from "../helpers/drawing";
import { messagesOf, serve } from "../helpers/servers";

const choicesFor = (seeds) => ({
  choices: seeds.map((seed, index) => ({ index, message: { content: `(5,5) seed ${seed}` } })),
});
/** As vLLM and llama.cpp seed the choices of a request. */
const childSeeds = ({ seed, n = 1 }) => Array.from({ length: n }, (_, index) => seed + index);

async function ask(handle, options = {}) {
  const server = await serve(({ body }, response) => handle(JSON.parse(body), response));
  const served = {
    model: "served",
    modelType: "qwen3",
    promptMode: "gelato",
    endpoint: server.url,
    maxSamples: 3,
    concurrency: 1,
  };
  const log = await sampled({ ...served, answers: 4, temperature: 0.7, ...options });
  const bodies = server.requests.map(({ body }) => JSON.parse(body)).map(({ messages: _, ...fields }) => fields);
  return { log, bodies, notes: messagesOf(log, "server-field").join("\n") };
}

const honest = (request, response) => response.json(choicesFor(childSeeds(request)));
const functionSeeds = async () => seedsIn(await sampled({ answers: 4, maxSamples: 3 }));

test("one request gives all the answers, and leaves no filter to the server", async () => {
  const { log, bodies } = await ask(honest);
  expect(seedsIn(log)).toEqual(await functionSeeds());
  const fields = {
    model: "served",
    temperature: 0.7,
    top_p: 1,
    top_k: -1,
    min_p: 0,
    repetition_penalty: 1,
    repeat_penalty: 1,
    n: 4,
    max_tokens: 32,
    stream: false,
  };
  expect(bodies).toHaveLength(3);
  expect(bodies).toEqual(expect.arrayContaining(seedsIn(log).map(([seed]) => ({ ...fields, seed }))));
});

const refusing = (status, error) => (request, response) =>
  request.n ? response.json({ error }, status) : honest(request, response);

test.each([
  ["ignores n", (request, response) => honest({ seed: request.seed }, response), 12],
  ["gives two at most", ({ seed, n = 1 }, response) => honest({ seed, n: Math.min(n, 2) }, response), 6],
  ["refuses n", refusing(400, "'n' : number must be at most 1"), 13],
  ["refuses n with a 500", refusing(500, "Only one completion choice is allowed"), 13],
  ["copies its seed", ({ seed, n = 1 }, response) => response.json(choicesFor(Array(n).fill(seed))), 12],
  [
    "lists them backwards",
    (request, response) => response.json({ choices: choicesFor(childSeeds(request)).choices.reverse() }),
    3,
  ],
])("a server that %s gives the same answers", async (_, handle, requests) => {
  const { log, bodies } = await ask(handle);
  expect([seedsIn(log), bodies.length]).toEqual([await functionSeeds(), requests]);
});

test("equal choices count once the server has been seen to vary them", async () => {
  let asked = 0;
  const { log, bodies } = await ask((request, response) =>
    response.json(choicesFor(asked++ ? [7, 7, 7, 7] : childSeeds(request))),
  );
  expect([bodies.length, responsesIn(log).flat().length]).toEqual([3, 12]);
});

describe("a server that refuses what OpenAI does not know", () => {
  const strict = (request, response) => {
    const unknown = ["min_p", "top_k", "repetition_penalty", "repeat_penalty"].filter((field) => field in request);
    if (unknown.length === 0) return honest(request, response);
    response.json({ error: { message: `Unrecognized request arguments supplied: ${unknown.join(", ")}` } }, 400);
  };

  test("is asked without it, and the log says so", async () => {
    const { log, notes, bodies } = await ask(strict);
    expect([log.total, bodies.at(-1).n]).toEqual([3, 4]);
    expect(notes).toMatch(/refuses top_k[\s\S]*refuses min_p[\s\S]*refuses repetition_penalty/);
  });

  test("ends the run if the user asked for it", async () => {
    await expect(ask(strict, { topK: 20 })).rejects.toThrow("Leave out --top-k");
    await expect(ask(strict, { repetitionPenalty: 1.1 })).rejects.toThrow("Leave out --repetition-penalty");
  });
});

test("a choice that the server broke off fails its sample", async () => {
  const { log } = await ask((request, response) => {
    const reply = choicesFor(childSeeds(request));
    Object.assign(reply.choices[2], { finish_reason: "abort" });
    response.json(reply);
  });
  expect([log.total, log.failed[0].cause]).toEqual([0, expect.stringContaining('"abort"')]);
});

test("at a temperature of 0, a trainer's other settings change no request", async () => {
  const greedy = (_, response) => response.json(choicesFor([1]));
  const { log, bodies } = await ask(greedy, { answers: 1, temperature: 0, topP: 0.9, topK: -1, seed: 42 });
  expect(JSON.stringify(bodies[0])).toBe('{"model":"served","temperature":0,"max_tokens":32,"stream":false}');
  expect(log.metadata).toMatchObject({ top_p: 1, top_k: null, seed: 0, repetition_penalty: null });
});

test("a penalty goes under vLLM's name and llama.cpp's, for the whole prompt", async () => {
  const greedy = (_, response) => response.json(choicesFor([1]));
  const { log, bodies } = await ask(greedy, { answers: 1, temperature: 0, repetitionPenalty: 1.05 });
  expect(bodies[0]).toMatchObject({ repetition_penalty: 1.05, repeat_penalty: 1.05, repeat_last_n: 65_536 });
  expect(log.metadata.repetition_penalty).toBe(1.05);
});
