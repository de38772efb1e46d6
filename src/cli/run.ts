import { type NodePlace, placeFromEnvironment } from "../engine/cluster/launcher.js";
import { type RunOptions, runEvaluation } from "../eval/evaluate.js";
import type { RunEvent } from "../eval/events.js";
import { runOptions } from "../options/schemas.js";
import { failureList, summaryText } from "../report/summary.js";
import { GelatoError } from "../support/errors.js";
import { type Command, commandLine, optionsFrom, withFlags } from "./flags.js";
import { Progress } from "./progress.js";
import { interruptible } from "./signals.js";

export const run: Command = {
  usage: ["run", "$0"],
  summary: "Evaluate a model on one or more benchmarks",
  examples: [
    ["-m mlfoundations/Gelato-30B-A3B --benchmark screenspot-pro", "A published model and benchmark"],
    ["-m my-checkpoint --preset gelato-30b -j my.csv --resume", "Your own, going on if it stopped"],
  ],
  define: (parser) =>
    withFlags(parser, runOptions)
      .option("verbose", { alias: "v", type: "boolean", describe: "A line per sample" })
      .option("alone", {
        type: "boolean",
        describe: "Ignore the variables of srun and torchrun, and use this node only",
      }),
  run(argv) {
    if (Array.isArray(argv.model)) console.error("Only the last --model is run. For several, use: gelato-eval sweep");
    return runAndShow(
      optionsFrom(argv, runOptions),
      argv.verbose === true,
      argv.alone ? undefined : placeFromEnvironment(),
    );
  },
};

export function runAndShow(options: RunOptions, verbose: boolean, place?: NodePlace): Promise<number> {
  const progress = new Progress(verbose);
  const howToResume = `Finished samples are kept. To go on, run:\n  ${commandLine({ ...options, resume: true })}`;
  const sayStopped = (): void => {
    progress.stop();
    console.error(`Stopped. ${howToResume}`);
  };
  const paths: string[] = [];
  const onEvent = (event: RunEvent): unknown => (event.type === "log" ? paths.push(event.path) : progress.show(event));
  const outputDir = runOptions.shape.outputDir.parse(undefined);
  return interruptible(sayStopped, async (signal) => {
    const logs = await runEvaluation({ outputDir, ...options, signal, onEvent }, { place })
      .finally(() => progress.stop())
      .catch((error) => {
        const resumable = error instanceof GelatoError && progress.started;
        throw resumable ? new GelatoError(error.code, `${error.message}\n${howToResume}`) : error;
      });
    if (logs.length > 0) console.log([summaryText(logs), "", ...paths.map((path) => `Log: ${path}`)].join("\n"));
    const failures = failureList(logs);
    if (failures) console.error(`${failures}\n${howToResume}`);
    return failures ? 1 : 0;
  });
}
