// @quick
import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  editJson,
  readJson,
  scratchCopy,
  scratchFile,
  TOY_BENCHMARK,
  testWithEngine,
  toyModel,
} from "../helpers/files";
import { cliInProcess } from "../helpers/in-process";
import { cli, evaluateToy, expectRefusal, TOY_FLAGS, TOY_ROWS_FLAGS } from "../helpers/runs";

const SHARD = "model-00002-of-00002.safetensors";
const rows = readJson(TOY_BENCHMARK.jsonFile);

function damaged(folder, damage) {
  const copy = scratchCopy(folder);
  damage((name) => join(copy, name));
  return copy;
}
const model = (damage) => ["-m", damaged(toyModel(), damage)];
const config = (edit) => model((at) => editJson(at("config.json"), (value) => void edit(value)));
const images = (damage) => ["-i", damaged(TOY_BENCHMARK.imagesDir, damage)];
const annotations = (content) => ["-j", scratchFile("bad.json", content)];

test.each([
  [
    "a missing image",
    () => images((at) => rmSync(at("screen-01.png"))),
    /row 4: Cannot read the image .*screen-01.png: no such file/,
  ],
  [
    "an image that is not one",
    () => images((at) => writeFileSync(at("screen-01.png"), "<html>")),
    /screen-01.png: .*Replace it/,
  ],
  ["a cut-off image", () => images((at) => truncateSync(at("screen-01.png"), 900)), /screen-01.png: .*Replace it/],
  ["the wrong images folder", () => ["-i", "."], /None of the 24 images is in --images-dir/],
  ["annotations in another format", () => annotations([{ img_filename: "a.png" }, {}]), /no row has an "instruction"/],
  ["a folder of checkpoints", () => ["-m", toyModel("")], /has no config.json. .* sweep/],
  ["a missing images folder", () => ["-i", "nowhere"], /--images-dir nowhere is not a folder/],
  [
    "a truncated shard",
    () => model((at) => truncateSync(at(SHARD), 500_000)),
    /00002.safetensors: it is cut off after 500000 of/,
  ],
  ["an empty shard", () => model((at) => truncateSync(at(SHARD), 0)), /cut off after 0 bytes/],
  ["a missing shard", () => model((at) => rmSync(at(SHARD))), /00002.safetensors: no such file/],
  [
    "an LFS pointer",
    () => model((at) => writeFileSync(at(SHARD), "version https://example.com/spec")),
    /Git LFS pointer/,
  ],
  ["a missing tokenizer", () => model((at) => rmSync(at("tokenizer.json"))), /no tokenizer.json. Pass --processor/],
  ["a missing checkpoint", () => ["-m", "nowhere"], /nowhere does not exist/],
  [
    "an unsupported architecture",
    () => config((c) => (c.model_type = "llava")),
    /"llava" is not supported. Supported: qwen3_vl_moe/,
  ],
  ["YaRN", () => config((c) => (c.text_config.rope_scaling.rope_type = "yarn")), /rope_type.*only default or mrope/],
  [
    "too few layers",
    () => config((c) => (c.text_config.num_hidden_layers = 3)),
    /has no place for: model.language_model.layers.3/,
  ],
  ["too many layers", () => config((c) => (c.text_config.num_hidden_layers = 5)), /lacks tensors/],
  ["another width", () => config((c) => (c.text_config.vocab_size = 600)), /is \[512, 64\], not \[600, 64\]/],
  [
    "annotations that are not JSON",
    () => annotations('[\n{"id": 1}\n{"id": 2}]'),
    /bad.json: it is not valid JSON .* line 3/,
  ],
  ["annotations that are not a list", () => annotations("5"), /must hold a list/],
  ["no annotations", () => annotations([]), /holds no samples/],
  [
    "a row without its instruction",
    () => annotations([rows[0], { ...rows[1], instruction: undefined }]),
    /row 2: "instruction": is missing/,
  ],
  [
    "a box with a width and height",
    () => annotations([{ ...rows[0], bbox_xyxy: [168, 111, 63, 32] }]),
    /row 1: .*pass --box-format xywh/,
  ],
  [
    "a contradictory model type",
    () => ["--model-type", "qwen2.5"],
    /--model-type qwen2.5 contradicts .* a qwen3 model/,
  ],
  [
    "another model's processor",
    () => ["--processor", toyModel("qwen2.5")],
    /image factor of 28, but the model's is 32/,
  ],
  ["a number that is none", () => ["-mpx", "4M"], /--max-pixels must be a whole number, not "4M"/],
  [
    "a switch set as in Python",
    () => ["--include-refusal=True"],
    /--include-refusal must be true or false, not "True"/,
  ],
  [
    "a switch set to a word in --config",
    () => ["--config", scratchFile("a.json", { pixelSpaceOutput: "yes" })],
    /--pixel-space-output must be true or false, not "yes". See "pixelSpaceOutput" in \S+a.json/,
  ],
  ["an unknown choice", () => ["--prompt-mode", "gta2"], /--prompt-mode must be one of gta1, gelato, gelato-refusal/],
  ["an unknown flag", () => ["--max-pixel", "5"], /no flag --max-pixel for run. Did you mean --max-pixels\?/],
  ["an output folder that is a file", () => ["-o", scratchFile("file", "")], /is a file. Choose another --output-dir/],
])("%s gives one message, before anything is loaded", async (_, flags, message) => {
  const own = flags();
  const result = await cliInProcess([...(own.includes("-i") ? TOY_ROWS_FLAGS : TOY_FLAGS), ...own]);
  expectRefusal(result, message);
  expect(result.stderr).not.toMatch(/Loading|problems:/);
  expect(readdirSync(result.cwd)).toEqual([]);
});

