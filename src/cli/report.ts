import { report as writeReport } from "../report/page/report.js";
import { printable } from "../support/text.js";
import { type Command, lastOf, show, withJson } from "./flags.js";

export const report: Command = {
  usage: "report <logs..>",
  summary: "Write one HTML page with tables, plots and every sample",
  examples: [["report logs/*.json -o report.html", "One page for all the logs"]],
  define: (parser) =>
    withJson(parser)
      .positional("logs", { type: "string" })
      .option("output", { alias: "o", type: "string", requiresArg: true, describe: "The page. Default: report.html" })
      .option("images-dir", {
        alias: "i",
        type: "string",
        requiresArg: true,
        describe: "The screenshots, if not where the logs say",
      }),
  async run(argv) {
    const written = await writeReport(argv.logs as string[], {
      output: lastOf(argv.output),
      imagesDir: lastOf(argv["images-dir"]),
    });
    show(argv, written, ({ path }) => `Report: ${printable(path)}`);
    return 0;
  },
};
