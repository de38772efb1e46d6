import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Processor } from "../../src/grounding/processor.js";
import { readSpecialTokens } from "../../src/grounding/special-tokens.js";
import { evaluate, loadModel } from "../../src/index.js";
import { evaluateOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { sampled, TOY_ROWS } from "../helpers/drawing";
import { editJson, readLines, scratch, scratchCopy, TOY_BENCHMARK, testWithEngine, toyModel } from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";

const IM_END = 472;

function withTemplate(edit) {
  const model = scratchCopy(toyModel("qwen3"));
  const path = join(model, "chat_template.jinja");
  writeFileSync(path, edit(readFileSync(path, "utf8")));
  return model;
}
const writingEos = () => withTemplate((text) => text.replace("<|im_end|>", "{{ eos_token }}"));

function nameEos(model, eos_token) {
  rmSync(join(model, "special_tokens_map.json"));
  editJson(join(model, "tokenizer_config.json"), (config) => ({ ...config, eos_token }));
  return model;
}

describe("the end of a turn", () => {
  testWithEngine("ends an answer, though the settings name only the end of a document", async () => {
    const model = scratchCopy(toyModel("qwen3"));
    copyFileSync("test/fixtures/cases/one-eos/generation_config.json", join(model, "generation_config.json"));
    const [log] = await evaluateToy({ model, promptMode: "gelato-refusal" });
    expectReferenceAnswers(log, referenceAnswers("qwen3", "gelato-refusal"));
    expect([log.correct, log.total]).toEqual([68, 72]);
  });

  test.each([
    ["the template's, whatever the tokenizer names", (text) => text, "<|endoftext|>"],
    ["the template's, if it takes only lists of parts", () => "{{ messages[-1].content[0].text }}<|im_end|>", null],
    ["the tokenizer's, if the template writes none", () => "{{ messages[-1].content }}\n", "<|im_end|>"],
  ])("is %s", async (_, edit, eos) => {
    expect((await Processor.open(nameEos(withTemplate(edit), eos))).endOfTurn()).toBe(IM_END);
  });
});

describe("a template that writes eos_token", () => {
  testWithEngine("gives the toy's own answers", async () => {
    const [log] = await evaluateToy({ model: writingEos(), maxSamples: 8 });
    expectReferenceAnswers(log, referenceAnswers("qwen3").slice(0, 8));
  });

  test("is refused if no file names that token", async () => {
    await expect(Processor.open(nameEos(writingEos(), null))).rejects.toThrow(/writes eos_token, which no file/);
  });

  test("makes that token part of the fingerprint, as other templates do not", async () => {
    const digestOf = async (model) => (await Processor.open(model)).digest;
    const changes = async (copy) => (await digestOf(copy())) !== (await digestOf(nameEos(copy(), "<|endoftext|>")));
    expect([await changes(writingEos), await changes(() => withTemplate((text) => text))]).toEqual([true, false]);
  });

  test.each([
    [{}, "map"],
    [{ added_tokens_decoder: {} }, "config"],
  ])("beside a tokenizer_config.json with %j gets the %s's tokens", async (listed, winner) => {
    const folder = scratch();
    const config = {
      eos_token: "config",
      bos_token: null,
      add_bos_token: false,
      extra_special_tokens: { a_token: "a" },
    };
    writeFileSync(join(folder, "tokenizer_config.json"), JSON.stringify({ ...config, ...listed }));
    writeFileSync(join(folder, "special_tokens_map.json"), JSON.stringify({ eos_token: { content: "map" } }));
    expect(await readSpecialTokens(folder)).toEqual({ eos_token: winner, a_token: "a" });
  });
});

describe("the repetition penalty", () => {
  /** The reference ran this toy with its own 1.05. */
  function withPenalty(repetition_penalty) {
    const model = scratchCopy(toyModel("qwen2.5"));
    editJson(join(model, "generation_config.json"), (config) => ({ ...config, repetition_penalty }));
    return model;
  }
  const run = async (options) => (await evaluateToy({ pixelSpaceOutput: true, maxSamples: 4, ...options }))[0];
  const tokensOf = (results) => results.map(({ tokens }) => tokens);
  const expected = referenceAnswers("qwen2.5").slice(0, 4);

  testWithEngine("of a greedy run is the checkpoint's, unless it is given", async () => {
    const model = withPenalty(50);
    const [own, given] = [await run({ model }), await run({ model, repetitionPenalty: 1.05 })];
    expect([own.metadata.repetition_penalty, given.metadata.repetition_penalty]).toEqual([50, 1.05]);
    expect(tokensOf(own.sample_results)).not.toEqual(tokensOf(expected));
    expectReferenceAnswers(given, expected);
  });

  testWithEngine("of a sampled run is 1, whatever the checkpoint says", async () => {
    const [log, plain] = [
      await run({ model: withPenalty(50), temperature: 1 }),
      await run({ model: withPenalty(1), temperature: 1 }),
    ];
    expect(log.metadata.repetition_penalty).toBe(1);
    expect(tokensOf(log.sample_results)).toEqual(tokensOf(plain.sample_results));
  });

  testWithEngine("of a loaded model applies to each call that gives none", async () => {
    const options = { promptMode: "gelato", pixelSpaceOutput: true, dtype: "float32", threads: 1 };
    const model = await loadModel({ ...options, model: withPenalty(50), repetitionPenalty: 1.05 });
    const borrow = async (call) => (await evaluate({ ...TOY_BENCHMARK, model, maxSamples: 4, ...call }))[0];
    const [kept, changed] = [await borrow({ includeRefusal: true }), await borrow({ repetitionPenalty: 50 })];
    const [{ image_path, instruction }] = TOY_ROWS;
    const locate = async (call) =>
      (await model.locate(join(TOY_BENCHMARK.imagesDir, image_path), instruction, call)).response;
    const located = [await locate(), await locate({ repetitionPenalty: 50 })];
    await model.close();
    expectReferenceAnswers(kept, expected);
    expect([kept.metadata.repetition_penalty, changed.metadata.repetition_penalty]).toEqual([1.05, 50]);
    expect(located).toEqual([expected[0].response, changed.sample_results[0].response]);
  });

  test.each([
    [{}, 1],
    [{ repetitionPenalty: 1.2 }, 1.2],
  ])("of a preset with %j is %d", async (options, penalty) => {
    const settings = await resolveSettings(evaluateOptions, { model: "m", preset: "holo1.5", ...options }, () => {});
    expect(settings.repetitionPenalty).toBe(penalty);
  });

  test("reaches a function, and must be positive", async () => {
    const log = await sampled({ model: (_, __, context) => `${context.repetitionPenalty}`, repetitionPenalty: 1.5 });
    expect(log.sample_results[0].response).toBe("1.5");
    await expect(sampled({ repetitionPenalty: 0 })).rejects.toThrow(/--repetition-penalty.* 1 for none/);
  });

  describe("of a journal from before the option is taken to be the checkpoint's", () => {
    /** The options that resume half of a run's journal, without its penalty. */
    async function interrupted(options) {
      const outputDir = scratch();
      const stop = new AbortController();
      const onEvent = ({ type }) => type === "sample" && stop.abort();
      const given = { model: toyModel("qwen2.5"), maxSamples: 24, outputDir, ...options };
      await expect(run({ ...given, repetitionPenalty: 1.05, onEvent, signal: stop.signal })).rejects.toThrow();
      const path = join(
        outputDir,
        readdirSync(outputDir).find((name) => name.endsWith(".journal.jsonl")),
      );
      const text = readFileSync(path, "utf8");
      expect(text).toContain('"repetition_penalty":1.05,');
      writeFileSync(path, text.replace('"repetition_penalty":1.05,', ""));
      return { runId: readLines(path)[0].run_id, again: { ...given, resume: true } };
    }

    testWithEngine("so a greedy run resumes", async () => {
      const { runId, again } = await interrupted({});
      expect((await run(again)).metadata).toMatchObject({ run_id: runId, repetition_penalty: 1.05 });
    });

    testWithEngine("so a sampled run resumes only with that one", async () => {
      const { runId, again } = await interrupted({ temperature: 1 });
      await expect(run(again)).rejects.toThrow("--repetition-penalty was 1.05 and is now 1");
      expect((await run({ ...again, repetitionPenalty: 1.05 })).metadata.run_id).toBe(runId);
    });
  });
});