testWithEngine("--device cuda without a GPU is refused", async () => {
  expectRefusal(
    await cli([...TOY_FLAGS, "--device", "cuda"], { env: { CUDA_VISIBLE_DEVICES: "" } }),
    /--device cuda cannot work/,
  );
});

test("all problems are listed at once", async () => {
  const flags = [
    ...model((at) => rmSync(at(SHARD))),
    ...images((at) => rmSync(at("screen-01.png"))),
    ...annotations([{ image_path: "a.png" }, rows[0]]),
  ];
  expectRefusal(
    await cliInProcess(["-j", TOY_BENCHMARK.jsonFile, "--prompt-mode", "gelato", ...flags, "--model-type", "qwen2.5"]),
    /4 problems/,
    SHARD,
    /screen-01/,
    /row 1/,
    /contradicts/,
  );
});

testWithEngine("damage deep in an image fails its samples alone, and the run", async () => {
  const flags = images((at) => writeFileSync(at("screen-01.png"), readFileSync(at("screen-01.png")).fill(7, 400, 800)));
  const { status, stdout, stderr, cwd } = await cli([...TOY_ROWS_FLAGS, ...flags]);
  expect(stderr).toMatch(
    /3 samples could not be run.*\n {2}- screen-01-0 and 2 more: Cannot read the image .*screen-01.png/,
  );
  const log = readJson(join(cwd, stdout.match(/Log: (.*)/)[1]));
  expect(log).toMatchObject({ total: 63, official: null, failed: [0, 1, 2].map((n) => ({ id: `screen-01-${n}` })) });
  expect(status).toBe(1);
});

test("the library rejects a misspelt option", async () => {
  await expect(evaluateToy({ maxPixel: 5 })).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: 'There is no option "maxPixel". Did you mean maxPixels?',
  });
});

testWithEngine("repeated ids and a wrong stated size are reported, and every row is scored", async () => {
  const notices = [];
  const [log] = await evaluateToy({
    jsonFile: scratchFile("odd.json", [rows[0], { ...rows[1], id: rows[0].id, image_size: [640, 384] }]),
    onEvent: (event) => notices.push(event.message),
  });
  expect(log.sample_results.map(({ id }) => id)).toEqual(["screen-00-0", "screen-00-0#2"]);
  expect(notices.join("\n")).toMatch(
    /row 2: the id "screen-00-0" is repeated[\s\S]*is 320x192, but the annotation says 640x384/,
  );
});
