import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { elementCount, tensorShapes } from "../../src/architectures/shapes.js";
import { DATA, editJson, RELEASED_TOY, readJson, scratch, scratchCopy, testWithData, toyModel } from "../helpers/files";
import { rewritten, separateExperts } from "../helpers/layouts";
import { cli, evaluateToy, expectReferenceAnswers, referenceAnswers, TOY_FLAGS } from "../helpers/runs";
import { onSharedRanks } from "../helpers/sweeps";
import { transposed } from "../programs/safetensors.js";

const testOnRanks = onSharedRanks({ maxSamples: 6 });
const expectUnchanged = (log, name) => expectReferenceAnswers(log, referenceAnswers(name).slice(0, 6));

/** Declares a test that the toy `name`, as `makeModel` stores it, has the answers that it had. */
const testLayout = (title, name, makeModel) => testOnRanks(title, makeModel, (log) => expectUnchanged(log, name));

testLayout("one tensor per expert", "qwen3-moe", () => rewritten("qwen3-moe", separateExperts));

testLayout("as transformers 5 saves: transposed experts, one of them square, and moved settings", "qwen3-moe", () => {
  const model = rewritten(
    "qwen3-moe",
    (key, tensor) => [[key, key.includes(".experts.") ? transposed(tensor) : tensor]],
    RELEASED_TOY,
  );
  editJson(join(model, "config.json"), (config) => {
    const { rope_scaling, rope_theta, num_experts, ...text } = config.text_config;
    config.text_config = { ...text, num_local_experts: num_experts, rope_parameters: { ...rope_scaling, rope_theta } };
  });
  const preprocessor = join(model, "preprocessor_config.json");
  writeFileSync(join(model, "processor_config.json"), JSON.stringify({ image_processor: readJson(preprocessor) }));
  rmSync(preprocessor);
  return model;
});

for (const [how, visual, text, flat] of [
  ["short names and a flat configuration", "visual.", "model.", true],
  ["long names and a nested configuration", "model.visual.", "model.language_model.", false],
])
  testLayout(`Qwen2.5-VL with ${how}`, "qwen2.5", () => {
    const rename = (key) =>
      key.replace(/^(model\.)?visual\.|^model\.(language_model\.)?/, (old) => (old.includes("visual") ? visual : text));
    const model = rewritten("qwen2.5", (key, tensor) => [[rename(key), tensor]]);
    editJson(join(model, "config.json"), ({ text_config, vision_config, model_type, image_token_id }) => ({
      ...(flat ? text_config : { text_config }),
      ...{ vision_config, model_type, image_token_id },
    }));
    return model;
  });

for (const [how, text, visual] of [
  ["a repeated language_model", "model.language_model.language_model.language_model.", "model.visual."],
  ["the tower under language_model", "model.language_model.language_model.", "model.language_model.visual."],
  ["vLLM's names", "language_model.model.", "visual."],
])
  testLayout(`${how}, and a multi-token head that is skipped`, "qwen3", () => {
    const rename = (key) => key.replace("model.language_model.", text).replace(/^model\.visual\./, visual);
    const draft = ["mtp.fc.weight", { shape: [2, 2], values: new Float32Array(4) }];
    return rewritten("qwen3", (key, tensor) => [[rename(key), tensor], draft]);
  });

test("a tensor under two names is refused", async () => {
  const again = (key) => key.replace("model.norm.", "model.language_model.norm.");
  const model = rewritten("qwen3", (key, tensor) => [key, again(key)].map((name) => [name, tensor]));
  await expect(evaluateToy({ model })).rejects.toThrow(/has tensors twice, under two names: model.language_model.norm/);
});

testLayout("a stored lm_head wins over a nested tie_word_embeddings, and inv_freq is skipped", "qwen3-moe", () => {
  const stale = ["model.visual.rotary_pos_emb.inv_freq", { shape: [4], values: new Float32Array(4) }];
  const model = rewritten("qwen3-moe", (key, tensor) => [[key, tensor], stale]);
  editJson(join(model, "config.json"), (config) => {
    config.text_config.tie_word_embeddings = true;
  });
  return model;
});

for (const file of ["chat_template.json", "tokenizer_config.json"])
  testLayout(`the template in ${file}`, "qwen3-moe", () => {
    const model = scratchCopy(toyModel());
    const jinja = join(model, "chat_template.jinja");
    writeFileSync(join(model, file), JSON.stringify({ chat_template: readFileSync(jinja, "utf8") }));
    if (file === "chat_template.json") writeFileSync(jinja, "must lose");
    else rmSync(jinja);
    return model;
  });

test("--processor supplies what the model's folder lacks", async () => {
  const model = scratchCopy(toyModel(), (path) => !/token|template|processor/.test(path.replace(toyModel(), "")));
  const [log] = await evaluateToy({ model, maxSamples: 6, processor: toyModel() });
  expectUnchanged(log, "qwen3-moe");
});

test("a Hub id is found in the Hugging Face cache", async () => {
  const home = scratch();
  const repository = join(home, "hub/models--toys--moe");
  for (const folder of ["refs", "snapshots"]) mkdirSync(join(repository, folder), { recursive: true });
  writeFileSync(join(repository, "refs/main"), "abc123");
  renameSync(scratchCopy(toyModel()), join(repository, "snapshots/abc123"));
  const env = { HF_HOME: home, HF_HUB_CACHE: "", HF_HUB_OFFLINE: "1" };
  const { status, stdout } = await cli([...TOY_FLAGS, "-m", "toys/moe", "-n", "3"], { env });
  expect(stdout).toMatch(/\(3\/3\)[\s\S]*grounding_eval_toy-eval_moe_/);
  expect(status).toBe(0);
});

test("NaN weights fail their samples rather than score them", async () => {
  const model = rewritten("qwen3-moe", (key, tensor) => [
    [key, key === "lm_head.weight" ? { ...tensor, values: tensor.values.fill(Number.NaN) } : tensor],
  ]);
  const [log] = await evaluateToy({ model, maxSamples: 2, maxNewTokens: 2 });
  expect(log.failed.map(({ cause }) => cause)).toEqual(Array(2).fill(expect.stringContaining("not finite")));
});

// The counts are transformers' for the same configurations.
testWithData.each([
  ["Qwen3-VL-30B-A3B-Instruct", 31.07],
  ["Qwen3-VL-2B-Instruct", 2.13],
  ["Qwen2.5-VL-7B-Instruct", 8.29],
])("the real configuration of %s gives %d billion parameters", async (name, billions) => {
  const shapes = tensorShapes(await readModelConfig(join(DATA, "configs", name)));
  expect([...shapes.values()].reduce((total, shape) => total + elementCount(shape), 0) / 1e9).toBeCloseTo(billions, 2);
});
