// The adapters are PEFT's own, and the answers are those of its merge_and_unload: scripts/reference/fixtures/make_adapters.py.
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join, resolve } from "node:path";
import { jest } from "@jest/globals";
import { plan } from "../../src/commands/plan/plan.js";
import { findWidened } from "../../src/engine/checkpoint/weights.js";
import { rankMemory } from "../../src/engine/memory.js";
import { sweep } from "../../src/index.js";
import { editJson, readJson, readLines, scratch, scratchCopy, TOY_BENCHMARK, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { expectAnswersOf, opened, rewritten, separateExperts, storedFormatTests } from "../helpers/layouts";
import { logsIn } from "../helpers/processes";
import { cli, evaluateToy, expectReferenceAnswers, expectRefusal, referenceAnswers, TOY_FLAGS } from "../helpers/runs";
import { commitOf, filesOf, HUB_VARIABLES, serveHub } from "../helpers/servers";
import { loadedToy } from "../helpers/toy-engine";
import { readTensors, transposed, writeTensors } from "../programs/safetensors.js";

const CONFIG = "adapter_config.json";
const WEIGHTS = "adapter_model.safetensors";
const adapter = (name) => resolve("test/fixtures/adapters", name);

/** A copy with other settings, and with each tensor replaced by the entries that `change` gives for it. */
function edited(name, settings = {}, change = undefined) {
  const folder = scratchCopy(adapter(name));
  editJson(join(folder, CONFIG), (config) => ({ ...config, ...settings }));
  if (change)
    writeTensors(folder, new Map([...readTensors(folder)].flatMap(([key, one]) => change(key, one))), WEIGHTS);
  return folder;
}

/** EasyR1's. */
function trainersStep() {
  const step = scratchCopy(adapter("step"));
  const filter = (path) => !path.includes(".safetensors");
  cpSync(toyModel("qwen2.5"), join(step, "actor/huggingface"), { recursive: true, filter });
  return step;
}

describe("the answers of merge_and_unload", () => {
  const onOneRank = storedFormatTests();
  const onTwoRanks = storedFormatTests({ tensorParallel: 2 });
  const unpacked = storedFormatTests({ tensorParallel: 2, ops: "plain" });

  for (const kind of ["all-linear", "rslora-patterns", "dora", "experts", "whole-modules", "qwen3.5", "qwen3.5-moe"]) {
    onOneRank(`${kind} on one rank`, adapter(kind));
    onTwoRanks(`${kind} on two ranks`, adapter(kind));
  }
  for (const kind of ["dora", "experts"]) unpacked(`${kind} with unpacked weights, as on a GPU`, adapter(kind));

  // These answers are of the model that was trained. Its merge would put each delta into both matrices.
  for (const kind of ["embedding", "head", "both", "ensured", "saved-embedding", "saved-ensured"]) {
    onOneRank(`tied-${kind}`, adapter(`tied-${kind}`));
    test(`tied-${kind} draws no notice`, async () => {
      const notices = [];
      await opened(adapter(`tied-${kind}`), notices);
      expect(notices).toEqual([]);
    });
  }

  for (const [how, change] of [
    ["transposed", (key, tensor) => [[key, key.includes(".experts.") ? transposed(tensor) : tensor]]],
    ["one by one", separateExperts],
  ]) {
    const makeModel = () => edited("experts", { base_model_name_or_path: rewritten("qwen3-moe", change) });
    onTwoRanks(`experts that the base stores ${how}`, adapter("experts"), makeModel);
    unpacked(`experts that the base stores ${how}, unpacked`, adapter("experts"), makeModel);
  }

  test("a base's stored head wins over a nested tie_word_embeddings", () => {
    const baseModel = scratchCopy(toyModel());
    editJson(join(baseModel, "config.json"), (config) => {
      config.text_config.tie_word_embeddings = true;
    });
    return expectAnswersOf(adapter("dora"), { baseModel });
  });

  onOneRank("a trained copy that is saved beside its original", adapter("whole-modules"), () => {
    const both = (key, tensor) =>
      key.endsWith("lm_head.weight")
        ? [
            [key.replace("weight", "modules_to_save.weight"), tensor],
            [key.replace("weight", "original_module.weight"), readTensors(toyModel("qwen2.5")).get("lm_head.weight")],
          ]
        : [[key, tensor]];
    return edited("whole-modules", {}, both);
  });

  onOneRank("experts whose inputs PEFT took for their outputs", adapter("experts"), () => {
    const tensors = readTensors(adapter("experts"));
    const flip = ({ shape, values }, [first, second]) =>
      transposed({ shape: [shape[0], first, second], values }).values;
    const exchange = (key, tensor) => {
      if (!key.includes(".experts.")) return [[key, tensor]];
      const [a, b] = ["A", "B"].map((factor) => tensors.get(key.replace(/lora_[AB]/, `lora_${factor}`)));
      const [[stacked, inputs], [outputs]] = [a.shape, b.shape];
      const asMatrix = ({ shape, values }) => transposed({ shape: [1, ...shape], values }).values;
      const rank = stacked / 8;
      return key.includes("lora_A")
        ? [[key, { shape: [stacked, outputs], values: asMatrix({ shape: b.shape, values: flip(b, [rank, 8]) }) }]]
        : [[key, { shape: [inputs, stacked], values: flip({ shape: [inputs], values: asMatrix(a) }, [8, rank]) }]];
    };
    return edited("experts", {}, exchange);
  });
});

describe("where the adapter and its base are", () => {
  test("the log names both", async () => {
    expect(await expectAnswersOf(adapter("all-linear"))).toMatchObject({
      adapter_path: adapter("all-linear"),
      base_model: "toy/checkpoints/qwen2.5",
      base_model_commit: null,
      stored_format: "safetensors",
    });
  });

  test.each([".", "lora_adapter", "adapter"])("beside weights that are said to be the base, in %s", async (place) => {
    const model = scratchCopy(toyModel("qwen2.5"));
    cpSync(edited("all-linear", { base_model_name_or_path: "/gone" }), join(model, place), { recursive: true });
    const metadata = await expectAnswersOf(adapter("all-linear"), { model, baseModel: model });
    expect(metadata).toMatchObject({ adapter_path: join(model, place), base_model: model });
  });

  test("in EasyR1's step, in verl's, and in EasyR1's once its merger has run", async () => {
    const step = trainersStep();
    const actor = join(step, "actor");
    expect(await expectAnswersOf(step, { tensorParallel: 2 })).toMatchObject({
      stored_format: "fsdp",
      adapter_path: actor,
    });
    await expectAnswersOf(step, { model: join(actor, "lora_adapter"), baseModel: step });
    expect((await expectAnswersOf(step, { baseModel: toyModel("qwen2.5") })).stored_format).toBe("safetensors");

    rmSync(join(actor, "lora_adapter"), { recursive: true });
    await expect(opened(step)).rejects.toThrow(/holds a LoRA adapter, but neither .* lora_train_meta.json/);
    writeFileSync(join(actor, "lora_train_meta.json"), '{"r": 2, "lora_alpha": 4, "task_type": "CAUSAL_LM"}');
    await expectAnswersOf(step);

    const merged = trainersStep();
    const { fingerprint } = await opened(merged);
    cpSync(toyModel("qwen2.5"), join(merged, "actor/huggingface"), { recursive: true });
    expect((await opened(merged)).fingerprint).toBe(fingerprint);
  });

  test("on the Hub, where a wrong base is refused before its weights are fetched", async () => {
    const hub = await serveHub({
      "acme/adapter": filesOf(edited("experts", { base_model_name_or_path: "acme/base" })),
      "acme/base": filesOf(toyModel()),
      "acme/other": filesOf(toyModel("qwen2.5")),
    });
    const env = { ...HUB_VARIABLES, HF_ENDPOINT: hub.url, HF_HOME: scratch() };
    const flags = [...TOY_FLAGS, ..."-m acme/adapter --include-refusal -n 4 --max-new-tokens 8".split(" ")];
    expectRefusal(await cli([...flags, "--base-model", "acme/other"], { env }), /is not for acme\/other/);
    expect(hub.requests.filter(({ url }) => /acme\/other.*\.safetensors$/.test(url))).toEqual([]);

    const [log] = logsIn((await cli(flags, { env })).cwd);
    expectReferenceAnswers(log, readLines(join(adapter("experts"), "expected.jsonl")));
    expect(log.metadata).toMatchObject({
      adapter_path: "acme/adapter",
      model_commit: commitOf("acme/adapter"),
      base_model: "acme/base",
      base_model_commit: commitOf("acme/base"),
    });
    expect((await cli(flags, { env: { ...env, HF_HUB_OFFLINE: "1" } })).status).toBe(0);
  });

  test("a template beside the adapter wins, and the base gives the rest", async () => {
    const model = edited("dora");
    const template = readFileSync(join(toyModel(), "chat_template.jinja"), "utf8");
    writeFileSync(join(model, "chat_template.jinja"), `Save${template}`);
    const heads = await Promise.all(
      [model, adapter("dora")].map(async (one) => (await opened(one)).encode("", { width: 32, height: 32 }).head),
    );
    expect(heads[0].length).toBeGreaterThan(heads[1].length);
    expect(heads[0].slice(-heads[1].length)).toEqual(heads[1]);
  });

  test("plan takes the base's configuration", async () => {
    const planOf = (options) => plan({ gpus: 2, gpuMemory: 80, ...options }, { notify: () => {} });
    expect(await planOf({ model: adapter("dora") })).toEqual(await planOf({ model: toyModel() }));
    const baseModel = toyModel("qwen3");
    expect(await planOf({ model: adapter("dora"), baseModel })).toEqual(await planOf({ model: baseModel }));
  });
});

test("the fingerprint follows the adapter's bytes, its alpha and its base, and not their folders", async () => {
  const nudged = (key, { shape, values }) => [[key, { shape, values: values.with(0, values[0] + 1) }]];
  const runs = [
    [adapter("dora")],
    [edited("dora", { lora_dropout: 0.5 }), scratchCopy(toyModel())],
    [edited("dora", {}, nudged)],
    [edited("dora", { lora_alpha: 5 })],
    [edited("dora", { use_rslora: true })],
    [adapter("dora"), rewritten("qwen3-moe", nudged)],
    [toyModel()],
  ];
  const [first, copy, ...others] = await Promise.all(
    runs.map(async ([model, baseModel]) => (await opened(model, [], { baseModel })).fingerprint),
  );
  expect(copy).toBe(first);
  expect(new Set([first, ...others]).size).toBe(others.length + 1);
});

test("the estimate of a rank's weights counts the merged matrices as float32", async () => {
  const loadedBytes = async (model) => (await loadedToy("", { model })).weightBytes;
  for (const model of ["experts", "tied-embedding"].map(adapter)) {
    const { config, tensors } = (await opened(model)).files;
    const workload = { config, dtype: "float32", ops: "fast", storedType: "bfloat16" };
    const estimates = [undefined, findWidened(tensors)].map((widened) =>
      rankMemory({ ...workload, widened }, 1, false),
    );
    const base = readJson(join(model, CONFIG)).base_model_name_or_path;
    const growth = (await loadedBytes(model)) - (await loadedBytes(base));
    // The engine stacks v_proj with the adapted k_proj, and so widens that too.
    expect((estimates[1].weights - estimates[0].weights) / growth).toBeCloseTo(1, 1);
  }
});

test("an adapter that has not been trained yet gives the base's answers, and no finding", async () => {
  const zeroB = (key, { shape, values }) => [
    [key, { shape, values: key.includes("lora_B") ? values.fill(0) : values }],
  ];
  const [log] = await evaluateToy({ model: edited("experts", {}, zeroB), maxSamples: 4 });
  expectReferenceAnswers(log, referenceAnswers().slice(0, 4));
  expect(log.findings.filter(({ code }) => code.includes("weights"))).toEqual([]);
});

test("a sweep with --base-model runs a checkpoint without an adapter on its own weights", async () => {
  const [model, notices] = [[toyModel("qwen3"), adapter("experts")], []];
  const onEvent = ({ message }) => notices.push(message);
  const options = { ...TOY_BENCHMARK, promptMode: "gelato", threads: 1, maxSamples: 1, outputDir: scratch() };
  const { logs, failures } = await sweep({ ...options, model, baseModel: toyModel(), onEvent });
  expect(failures).toEqual([]);
  const [baseline, adapted] = logs.map(readJson);
  expect(baseline.metadata).toMatchObject({ model_path: model[0], model_type: "qwen3" });
  expect(adapted.metadata.adapter_path).toBe(model[1]);
  expect(notices).toContain(
    `--base-model has no effect, since ${model[0]} has no LoRA adapter. It runs with its own weights.`,
  );
});

test("a sweep over adapters reads their base only to load it", async () => {
  const baseModel = scratchCopy(toyModel());
  const model = [edited("dora"), edited("experts"), edited("experts", { lora_alpha: 1 })];
  writeFileSync(join(model[2], "chat_template.jinja"), `{# #}${readFileSync(join(baseModel, "chat_template.jinja"))}`);
  const handle = await open(join(baseModel, "config.json"));
  const spy = jest.spyOn(Object.getPrototypeOf(handle), "read");
  await handle.close();
  const options = { ...TOY_BENCHMARK, promptMode: "gelato", threads: 1, maxSamples: 1, outputDir: scratch() };
  const { logs } = await sweep({ ...options, model, baseModel });
  const reads = [...spy.mock.calls];
  spy.mockRestore();
  expect(logs).toHaveLength(3);
  const gateUpBytes = 8 * 64 * 144 * 2; // of each of the toy's 4 layers
  expect(reads.filter(([, , length]) => length === gateUpBytes)).toEqual([]);
});

describe("refusals", () => {
  test("an adapter for another base, in one message", async () => {
    const result = await cliInProcess([...TOY_FLAGS, "-m", adapter("experts"), "--base-model", toyModel("qwen2.5")]);
    expectRefusal(result, /^gelato-eval: The adapter in .* is not for .*qwen2\.5: its .* It names toy.*--base-model/m);
    expect(result.stderr).not.toMatch(/Loading|problems/);
  });

  test.each([
    [{ peft_type: "IA3" }, /peft_type is "IA3".*--endpoint/],
    [{ layer_replication: [[0, 2]] }, /sets layer_replication.*merge_and_unload/],
    [{ trainable_token_indices: [0] }, /sets trainable_token_indices/],
    [{ lora_bias: true }, /sets lora_bias/],
    [{ kasa_config: {} }, /sets kasa_config/],
    [{ init_lora_weights: "pissa_niter_4" }, /"pissa_niter_4", which also changes the base's weights/],
    [{ lora_alpha: 0 }, /lora_alpha is 0, as verl's merger leaves it/],
    [{ use_dora: true }, /sets use_dora, but .* has no lora_magnitude_vector/],
    [{ r: 4 }, /a rank of 4, but its weights have 2/],
    [{ alpha_pattern: { "(?P<a>q)": 1 } }, /cannot read the pattern/],
    [{ base_model_name_or_path: null }, /names no base model.*--base-model/],
    [{ base_model_name_or_path: "/gone/base" }, /names the base \/gone\/base.*does not exist.*--base-model/],
    [{ base_model_name_or_path: adapter("dora") }, /has an adapter of its own/],
  ])("%j", (settings, message) =>
    expect(opened(edited("experts", settings))).rejects.toMatchObject({
      code: "INVALID_CHECKPOINT",
      problems: [expect.stringMatching(message)],
    }),
  );

  test.each([
    [
      "no B",
      (key, tensor) => (key.includes("0.self_attn.k_proj.lora_B") ? [] : [[key, tensor]]),
      /lacks its A or its B/,
    ],
    ["empty tensors", (key) => [[key, { shape: [0], values: new Float32Array() }]], /they are empty/],
    ["more layers", (key, tensor) => [[key.replace("layers.3", "layers.4"), tensor]], /the model has no such weight/],
    [
      "a tensor of no known kind",
      (key, one) => [
        [key, one],
        ["base_model.model.lm_head.lora_E", one],
      ],
      /lora_E/,
    ],
  ])("an adapter with %s", (_, change, message) =>
    expect(opened(edited("experts", {}, change))).rejects.toThrow(message),
  );

  test("files that are missing, pickled or cut off", async () => {
    const model = edited("experts");
    const bytes = readFileSync(join(model, WEIGHTS));
    writeFileSync(join(model, WEIGHTS), bytes.subarray(0, -1));
    await expect(opened(model)).rejects.toThrow(/adapter_model.safetensors: it is cut off/);
    rmSync(join(model, WEIGHTS));
    await expect(opened(model)).rejects.toThrow(/there is no .*adapter_model.safetensors/);
    writeFileSync(join(model, "adapter_model.bin"), "");
    await expect(opened(model)).rejects.toThrow(/only as adapter_model.bin/);
    rmSync(join(model, CONFIG));
    await expect(opened(model)).rejects.toThrow(/has an adapter's weights, but no adapter_config.json/);
  });

  test("an unknown setting that is switched on, unless that is accepted", async () => {
    const model = edited("experts", { use_newer_idea: true, other_idea: null, third_idea: false });
    await expect(evaluateToy({ model })).rejects.toMatchObject({
      code: "INVALID_CHECKPOINT",
      problems: [expect.stringMatching(/sets "use_newer_idea".*--accept adapter-setting/)],
    });
    await expectAnswersOf(adapter("experts"), { model, accept: ["adapter-setting"] });
  });

  test("--base-model without an adapter", async () =>
    expectRefusal(await cliInProcess([...TOY_FLAGS, "--base-model", toyModel()]), /--base-model has no effect/));
});
