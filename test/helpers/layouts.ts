import { join } from "node:path";
import { openCheckpoint } from "../../src/backends/checkpoint.js";
import { modelOptions } from "../../src/options/schemas.js";
import { resolveSettings } from "../../src/options/settings.js";
import { readTensors, transposed, writeTensors } from "../programs/safetensors.js";
import { readLines, scratchCopy, toyModel } from "./files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "./runs";
import { onSharedRanks } from "./sweeps";

/** A toy checkpoint in one float32 file, with each tensor replaced by the entries that `change` gives for it. */
export function rewritten(name, change = (key, tensor) => [[key, tensor]], source = toyModel(name)) {
  const folder = scratchCopy(source, (path) => !path.includes(".safetensors"));
  writeTensors(folder, new Map([...readTensors(source)].flatMap(([key, tensor]) => change(key, tensor))));
  return folder;
}

export function separateExperts(key, tensor) {
  if (!key.includes(".experts.")) return [[key, tensor]];
  const { shape, values } = transposed(tensor);
  const names = key.endsWith("gate_up_proj") ? ["gate_proj", "up_proj"] : ["down_proj"];
  const size = (shape[1] * shape[2]) / names.length;
  return Array.from({ length: shape[0] * names.length }, (_, i) => [
    key.replace(/\w+$/, `${Math.floor(i / names.length)}.${names[i % names.length]}.weight`),
    { shape: [shape[1] / names.length, shape[2]], values: values.slice(i * size, (i + 1) * size) },
  ]);
}

/** Runs every check of a checkpoint, and loads nothing. */
export async function opened(model, notices = [], options = {}) {
  const notify = (message) => notices.push(message);
  const checkpoint = await openCheckpoint(await resolveSettings(modelOptions, { model, ...options }, notify), {
    notify,
  });
  return { ...checkpoint, fingerprint: await checkpoint.fingerprint() };
}

/** As scripts/reference/fixtures/stored_formats.py ran the reference. */
const AS_STORED_FORMATS = { maxSamples: 4, maxNewTokens: 8, coordinates: "thousandths" };
const readExpected = (fixture) => readLines(join(fixture, "expected.jsonl"));

/** Compares a run with the reference's answers in `fixture`. Resolves to the log's metadata. */
export async function expectAnswersOf(fixture, options = {}) {
  const [log] = await evaluateToy({ model: fixture, ...AS_STORED_FORMATS, ...options });
  expectReferenceAnswers(log, readExpected(fixture));
  return log.metadata;
}

/** Gives a function that declares a test like `expectAnswersOf`. All its tests share their ranks. */
export function storedFormatTests(options = {}) {
  const testOnRanks = onSharedRanks({ ...AS_STORED_FORMATS, ...options });
  return (title, fixture, makeModel = () => fixture, metadata = {}) =>
    testOnRanks(title, makeModel, (log) => {
      expectReferenceAnswers(log, readExpected(fixture));
      expect(log.metadata).toMatchObject(metadata);
    });
}

/** A step's shards give the answers of their merge to the last digit, on one of our ranks and on two. */
export async function expectMergedAnswers(step, merged, name) {
  for (const [model, tensorParallel] of [
    [step, 1],
    [join(step, "actor"), 2],
  ]) {
    // One screenshot's samples, so that both runs make the same batches.
    const options = { maxSamples: 6, device: "cpu", tensorParallel, pixelSpaceOutput: name === "qwen2.5" };
    const [[ours], [theirs]] = [
      await evaluateToy({ ...options, model }),
      await evaluateToy({ ...options, model: merged }),
    ];
    const answers = ({ sample_results }) => sample_results.map(({ tokens, logprobs }) => ({ tokens, logprobs }));
    expect(answers(ours)).toEqual(answers(theirs));
    expectReferenceAnswers(ours, referenceAnswers(name).slice(0, 6));
  }
}
