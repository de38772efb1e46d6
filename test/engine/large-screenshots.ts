// The comparisons with the reference that take seconds each. `npm test` has some, and the slow suite has the rest.
import { join } from "node:path";
import { ARCHITECTURES, DATA, readLines, scratch, testWithData, toyModel } from "../helpers/files";
import { evaluateToy, expectReferenceAnswers, referenceAnswers } from "../helpers/runs";
import { onSharedRanks } from "../helpers/sweeps";
import { writeWideCheckpoint } from "../programs/wide-checkpoint.js";

/** Declares a test for each of these architectures, with its real head sizes on screenshots of over 2 megapixels. */
export function testWideCheckpoints(names, options) {
  const imagesDir = "test/fixtures/wide";
  const jsonFile = join(imagesDir, "large-eval.json");
  const testOnRanks = onSharedRanks({ imagesDir, jsonFile, maxNewTokens: 8, ...options });
  for (const name of names) {
    const makeModel = async () => {
      const folder = join(scratch(), name);
      await writeWideCheckpoint(name, folder);
      return folder;
    };
    testOnRanks(`${name} with its real head sizes and ${JSON.stringify(options)}`, makeModel, (log) =>
      expectReferenceAnswers(log, readLines(join(imagesDir, `${name}.jsonl`))),
    );
  }
}

const REAL_PROMPTS = [
  { promptMode: "gta1", maxBatchTokens: 8192 },
  { promptMode: "gelato", maxBatchTokens: 1000 },
  { promptMode: "gelato-refusal", maxBatchTokens: 20_000 },
];

/** Declares a test on real screenshots for each architecture and each of `turns`, which choose among the prompts. */
export function testRealScreenshots(turns) {
  const runs = ARCHITECTURES.flatMap((name, index) =>
    turns.map((turn) => [name, REAL_PROMPTS[(index + turn) % REAL_PROMPTS.length]]),
  );
  testWithData.each(runs)("%s gives the reference's answers on real screenshots with %j", async (name, options) => {
    const imagesDir = join(DATA, "screenshots");
    const [log] = await evaluateToy({
      ...{ model: toyModel(name), pixelSpaceOutput: name === "qwen2.5", ...options },
      ...{ imagesDir, jsonFile: join(imagesDir, "real-eval.json") },
    });
    expectReferenceAnswers(log, referenceAnswers(name, options.promptMode, "real-eval"));
  });
}
