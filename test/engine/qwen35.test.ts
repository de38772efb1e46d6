import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readModelConfig } from "../../src/architectures/read-config.js";
import { elementCount, tensorShapes } from "../../src/architectures/shapes.js";
import { plan } from "../../src/commands/plan/plan.js";
import { cacheSize } from "../../src/engine/memory.js";
import { table } from "../../src/index.js";
import { GIB, MIB, sum } from "../../src/support/units.js";
import { DATA, readJson, scratch, scratchFile, TOY_BENCHMARK, testWithData, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";

const TOYS = ["qwen3.5", "qwen3.5-moe"];

function configWith(change, name = "qwen3.5") {
  const folder = join(scratch(), "model");
  mkdirSync(folder);
  const config = readJson(join(toyModel(name), "config.json"));
  change(config.text_config, config);
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  return folder;
}

describe("the real configurations", () => {
  // The parameters are as transformers counts them, without the layer that predicts further tokens.
  const SIZES = [
    ["Qwen3.5-0.8B", 852_985_920, 18, [1, 2, 4, 8]],
    ["Qwen3.5-27B", 27_356_728_560, 144, [1, 2, 4, 8]],
    ["Qwen3.5-35B-A3B", 35_107_181_936, 60, [1, 2, 4, 8, 16]],
  ];

  testWithData.each(SIZES)("%s has its parameters, and a plan", async (name, parameters, stateMib, splits) => {
    const model = join(DATA, "configs", name);
    expect(sum([...tensorShapes(await readModelConfig(model)).values()].map(elementCount))).toBe(parameters);
    const planned = await plan({ model, gpus: 8, gpuMemory: 80 }, { notify() {} });
    expect(planned).toMatchObject({ tensor_parallel: 1, data_parallel: 8, tensor_parallel_sizes: splits });
    expect(planned.bytes_per_rank.weights).toBe(2 * parameters);
    expect(planned.bytes_per_rank.cache).toBeGreaterThan(4 * stateMib * MIB);
  });

  testWithData("gpu-check's shape is that of Qwen3.5-35B-A3B", async () => {
    const [ours, real] = await Promise.all(
      ["scripts/gpu-check/qwen35-35b-shape", join(DATA, "configs/Qwen3.5-35B-A3B")].map(readModelConfig),
    );
    expect({ ...ours, endTokens: [] }).toEqual({ ...real, endTokens: [] });
  });
});

test("recurrent states and keys share the free memory, and a prefix, a question and an answer always have room", async () => {
  const config = await readModelConfig("scripts/gpu-check/qwen35-35b-shape");
  const work = { imageTokens: 9766, textTokens: 512, batchTokens: 8192, newTokens: 32 };
  const workload = { config, dtype: "bfloat16", storedType: "bfloat16", ops: "fast", ...work };
  const { stateSlots, cacheTokens } = cacheSize(workload, 1, true, 12 * GIB);
  expect(stateSlots).toBeGreaterThan(32);
  expect((stateSlots + 2) * 60 * MIB + cacheTokens * 20_480).toBeLessThan(8 * GIB);
  expect(cacheSize(workload, 1, true, 0).stateSlots).toBe(3);
});

test("a CPU's cache lets long answers share their steps, but leaves most of the memory to others", async () => {
  const config = await readModelConfig("scripts/gpu-check/qwen35-35b-shape");
  const work = { imageTokens: 1000, textTokens: 200, batchTokens: 2048 };
  const workload = { config, dtype: "bfloat16", storedType: "bfloat16", ops: "fast", ...work };
  const tokensFor = (newTokens) => cacheSize({ ...workload, newTokens }, 1, false, 64 * GIB).cacheTokens;
  expect(tokensFor(11)).toBeLessThan(6000);
  expect(tokensFor(256)).toBeGreaterThan(12 * (1000 + 200 + 256));
  expect(tokensFor(32_768) * 20_480).toBeLessThan(16 * GIB);
});

test.each([
  [(text) => Object.assign(text, { linear_conv_kernel_dim: 3 }), /linear_conv_kernel_dim.*only 4 is supported/],
  [(text) => Object.assign(text, { linear_num_value_heads: 6 }), /linear_num_value_heads is not a multiple/],
  [(text) => Object.assign(text, { linear_key_head_dim: 6 }), /linear_key_head_dim.*multiple of 4/],
  [(text) => text.layer_types.pop(), /layer_types.*num_hidden_layers/],
  [(text) => Object.assign(text, { attn_output_gate: false }), /attn_output_gate/],
  [(text) => Object.assign(text.rope_parameters, { rope_type: "yarn" }), /rope_type/],
  [(text) => Object.assign(text, { intermediate_size: undefined }), /intermediate_size is missing/],
  [(_, all) => Object.assign(all, { model_type: "qwen3_next" }), /"qwen3_next" is not supported.*--endpoint/],
])("a configuration that would be run wrongly is refused (%#)", async (change, message) => {
  await expect(readModelConfig(configWith(change))).rejects.toThrow(message);
});

test("deepstack layers in the configuration count for nothing, as in transformers", async () => {
  const folder = configWith((_, all) => Object.assign(all.vision_config, { deepstack_visual_indexes: [0] }));
  cpSync(join(toyModel("qwen3.5"), "generation_config.json"), join(folder, "generation_config.json"));
  expect(await readModelConfig(folder)).toEqual(await readModelConfig(toyModel("qwen3.5")));
});

test.each(TOYS)("%s thinks as the reference does", async (name) => {
  const [log] = await evaluateToy({ model: toyModel(name), thinking: true });
  // The response begins with the tag that the prompt opened.
  const expected = referenceAnswers(name, "thinking").map((row) => ({ ...row, response: `<think>\n${row.response}` }));
  expectReferenceAnswers(log, expected);
  expect(log.correct).toBeGreaterThan(60);
});

// With these, a prefill is cut within the convolution's window, and a replayed step starts at its prefix's state.
test.each([
  [1, "fast"],
  [2, "fast"],
  [2, "rehearsal"],
  [17, "rehearsal"],
])("a budget of %i tokens gives the same answers with the %s ops", async (maxBatchTokens, ops) => {
  const [log] = await evaluateToy({ model: toyModel("qwen3.5"), device: "cpu", ops, maxBatchTokens, maxSamples: 7 });
  expectReferenceAnswers(log, referenceAnswers("qwen3.5").slice(0, 7));
});

test("more questions on one screenshot than there are slots for states", async () => {
  const [row] = readJson(TOY_BENCHMARK.jsonFile);
  const ids = Array.from({ length: 300 }, (_, index) => `copy-${index}`);
  const rows = ids.map((id) => ({ ...row, id }));
  const [log] = await evaluateToy({ model: toyModel("qwen3.5"), jsonFile: scratchFile("many.json", rows) });
  const [answer] = referenceAnswers("qwen3.5");
  expectReferenceAnswers(
    log,
    ids.map((id) => ({ ...answer, id })),
  );
});

test("a run says whether it thinks, and a table tells the two apart", async () => {
  const notices = [];
  const onEvent = (event) => notices.push(event.message);
  const options = { model: toyModel("qwen3.5"), maxSamples: 2, onEvent };
  const logs = [...(await evaluateToy(options)), ...(await evaluateToy({ ...options, thinking: true }))];
  expect(notices.join().match(/Thinking: \w+/g)).toEqual(["Thinking: off", "Thinking: on"]);
  expect((await table(logs)).rows.map(({ name }) => name)).toEqual(["qwen3.5", "qwen3.5 (thinking)"]);
});

test("bench runs the hybrid MoE from its config.json alone", async () => {
  const flags = ["--random-weights", "--synthetic", "320x192", "-n", "2", "--json"];
  const { stdout, status } = await cliInProcess(["bench", "-m", configWith(() => {}, "qwen3.5-moe"), ...flags]);
  expect(status).toBe(0);
  expect(JSON.parse(stdout).samples).toHaveLength(2);
});
