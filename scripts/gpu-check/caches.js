// Answers from a cached prefix, and from vision features that went to disk and back, against the reference's.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "../../dist/index.js";
import { textTable } from "../../dist/report/text-table.js";
import { PACKAGE_ROOT } from "../../dist/support/package.js";
import { expectedAnswers, opsOf } from "./context.js";

/** @import { Context, Section } from "./context.js" */

/** @type {{ image_path: string, instruction: string }[]} */
const ROWS = JSON.parse(readFileSync(join(PACKAGE_ROOT, "toy/benchmark/toy-eval.json"), "utf8"));
const SCREENS = new Set(ROWS.map((row) => row.image_path)).size;

/** @type {(context: Context, name: string) => Promise<{ same: number, prefixes: number, features: number }>} */
async function askInTurn(context, name) {
  const counts = { same: 0, prefixes: 0, features: 0 };
  const model = await loadModel({
    model: join(PACKAGE_ROOT, "toy/checkpoints", name),
    promptMode: "gelato",
    dtype: "float32",
    ops: opsOf(context),
    stepTimeout: 60,
    featureDir: join(context.scratch, "features"),
    onEvent(event) {
      if (event.type === "notice") counts.features += Number(/^Reused \D+(\d+)/.exec(event.message)?.[1] ?? 0);
    },
  });
  try {
    for (const [index, expected] of expectedAnswers(name, "gelato").entries()) {
      const { image_path, instruction } = ROWS[index];
      const found = await model.locate(join(PACKAGE_ROOT, "toy/benchmark/images", image_path), instruction);
      counts.same += Number(found.response === expected.response);
      counts.prefixes += Number(found.timings.decode === 0);
    }
  } finally {
    await model.close();
  }
  return counts;
}

/** @type {(context: Context) => Promise<Section>} */
export async function checkCaches(context) {
  const rows = [["Checkpoint", "load", "float32 answers", "prefixes reused", "features reused"]];
  let passed = true;
  for (const name of ["qwen3-moe", "qwen3.5"]) {
    for (const load of [0, 1]) {
      const { same, prefixes, features } = await askInTurn(context, name);
      const pairs = [
        [same, ROWS.length],
        [prefixes, ROWS.length - SCREENS],
        [features, load * SCREENS],
      ];
      passed &&= pairs.every(([found, wanted]) => found === wanted);
      rows.push([name, String(load + 1), ...pairs.map((pair) => pair.join("/"))]);
    }
  }
  return { passed, text: textTable(rows) };
}
