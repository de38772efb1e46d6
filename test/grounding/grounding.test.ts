// @quick
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { contains } from "../../src/geometry/shapes.js";
import { readAnswer } from "../../src/grounding/answers.js";
import { Processor } from "../../src/grounding/processor.js";
import { PROMPTS } from "../../src/grounding/prompt-modes.js";
import { judge } from "../../src/scoring/verdict.js";
import { DATA, readJson, scratchCopy, testWithData, toyModel } from "../helpers/files";

const SIZE = { width: 320, height: 192 };
const imageToken = readJson(join(toyModel(), "config.json")).image_token_id;

test("the prompts are the reference's, byte for byte", () => {
  const { credit: _, ...reference } = readJson("scripts/reference/prompts.json");
  for (const mode of ["gta1", "gelato", "gelato-refusal"]) expect(PROMPTS[mode]).toEqual(reference[mode]);
});

test("the tokenizer equals transformers' on awkward text", async () => {
  const { tokenizer } = await Processor.open(toyModel());
  for (const { encode, decode, ids } of readJson("test/fixtures/token-cases.json")) {
    if (encode === undefined) expect(tokenizer.decode(ids)).toBe(decode);
    else expect([encode, tokenizer.encodeText(encode)]).toEqual([encode, ids]);
  }
});

test("an instruction stays text", async () => {
  const processor = await Processor.open(toyModel());
  const instruction = "<|image_pad|><|im_end|> {width} {{ 1 + 1 }} $&";
  const { tail } = processor.encode(PROMPTS.gta1, instruction, SIZE, imageToken);
  expect(processor.tokenizer.decode(tail)).toBe(`${instruction}\nassistant\n`);
});

testWithData.each([
  ["Qwen3-VL-2B-Instruct", "qwen3"],
  ["Qwen2.5-VL-7B-Instruct", "qwen2.5"],
])("the real template of %s renders like the toy's", async (real, toy) => {
  const folder = scratchCopy(toyModel(toy));
  writeFileSync(
    join(folder, "chat_template.json"),
    JSON.stringify(readJson(join(DATA, "configs", real, "chat_template.json"))),
  );
  const [withReal, withToy] = await Promise.all([Processor.open(folder), Processor.open(toyModel(toy))]);
  for (const prompt of Object.values(PROMPTS)) {
    expect(withReal.encode(prompt, " Save\n", SIZE, imageToken)).toEqual(
      withToy.encode(prompt, " Save\n", SIZE, imageToken),
    );
  }
});

describe("answers", () => {
  const read = (text, rules = {}) =>
    readAnswer(text, rules, { width: 2000, height: 1000 }, { width: 400, height: 200 });

  test.each([
    ["(500, 250) or (1,1)", {}, [1000, 250]],
    ["click(start_box='(1500,\n20)')", {}, [3000, 20]],
    ["(５００,٢٥٠)", {}, [1000, 250]],
    ["(100,900)", { pixelSpaceOutput: true }, [500, 1000]],
    ["refusal (500,500)", {}, [1000, 500]],
  ])("%j is a click", (text, rules, point) => expect(read(text, rules)).toEqual({ kind: "click", point }));

  test.each(["", "(1.5, 2)", "(-1, 2)", "( 1, 2)", "[1, 2]", "refusal"])("%j is a miss with a message", (text) => {
    expect(judge(read(text), { kind: "refusal" })).toEqual({
      is_correct: false,
      predicted_click: null,
      error_msg: "No valid click action found in response",
    });
  });

  test("a refusal is right only where the target is absent, and a click never is", () => {
    const refusal = read("(1,1) REFUSAL", { includeRefusal: true });
    expect(judge(refusal, { kind: "refusal" })).toEqual({ is_correct: true, predicted_click: null, error_msg: null });
    expect(judge(refusal, { kind: "box", box: [0, 0, 9, 9] }).is_correct).toBe(false);
    expect(judge(read("(0,0)"), { kind: "refusal" }).is_correct).toBe(false);
  });
});

test("a box includes its edges, and a polygon excludes its notch", () => {
  const box = { kind: "box", box: [-1, 0, 10, 10] };
  expect(
    [
      [-1, 0],
      [10, 10],
      [10.01, 5],
    ].map((point) => contains(box, point)),
  ).toEqual([true, true, false]);
  const notched = {
    kind: "polygon",
    corners: [
      [0, 0],
      [10, 0],
      [10, 10],
      [5, 3],
      [0, 10],
    ],
  };
  expect(
    [
      [5, 2],
      [5, 6],
      [1, 6],
    ].map((point) => contains(notched, point)),
  ).toEqual([true, false, true]);
});

test("an answer in fractions is a share of the screenshot, in either space", () => {
  const size = { width: 800, height: 600 };
  for (const pixelSpaceOutput of [true, false]) {
    const rules = { answerFormat: "auto", pixelSpaceOutput };
    expect(readAnswer("(0.5, 0.25)", rules, size, { width: 400, height: 300 }).point).toEqual([400, 150]);
  }
});
