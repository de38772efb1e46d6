import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sweep, table } from "../src/index.js";
import { scratch, TOY_BENCHMARK, toyModel } from "./helpers/files";
import { opened } from "./helpers/layouts";
import { evaluateToy } from "./helpers/runs";

test("a step is one model, whichever of its folders names it", async () => {
  const [step, outputDir] = [join(scratch(), "global_step_10"), scratch()];
  cpSync(toyModel(), join(step, "actor/huggingface"), { recursive: true });
  const options = { outputDir, promptMode: "gelato", includeRefusal: true, dtype: "float32", maxSamples: 2 };
  const logs = await evaluateToy({ ...options, model: step });
  const notices = [];
  await sweep({ ...TOY_BENCHMARK, ...options, model: step, onEvent: ({ message }) => notices.push(message) });
  expect(notices).toContain("It is already finished.");

  const jsonFile = join(scratch(), "other.json");
  cpSync(TOY_BENCHMARK.jsonFile, jsonFile);
  logs.push(...(await evaluateToy({ ...options, jsonFile, outputDir: scratch(), model: join(step, "actor") })));
  expect((await table(logs)).rows.map(({ name }) => name)).toEqual(["10"]);
});

test("a step whose weights the trainer has deleted is called that", async () => {
  const step = join(scratch(), "global_step_5");
  mkdirSync(step);
  writeFileSync(join(step, "data.pt"), "");
  await expect(opened(step)).rejects.toThrow(/has no weights left/);
});
