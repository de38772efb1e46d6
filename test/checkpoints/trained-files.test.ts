// Every file of trained weights is applied once, or the checkpoint is refused.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ARCHITECTURES, editJson, scratch, scratchCopy, toyModel } from "../helpers/files";
import { expectAnswersOf, opened, rewritten } from "../helpers/layouts";
import { evaluateToy, referenceAnswers } from "../helpers/runs";
import { readTensors, writeTensors } from "../programs/safetensors.js";

const adapter = (name) => resolve("test/fixtures/adapters", name);
const [ADAPTER, BASE] = [adapter("all-linear"), toyModel("qwen2.5")];
const isTower = (key) => key.includes("visual.");

async function findingsOf(model, options = {}) {
  const notices = [];
  await opened(model, notices, options);
  return notices.map(({ code }) => code);
}

const expectRefused = (options, code, message) =>
  expect(evaluateToy({ coordinates: "thousandths", ...options })).rejects.toMatchObject({
    code: "INVALID_CHECKPOINT",
    problems: [expect.stringMatching(new RegExp(`${message.source}.*--accept ${code} `))],
  });

function withFiles(folder, ...paths) {
  const copy = scratchCopy(folder);
  for (const path of paths.map((one) => join(copy, one))) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "");
  }
  return copy;
}

describe("ms-swift's vit.safetensors", () => {
  function withTower(change = (tensor) => tensor) {
    const model = scratchCopy(ADAPTER);
    const tower = [...readTensors(BASE)].filter(([key]) => isTower(key));
    const named = tower.map(([key, one]) => [
      `base_model.model.model.${key.replace(/^model\./, "")}`,
      change(one, key),
    ]);
    writeTensors(model, new Map(named), "vit.safetensors");
    return model;
  }
  const reversed = ({ shape, values }) => ({ shape, values: values.toReversed() });

  test("replaces the base's tower", () => {
    const baseModel = rewritten("qwen2.5", (key, tensor) => [[key, isTower(key) ? reversed(tensor) : tensor]]);
    return expectAnswersOf(ADAPTER, { model: withTower(), baseModel });
  });

  test("is in the fingerprint", async () => {
    const models = [ADAPTER, withTower(), withTower(reversed)];
    const checkpoints = await Promise.all(models.map((model) => opened(model)));
    expect(new Set(checkpoints.map(({ fingerprint }) => fingerprint)).size).toBe(3);
  });

  test("is refused for its zeros, and while it is cut off", async () => {
    const model = withTower((one, key) =>
      key.includes("merger.mlp.2") ? { ...one, values: one.values.fill(0) } : one,
    );
    await expectRefused({ model }, "zero-weights", /vit.safetensors holds only zeros in much of .*merger.mlp.2.weight/);
    const file = join(model, "vit.safetensors");
    writeFileSync(file, readFileSync(file).subarray(0, -1));
    await expect(opened(model)).rejects.toThrow(/vit.safetensors: it is cut off/);
  });
});

describe.each(["non_lora_state_dict.bin", "non_lora_trainables.bin"])("%s", (name) => {
  function withState(fixture) {
    const model = scratchCopy(ADAPTER);
    cpSync(join(adapter("side-file"), fixture), join(model, name));
    return model;
  }

  test("is applied", () => expectAnswersOf(adapter("side-file"), { model: withState("non_lora_state_dict.bin") }));

  test("may have no tensor", async () =>
    expect((await opened(withState("empty.bin"))).fingerprint).toBe((await opened(ADAPTER)).fingerprint));

  test("is refused if it cannot be read", () =>
    expect(opened(withFiles(ADAPTER, name))).rejects.toThrow(`Cannot read the trained weights in`));
});

describe("weights that are not applied", () => {
  test.each([
    [ADAPTER, "merger.bin"],
    [ADAPTER, "pytorch_model.bin"],
    [ADAPTER, "lora_adapter/adapter_config.json"],
    [BASE, "vit.safetensors"],
    [BASE, "non_lora_state_dict.bin"],
    [BASE, "lora_adapter/README.md"],
    [BASE, "adapter_checkpoint/mp_rank_00_adapter.pt"],
  ])("are refused: %#, %s", (folder, path) =>
    expectRefused(
      { model: withFiles(folder, path) },
      "unapplied-weights",
      new RegExp(`${path.split("/")[0]} may hold`),
    ),
  );

  test.each([
    ["model.visual.merger.ln_q.weight", ["unapplied-weights"]],
    ["v_head.summary.weight", []],
    ["mtp.fc.weight", []],
  ])("other safetensors with %s give %j", async (name, codes) => {
    const model = scratchCopy(BASE);
    writeTensors(model, new Map([[name, { shape: [1], values: new Float32Array(1) }]]), "extra.safetensors");
    expect(await findingsOf(model)).toEqual(codes);
  });

  test("a trainer's state is none", async () => {
    const state = "optimizer.pt optimizer.bin scheduler.pt scaler.pt rng_state_0.pth training_args.bin".split(" ");
    expect(await findingsOf(withFiles(ADAPTER, ...state, "pytorch_model_fsdp.bin", "value_head.bin"))).toEqual([]);
    expect(await findingsOf(withFiles(BASE, ...state, "pytorch_model.bin"))).toEqual([]);
  });
});

