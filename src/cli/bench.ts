import { bench as measure } from "../commands/bench/bench.js";
import { benchOptions } from "../options/schemas.js";
import { benchText } from "../report/bench-text.js";
import { type Command, optionsFrom, show, withFlags, withJson } from "./flags.js";
import { terminalWatcher } from "./progress.js";

export const bench: Command = {
  usage: "bench",
  summary: "Measure latency per sample, stage by stage",
  examples: [["bench -m my-checkpoint --synthetic 3840x2160 --concurrency 1,8", "Time 4K screenshots"]],
  define: (parser) => withJson(withFlags(parser, benchOptions), "Print JSON, with a row per sample"),
  async run(argv) {
    const result = await measure(optionsFrom(argv, benchOptions), terminalWatcher());
    show(argv, result, benchText);
    return 0;
  },
};
