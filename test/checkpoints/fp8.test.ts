// The answers are those of the weights that the quantisers' own libraries restore: scripts/reference/fixtures/make_fp8.py.
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { editJson, scratchCopy, toyModel } from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { opened, separateExperts as splitExperts, storedFormatTests } from "../helpers/layouts";
import { expectRefusal, TOY_FLAGS } from "../helpers/runs";
import { readTensors, transposed, writeTensors } from "../programs/safetensors.js";

const fixture = (name) => resolve("test/fixtures/fp8", name);
const processor = toyModel();

function withQuantization(source, settings) {
  const model = scratchCopy(source);
  editJson(join(model, "config.json"), (config) => ({ ...config, quantization_config: settings }));
  return model;
}

function adapterOver(base) {
  const adapter = scratchCopy("test/fixtures/adapters/experts");
  editJson(join(adapter, "adapter_config.json"), (config) => ({ ...config, base_model_name_or_path: base }));
  return adapter;
}

/** `blocks`, with a weight and a scale for each expert's each projection. Every value stays as it is stored. */
function separateExperts() {
  const model = scratchCopy(fixture("blocks"));
  const split = ([key, tensor]) => {
    const [, name, suffix] = /^(.*?)(_scale_inv)?$/.exec(key);
    return splitExperts(name, tensor).map(([own, part]) => [own + (suffix ?? ""), part]);
  };
  writeTensors(model, new Map([...readTensors(model)].flatMap(split)));
  return model;
}

describe.each([{}, { tensorParallel: 2 }, { tensorParallel: 2, ops: "plain" }])("with %j", (options) => {
  const testOnRanks = storedFormatTests({ processor, ...options });
  for (const [name, stored_format] of [
    ["blocks", "fp8"],
    ["compressed-tensors", "compressed-tensors"],
  ])
    testOnRanks(name, fixture(name), undefined, { stored_format });

  testOnRanks("experts one by one", fixture("blocks"), separateExperts);
  testOnRanks("an adapter over fused experts", fixture("blocks-with-adapter"), () => adapterOver(fixture("blocks")));
  testOnRanks("an adapter over experts one by one", fixture("blocks-with-adapter"), () =>
    adapterOver(separateExperts()),
  );

  testOnRanks(
    "experts one by one with their scales still fused, as save_pretrained leaves them",
    fixture("blocks"),
    () => {
      const model = scratchCopy(fixture("blocks"));
      const split = ([key, tensor]) =>
        /\.experts\..*_scale_inv$/.test(key) ? [[key, transposed(tensor)]] : splitExperts(key, tensor);
      writeTensors(model, new Map([...readTensors(model)].flatMap(split)));
      return model;
    },
  );
});

const groups = (weights) => ({ quant_method: "compressed-tensors", config_groups: { group_0: { weights } } });
const FP8 = { type: "float", num_bits: 8, strategy: "channel" };

test.each([
  [{ quant_method: "gptq" }, "GPTQ"],
  [{ quant_method: "bitsandbytes", load_in_4bit: true }, "bitsandbytes"],
  [groups({ type: "int", num_bits: 4, strategy: "group" }), "compressed-tensors, as int4"],
  [groups({ ...FP8, strategy: "group" }), "compressed-tensors, by group"],
  [groups({ ...FP8, symmetric: false }), "compressed-tensors, with zero points"],
  [{ ...groups(FP8), transform_config: { config_groups: {} } }, "compressed-tensors, after a transform_config"],
])("%j is refused by name", (settings, name) =>
  expect(opened(withQuantization(toyModel(), settings))).rejects.toThrow(
    new RegExp(`config.json: the weights are quantised with ${name}\\. .*--endpoint`),
  ),
);

test("AWQ is refused with the way out, also as an adapter's base", async () => {
  const model = withQuantization(toyModel(), { quant_method: "awq", bits: 4 });
  expectRefusal(await cliInProcess([...TOY_FLAGS, "-m", model]), /quantised with AWQ.*--endpoint/);
  await expect(opened(adapterOver(model))).rejects.toThrow(/quantised with AWQ.*--base-model/);
});

test("scales that fit no block are refused", async () => {
  const model = withQuantization(fixture("blocks"), { quant_method: "fp8", weight_block_size: [128, 128] });
  await expect(opened(model, [], { processor })).rejects.toThrow(/in FP8, but its scales, .* fit neither its rows nor/);
});

test("the fingerprint follows the scales", async () => {
  const model = scratchCopy(fixture("blocks"));
  const before = await opened(model, [], { processor });
  const [{ file, offset }] = before.files.tensors.find(({ scale }) => scale).scale.values.pieces;
  const bytes = readFileSync(file);
  bytes[offset] ^= 1;
  writeFileSync(file, bytes);
  expect((await opened(model, [], { processor })).fingerprint).not.toBe(before.fingerprint);
});
