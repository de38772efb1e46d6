import { compareText } from "../report/compare-text.js";
import { compare as compareLogs } from "../runs/compare.js";
import { type Command, show, withJson } from "./flags.js";

export const compare: Command = {
  usage: "compare <a> <b>",
  summary: "Tell whether two runs of one benchmark really differ",
  define: (parser) => withJson(parser).positional("a", { type: "string" }).positional("b", { type: "string" }),
  async run(argv) {
    show(argv, await compareLogs(String(argv.a), String(argv.b)), compareText);
    return 0;
  },
};
