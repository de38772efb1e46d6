import { type CheckedBenchmark, check as checkBenchmarks } from "../commands/check.js";
import { checkOptions } from "../options/schemas.js";
import { printable } from "../support/text.js";
import { counted } from "../support/units.js";
import { type Command, optionsFrom, show, withFlags, withJson } from "./flags.js";
import { terminalWatcher } from "./progress.js";

function describe(benchmark: CheckedBenchmark): string {
  const { path, format, samples, images, images_dir, targets, why_not_official, drawings } = benchmark;
  return [
    `${path} is in ${format}`,
    `  ${counted(samples, "sample")}: ${targets.box} with a box, ${targets.polygon} with a polygon, ${targets.refusal} to refuse`,
    `  ${counted(images, "image")} in ${images_dir}`,
    `  ${why_not_official ? `No official figure (${why_not_official})` : `Official accuracy is over all ${samples}`}`,
    ...drawings.map((drawing) => `  ${drawing.path}  ${drawing.id}: ${drawing.instruction}`),
  ]
    .map(printable)
    .join("\n");
}

export const check: Command = {
  usage: "check [annotations..]",
  summary: "Validate a benchmark and draw a few of its targets, without a model",
  examples: [["check my.csv", "Draw four targets, to see that the boxes are read rightly"]],
  define: (parser) =>
    withJson(withFlags(parser, checkOptions)).positional("annotations", {
      type: "string",
      describe: "Like --json-file",
    }),
  async run(argv) {
    const files = [argv["json-file"] ?? [], argv.annotations ?? []].flat();
    const result = await checkBenchmarks(optionsFrom({ ...argv, "json-file": files }, checkOptions), terminalWatcher());
    for (const warning of result.warnings) console.error(warning);
    show(argv, result, ({ benchmarks }) => benchmarks.map(describe).join("\n\n"));
    return 0;
  },
};
