import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { Processor } from "../../src/grounding/processor.js";
import { evaluate } from "../../src/index.js";
import { findPreset } from "../../src/options/presets.js";
import { runOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { readJson, scratch, scratchCopy, scratchFile, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { serve } from "../helpers/servers";

const settled = (options) => resolveSettings(runOptions, { model: "any", ...options }, () => {});
const fromFile = (name, content) => settled({ promptFile: scratchFile(name, content) });

test.each([
  ["mlfoundations/Gelato-30B-A3B", "gelato-30b"],
  ["mlfoundations/Gelato-UI-TARS-1.5-7B@main", "gelato-ui-tars"],
  ["/models/GTA1-7B-2507/", "gta1"],
  ["Salesforce/GTA1-7B-2507", "gta1"],
  ["HelloKKMe/GTA1-32B", "gta1"],
  ["Salesforce/GTA1-7B", "salesforce-gta1"],
  ["Salesforce/GTA1-32B@main", "salesforce-gta1"],
  ["hub/models--Salesforce--GTA1-7B/snapshots/0a1b", "salesforce-gta1"],
  ["vocaela/KV-Ground-8B-BaseGuiOwl1.5-0315", "kv-ground"],
  ["vocaela/KV-Ground-4B-BaseQw3vl", "kv-ground"],
  ["Tongyi-MAI/MAI-UI-8B", "mai-ui"],
  ["inclusionAI/UI-Venus-Ground-7B", "ui-venus-ground-7b"],
  ["inclusionAI/UI-Venus-Ground-72B", "ui-venus-ground-72b"],
  ["inclusionAI/UI-Venus-1.5-30B-A3B", "ui-venus-1.5"],
  ["inclusionAI/UI-Venus-2-9b", "ui-venus-2"],
  ["inclusionAI/UI-Venus-Navi-7B", undefined],
  ["Hcompany/Holo1.5-7B", "holo1.5"],
  ["Hcompany/Holo2-30B-A3B", "holo2"],
  ["Hcompany/Holo3-35B-A3B", "holo3"],
  ["Hcompany/Holo-3.1-4B", "holo3"],
  ["ByteDance-Seed/UI-TARS-1.5-7B", "ui-tars-1.5"],
  ["hub/models--Qwen--Qwen2.5-VL-7B-Instruct/snapshots/0a1b", "qwen2.5-vl"],
  ["Qwen/Qwen3-VL-30B-A3B-Instruct", "qwen3-vl"],
  ["runs/Qwen2.5-VL-7B-Instruct/global_step_10", undefined],
  ["acme/Qwen3-VL-8B-Instruct-sft", undefined],
])("%s has the preset %s", (model, preset) => expect(findPreset(model)).toBe(preset));

test.each([
  [{ model: "Salesforce/GTA1-32B" }, "salesforce-gta1"],
  [{ model: "models/GTA1-7B" }, undefined],
  [{ model: "models/GTA1-7B", preset: "gta1" }, "gta1"],
  [{ model: "models/GTA1-7B", promptMode: "gta1" }, "gta1"],
  [{ model: "HelloKKMe/GTA1-7B" }, "gta1"],
  [{ model: "models/GTA1-7B-2507" }, "gta1"],
])("a name that two models bear gets no preset by itself: %j", async (options, preset) =>
  expect((await settled(options)).preset).toBe(preset),
);

test("a flag wins over a preset, and --model-type keeps a published command's meaning", async () => {
  const model = "GTA1-7B-2507";
  expect(await settled({ model })).toMatchObject({ preset: "gta1", pixelSpaceOutput: true, maxPixels: 8_847_360 });
  expect(await settled({ model, pixelSpaceOutput: false, maxPixels: 5e6 })).toMatchObject({
    pixelSpaceOutput: false,
    maxPixels: 5e6,
  });
  for (const flags of [{ modelType: "qwen2.5" }, { preset: "none" }])
    expect(await settled({ model, ...flags })).toMatchObject({
      preset: undefined,
      promptMode: "rows",
      maxPixels: 4e6,
    });
  expect(await settled({ model, modelType: "qwen2.5", preset: "gelato-ui-tars" })).toMatchObject({
    promptMode: "gelato",
  });
});

test("a folder with a known model's name runs with its preset", async () => {
  const model = join(scratch(), "GTA1-7B-2507");
  symlinkSync(toyModel("qwen2.5"), model);
  const [log] = await evaluateToy({ model, promptMode: undefined });
  expectReferenceAnswers(log, referenceAnswers("qwen2.5", "gta1"));
  expect(log.metadata).toMatchObject({ preset: "gta1", pixel_space_output: true });
});

test("the published prompts as files of one's own give the reference's answers", async () => {
  const prompts = readJson("scripts/reference/prompts.json");
  const asText = prompts.gelato[0].content.map(({ text = "{image}" }) => text).join("");
  const files = {
    gta1: scratchFile("gta1.json", prompts.gta1),
    gelato: scratchFile("gelato.txt", `\ufeff${asText}\n`.replaceAll("\n", "\r\n")),
  };
  for (const [mode, promptFile] of Object.entries(files)) {
    const [log] = await evaluateToy({ promptMode: undefined, promptFile });
    expectReferenceAnswers(log, referenceAnswers("qwen3-moe", mode));
    expect(log.metadata.prompt_mode).toBe("custom");
  }
});

test("a prefilled start is continued, and the response holds it", async () => {
  const { gelato } = readJson("scripts/reference/prompts.json");
  const promptFile = scratchFile("prefilled.json", [...gelato, { role: "assistant", content: "(" }]);
  const [log] = await evaluateToy({ promptMode: undefined, promptFile, maxSamples: 9 });
  const expected = referenceAnswers()
    .slice(0, 9)
    .map((answer) => ({ ...answer, tokens: answer.tokens.slice(1), logprobs: answer.logprobs.slice(1) }));
  expectReferenceAnswers(log, expected);
});

// Each response is in the form that the authors' own parser takes, and means the middle of a 2240x1120 screenshot.
test.each(
  [
    [
      "kv-ground",
      '<tool_call>\n{"name": "computer_use", "arguments": {"action": "left_click", "coordinate": [500, 500]}}\n</tool_call>',
      512,
    ],
    ["mai-ui", '<grounding_think>Not [10,20].</grounding_think>\n<answer>\n{"coordinate":[500,500]}\n</answer>', 256],
    ["ui-venus-ground-7b", "[1100,550,1140,570]", 128],
    ["ui-venus-1.5", "[500,500]", 128],
    ["ui-venus-1.5", "[490,480],[510,520]", 128],
    ["ui-venus-2", "[490,480,510,520]", 1024, { enable_thinking: false }],
    ["holo1.5", "Click(1120, 560)", 32],
    ["holo1.5", '{"action":"click_absolute","x":1120,"y":560}', 32],
    ["holo2", '{"x":500,"y":500}', 32, { thinking: false }],
    ["holo3", '{"x": 500, "y": 500}', 32, { enable_thinking: false }],
    ["salesforce-gta1", "pyautogui.click(x=1120, y=560)", 512],
  ].map(([preset, content, tokens, thinking]) => ({ preset, content, tokens, thinking })),
)(
  "$preset asks as its authors do, reads $content, and says that the words are ours",
  async ({ preset, content, tokens, thinking }) => {
    const { url, requests } = await serve((_, response) => response.json({ choices: [{ message: { content } }] }));
    const create = { width: 2240, height: 1120, channels: 3, background: "white" };
    const image = await sharp({ create }).png().toBuffer();
    const notices = [];
    const [log] = await evaluate({
      ...{ model: "served", endpoint: url, preset, onEvent: ({ message }) => notices.push(message) },
      samples: [{ image, instruction: "Save it.", bbox_xyxy: [1119, 559, 1121, 561] }],
    });
    const { messages, max_tokens, chat_template_kwargs } = JSON.parse(requests[0].body);
    const parts = messages.at(-1).content;
    expect([log.correct, max_tokens, chat_template_kwargs]).toEqual([1, tokens, thinking]);
    expect(parts[0].type).toBe(preset === "mai-ui" ? "text" : "image_url");
    // The first UI-Venus adds its own full stop to the instruction's.
    expect(parts.find(({ text }) => text).text).toMatch(/ground-7b/.test(preset) ? /Save it\.\./ : /Save it\.(?!\.)/);
    for (const said of [notices, log.metadata.notes])
      expect(said).toContainEqual(expect.stringMatching(/in our own words.*--prompt-file .* in \S+\/\S+/));
  },
);

test("a preset's floor gives way to a lower budget, and its thinking to the flag", async () => {
  expect(await settled({ preset: "ui-venus-ground-7b" })).toMatchObject({ minPixels: 2e6, maxPixels: 4.8e6 });
  expect((await settled({ preset: "ui-venus-ground-7b", maxPixels: 1e6 })).minPixels).toBeUndefined();
  expect(await settled({ preset: "holo3", thinking: true })).toMatchObject({ thinking: true, maxNewTokens: 4096 });
});

test("--drop-full-stop changes what the engine is asked, and not what the log calls the sample", async () => {
  const rows = readJson(TOY_BENCHMARK.jsonFile).slice(0, 6);
  const stopped = rows.map((row) => ({ ...row, instruction: `${row.instruction}.` }));
  const [log] = await evaluateToy({ jsonFile: scratchFile("b.json", stopped), dropFullStop: true });
  expectReferenceAnswers(log, referenceAnswers().slice(0, 6));
  expect(log.sample_results[0].instruction).toBe(stopped[0].instruction);
});

test("a template whose switch is called thinking, as Holo2's is, heeds it", async () => {
  const folder = scratchCopy("test/fixtures/qwen3.5-processor");
  const template = "<|image_pad|>{% if thinking is not defined or thinking %}<think>{% else %}ready{% endif %}";
  writeFileSync(join(folder, "chat_template.jinja"), template);
  const { prompt } = await settled({ preset: "holo2" });
  expect((await Processor.open(folder)).probeThinking(prompt)).toEqual({ hasSwitch: true, byDefault: true });
});

test.each(["ui-tars", "qwen2.5-vl", "qwen3-vl"])(
  "the %s prompt places one image, and the instruction as text",
  async (promptMode) => {
    const [processor, { imageToken }] = await Promise.all([Processor.open(toyModel()), readModelConfig(toyModel())]);
    const { prompt } = await settled({ promptMode });
    const { tail, prefill } = processor.encode(prompt, "<|image_pad|> {width}", { width: 64, height: 32 }, imageToken);
    expect(processor.tokenizer.decode(tail).endsWith(`<|image_pad|> {width}\nassistant\n${prefill}`)).toBe(true);
  },
);

test("a prompt that cannot work is refused", async () => {
  await expect(fromFile("a.txt", "Click it")).rejects.toThrow(/a.txt has no \{instruction\}/);
  await expect(fromFile("a.txt", "{image}{image}{instruction}")).rejects.toThrow(/more than one image/);
  await expect(fromFile("a.json", { role: "user" })).rejects.toThrow(/must be a list/);
  await expect(settled({ promptFile: "a.txt", promptMode: "gta1" })).rejects.toThrow(
    /only one of --prompt-mode and --prompt-file/,
  );
});
