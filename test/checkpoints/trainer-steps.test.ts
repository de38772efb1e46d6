import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { listCheckpoints, stampCheckpoint } from "../../src/commands/sweep/checkpoints.js";
import { sweep, table } from "../../src/index.js";
import { RELEASED_TOY, scratch, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { expectAnswersOf, expectMergedAnswers, opened, rewritten } from "../helpers/layouts";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { readTensors } from "../programs/safetensors.js";
import { writeToyStep } from "../programs/shards.js";

test("three FSDP1 shards of torch 2.8 give the merged checkpoint's answers", () =>
  expectMergedAnswers(writeToyStep(scratch()), RELEASED_TOY, "qwen3-moe"));

test("a step is one model, whichever of its folders names it", async () => {
  const [step, outputDir] = [join(scratch(), "global_step_10"), scratch()];
  cpSync(toyModel(), join(step, "actor/huggingface"), { recursive: true });
  const options = { outputDir, promptMode: "gelato", includeRefusal: true, dtype: "float32", maxSamples: 2 };
  const logs = await evaluateToy({ ...options, model: step });
  const notices = [];
  await sweep({ ...TOY_BENCHMARK, ...options, model: step, onEvent: ({ message }) => notices.push(message) });
  expect(notices).toContain("It is already finished.");

  const jsonFile = join(scratch(), "other.json");
  cpSync(TOY_BENCHMARK.jsonFile, jsonFile);
  logs.push(...(await evaluateToy({ ...options, jsonFile, outputDir: scratch(), model: join(step, "actor") })));
  expect((await table(logs)).rows.map(({ name }) => name)).toEqual(["10"]);
});

test.each([[[]], [["critic", "transfer_queue"]]])(
  "an emptied step with %j is called that, and a glob passes over it",
  async (kept) => {
    const step = join(scratch(), "global_step_5");
    for (const name of [".", ...kept]) mkdirSync(join(step, name), { recursive: true });
    writeFileSync(join(step, "data.pt"), "");
    await expect(opened(step)).rejects.toThrow(/has no weights left/);
    expect(listCheckpoints([join(step, "../global_step_*")])).toEqual([]);
  },
);

test("a step's shards win over the base's weights in its huggingface folder", async () => {
  const [step, notices] = [writeToyStep(scratch()), []];
  const { fingerprint } = await opened(step);
  const other = (key, { shape, values }) => [[key, { shape, values: values.toReversed() }]];
  cpSync(rewritten("qwen3-moe", other, RELEASED_TOY), join(step, "actor/huggingface"), { recursive: true });
  expect((await opened(step, notices)).fingerprint).toBe(fingerprint);
  expect(notices).toMatchObject([{ code: "unused-weights", severity: "note" }]);
  const [log] = await evaluateToy({ model: step, maxSamples: 6 });
  expectReferenceAnswers(log, referenceAnswers().slice(0, 6));
});

describe("verl's adapters", () => {
  const ADAPTER = resolve("test/fixtures/adapters/all-linear");
  const BASE = toyModel("qwen2.5");

  test("of its Megatron back end", async () => {
    const step = scratch();
    const model = join(step, "actor/model/huggingface");
    cpSync(BASE, model, { recursive: true, filter: (path) => !path.includes(".safetensors") });
    const before = stampCheckpoint(step);
    cpSync(ADAPTER, join(model, "adapter"), { recursive: true });
    expect(stampCheckpoint(step)).not.toBe(before);
    expect(await expectAnswersOf(ADAPTER, { model: step })).toMatchObject({ adapter_path: join(model, "adapter") });
  });

  test.each(["lora_train_meta.json", "lora_adapter"])("of an hf_model step with %s", async (settings) => {
    const step = scratch();
    const factors = [...readTensors(ADAPTER)].map(([key, one]) => [key.replace(/weight$/, "default.weight"), one]);
    const wrapped = (key) =>
      `base_model.model.${key.replace(/^model\./, "model.language_model.").replace(/^visual/, "model.visual")}`;
    const model = rewritten("qwen2.5", (key, tensor) => [
      [wrapped(key).replace(/(?<=_proj|qkv)\.(?=weight|bias)/, ".base_layer."), tensor],
      ...factors,
    ]);
    cpSync(model, join(step, "actor/huggingface"), { recursive: true });
    await expect(opened(step)).rejects.toThrow(/holds a LoRA adapter, but neither .* write the latter in \S+actor,/);

    if (settings === "lora_adapter") cpSync(ADAPTER, join(step, "actor", settings), { recursive: true });
    else writeFileSync(join(step, "actor", settings), '{"r": 2, "lora_alpha": 4, "task_type": "CAUSAL_LM"}');
    await expectAnswersOf(ADAPTER, { model: step });
    await expectAnswersOf(ADAPTER, { model: step, baseModel: BASE });
  });
});

test.each([
  ["pytorch_model.bin", ["config.json", "pytorch_model-00001-of-00002.bin"]],
  [".distcp", ["actor/model/huggingface/config.json", "actor/model/dist_ckpt/__0_0.distcp"]],
  [".distcp", ["actor/huggingface/config.json", "actor/dist_ckpt/__0_0.distcp"]],
  [".distcp", ["actor/huggingface/config.json", "actor/model/dist_ckpt/__0_0.distcp"]],
  [".distcp", ["pytorch_model_fsdp_0/__0_0.distcp"]],
  [".distcp", ["__0_0.distcp"]],
])("%s is named when it is refused, in %j", async (format, paths) => {
  const step = scratch();
  for (const path of paths.map((one) => join(step, one))) {
    mkdirSync(dirname(path), { recursive: true });
    if (!path.endsWith("config.json")) writeFileSync(path, "");
    else cpSync(toyModel(), dirname(path), { recursive: true, filter: (one) => !one.includes(".safetensors") });
  }
  await expect(opened(step)).rejects.toThrow(format);
});
