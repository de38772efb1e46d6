import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { readModelConfig } from "../src/architectures/read-config.js";
import { Processor } from "../src/grounding/processor.js";
import { presetOfModel } from "../src/options/presets.js";
import { runOptions } from "../src/options/schemas.js";
import { resolveSettings } from "../src/options/settings.js";
import { readJson, scratch, scratchFile, toyModel } from "./helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "./helpers/runs";

const settled = (options) => resolveSettings(runOptions, { model: "any", ...options }, () => {});
const fromFile = (name, content) => settled({ promptFile: scratchFile(name, content) });

test.each([
  ["mlfoundations/Gelato-30B-A3B", "gelato-30b"],
  ["mlfoundations/Gelato-UI-TARS-1.5-7B@main", "gelato-ui-tars"],
  ["/models/GTA1-7B-2507/", "gta1"],
  ["Salesforce/GTA1-7B-2507", "gta1"],
  ["HelloKKMe/GTA1-32B", "gta1"],
  ["Salesforce/GTA1-7B", undefined],
  ["Salesforce/GTA1-32B@main", undefined],
  ["hub/models--Salesforce--GTA1-7B/snapshots/0a1b", undefined],
  ["ByteDance-Seed/UI-TARS-1.5-7B", "ui-tars-1.5"],
  ["hub/models--Qwen--Qwen2.5-VL-7B-Instruct/snapshots/0a1b", "qwen2.5-vl"],
  ["Qwen/Qwen3-VL-30B-A3B-Instruct", "qwen3-vl"],
  ["runs/Qwen2.5-VL-7B-Instruct/global_step_10", undefined],
  ["acme/Qwen3-VL-8B-Instruct-sft", undefined],
])("%s has the preset %s", (model, preset) => expect(presetOfModel(model)).toBe(preset));

test.each([
  [{ model: "Salesforce/GTA1-32B" }, [/is a later model than the preset gta1 is for. Give its own prompt/]],
  [{ model: "models/GTA1-7B" }, [/is taken for GTA1's first release. If it is Salesforce's/]],
  [{ model: "models/GTA1-7B", preset: "gta1" }, []],
  [{ model: "HelloKKMe/GTA1-7B" }, []],
  [{ model: "models/GTA1-7B-2507" }, []],
])("a name that two models bear is warned of: %j", async (options, expected) => {
  const notices = [];
  await resolveSettings(runOptions, options, (notice) => notices.push(notice));
  expect(notices.filter((notice) => notice.startsWith("Warning"))).toEqual(
    expected.map((one) => expect.stringMatching(one)),
  );
});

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
      pixelSpaceOutput: false,
      maxPixels: 4e6,
    });
  expect(await settled({ model, modelType: "qwen2.5", preset: "gelato-ui-tars" })).toMatchObject({
    promptMode: "gelato",
  });
});

test("a folder with a known model's name runs with its preset", async () => {
  const model = join(scratch(), "GTA1-7B");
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
