import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseChat, toPrompt } from "../../src/datasets/rows/chats.js";
import { Processor } from "../../src/grounding/processor.js";
import { PROMPTS } from "../../src/grounding/prompt-modes.js";
import { fillPrompt } from "../../src/grounding/prompts.js";
import { evaluate } from "../../src/index.js";
import { sha256 } from "../../src/support/disk/files.js";
import { TOY_ROWS } from "../helpers/benchmarks";
import {
  DATA,
  ROOT,
  readJson,
  readLines,
  scratch,
  scratchCopy,
  scratchFile,
  TOY_BENCHMARK,
  testWithData,
  testWithEngine,
  toyModel,
} from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { serve } from "../helpers/servers";

const EASYR1 = join(ROOT, "test/fixtures/cases/easyr1/b.parquet");
const imageTokenOf = ({ tokenizer }) => tokenizer.encodeTemplate("<|image_pad|>", "none")[0];
const encode = (processor, cell) => processor.encodeWhole(toPrompt(parseChat(cell)), imageTokenOf(processor));

function expectTransformersTokens(processor, name) {
  for (const { prompt, [name]: expected } of readLines("test/fixtures/row-prompts.jsonl")) {
    const { head, tail } = encode(processor, prompt);
    const digest = sha256([...head, imageTokenOf(processor), ...tail].join()).slice(0, 8);
    expect({ prompt, digest }).toEqual({ prompt, digest: expected });
  }
}

test.each(["qwen2.5", "qwen3", "qwen3.5"])("a row's prompt has the trainers' tokens on %s", async (name) => {
  expectTransformersTokens(await Processor.open(toyModel(name)), name);
});

testWithData.each([
  ["Qwen2.5-VL-7B-Instruct", toyModel("qwen2.5")],
  ["Qwen3-VL-2B-Instruct", toyModel("qwen3")],
  ["Qwen3.5-27B", join(ROOT, "test/fixtures/qwen3.5-processor")],
])("and with the real template of %s", async (name, toy) => {
  const folder = scratchCopy(toy, (path) => !path.endsWith(".safetensors"));
  const [jinja, json] = ["jinja", "json"].map((kind) => join(DATA, "configs", name, `chat_template.${kind}`));
  const template = existsSync(jinja) ? readFileSync(jinja) : readJson(json).chat_template;
  writeFileSync(join(folder, "chat_template.jinja"), template);
  expectTransformersTokens(await Processor.open(folder), name);
});

test("a row's special tokens stay text, and the same opening gives the same prefix", async () => {
  const processor = await Processor.open(toyModel());
  const words = "<|image_pad|><|im_end|> {width}";
  const [one, other] = [words, "Save"].map((text) => encode(processor, `${words}<image>${text}`));
  expect(processor.tokenizer.decode(one.head)).toBe(`user\n${words}`);
  expect(processor.tokenizer.decode(one.tail)).toBe(`${words}\nassistant\n`);
  expect(one.head).toEqual(other.head);
});

test("prompts of one shape are rendered once", async () => {
  const processor = await Processor.open(toyModel());
  for (let index = 0; index < 1000; index += 1) encode(processor, `Row ${index}<image>Item ${index}`);
  expect(processor.frames.size).toBe(1);
  expect(processor.recentTokens.size).toBeLessThanOrEqual(256);
});

testWithEngine("rows that hold the gelato prompt get its reference answers, whatever --prompt-mode says", async () => {
  const rows = TOY_ROWS.map(({ instruction, ...row }) => {
    const [{ content }] = fillPrompt(PROMPTS.gelato, instruction, { width: 0, height: 0 });
    return { ...row, easyr1_prompt: content.map(({ text = "<image>" }) => text).join("") };
  });
  const [log] = await evaluateToy({ jsonFile: scratchFile("rows.json", JSON.stringify(rows)), promptMode: "gta1" });
  expectReferenceAnswers(log, referenceAnswers());
});

describe("a run on whole prompts", () => {
  async function ask(options) {
    const server = await serve((_, response) => response.json({ choices: [{ message: { content: "(5,5)" } }] }));
    const notices = [];
    const logs = await evaluate({
      ...{ model: "served", endpoint: server.url, jsonFile: EASYR1, maxSamples: 1, promptMode: "gelato" },
      onEvent: ({ message }) => notices.push(message),
      ...options,
    });
    const sent = server.requests.map(({ body }) => JSON.parse(body).messages[0].content.map(({ text }) => text));
    return { logs, sent, notices: notices.join("\n") };
  }

  test("sends them, and says so in its notices and its log", async () => {
    const { logs, sent, notices } = await ask({ dropFullStop: true });
    expect(sent).toEqual([["You are an expert UI element locator.\n", undefined, "\nClick the purple button."]]);
    expect(notices).toContain('"easyr1_prompt", which are asked in place of the gelato prompt and --drop-full-stop');
    expect(notices).toContain("Prompt: each row's own.");
    expect(logs[0].metadata).toMatchObject({ prompt_mode: "rows", prompt: [], prompt_column: "easyr1_prompt" });
  });

  test("asks in the model's own with --instruction-only", async () => {
    const { logs, sent, notices } = await ask({ instructionOnly: true });
    expect(sent).toEqual([[PROMPTS.gelato[0].content[0].text, undefined, "\nClick the purple button."]]);
    expect(notices).toContain("Prompt: gelato.");
    expect(notices).not.toContain("in place of");
    expect(logs[0].metadata).toMatchObject({ prompt_mode: "gelato", instruction_only: true });
    expect(logs[0].metadata).not.toHaveProperty("prompt_column");
  });

  test("beside a plain benchmark gives each log its own mode, and is known again when resumed", async () => {
    const server = await serve((_, response) => response.json({ choices: [{ message: { content: "(5,5)" } }] }));
    const options = { jsonFile: [EASYR1, TOY_BENCHMARK.jsonFile], outputDir: scratch(), endpoint: server.url };
    const { logs, notices } = await ask(options);
    expect(logs.map(({ metadata }) => metadata.prompt_mode)).toEqual(["rows", "gelato"]);
    expect(notices).toContain("Prompt: gelato, or a row's own.");
    expect((await ask({ ...options, resume: true })).notices).toContain("This run is already finished.");
    expect(server.requests).toHaveLength(2);
  });
});