describe("an adapter beside weights", () => {
  function beside(place, from = ".") {
    const step = scratch();
    cpSync(BASE, join(step, from), { recursive: true });
    cpSync(ADAPTER, join(step, place), { recursive: true });
    return step;
  }

  test.each([
    [".", "."],
    ["lora_adapter", "."],
    ["actor/lora_adapter", "actor/huggingface"],
    ["actor/model/huggingface/adapter", "actor/model/huggingface"],
  ])("in %s may be merged into them already", async (place, from) => {
    const model = beside(place, from);
    await expectRefused({ model }, "merged-adapter", /merged in already.*--base-model/);
    expect(await findingsOf(model, { baseModel: model })).toEqual([]);
    expect(await findingsOf(model, { baseModel: BASE })).toEqual([]);
  });

  test("is applied to them if that is accepted", () =>
    expectAnswersOf(ADAPTER, { model: beside("lora_adapter"), accept: ["merged-adapter"] }));

  test("is applied to them if it names them as its base", async () => {
    const model = beside(".");
    editJson(join(model, "adapter_config.json"), (config) => ({ ...config, base_model_name_or_path: model }));
    expect(await findingsOf(model)).toEqual([]);
  });
});

test("a single file beside shards is refused", async () => {
  const model = scratchCopy(toyModel());
  writeTensors(model, readTensors(model));
  await expectRefused({ model }, "rival-weights", /holds two sets of weights/);
});

test("trained embeddings are refused over a base that both ties and stores its head", async () => {
  const model = scratchCopy(adapter("rslora-patterns"));
  const trained = [...readTensors(toyModel("qwen3"))].filter(([key]) => key.includes("embed_tokens"));
  writeTensors(model, new Map([...readTensors(model), ...trained]), "adapter_model.safetensors");
  const withHead = (key, one) =>
    [key, ...(key.includes("embed_tokens") ? ["lm_head.weight"] : [])].map((name) => [name, one]);
  expect(await findingsOf(model)).toEqual([]);
  await expectRefused({ model, baseModel: rewritten("qwen3", withHead) }, "tied-weights", /replaces only/);
});

describe("zeros", () => {
  test("in half of a shard are refused, and the log says if that was overruled", async () => {
    const model = scratchCopy(toyModel());
    const file = join(model, "model-00002-of-00002.safetensors");
    const bytes = readFileSync(file);
    writeFileSync(file, bytes.fill(0, bytes.length / 2));
    await expectRefused({ model }, "zero-weights", /00002.safetensors holds only zeros/);
    const [log] = await evaluateToy({ model, maxSamples: 1, maxNewTokens: 1, accept: ["zero-weights"] });
    expect(log.findings).toContainEqual(expect.objectContaining({ code: "zero-weights", accepted: true }));
  });

  const padded = (keptRows) => {
    const model = rewritten("qwen3", (key, { shape, values }) => {
      if (!key.includes("embed_tokens")) return [[key, { shape, values }]];
      const longer = new Float32Array(2 * values.length);
      longer.set(values.subarray(0, keptRows * shape[1]));
      return [[key, { shape: [2 * shape[0], shape[1]], values: longer }]];
    });
    editJson(join(model, "config.json"), ({ text_config }) => {
      text_config.vocab_size *= 2;
    });
    return model;
  };

  test("may pad a vocabulary, but not stand for its tokens", async () => {
    expect(await findingsOf(padded(256))).toEqual(["zero-weights"]);
    const [log] = await evaluateToy({ model: padded(512), maxSamples: 2 });
    expect(log.sample_results.map(({ tokens }) => tokens)).toEqual(
      referenceAnswers("qwen3")
        .slice(0, 2)
        .map(({ tokens }) => tokens),
    );
  });
});

test("sound checkpoints have no finding", async () => {
  const kinds = "dora experts whole-modules qwen3.5 qwen3.5-moe".split(" ");
  const fp8 = ["blocks", "compressed-tensors"].map((name) => resolve("test/fixtures/fp8", name));
  for (const model of [...ARCHITECTURES.map(toyModel), ...kinds.map(adapter)])
    expect(await findingsOf(model)).toEqual([]);
  for (const model of fp8) expect(await findingsOf(model, { processor: toyModel() })).toEqual([]);
});
