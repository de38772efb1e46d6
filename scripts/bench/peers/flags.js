import { parseArgs } from "node:util";
import { usableCores } from "../../../dist/engine/resources.js";
import { describeError } from "../../../dist/support/errors.js";

const USAGE =
  "Usage: -m MODEL -j ANNOTATIONS -i IMAGES [--python PYTHON]. docs/internals/performance.md has the other flags.";

const OPTIONS = /** @satisfies {import("node:util").ParseArgsConfig["options"]} */ ({
  model: { type: "string", short: "m", default: "" },
  "json-file": { type: "string", short: "j", multiple: true, default: [] },
  "images-dir": { type: "string", short: "i" },
  python: { type: "string", multiple: true, default: ["python3"] },
  "peer-dtype": { type: "string", multiple: true },
  runs: { type: "string", default: "1" },
  answers: { type: "string" },
  library: { type: "boolean" },
  "prompt-mode": { type: "string", default: "gelato" },
  "max-pixels": { type: "string", default: "1000000" },
  "max-new-tokens": { type: "string", default: "11" },
  "max-samples": { type: "string", short: "n" },
  "max-batch-tokens": { type: "string" },
  threads: { type: "string", default: String(usableCores()) },
  device: { type: "string", default: "auto" },
  dtype: { type: "string", default: "auto" },
});

function readFlags() {
  try {
    const { values } = parseArgs({ options: OPTIONS });
    if (!values.model) throw new Error("-m is missing.");
    if (values["json-file"].length === 0) throw new Error("-j is missing.");
    if (!values["images-dir"]) throw new Error("-i is missing: the peers need the folder of images.");
    if (!/^[1-9]\d*$/.test(values.runs)) throw new Error("--runs must be 1 or more.");
    if (!/^[1-9]\d*$/.test(values.answers ?? "1")) throw new Error("--answers must be 1 or more.");
    if (values.answers && values.library) throw new Error("--library cannot be timed with --answers.");
    return values;
  } catch (error) {
    console.error(`${describeError(error)}\n${USAGE}`);
    process.exit(1);
  }
}

export const flags = readFlags();

/** @type {(...names: (keyof typeof flags)[]) => string[]} */
export const passOn = (...names) => names.flatMap((name) => (flags[name] ? [`--${name}`, String(flags[name])] : []));
export const SHARED_FLAGS = passOn("prompt-mode", "max-pixels", "max-samples");

/** @typedef {{ jsonFile: string, maxNewTokens: number }} Benchmark */
/** @type {Benchmark[]} */
export const benchmarks = flags["json-file"].map((given) => {
  const [jsonFile, tokens = flags["max-new-tokens"]] = given.split(/:(?=\d+$)/);
  return { jsonFile, maxNewTokens: Number(tokens) };
});
