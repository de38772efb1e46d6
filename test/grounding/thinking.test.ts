import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readAnswer } from "../../src/grounding/answers.js";
import { Processor } from "../../src/grounding/processor.js";
import { isThoughtTag } from "../../src/grounding/thoughts.js";
import { evaluate, loadModel, score } from "../../src/index.js";
import { evaluateOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { sha256 } from "../../src/support/disk/files.js";
import {
  DATA,
  editJson,
  RELEASED_TOY,
  readJson,
  readLines,
  scratch,
  scratchCopy,
  TOY_BENCHMARK,
  testWithData,
  testWithEngine,
  toyModel,
} from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { evaluateToy, expectReferenceAnswers, expectRefusal, referenceAnswers, TOY_FLAGS } from "../helpers/runs";
import { messagesOf, serve } from "../helpers/servers";

const PROCESSOR = "test/fixtures/qwen3.5-processor";
const SIZE = { width: 320, height: 192 };
const settingsOf = (options, notify = () => {}) => resolveSettings(evaluateOptions, { model: "m", ...options }, notify);

async function processorWith(template) {
  const folder = scratchCopy(PROCESSOR);
  writeFileSync(join(folder, "chat_template.jinja"), template);
  return Processor.open(folder);
}

describe("Qwen3.5's processor", () => {
  test("has transformers' tokens, pixel scale and end token, from the files that transformers 5 saves", async () => {
    const processor = await processorWith("any");
    for (const { text, ids } of readLines(join(PROCESSOR, "tokens.jsonl")))
      expect([text, processor.tokenizer.encodeText(text)]).toEqual([text, ids]);
    expect(processor).toMatchObject({ factor: 32, pixelScale: { mean: [127.5, 127.5, 127.5] } });
    expect(processor.tokenizer.decode([processor.endOfTurn()], () => true)).toBe("<|im_end|>");
  });

  testWithData.each([
    ["Qwen3.5-0.8B", false],
    ["Qwen3.5-27B", true],
    ["Qwen3.5-35B-A3B", true],
  ])("renders the real template of %s as transformers does, in every mode", async (name, byDefault) => {
    const processor = await processorWith(readFileSync(join(DATA, "configs", name, "chat_template.jinja")));
    const [image] = processor.tokenizer.encodeTemplate("<|image_pad|>", "none");
    for (const { mode, instruction, thinking, [name]: expected } of readLines(join(PROCESSOR, "prompts.jsonl"))) {
      const { prompt } = await settingsOf({ promptMode: mode, thinking });
      const { head, tail, prefill } = processor.encode(prompt, instruction, SIZE, image, thinking);
      const digest = sha256([...head, image, ...tail].join()).slice(0, 8);
      expect({ mode, instruction, thinking, digest }).toEqual({ mode, instruction, thinking, digest: expected });
      expect(prefill === "<think>\n").toBe(thinking);
      expect(processor.probeThinking(prompt)).toEqual({ hasSwitch: true, byDefault });
    }
  });
});

describe("the settings", () => {
  test.each([
    [{}, 32],
    [{ thinking: false }, 32],
    [{ thinking: true }, 4096],
    [{ thinking: true, preset: "ui-tars-1.5" }, 4096],
    [{ thinking: true, maxNewTokens: 32 }, 32],
  ])("%j allow %d tokens", async (options, tokens) => expect((await settingsOf(options)).maxNewTokens).toBe(tokens));

  test("a prefilled answer gives way to a thought, unless it is the user's own", async () => {
    const notices = [];
    const { prompt } = await settingsOf({ promptMode: "qwen3-vl", thinking: true }, (text) => notices.push(text));
    expect(prompt.map(({ role }) => role)).toEqual(["system", "user"]);
    expect(notices).toContainEqual(expect.stringMatching(/does not prefill/));
    const own = [
      { role: "user", content: "{instruction}" },
      { role: "assistant", content: "(" },
    ];
    await expect(settingsOf({ prompt: own, thinking: true })).rejects.toThrow(/leaves no place for a thought/);
  });
});

describe.each([
  ["gelato", { answerFormat: "gelato" }],
  ["auto", { answerFormat: "auto" }],
  ["parseAnswer", { parseAnswer: (text) => /(\d+),(\d+)/.exec(text)?.slice(1) ?? "refusal" }],
])("read by %s", (_, rules) => {
  const read = (text, ending) =>
    readAnswer(text, { ...rules, thinking: true, includeRefusal: true }, { width: 1000, height: 1000 }, SIZE, ending);

  test.each(["<think>\nNot (1,2), nor a refusal.\n</think>\n\n(500,250)", "Not (1,2).\n</think>\n\n(500,250)"])(
    "the answer of %j follows the thought",
    (text) => expect(read(text, "stop")).toEqual({ kind: "click", point: [500, 250] }),
  );

  test.each([
    "<think>\nPerhaps (1,2), or",
    "<think>\nA refusal?",
    "<think>\nSay <answer>(1,2)</answer>",
    "(1,2)</think>",
  ])("%j has none when it is cut off", (text) => expect(read(text, "length")).toEqual({ kind: "unreadable" }));
});

describe("the engine", () => {
  const OPENS = "{{ '<think>\\n' }}";
  const withTemplateEnd = (end) => {
    const model = scratchCopy(RELEASED_TOY);
    const path = join(model, "chat_template.jinja");
    writeFileSync(path, readFileSync(path, "utf8").trimEnd() + end);
    return model;
  };
  const ON_BY_DEFAULT = `{% if enable_thinking is not defined or enable_thinking %}${OPENS}{% endif %}`;
  const OFF_BY_DEFAULT = `{% if enable_thinking %}${OPENS}{% endif %}`;

  testWithEngine("turns a template's thinking off, and records that", async () => {
    const [log] = await evaluateToy({ model: withTemplateEnd(ON_BY_DEFAULT), maxSamples: 4 });
    expectReferenceAnswers(log, referenceAnswers().slice(0, 4));
    expect(log.metadata).toMatchObject({ thinking: false, max_new_tokens: 32 });
  });

  // The toy has never seen a thought, so it writes its click into one and does not close it.
  testWithEngine("reads no click from an open thought, in a run, in score and in locate", async () => {
    const options = { model: withTemplateEnd(OFF_BY_DEFAULT), thinking: true, maxNewTokens: 12 };
    const [log] = await evaluateToy({ ...options, maxSamples: 4 });
    expect(log.sample_results.map(({ response }) => response)).toContainEqual(
      expect.stringMatching(/^<think>\n\(\d+, ?\d+\)/),
    );
    for (const { errors, metadata } of [log, await score(log)]) expect([errors, metadata.thinking]).toEqual([4, true]);

    const model = await loadModel({ ...options, promptMode: "gelato", threads: 1 });
    const { point } = await model.locate(join(TOY_BENCHMARK.imagesDir, "screen-00.png"), "Click the purple button.");
    const [borrowed] = await evaluate({ ...TOY_BENCHMARK, model, maxSamples: 4 });
    await model.close();
    expect([point, borrowed.errors, borrowed.metadata.thinking]).toEqual([null, 4, true]);
  });

  testWithEngine("ends Qwen3.5's answers at the tokenizer's end token, which its settings leave out", async () => {
    const model = scratchCopy(toyModel("qwen3.5"), (path) => !path.endsWith("generation_config.json"));
    const { id } = readJson(join(model, "tokenizer.json")).added_tokens.find(
      ({ content }) => content === "<|endoftext|>",
    );
    editJson(join(model, "config.json"), (config) => {
      config.eos_token_id = config.text_config.eos_token_id = id;
    });
    const [log] = await evaluateToy({ model, maxSamples: 4 });
    expectReferenceAnswers(log, referenceAnswers("qwen3.5").slice(0, 4));
    expect(log.metadata.thinking).toBe(false);
  });

  test("keeps the tag that ends a thought, even where it is a special token", async () => {
    const folder = scratchCopy(PROCESSOR);
    writeFileSync(join(folder, "chat_template.jinja"), "any");
    editJson(join(folder, "tokenizer.json"), ({ added_tokens }) => {
      for (const token of added_tokens) token.special = true;
    });
    const { tokenizer } = await Processor.open(folder);
    const tokens = tokenizer.encodeTemplate("é</think>(1,2)<|im_end|>", "none");
    expect(tokenizer.decode(tokens, isThoughtTag)).toBe("é</think>(1,2)");
  });

  test.each([
    ["--thinking", "", /has no enable_thinking switch, and opens no thought. Leave out --thinking/],
    ["--thinking", "{# enable_thinking #}", /has no enable_thinking switch/],
    ["--max-new-tokens=32", OPENS, /always opens a thought, so every answer would be cut off.* Pass --thinking/],
    ["--no-thinking", OPENS, /always opens a thought, so --no-thinking cannot be met/],
  ])("refuses %s for a template that ends in %j", async (flag, end, message) => {
    const flags = [...TOY_FLAGS.slice(0, 4), "-m", withTemplateEnd(end), "--prompt-mode", "gelato", flag];
    expectRefusal(await cliInProcess(flags), message);
  });

  /** The first release's journal, whose fingerprint holds the prompt's tokens but not the template. */
  const resumeStored = (options) => {
    const outputDir = scratch();
    copyFileSync("test/fixtures/format-1/journal.jsonl", join(outputDir, "grounding_eval_stored.journal.jsonl"));
    return evaluateToy({ outputDir, resume: true, maxSamples: 12, zoom: 0.5, ...options });
  };

  testWithEngine("resumes a journal from before the option as its template ran it, and not otherwise", async () => {
    const [{ run_id }] = readLines("test/fixtures/format-1/journal.jsonl");
    const model = withTemplateEnd(OFF_BY_DEFAULT);
    expect((await resumeStored({ model }))[0].metadata).toMatchObject({ run_id, thinking: false });
    const [unswitched] = await resumeStored({ model: RELEASED_TOY, thinking: false });
    expect(unswitched.metadata).toMatchObject({ run_id, thinking: null });
    await expect(resumeStored({ model, thinking: true, maxNewTokens: 32 })).rejects.toMatchObject({
      code: "CANNOT_RESUME",
      message: expect.stringContaining("--thinking was false and is now true"),
    });
  });
});

describe("an endpoint", () => {
  const answering = (message, finish_reason = "stop") =>
    serve((_, response) => response.json({ choices: [{ message, finish_reason }] }));
  const sent = (server) => server.requests.map(({ body }) => JSON.parse(body));
  const ask = async (server, options) => {
    const given = { ...TOY_BENCHMARK, model: "served", promptMode: "gelato", maxSamples: 1, endpoint: server.url };
    const [log] = await evaluate({ ...given, ...options });
    return { log, click: log.sample_results[0]?.predicted_click };
  };

  testWithEngine.each([
    [{}, undefined, 32],
    [{ thinking: false }, { enable_thinking: false }, 32],
    [{ thinking: true }, { enable_thinking: true }, 4096],
    [{ model: "Qwen/Qwen3.5-27B" }, { enable_thinking: false }, 32],
    [{ model: "Qwen/Qwen3.6-35B-A3B" }, { enable_thinking: false }, 32],
    [{ modelType: "qwen3.5" }, { enable_thinking: false }, 32],
    [{ model: "Qwen/Qwen3-VL-8B-Instruct" }, undefined, 32],
  ])("with %j is sent %j", async (options, kwargs, tokens) => {
    const server = await answering({ content: "(5,5)" });
    const { log } = await ask(server, options);
    const [{ chat_template_kwargs, max_tokens }] = sent(server);
    expect([chat_template_kwargs, max_tokens]).toEqual([kwargs, tokens]);
    expect(log.metadata.thinking).toBe(kwargs?.enable_thinking ?? null);
  });

  testWithEngine.each([
    ["plain text", { content: "Not (1,2).\n</think>\n\n(500,500)" }, "stop", [160, 96]],
    ["a parsed thought", { content: "(500,500), as", reasoning: "Not (1,2)." }, "length", [160, 96]],
    ["plain text that was cut off", { content: "Perhaps (1,2), or" }, "length", null],
    ["a parsed thought that was cut off", { content: null, reasoning: "Perhaps (1,2)" }, "length", null],
  ])("that thinks may send %s", async (_, message, ending, expected) => {
    const { log, click } = await ask(await answering(message, ending), { thinking: true });
    expect([click, (await score(log)).sample_results[0].predicted_click]).toEqual([expected, expected]);
    expect(log.responses.only_reasoning).toBe(expected ? 0 : 1);
    expect(messagesOf(log, "server-field")).toEqual([]);
  });

  testWithEngine.each([
    [false, { content: "(5,5)", reasoning_content: "Hm." }, /off, but an answer came with a thought/],
    [true, { content: "(5,5)" }, /on, but an answer came without a thought/],
  ])(
    "that ignores thinking: %j draws a note, and is invalid if it keeps doing so",
    async (thinking, message, doubt) => {
      const server = await answering(message);
      const { log: once } = await ask(server, { thinking });
      expect(messagesOf(once, "server-field")).toEqual([expect.stringMatching(doubt)]);
      expect(messagesOf(once, "server-thinking")).toEqual([]);
      const { log } = await ask(server, { thinking, maxSamples: undefined });
      expect([log.total, log.official, messagesOf(log, "server-thinking").length]).toEqual([66, null, 1]);
    },
  );

  testWithEngine.each([
    [false, { content: "<think>\n\n</think>\n\n(5,5)" }, {}],
    [true, { content: "(5,5)" }, { completion_tokens_details: { reasoning_tokens: 40 } }],
  ])("with thinking: %j may send an empty thought, or only count one", async (thinking, message, usage) => {
    const server = await serve((_, response) => response.json({ choices: [{ message }], usage }));
    expect(messagesOf((await ask(server, { thinking })).log, "server-field")).toEqual([]);
  });

  testWithEngine("that thinks unasked until it is cut off is diagnosed", async () => {
    const { log } = await ask(await answering({ content: null, reasoning: "First, I" }, "length"));
    expect(log.findings).toContainEqual(
      expect.objectContaining({ code: "no-click", remedy: expect.stringMatching(/--thinking.* --no-thinking/) }),
    );
  });

  const refusing = (message) =>
    serve(({ body }, response) =>
      body.includes("chat_template_kwargs")
        ? response.json({ error: { message } }, 400)
        : response.json({ choices: [{ message: { content: "(500,500)" } }] }),
    );

  testWithEngine.each([
    "Unrecognized request argument supplied: chat_template_kwargs",
    "Unknown parameter: 'chat_template_kwargs'.",
    "property 'chat_template_kwargs' is unsupported",
  ])("that says %j ends a run that gave the flag", async (message) => {
    await expect(ask(await refusing(message), { thinking: false })).rejects.toMatchObject({
      code: "ENDPOINT_UNUSABLE",
      message: expect.stringContaining("Leave out --thinking and --no-thinking"),
    });
  });

  testWithEngine("that refuses the switch is asked without it, if no flag called for it", async () => {
    const server = await refusing("Unknown parameter: 'chat_template_kwargs'.");
    const { log } = await ask(server, { modelType: "qwen3.5", maxSamples: 4 });
    expect([log.total, log.failed, log.errors]).toEqual([4, [], 0]);
    expect(messagesOf(log, "server-field")).toEqual([expect.stringMatching(/refuses chat_template_kwargs/)]);
  });
});
